"""The phrase critic of Hendricks et al. 2018 as it is used on FOIL (section 4.2), and its baseline."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from fieldmark.captions.foil.measures import GroundedPhoto
from fieldmark.captions.foil.pairs import ChunkedPair
from fieldmark.captions.foil.scorers import NO_PHRASE_LOGIT, CaptionedPhoto, CaptionScorer, by_photo
from fieldmark.photos.critic import CriticNetwork
from fieldmark.text.noun_phrases import Caption, Word, judged, replaced


class CaptionPhrases(NamedTuple):
    """The paper's {(A, R, s)} for some captions. A phrase that captions of one photo share is here once."""

    phrases: Tensor  # A, (phrases, dim)
    regions: Tensor  # R, (phrases, width)
    scores: Tensor  # s, (phrases, 1)
    captions: list[list[int]]  # each one's rows of the above


def ground_phrases(examples: Sequence[CaptionedPhoto]) -> CaptionPhrases:
    rows: dict[tuple[GroundedPhoto, str], int] = {}
    captions = []
    for photo, caption in examples:
        captions.append([rows.setdefault((photo, phrase.query), len(rows)) for phrase in judged(caption)])
    if not rows:
        nothing = torch.empty(0, device=examples[0][0].device)
        return CaptionPhrases(nothing, nothing, nothing, captions)
    phrases, regions, scores = [], [], []
    for photo, queries in by_photo(rows).items():
        phrases.append(photo.encoder.embed(queries))
        found = photo.scene.ground(phrases[-1])
        regions.append(found.features)
        scores.append(found.scores[:, None])
    return CaptionPhrases(torch.cat(phrases), torch.cat(regions), torch.cat(scores), captions)


class PaperCritic(CaptionScorer):
    """Task 1. S_r = f_critic({(A, R, s)}): an LSTM over the caption's phrases, their regions and their scores.

    A `blind` one gets the phrases alone. It is a control: what it gets right, the text gives away.
    """

    def __init__(self, network: CriticNetwork, blind: bool = False) -> None:
        self.network, self.blind = network, blind

    def __call__(self, examples: Sequence[CaptionedPhoto]) -> Tensor:
        return self.logits(ground_phrases(examples))

    def logits(self, grounded: CaptionPhrases) -> Tensor:
        phrases, regions, scores, captions = grounded
        is_empty = torch.tensor([not rows for rows in captions], device=phrases.device)
        if not len(phrases):
            return is_empty * NO_PHRASE_LOGIT
        if self.blind:
            regions, scores = torch.zeros_like(regions), torch.zeros_like(scores)
        encoded = self.network.encode(phrases, regions, scores)
        logits = self.network(encoded, [rows or [0] for rows in captions])
        return logits.masked_fill(is_empty, NO_PHRASE_LOGIT)

    def correct(self, photo: GroundedPhoto, pair: ChunkedPair, targets: Sequence[str]) -> str | None:
        return best_scoring_target(self, photo, pair, targets)


def binary_loss(logits: Tensor) -> Tensor:
    """Task 1's loss: the cross-entropy of captions that are true and false in turn."""
    signs = logits.new_tensor([-1, 1])
    return softplus(logits.view(-1, 2) * signs).mean()


def rank_wrong_words(scorer: CaptionScorer, photo: GroundedPhoto, caption: Caption) -> list[Word]:
    """Task 2. The words by how high the caption scores when each is held out, the likeliest wrong one first."""
    words = [word for phrase in judged(caption) for word in phrase.modifiers + phrase.nouns]
    if not words:
        return []
    scores = scorer([(photo, replaced(caption, word, None)) for word in words])
    return [words[place] for place in scores.argsort(descending=True, stable=True).tolist()]


def best_scoring_target(
    scorer: CaptionScorer, photo: GroundedPhoto, pair: ChunkedPair, targets: Sequence[str]
) -> str | None:
    """Task 3. The target that makes the foil score highest in the wrong word's place."""
    wrong = pair.wrong
    others = [target for target in targets if target != pair.text.foil_word.lower()]
    if wrong is None or not others:
        return None
    candidates = [replaced(pair.foil, wrong, photo.lexicon.lemma(target)) for target in others]
    scores = scorer([(photo, candidate) for candidate in candidates])
    return others[int(scores.argmax())]


class MeanGrounder(CaptionScorer):
    """The mean of the grounder's scores for the caption's phrases."""

    def __call__(self, examples: Sequence[CaptionedPhoto]) -> Tensor:
        means = [_mean_score(photo, caption) for photo, caption in examples]
        return torch.tensor(means, device=examples[0][0].device)

    def correct(self, photo: GroundedPhoto, pair: ChunkedPair, targets: Sequence[str]) -> str | None:
        return best_scoring_target(self, photo, pair, targets)


def _mean_score(photo: GroundedPhoto, caption: Caption) -> float:
    queries = [phrase.query for phrase in judged(caption)]
    if not queries:
        return 1.0
    logits = photo.scene.regions.match(photo.encoder.embed(queries))  # (phrases, regions)
    return float(logits.amax(dim=1).sigmoid().mean())
