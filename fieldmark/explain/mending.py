"""Mending: editing a sampled sentence phrase by phrase, where the paper can only choose among the samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fieldmark.explain.paper_critic import Candidate
from fieldmark.explain.priors import ClaimProbabilities, ClaimScorer
from fieldmark.text.attribute_phrases import Phrase, Phrases
from fieldmark.text.english import indefinite, listed
from fieldmark.text.lexicon import Lexicon

DOUBTED_BELOW = 0.9  # a phrase that is less likely than this may be replaced or dropped
REPLACEMENTS = 8  # the likeliest claims of colour, from which `mend` takes new phrases
COLOURS, OTHERS = 12, 6  # the likeliest claims of each kind, from which `rewrite` takes them
MAX_PHRASES = 4


@dataclass(frozen=True)
class SentenceFilter:
    """With `min_colours` at 0 and `keep_repeats`, as in the paper, any sentence that has a phrase passes."""

    lexicon: Lexicon
    min_colours: int
    keep_repeats: bool
    needs_subject: bool = False  # whether a rewritten sentence gives the colour of the subject as a whole

    def __call__(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """The candidates that colour enough parts and repeat nothing. If none does, those that come nearest."""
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


def mend(candidate: Candidate, score: ClaimScorer, form: SentenceFilter) -> Candidate:
    """Replace or drop one doubted phrase at a time, for as long as that raises the sentence's score."""

    def quality(phrases: Phrases) -> tuple[int, float]:
        return form.coloured_parts(phrases), score(phrases)

    likeliest = score.probabilities.likeliest(3 * REPLACEMENTS)
    replacements = [phrase for phrase in likeliest if phrase.claims[0].is_colour(form.lexicon)][:REPLACEMENTS]
    phrases = candidate.phrases
    while True:
        may_add = form.coloured_parts(phrases) < form.min_colours
        best = max([phrases, *_edits(phrases, replacements, score.probabilities, may_add)], key=quality)
        if best == phrases:
            break
        phrases = best
    return reworded(candidate, phrases, form.lexicon.subject)


def reworded(candidate: Candidate, phrases: Phrases, subject: str) -> Candidate:
    if phrases == candidate.phrases:
        return candidate
    return candidate._replace(text=compose(phrases, subject) if phrases else "", phrases=phrases)


def compose(phrases: Phrases, subject: str) -> str:
    """A sentence in the captions' own manner: `this is a red bird with a black face`."""
    adjectives = [phrase.text.removesuffix(f" {subject}") for phrase in phrases if phrase.is_about(subject)]
    parts = listed([indefinite(phrase.text) for phrase in phrases if not phrase.is_about(subject)])
    if not adjectives:
        return f"this {subject} has {parts}"
    opening = f"this is {indefinite(' '.join([*adjectives, subject]))}"
    return f"{opening} with {parts}" if parts else opening


def _edits(
    phrases: Phrases, replacements: Sequence[Phrase], probabilities: ClaimProbabilities, may_add: bool
) -> Iterator[Phrases]:
    places = [place for place, phrase in enumerate(phrases) if probabilities.of_all(phrase.claims) < DOUBTED_BELOW]
    if may_add:
        places.append(len(phrases))
    for place in places:
        before, after = phrases[:place], phrases[place + 1 :]
        if before or after:
            yield before + after
        named_parts = {phrase.part for phrase in before + after}
        yield from ((*before, phrase, *after) for phrase in replacements if phrase.part not in named_parts)


def rewrite(candidate: Candidate, score: ClaimScorer, form: SentenceFilter) -> Candidate:
    """As `mend`, but any phrase may be changed or added, so a likely one can give way to one that says more."""

    def quality(phrases: Phrases) -> tuple[int, bool, float]:
        return form.coloured_parts(phrases), not form.lacks_subject(phrases), score(phrases)

    offered = offered_phrases(score.probabilities, form)
    phrases = tuple(phrase for phrase in candidate.phrases if score.probabilities.of_all(phrase.claims) > 0)
    while (best := max([phrases, *_rewrites(phrases, offered, form)], key=quality)) != phrases:
        phrases = best
    return reworded(candidate, phrases, form.lexicon.subject)


def offered_phrases(probabilities: ClaimProbabilities, form: SentenceFilter) -> list[Phrase]:
    possible = [phrase for phrase in probabilities.likeliest(5 * COLOURS) if probabilities.of_all(phrase.claims) > 0]
    colours = [phrase for phrase in possible if phrase.claims[0].is_colour(form.lexicon)]
    return colours[:COLOURS] + [phrase for phrase in possible if phrase not in colours][:OTHERS]


def _rewrites(phrases: Phrases, offered: Sequence[Phrase], form: SentenceFilter) -> Iterator[Phrases]:
    """Drop, replace or add a phrase, or give one a size or a shape: `black beak` becomes `long black beak`."""
    for place in range(len(phrases) + (len(phrases) < MAX_PHRASES)):
        before, after = phrases[:place], phrases[place + 1 :]
        if before or after:
            yield before + after
        named_parts = {phrase.part for phrase in before + after}
        for new in offered:
            if new.part not in named_parts:
                yield (*before, new, *after)
                if place < len(phrases) and (joined := _joined(new, phrases[place], form)):
                    yield (*before, joined, *after)


def _joined(new: Phrase, old: Phrase, form: SentenceFilter) -> Phrase | None:
    """One phrase of a part's colour and one other attribute."""
    if new.part != old.part or len(old.attributes) != 1:
        return None
    other, colour = sorted((new, old), key=lambda phrase: phrase.claims[0].is_colour(form.lexicon))
    if other.claims[0].is_colour(form.lexicon) or not colour.claims[0].is_colour(form.lexicon):
        return None
    return Phrase(f"{other.attributes[0]} {colour.text}", new.part, other.attributes + colour.attributes)
