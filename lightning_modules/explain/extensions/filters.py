"""Holding sentences to a form. A short one is easily right, and one that repeats itself reads badly."""

from collections.abc import Sequence
from dataclasses import dataclass

from datamodules.explain.chunker import Phrase, Phrases
from datamodules.text.lexicon import Lexicon
from lightning_modules.explain.paper.candidates import Candidate


@dataclass(frozen=True)
class SentenceFilter:
    """With `min_colours` at 0 and `keep_repeats`, as in the paper, any sentence that has a phrase passes."""

    lexicon: Lexicon
    min_colours: int
    keep_repeats: bool
    needs_subject: bool = False  # whether a rewritten sentence gives the colour of the subject as a whole

    def __call__(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Those that say enough and nothing twice; or else the nearest to that."""
        grades = [self._grade(candidate.phrases) for candidate in candidates]
        best = max(grades)
        return [candidate for candidate, grade in zip(candidates, grades, strict=True) if grade == best]

    def coloured_parts(self, phrases: Phrases) -> int:
        """How many parts are given a colour, up to `min_colours`. `black and white wings` is one."""
        parts = {claim.part for phrase in phrases for claim in phrase.claims if claim.is_colour(self.lexicon)}
        return min(len(parts), self.min_colours)

    def lacks_subject(self, phrases: Phrases) -> bool:
        whole = tuple(phrase for phrase in phrases if phrase.part == self.lexicon.subject)
        return self.needs_subject and not self.coloured_parts(whole)

    def has_repeats(self, phrases: Phrases) -> bool:
        claims = [claim for phrase in phrases for claim in phrase.claims]
        return len(set(claims)) < len(claims) or any(map(self._repeats_an_attribute, phrases))

    def _repeats_an_attribute(self, phrase: Phrase) -> bool:
        """As `red and red wings` does."""
        attribute_words = [word for word in phrase.text.split() if word in self.lexicon.attribute_names]
        return len(attribute_words) > len(phrase.attributes)

    def _grade(self, phrases: Phrases) -> tuple[bool, int, bool]:
        has_claims = any(phrase.attributes for phrase in phrases)
        return has_claims, self.coloured_parts(phrases), self.keep_repeats or not self.has_repeats(phrases)
