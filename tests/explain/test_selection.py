import numpy as np
import pytest
import torch

from fieldmark.explain import paper_critic as wording
from fieldmark.explain.analysis import PhotoAnalysis
from fieldmark.explain.counterfactuals import ExplainedPhoto, PhotoIndex, phrase_to_deny
from fieldmark.explain.decision import known_class
from fieldmark.explain.mending import SentenceFilter
from fieldmark.explain.paper_critic import Candidate
from fieldmark.explain.priors import ClaimProbabilities, ClassPrior, LookAlikes
from fieldmark.explain.selection import Selector
from fieldmark.text.attribute_phrases import Chunker
from fieldmark.text.lexicon import BUILT_IN, Lexicon

BIRDS = Lexicon.load("bird", BUILT_IN / "birds.yaml")
chunk = Chunker(BIRDS, "lexicon")
PRIOR = ClassPrior.count(
    [chunk(["red head, black wings, white belly"]), chunk(["blue head, grey wings, black eye"])], [0, 1], 2
)


def candidate(text, fluency, critic=0.0):
    return Candidate(text, chunk([text])[0], fluency, critic=critic)


def probabilities(**likely):
    return np.array([likely.get(phrase.text.replace(" ", "_"), 0.01) for phrase in PRIOR.phrases])


def photo(*candidates, **likely):
    return PhotoAnalysis(
        known_class(["one", "other"], 0), list(candidates), probabilities(**likely), probabilities(**likely)
    )


def selector(fluency=-5.0, min_colours=2, keep_repeats=False, specificity=0.0):
    return Selector(PRIOR, SentenceFilter(BIRDS, min_colours, keep_repeats), fluency, specificity)


def test_a_discarded_sentence_never_beats_a_negative_score():
    fluent, best = candidate("red head, white belly", -2, -3.0), candidate("red head, black wings", -4, -1.0)
    seen = photo(fluent, best, candidate("blue head, grey wings", -9, 5.0))
    assert selector().choose("critic", seen) == best
    assert selector(fluency=-1).choose("critic", seen) == fluent


def test_a_sentence_cannot_win_by_saying_little_or_the_same_twice():
    enough = candidate("red head, black wings", -4, -1.0)
    seen = photo(enough, candidate("a red head", -1, 9.0), candidate("red head, red head, white belly", -1, 9.0))
    assert selector().choose("critic", seen) == selector().choose("fluent", seen) == enough


def test_the_paper_leaves_a_repeating_sentence_to_the_fluency_threshold():
    plain, repeating = candidate("a red head", -2, 1.0), candidate("a red head, a red head", -4, 2.0)
    seen = photo(plain, repeating)
    assert selector(min_colours=0, keep_repeats=True).choose("critic", seen) == repeating
    assert selector(min_colours=0, keep_repeats=True, fluency=-3).choose("critic", seen) == plain
    assert selector(min_colours=0).choose("critic", seen) == plain


def test_mending_replaces_or_drops_what_is_doubted_and_keeps_what_is_not():
    likely = {"red_head": 0.95, "black_wings": 0.95, "white_belly": 0.6}
    for text in ("red head, grey wings", "red head, black wings, black eye"):
        mended = selector().choose("mended", photo(candidate(text, -1), **likely))
        assert mended.text == "this bird has a red head and black wings"
    sound = candidate("its head is red and its wings are black", -1)
    assert selector().choose("mended", photo(sound, **likely)) == sound


def test_specificity_prefers_the_sentence_that_points_to_its_class():
    typical, safe = candidate("red head, black wings", -1), candidate("blue head, grey wings", -1)
    seen = photo(typical, safe, red_head=0.8, black_wings=0.8, blue_head=0.9, grey_wings=0.9)
    assert selector(specificity=0.0).choose("claims", seen) == safe
    assert selector(specificity=0.3).choose("claims", seen) == typical
    assert selector(specificity=0.0).choose("prior", seen) == typical  # the control never sees the photo


def test_a_counterfactual_starts_from_the_most_similar_photo_of_its_class():
    photos = [ExplainedPhoto("", label, "", (), []) for label in (0, 1, 1, 1)]
    index = PhotoIndex(photos, torch.tensor([[1.0, 0.0], [0.0, 1.0], [0.8, 0.6], [-1.0, 0.0]]))
    assert [index.by_similarity(torch.tensor([5.0, 0.0]), label) for label in (0, 1)] == [[0], [2, 1, 3]]


def test_only_what_looks_otherwise_is_denied():
    seen = ClaimProbabilities(PRIOR, probabilities(red_head=0.9, black_wings=0.9))
    assert phrase_to_deny(chunk(["black wings, a blue head"])[0], seen, BIRDS, 0.2).text == "blue head"
    assert phrase_to_deny(chunk(["black wings, a black eye"])[0], seen, BIRDS, 0.2) is None  # unmentioned is not false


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


def test_a_training_photos_prior_does_not_know_its_own_captions():
    torch.manual_seed(0)
    photos, noise = torch.randn(60, 40), (torch.rand(60, 30) < 0.4).float()
    model, left_out = LookAlikes.fit(photos, noise, torch.full_like(noise, 0.4))
    assert left_out[noise > 0].mean() - left_out[noise == 0].mean() < 0.1
    signal = (photos[:, 20:23] > 0).float()
    model, left_out = LookAlikes.fit(photos, signal, torch.full_like(signal, 0.5))
    assert ((left_out > 0) == signal).float().mean() > 0.7
    assert ((model(photos, torch.full_like(signal, 0.5)) > 0) == signal).float().mean() > 0.85
