"""The paper's five equations, on examples that were worked out with a pencil."""

from math import log

import pytest
import torch
from torch import tensor

from fieldmark.explain.paper_critic import Candidate, best_sentence, ranking_loss
from fieldmark.explain.paper_explainer import (
    EDGE,
    PAD,
    UNKNOWN,
    SentenceClassifier,
    SentenceGenerator,
    discriminative_loss,
    explainer_loss,
    relevance_loss,
)

WORDS = ["<pad>", "<edge>", "<unknown>", "red", "beak"]
RED, BEAK = 3, 4


def generator_and_context(rows):
    torch.manual_seed(0)
    model = SentenceGenerator(WORDS, 2, 6, 16, 0.5).eval()
    return model, model.context(torch.randn(1, 6), tensor([1])).expand(rows, -1)


def constant(layer, probabilities):
    """Make a last layer give these probabilities, whatever it is shown."""
    with torch.no_grad():
        layer.weight.zero_()
        layer.bias.copy_(tensor(probabilities).log())


def test_eq_1_is_a_hinge_with_a_margin_of_one():
    true, flipped = tensor([3.0, 0.5, -1.0, 2.0], requires_grad=True), tensor([0.0, 0.25, 1.0, 2.0])
    loss = ranking_loss(true, flipped)
    assert loss.item() == (0 + 0.75 + 3 + 1) / 4
    assert torch.autograd.grad(loss, true)[0].tolist() == [0, -0.25, -0.25, -0.25]


def test_eq_2_takes_the_most_relevant_of_the_fluent_sentences():
    scores = {"fluent": (-2, -3), "best": (-4, -1), "at the threshold": (-5, 4), "clumsy": (-9, 5)}
    candidates = [Candidate(text, (), fluency, critic=critic) for text, (fluency, critic) in scores.items()]
    chosen = [best_sentence(candidates, threshold).text for threshold in (-5, -6, -10, -3, 0)]
    assert chosen == ["best", "at the threshold", "clumsy", "fluent", "fluent"]


def test_eq_3_sums_over_words_and_averages_over_captions():
    model, context = generator_and_context(2)
    constant(model.next_word, [0.05, 0.2, 0.05, 0.4, 0.3])
    log_p = model(context, tensor([[RED, BEAK, EDGE], [BEAK, EDGE, PAD]]))
    assert log_p.tolist() == pytest.approx([log(0.4 * 0.3 * 0.2), log(0.3 * 0.2)])
    assert relevance_loss(log_p).item() == pytest.approx(-(log(0.024) + log(0.06)) / 2)


def test_the_reward_is_the_probability_of_the_class_and_nothing_for_an_unfinished_sentence():
    model = SentenceClassifier(WORDS, 3, 8)
    sentences = tensor([[RED, EDGE], [RED, EDGE], [RED, BEAK]])
    assert torch.equal(model.reward(sentences, tensor([0, 2, 2])), model.reward(sentences, tensor([0, 2, 2])))
    assert model.training
    constant(model.top[1], [0.1, 0.2, 0.7])
    assert model.reward(sentences, tensor([0, 2, 2])).tolist() == pytest.approx([0.1, 0.7, 0])


def test_eq_4_weighs_each_samples_log_probability_by_its_reward():
    log_p, reward = tensor([[-1.0, -2.0, -4.0]]), tensor([[0.9, 0.5, 0.1]])
    assert discriminative_loss(log_p, reward, baseline=False).item() == pytest.approx((-0.9 - 1.0 - 0.4) / 3)
    # Less the mean of the other two, the rewards are 0.6, 0 and -0.6.
    assert discriminative_loss(log_p, reward, baseline=True).item() == pytest.approx((-0.6 + 2.4) / 3)


@pytest.mark.parametrize("baseline", [False, True])
def test_eq_4_estimates_the_gradient_of_the_expected_reward(baseline):
    torch.manual_seed(0)
    logits, rewards = torch.randn(4, requires_grad=True), tensor([0.9, 0.1, 0.5, 0.7])
    drawn = logits.softmax(dim=0).multinomial(60_000, replacement=True).view(-1, 3)
    estimate = discriminative_loss(logits.log_softmax(dim=0)[drawn], rewards[drawn], baseline)
    exact = logits.softmax(dim=0) @ rewards
    torch.testing.assert_close(
        torch.autograd.grad(estimate, logits), torch.autograd.grad(exact, logits), atol=0.004, rtol=0
    )


def test_eq_5_subtracts_the_weighted_reward():
    assert explainer_loss(tensor(7.0), tensor(0.5), 3.0).item() == 5.5


def test_a_samples_fluency_is_its_log_probability():
    model, context = generator_and_context(50)
    sentences, fluency = model.sample(context, 0.7, seed=3)
    assert torch.equal(sentences, model.sample(context, 0.7, seed=3)[0])
    assert not (sentences == UNKNOWN).any()
    torch.testing.assert_close(fluency, model(context, sentences).detach(), atol=1e-4, rtol=1e-4)


def test_a_floor_cuts_short_only_the_samples_below_it():
    model, context = generator_and_context(50)
    complete, fluency = model.sample(context, seed=3)
    short, so_far = model.sample(context, seed=3, floor=-5)
    above = fluency > -5
    assert torch.equal(above, so_far > -5)
    assert 0 < above.sum() < 50
    assert short.shape[1] < complete.shape[1]
    assert model.vocabulary.decode(short[above]) == model.vocabulary.decode(complete[above])
