"""Judging phrases by what people wrote of the photo. Nothing here is learnt."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from datamodules.explain.chunker import AttributeClaim, Chunker, Phrase, Phrases, claims_in
from datamodules.explain.cub import AttributeLabels
from datamodules.explain.examples import Example, chunk_captions
from datamodules.text.lexicon import Lexicon


class Judge:
    """Of one photo. `labels` says of some (attribute, part) pairs whether they are present; the others are unknown."""

    def __init__(self, lexicon: Lexicon, captions: Sequence[Phrases], labels: AttributeLabels) -> None:
        self.lexicon = lexicon
        self.mentioned = claims_in(captions)
        self.labels: dict[AttributeClaim, bool] = {}
        for (attribute, part), present in labels.items():
            main_attribute = lexicon.attribute_names.get(attribute, attribute)
            claim = AttributeClaim(main_attribute, lexicon.part_names.get(part, part))
            self.labels[claim] = present or self.labels.get(claim, False)  # two labels can be one claim

    def strict(self, phrases: Phrases) -> list[bool]:
        """For each (colour, part) pair: does a caption say so?"""
        claims = dict.fromkeys(claim for phrase in phrases for claim in phrase.claims)
        return [claim in self.mentioned for claim in claims if claim.is_colour(self.lexicon)]

    def broad(self, phrases: Phrases) -> list[bool]:
        """For each phrase that can be judged: is something in it confirmed, and nothing contradicted?"""
        verdicts = ({self._verdict(claim) for claim in phrase.claims} - {None} for phrase in phrases)
        return [all(known) for known in verdicts if known]

    def is_unmentioned(self, phrase: Phrase) -> bool:
        """Whether it makes a claim that no caption does."""
        return not self.mentioned.issuperset(phrase.claims)

    def _verdict(self, claim: AttributeClaim) -> bool | None:
        if claim in self.mentioned or self.labels.get(claim):
            return True
        rivals = {AttributeClaim(rival, claim.part) for rival in self.lexicon.rivals(claim.attribute)}
        if claim in self.labels or rivals & self.mentioned:
            return False
        return None


def judges_for(
    examples: Sequence[Example], chunker: Chunker, labels: Mapping[Path, AttributeLabels] | None = None
) -> list[Judge]:
    labels = labels or {}
    return [
        Judge(chunker.lexicon, captions, labels.get(example.photo, {}))
        for example, captions in zip(examples, chunk_captions(examples, chunker), strict=True)
    ]


def is_right(verdicts: Sequence[bool]) -> bool:
    """A sentence in which nothing can be judged counts as wrong."""
    return bool(verdicts) and all(verdicts)
