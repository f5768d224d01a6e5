"""What should stand in a wrong word's place: an object that the photo plainly has, or the colour that fits best."""

from collections.abc import Mapping, Sequence

from datamodules.captions.chunker import Word
from lightning_modules.captions.extensions.measures import GroundedPhoto, WordClaim

# In the grounder's logits.
SAME_GROUP_BONUS = 4.0
MENTIONED_PENALTY = 1.5
MIN_PRESENCE = -2.5  # an object that is less present than this is not offered


def corrections(photo: GroundedPhoto, wrong: Mapping[Word, WordClaim]) -> dict[Word, str]:
    """For those words that the photo can correct. One object in it does not replace two different ones."""
    changes: dict[Word, str] = {}
    for word, claim in wrong.items():
        used = {name for other, name in changes.items() if other.name != word.name}
        name = _better_colour(photo, claim) if claim.modifier else _better_object(photo, claim, used)
        if name:
            changes[word] = name
    return changes


def best_replacement(photo: GroundedPhoto, claim: WordClaim, targets: Sequence[str]) -> str:
    """The target that is plainly there, best where the wrong object would be, of its group, and not yet mentioned."""
    lexicon = photo.lexicon
    names = [lexicon.lemma(target) for target in targets]
    mentioned = lexicon.with_synonyms(claim.mentioned)
    logits = photo.logits(names)  # (targets, regions)
    anywhere = photo.contested(logits).amax(dim=1)
    in_its_place = logits[:, photo.region(claim)]
    presence = (0.75 * anywhere + 0.25 * in_its_place).tolist()

    def merit(place: int) -> tuple[bool, float]:
        name = names[place]
        same_group = name in lexicon.groups and lexicon.groups[name] == lexicon.groups.get(claim.noun)
        score = presence[place] + SAME_GROUP_BONUS * same_group - MENTIONED_PENALTY * (name in mentioned)
        return name != claim.noun, score

    return targets[max(range(len(names)), key=merit)]


def _better_colour(photo: GroundedPhoto, claim: WordClaim) -> str | None:
    if claim.modifier not in photo.lexicon.colours:
        return None
    fit = photo.colour_fit(claim.noun).amax(dim=1)
    best = photo.lexicon.main_colours[int(fit.argmax())]
    return None if best == photo.lexicon.colours[claim.modifier] else best


def _better_object(photo: GroundedPhoto, claim: WordClaim, used: set[str]) -> str | None:
    others = photo.alternatives(claim.noun, claim.mentioned | used)
    present = [name for name in others if photo.presence[name] > MIN_PRESENCE]
    return best_replacement(photo, claim, present) if present else None
