"""Judging phrases by what people said of the photo. Nothing here is learnt."""

from collections.abc import Mapping, Sequence

from datamodules.explain.chunker import Phrase, Phrases, said_in
from datamodules.text.lexicon import Claim, Lexicon
from lightning_modules.vision.metrics import Share


class Judge:
    def __init__(self, lexicon: Lexicon, captions: Sequence[Phrases], labels: Mapping[tuple[str, str], bool]) -> None:
        """`labels` says of some (attribute, part) pairs whether they are present. The others are unknown."""
        self.lexicon, self.said = lexicon, said_in(captions)
        self.labels: dict[Claim, bool] = {}
        for (attribute, part), present in sorted(labels.items(), key=lambda label: label[1]):  # a present one wins
            self.labels[
                Claim(lexicon.attribute_names.get(attribute, attribute), lexicon.part_names.get(part, part))
            ] = present

    def strict(self, phrases: Phrases) -> list[bool]:
        """For each (colour, part) pair: does a caption say so?"""
        claims = dict.fromkeys(claim for phrase in phrases for claim in phrase.claims)
        return [claim in self.said for claim in claims if self.lexicon.is_colour(claim)]

    def broad(self, phrases: Phrases) -> list[bool]:
        """For each phrase that can be judged: is something in it confirmed, and nothing contradicted?"""
        verdicts = ({self._verdict(claim) for claim in phrase.claims} - {None} for phrase in phrases)
        return [all(known) for known in verdicts if known]

    def unsaid(self, phrase: Phrase) -> bool:
        return not self.said.issuperset(phrase.claims)

    def _verdict(self, claim: Claim) -> bool | None:
        if claim in self.said or self.labels.get(claim):
            return True
        otherwise = any(Claim(rival, claim.part) in self.said for rival in self.lexicon.rivals(claim.attribute))
        return False if otherwise or claim in self.labels else None


def is_right(verdicts: Sequence[bool]) -> bool:
    """A sentence in which nothing can be judged counts as wrong."""
    return bool(verdicts) and all(verdicts)


class CNP(Share):
    """Correct noun phrases, among those judged."""

    def update(self, example: int, verdicts: Sequence[bool]) -> None:  # type: ignore[override]
        super().update(example, sum(verdicts), len(verdicts))


class CS(Share):
    """Correct sentences."""

    def update(self, example: int, verdicts: Sequence[bool]) -> None:  # type: ignore[override]
        super().update(example, is_right(verdicts))
