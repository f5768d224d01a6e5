"""From captions to the critic's loss, with a stand-in critic that adds up its phrases' scores."""

from math import log
from pathlib import Path

import pytest
import torch
from fieldmark.lightning_modules.explain_critic import TrainCritic
from torch import tensor

from fieldmark.explain.batches import ClaimTensors, CriticLoader, CriticTargets, GroundedPhrases, PhotoTensors
from fieldmark.explain.examples import Example
from fieldmark.explain.priors import claim_loss, fit_priors
from fieldmark.photos.batches import PhotoBatch
from fieldmark.text.attribute_phrases import Chunker
from fieldmark.text.lexicon import BUILT_IN, Lexicon

chunk = Chunker(Lexicon.load("bird", BUILT_IN / "birds.yaml"), "lexicon")
SCORES = {
    "finch": {"red head": 2.0, "blue head": 0.5, "black wings": 1.0, "white wings": 0.75},
    "jay": {"red head": 4.0, "blue head": 3.0, "black wings": 0.0},
}
PAIRS = {
    "finch": [("red head, black wings", "blue head, black wings"), ("black wings", "white wings")],
    "jay": [("blue head", "red head")],
}
(CLAIMS,) = chunk(["red head, black wings"])


class AddingCritic(torch.nn.Module):
    def encode(self, text, region, scores):
        return scores[:, 0]

    def score_padded(self, phrases, rows, lengths):
        return torch.stack([phrases[own[:length]].sum() for own, length in zip(rows, lengths, strict=True)])

    def each(self, phrases):
        return phrases


def ground(photo, phrases):
    scores = tensor([SCORES[photo.name][phrase.text] for phrase in phrases])
    return GroundedPhrases(scores[:, None], scores[:, None], scores)


def batch_of(pairs):
    targets = {
        Path(name): CriticTargets([tuple(chunk(pair)) for pair in own], tensor([1.0, 0.0]), tensor([0.0, 1.0]))
        for name, own in pairs.items()
    }
    examples = [Example(photo, photo.name, ()) for photo in targets]
    inputs = CriticLoader(ground, targets, CLAIMS, sample_claims=True)(examples, training=True)
    return PhotoBatch(["train"] * len(examples), range(len(examples)), examples, inputs)


def softplus(x):
    return log(1 + torch.e**x)


@pytest.mark.filterwarnings("ignore:You are trying to `self.log")
@pytest.mark.parametrize("weight", [0.0, 0.5])
def test_the_loss_of_a_batch(vision, weight):
    stage = TrainCritic(vision, claims=weight)
    stage.critic = AddingCritic()
    eq_1 = (0 + 0.75 + 2) / 3  # the true captions lead by 1.5, 0.25 and -1
    finch, jay = softplus(-2) + softplus(1 + 1), softplus(-4) + softplus(0 + 1)  # the first claim is mentioned
    assert stage.training_step(batch_of(PAIRS)).item() == pytest.approx(eq_1 + weight * (finch + jay) / 2)


def test_photos_with_nothing_to_flip_count_no_pair():
    pairs = batch_of({"finch": [], "jay": []}).inputs.pairs
    assert torch.equal(pairs.rows[0], pairs.rows[1])
    assert not {0, 1} & set(pairs.photos.tolist())


def test_a_claim_that_is_seldom_drawn_stands_for_the_others():
    claims = ClaimTensors(tensor([0, 1]), tensor([1.0, 0.0]), torch.zeros(2), sampling_rates=tensor([1.0, 0.1]))
    assert claim_loss(torch.zeros(2), claims).item() == pytest.approx(11 * log(2))


def test_a_training_photos_captions_do_not_leak_into_its_prior():
    """Captions are random and each class has two photos, so a prior that foretells a caption has seen it."""
    torch.manual_seed(0)
    colours = torch.randint(2, (80,)).tolist()
    captions = [chunk([f"a {('red', 'blue')[colour]} head"]) for colour in colours]
    priors = fit_priors(captions, PhotoTensors(torch.randn(80, 40), torch.arange(80) % 35), classes=35, train=70)
    foretold = ((priors.logits > 0) == priors.mentioned)[:70]
    assert foretold.float().mean() < 0.7
    assert priors.of_class.photos.sum() == 70
