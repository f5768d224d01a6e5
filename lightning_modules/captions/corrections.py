"""What should stand in a wrong word's place."""

from collections.abc import Mapping, Sequence

from datamodules.captions.chunker import Word
from lightning_modules.captions.evidence import Claim, Evidence

SAME_GROUP, MENTIONED = 4.0, -1.5  # what a correction gains and loses, in the grounder's logits
PLAINLY_THERE = -2.5  # a thing that is less present than this is not offered


def corrections(evidence: Evidence, wrong: Mapping[Word, Claim]) -> dict[Word, str]:
    """For those words that the photo can mend. One thing in it does not stand in for two different ones."""
    changes: dict[Word, str] = {}
    for word, claim in wrong.items():
        used = {name for other, name in changes.items() if other.name != word.name}
        if name := _colour(evidence, claim) if claim.modifier else _thing(evidence, claim, claim.mentioned | used):
            changes[word] = name
    return changes


def _colour(evidence: Evidence, claim: Claim) -> str | None:
    best = evidence.things.main_colours[int(evidence.colours(claim.noun).amax(dim=1).argmax())]
    return best if evidence.things.colours.get(claim.modifier, best) != best else None


def _thing(evidence: Evidence, claim: Claim, taken: frozenset[str]) -> str | None:
    seen = [name for name in evidence.stand_ins(claim.noun, taken) if evidence.presence[name] > PLAINLY_THERE]
    return best_stand_in(evidence, claim, seen) if seen else None


def best_stand_in(evidence: Evidence, claim: Claim, targets: Sequence[str]) -> str:
    """The target that is plainly there, best where the wrong thing would be, of its kind, and not yet mentioned."""
    things = evidence.things
    names, taken = [things.name(target) for target in targets], things.covered_by(claim.mentioned)
    logits, region = evidence.logits(names), evidence.measure([claim])[1][0]
    presence = (0.75 * evidence.contested(logits).amax(dim=1) + 0.25 * logits[:, region]).tolist()

    def merit(place: int) -> tuple[bool, float]:
        name = names[place]
        same_group = name in things.groups and things.groups[name] == things.groups.get(claim.noun)
        return name != claim.noun, presence[place] + SAME_GROUP * same_group + MENTIONED * (name in taken)

    return targets[max(range(len(names)), key=merit)]
