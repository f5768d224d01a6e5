import random
import shutil

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.encoders import pretrained
from fieldmark.encoders.frozen_pairs import FrozenEncoder, cached_features, frozen_encoder
from fieldmark.encoders.pair_encoder import PairEncoder, members, pin_pair_encoder
from fieldmark.encoders.pair_features import PairArrays
from fieldmark.io.errors import InputError
from fieldmark.qa.pairs import Pair
from fieldmark.runs.config.compose import compose
from tests.standins import FILLERS, save_encoder

CPU = torch.device("cpu")
PAIRS = [Pair(1, "owl", "nest " * 100), Pair(2, "wren", "red"), Pair(3, "tern rook", "grey wing song")]


def settings(folder, **changes):
    return pin_pair_encoder(compose("demo")["model"]["encoder"] | {"name": str(folder)} | changes)


def test_a_pair_is_encoded_alike_in_any_batch_and_long_text_is_counted(encoder):
    model = PairEncoder(settings(encoder))
    together = model(PAIRS)
    torch.testing.assert_close(together.features, torch.cat([model([pair]).features for pair in PAIRS]))
    assert together.cut.tolist() == [True, False, False]


def test_a_plain_encoder_has_no_score_of_its_own(tmp_path):
    assert not PairEncoder(settings(save_encoder(tmp_path, head=False)))(PAIRS).logit.any()


@pytest.mark.parametrize(("layers", "parts"), [(0, set()), (1, {"layer.1"}), ("all", {"embed", "layer.0", "layer.1"})])
def test_what_is_fine_tuned(encoder, layers, parts):
    names = [
        name for name, p in PairEncoder(settings(encoder, train_layers=layers)).named_parameters() if p.requires_grad
    ]
    assert {part for part in ("embed", "layer.0", "layer.1") if any(part in name for name in names)} == parts


def test_the_cache_follows_content_revision_and_settings(encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("FIELDMARK_CACHE", str(tmp_path / "cache"))  # other tests encode these pairs too
    cold = FrozenEncoder(*members(settings(encoder)), CPU)(PAIRS)
    copy = shutil.copytree(encoder, tmp_path / "renamed")
    warm = FrozenEncoder(*members(settings(copy)), CPU)
    assert torch.equal(warm([Pair(9, "wren", "red")]).features[0], cold.features[1])
    assert "encoder" not in vars(warm)
    assert FrozenEncoder(*members(settings(copy, max_length=8)), CPU).missing(PAIRS) == PAIRS
    before = settings(copy)
    save_encoder(copy, head=False)
    assert FrozenEncoder(*members(settings(copy)), CPU).missing(PAIRS) == PAIRS
    with pytest.raises(InputError, match="has changed"):
        pin_pair_encoder(before)


TEXTS = st.lists(st.sampled_from(FILLERS), min_size=1, max_size=20).map(" ".join)
BATCHES = st.lists(st.builds(Pair, st.just(1), TEXTS, TEXTS), min_size=1, max_size=8)


def lively(encoder, tmp_path, family):
    """A stand-in whose weights are large enough for every layer to matter."""
    shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    config = getattr(transformers, f"{family}Config")(**shape, vocab_size=40, initializer_range=0.3, pad_token_id=0)
    folder = shutil.copytree(encoder, tmp_path / family)
    torch.manual_seed(0)
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("means", [True, False])
@pytest.mark.parametrize("family", ["Bert", "Roberta", "XLMRoberta", "Electra"])
def test_packed_layers_give_what_transformers_gives(encoder, tmp_path, family, means):
    folder = lively(encoder, tmp_path, family)
    plain, packed = (PairEncoder.frozen(settings(folder, precision=p, means=means), CPU) for p in ("float32", "auto"))
    assert (plain.is_packed, packed.is_packed) == (False, True)

    @given(BATCHES)
    def agree(pairs):
        torch.testing.assert_close(packed(pairs), plain(pairs), atol=1e-4, rtol=1e-4)

    agree()


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="needs an x86 CPU")
@pytest.mark.parametrize("family", ["Bert", "Roberta", "XLMRoberta", "Electra"])
@pytest.mark.parametrize("means", [True, False])  # without them, the last layer is the first token's alone
def test_int8_is_near_float32_and_the_same_in_any_batch(encoder, tmp_path, monkeypatch, family, means):
    rng, folder = random.Random(0), lively(encoder, tmp_path, family)
    pairs = [Pair(row, *(" ".join(rng.choices(FILLERS, k=rng.randint(1, 12))) for _ in "qa")) for row in range(80)]
    monkeypatch.setattr("fieldmark.encoders.int8.calibration_pairs", lambda: pairs[40:])
    plain, fast = (frozen_encoder(settings(folder, precision=own, means=means), CPU) for own in ("float32", "int8"))
    exact, together = plain(pairs[:40]), fast(pairs[:40])
    for ours, theirs in zip(together[:2], exact[:2], strict=True):  # the features, and the logit
        assert 0 < np.linalg.norm(ours - theirs) < 0.2 * np.linalg.norm(theirs - theirs.mean(axis=0))
    torch.testing.assert_close(PairArrays.cat([fast([pair]) for pair in pairs[:40]]), together, atol=1e-5, rtol=0)


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="needs an x86 CPU")
def test_an_int8_graph_is_kept_and_made_again_when_damaged_or_tuned(encoder, tmp_path, monkeypatch):
    loads, load = [], pretrained._load_model
    monkeypatch.setattr(pretrained, "_load_model", lambda *given, **named: loads.append(1) or load(*given, **named))
    monkeypatch.setenv("FIELDMARK_CACHE", "cache")

    def logits(tuned=None):
        return frozen_encoder(settings(encoder, precision="int8"), CPU, tuned)(PAIRS).logit

    cold = logits().tolist()
    assert (logits().tolist(), len(loads)) == (cold, 1)
    (weights,) = tmp_path.glob("cache/graphs/*/model.weights")
    weights.write_bytes(bytes(weights.stat().st_size))
    assert (logits().tolist(), logits().tolist(), len(loads)) == (cold, cold, 2)
    assert logits({"model.classifier.bias": torch.ones(1)}) - 1 == pytest.approx(cold, abs=1e-5)
    monkeypatch.setenv("FIELDMARK_CACHE", str(weights))  # where nothing can be written
    assert logits().tolist() == cold


