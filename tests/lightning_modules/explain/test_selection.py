import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from datamodules.explain.chunker import Chunker
from datamodules.text.lexicon import BUILT_IN, Lexicon
from lightning_modules.explain import wording
from lightning_modules.explain.explainer import SentenceGenerator, reinforce
from lightning_modules.explain.judge import CNP, CS, Judge
from lightning_modules.explain.lookalikes import LookAlikes
from lightning_modules.explain.prior import ClassPrior
from lightning_modules.explain.selection import Candidate, Reading, Selector

BIRDS = Lexicon.load("bird", BUILT_IN / "birds.yaml")
chunk = Chunker(BIRDS, "lexicon")
PRIOR = ClassPrior.count(
    [chunk(["red head, black wings, white belly"]), chunk(["blue head, grey wings, black eye"])], [0, 1], 2
)


def candidate(text, fluency, critic=0.0):
    return Candidate(text, chunk([text])[0], fluency, critic=critic)


def reading(*candidates, **sure):
    chances = np.array([sure.get(phrase.text.replace(" ", "_"), 0.01) for phrase in PRIOR.phrases])
    return Reading(0, list(candidates), chances, chances)


def selector(fluency=-5.0, min_colours=2):
    return Selector(BIRDS, PRIOR, min_colours, fluency, 0.0)


def test_a_discarded_sentence_never_beats_a_negative_score():
    fluent, best = candidate("red head, white belly", -2, -3.0), candidate("red head, black wings", -4, -1.0)
    seen = reading(fluent, best, candidate("blue head, grey wings", -9, 5.0))
    assert selector().choose("critic", seen) == best
    assert selector(fluency=-1).choose("critic", seen) == fluent


def test_a_sentence_cannot_win_by_saying_little_or_the_same_twice():
    enough = candidate("red head, black wings", -4, -1.0)
    seen = reading(enough, candidate("a red head", -1, 9.0), candidate("red head, red head, white belly", -1, 9.0))
    assert selector().choose("critic", seen) == selector().choose("fluent", seen) == enough


def test_mending_replaces_or_drops_what_is_doubted_and_keeps_what_is_not():
    sure = {"red_head": 0.95, "black_wings": 0.95, "white_belly": 0.6}
    for text in ("red head, grey wings", "red head, black wings, black eye"):
        assert (
            selector().choose("mended", reading(candidate(text, -1), **sure)).text
            == "this bird has a red head and black wings"
        )
    sound = candidate("its head is red and its wings are black", -1)
    assert selector().choose("mended", reading(sound, **sure)) == sound


def test_only_what_looks_otherwise_is_denied():
    chances = reading(red_head=0.9, black_wings=0.9).chances
    assert selector().absent(chunk(["black wings, a blue head"])[0], chances, 0.2).text == "blue head"
    assert selector().absent(chunk(["black wings, a black eye"])[0], chances, 0.2) is None  # unmentioned is not false


@pytest.mark.parametrize(
    ("phrase", "denial", "conditional"),
    [
        ("black wings", "does not have black wings", "had black wings"),
        ("orange beak", "does not have an orange beak", "had an orange beak"),
        ("brown plumage", "does not have brown plumage", "had brown plumage"),
        ("webbed feet", "does not have webbed feet", "had webbed feet"),
        ("red bird", "is not a red bird", "been a red bird"),
    ],
)
def test_both_forms_in_good_grammar(phrase, denial, conditional):
    assert wording.why_not("Eared Grebe", chunk([phrase])[0][0], "bird") == (
        f"It is not an Eared Grebe because it {denial}.",
        f"If this bird had been an Eared Grebe, it would have {conditional}.",
    )


def test_the_two_judges():
    judge = Judge(BIRDS, chunk(["a gray bill", "a red head"]), {("buff", "belly"): True, ("blue", "leg"): False})
    (phrases,) = chunk(["a grey beak, a blue head, a tan belly, a green tail, blue legs and a long neck"])
    assert judge.strict(phrases) == [True, False, False, False, False]
    assert judge.broad(phrases) == [True, False, True, False]  # nothing is known of the tail or the neck


@given(st.lists(st.lists(st.booleans(), max_size=4), min_size=1, max_size=9), st.randoms())
def test_cnp_and_cs_in_any_order_with_repeats(sentences, rng):
    cnp, cs, numbered = CNP(), CS(), list(enumerate(sentences))
    for number, verdicts in rng.sample(numbered + numbered[:2], len(numbered + numbered[:2])):
        cnp.update(number, verdicts)
        cs.update(number, verdicts)
    assert cnp.compute().item() == pytest.approx(sum(map(sum, sentences)) / max(1, sum(map(len, sentences))))
    assert cs.compute().item() == pytest.approx(np.mean([len(each) > 0 and all(each) for each in sentences]))


def test_a_samples_fluency_is_its_log_probability():
    torch.manual_seed(0)
    model = SentenceGenerator(["<pad>", "<edge>", "<unknown>", "red", "beak"], 2, 6, 16, 0.5).eval()
    context = model.context(torch.randn(1, 6), torch.tensor([1])).expand(50, -1)
    sentences, fluency = model.sample(context, 0.7, seed=3)
    assert torch.equal(sentences, model.sample(context, 0.7, seed=3)[0])
    assert not (sentences == 2).any()
    torch.testing.assert_close(fluency, model(context, sentences).detach(), atol=1e-4, rtol=1e-4)


def test_a_floor_cuts_short_only_the_samples_below_it():
    torch.manual_seed(0)
    model = SentenceGenerator(["<pad>", "<edge>", "<unknown>", "red", "beak"], 2, 6, 16, 0.5).eval()
    context = model.context(torch.randn(1, 6), torch.tensor([1])).expand(50, -1)
    (whole, fluency), (short, so_far) = model.sample(context, seed=3), model.sample(context, seed=3, floor=-5)
    assert torch.equal(above := fluency > -5, so_far > -5)
    assert 0 < above.sum() < 50
    assert short.shape[1] < whole.shape[1]
    assert model.vocabulary.decode(short[above]) == model.vocabulary.decode(whole[above])


@pytest.mark.parametrize("baseline", [False, True])
def test_reinforce_estimates_the_gradient_of_the_expected_reward(baseline):
    torch.manual_seed(0)
    logits, rewards = torch.randn(4, requires_grad=True), torch.tensor([0.9, 0.1, 0.5, 0.7])
    drawn = logits.softmax(dim=0).multinomial(60_000, replacement=True).view(-1, 3)
    estimate = torch.autograd.grad(reinforce(logits.log_softmax(dim=0)[drawn], rewards[drawn], baseline), logits)
    torch.testing.assert_close(
        estimate, torch.autograd.grad(logits.softmax(dim=0) @ rewards, logits), atol=0.004, rtol=0
    )


def test_a_training_photos_prior_does_not_know_its_own_captions():
    torch.manual_seed(0)
    photos, noise = torch.randn(60, 40), (torch.rand(60, 30) < 0.4).float()
    model, left_out = LookAlikes.fit(photos, noise, torch.full_like(noise, 0.4))
    assert left_out[noise > 0].mean() - left_out[noise == 0].mean() < 0.1
    signal = (photos[:, 20:23] > 0).float()
    model, left_out = LookAlikes.fit(photos, signal, torch.full_like(signal, 0.5))
    assert ((left_out > 0) == signal).float().mean() > 0.7
    assert ((model(photos, torch.full_like(signal, 0.5)) > 0) == signal).float().mean() > 0.85
