"""Rewriting a sentence. Mending touches only doubted phrases; this also trades a bland one for one that says more."""

from collections.abc import Iterator, Sequence

from datamodules.explain.chunker import Phrase, Phrases
from lightning_modules.explain.extensions.claims import ClaimProbabilities, ClaimScorer
from lightning_modules.explain.extensions.filters import SentenceFilter
from lightning_modules.explain.extensions.mending import reworded
from lightning_modules.explain.paper.candidates import Candidate

COLOURS, OTHERS = 12, 6  # the likeliest claims of each kind, from which new phrases come
MAX_PHRASES = 4


def rewrite(candidate: Candidate, score: ClaimScorer, form: SentenceFilter) -> Candidate:
    """Make the best single edit, for as long as one raises the sentence's score."""

    def quality(phrases: Phrases) -> tuple[int, bool, float]:
        return form.coloured_parts(phrases), not form.lacks_subject(phrases), score(phrases)

    offered = offered_phrases(score.probabilities, form)
    phrases = tuple(phrase for phrase in candidate.phrases if score.probabilities.of_all(phrase.claims) > 0)
    while (best := max([phrases, *_edits(phrases, offered, form)], key=quality)) != phrases:
        phrases = best
    return reworded(candidate, phrases, form.lexicon.subject)


def offered_phrases(probabilities: ClaimProbabilities, form: SentenceFilter) -> list[Phrase]:
    possible = [phrase for phrase in probabilities.likeliest(5 * COLOURS) if probabilities.of_all(phrase.claims) > 0]
    colours = [phrase for phrase in possible if phrase.claims[0].is_colour(form.lexicon)]
    return colours[:COLOURS] + [phrase for phrase in possible if phrase not in colours][:OTHERS]


def _edits(phrases: Phrases, offered: Sequence[Phrase], form: SentenceFilter) -> Iterator[Phrases]:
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
