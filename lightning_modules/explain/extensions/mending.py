"""Mending a sentence: where the paper can only choose among samples, this replaces or drops a doubted phrase."""

from collections.abc import Iterator, Sequence

from datamodules.explain.chunker import Phrase, Phrases
from datamodules.text.english import indefinite, listed
from lightning_modules.explain.extensions.claims import ClaimProbabilities, ClaimScorer
from lightning_modules.explain.extensions.filters import SentenceFilter
from lightning_modules.explain.paper.candidates import Candidate

DOUBTED_BELOW = 0.9  # a phrase that is less likely than this may be replaced or dropped
REPLACEMENTS = 8  # the likeliest claims of colour, from which replacements come


def mend(candidate: Candidate, score: ClaimScorer, form: SentenceFilter) -> Candidate:
    """Make the best single edit, for as long as one raises the sentence's score."""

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