@pytest.mark.parametrize("precision", ["auto", "bfloat16"])
def test_other_families_run_unpacked(encoder, tmp_path, precision):
    folder = shutil.copytree(encoder, tmp_path / "distilled")
    config = transformers.DistilBertConfig(vocab_size=40, dim=16, hidden_dim=32, n_heads=2, n_layers=2)
    transformers.DistilBertModel(config).save_pretrained(folder)
    plain, fast = (PairEncoder.frozen(settings(folder, precision=own), CPU) for own in ("float32", precision))
    torch.testing.assert_close(fast(PAIRS), plain(PAIRS), atol=0.01, rtol=0)
    assert torch.equal(fast(PAIRS).features, plain(PAIRS).features) == (precision == "auto")
    with pytest.raises(InputError, match="int8 needs"):
        frozen_encoder(settings(folder, precision="int8"), CPU)


def test_packed_layers_train_with_the_same_gradients(encoder):
    def gradients(precision):
        model = PairEncoder(settings(encoder, precision=precision, train_layers="all")).eval()
        model(PAIRS).features[:, ::3].sum().backward()
        return [weight.grad for weight in model.parameters() if weight.requires_grad]

    torch.testing.assert_close(gradients("auto"), gradients("float32"), atol=1e-3, rtol=1e-3)


def test_a_reader_scores_a_span_of_the_answer_against_none(tmp_path):
    folder = save_encoder(tmp_path, reader=True)
    encoder = PairEncoder(settings(folder, spans=True))
    encoded = encoder(PAIRS[1:])
    tokens = encoder.transformer.tokenizer("wren", "red", return_tensors="pt")  # [CLS] wren [SEP] red [SEP]
    output = transformers.AutoModelForQuestionAnswering.from_pretrained(folder)(**tokens, output_hidden_states=True)
    ends = torch.cat([output.start_logits, output.end_logits])
    torch.testing.assert_close(encoded.logit[0], (ends[:, 3] - ends[:, 0]).mean())
    torch.testing.assert_close(encoded.features[0, -16:], output.hidden_states[-1][0, 3])
    assert encoded.features.shape[1] == encoder.dim
    assert not PairEncoder(settings(folder))(PAIRS).logit.any(), "as in runs from before `spans`"


def test_tidied_text_is_encoded_as_the_prose_that_it_was(encoder):
    tokenised, prose = Pair(1, "owl", "-LRB- red -RRB- nest"), Pair(1, "Owl?", "(red) nest")
    tidy, plain = (PairEncoder(settings(encoder, tidy=choice)) for choice in (True, False))
    assert torch.equal(tidy([tokenised]).features, plain([prose]).features)
    assert not torch.equal(plain([tokenised]).features, plain([prose]).features)


def test_a_partners_features_join_the_encoders_and_each_keeps_its_cache(encoder, tmp_path):
    partner = save_encoder(tmp_path / "partner", head=False)
    own = cached_features(settings(encoder), PAIRS, CPU)
    both = cached_features(settings(encoder, partner=str(partner)), PAIRS, CPU)
    assert not FrozenEncoder(*members(settings(partner)), CPU).missing(PAIRS)
    assert torch.equal(both.features, torch.cat([own.features, cached_features(settings(partner), PAIRS, CPU)[0]], 1))
    assert torch.equal(both.logit, own.logit / 2)
    with pytest.raises(InputError, match="stays frozen"):
        settings(encoder, partner=str(partner), train_layers=1)
