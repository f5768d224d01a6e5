"""Any encoder works or is refused in a line, and none rounds its logit. Each is a tiny random model of its family."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from fieldmark.encoders.exporting import write_pair_encoder
from fieldmark.encoders.network import OnnxNetwork
from fieldmark.encoders.pair_encoder import PairEncoder, pin_pair_encoder
from fieldmark.encoders.pair_features import PairFeatures
from fieldmark.io.errors import InputError
from fieldmark.qa.pairs import Pair
from tests.standins import FILLERS

CPU = torch.device("cpu")
RNG = random.Random(0)
PAIRS = [Pair(row, *(" ".join(RNG.choices(FILLERS, k=RNG.randint(1, 9))) for _ in "qa")) for row in range(12)]
PAIRS.append(Pair(12, "owl", "nest " * 100))

BERT = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
TOKENS = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
T5 = {"d_model": 16, "d_ff": 32, "d_kv": 8, "num_heads": 2, "num_layers": 2}
NO_PAD = TOKENS | {"pad_token_id": None}
FAMILIES = {
    "bert": BERT,
    "roberta": BERT | TOKENS | {"max_position_embeddings": 20, "type_vocab_size": 2},
    "electra": BERT | {"embedding_size": 8},
    "albert": BERT | {"embedding_size": 8},
    "distilbert": {"dim": 16, "hidden_dim": 32, "n_heads": 2, "n_layers": 2},
    "mpnet": BERT,
    "modernbert": BERT | TOKENS | {"cls_token_id": 2, "sep_token_id": 3},
    "deberta": BERT | {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "pooler_hidden_size": 16},
    "deberta-v2": BERT | {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "pooler_hidden_size": 16},
    "convbert": BERT | {"embedding_size": 16},  # its convolutions read the padding
    "xlnet": {"d_model": 16, "d_inner": 32, "n_head": 2, "n_layer": 2},
    "gpt2": {"n_embd": 16, "n_head": 2, "n_layer": 2} | NO_PAD,
    "llama": BERT | NO_PAD,
}


def save(encoder, family, shape, kind=transformers.AutoModelForSequenceClassification, labels=1):
    """With weights that are large enough for every layer to matter, and the stand-in's tokenizer."""
    folder = shutil.copytree(encoder, Path(family).resolve())
    config = transformers.AutoConfig.for_model(family, **shape, vocab_size=40, initializer_range=0.3, num_labels=labels)
    torch.manual_seed(0)
    model = kind.from_config(config).eval()
    model.save_pretrained(folder)
    return folder, model


def settings(folder, precision="float32", train_layers=0):
    shape = {"max_length": 32, "layers": 2, "means": True}
    return pin_pair_encoder(
        {"name": str(folder), "revision": None, **shape, "precision": precision, "train_layers": train_layers}
    )


def is_rounded(logit, dtype):
    return (logit == logit.to(dtype).float()).any()


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_a_reranker_gives_its_own_score_in_any_batch_and_never_rounds_it(encoder, family):
    folder, model = save(encoder, family, FAMILIES[family])
    exact = PairEncoder.frozen(settings(folder), CPU)
    tokenizer, encoded = transformers.AutoTokenizer.from_pretrained(folder), exact(PAIRS)
    options = {"truncation": True, "max_length": exact.max_length, "return_tensors": "pt"}
    alone = [model(**tokenizer(pair.question, pair.answer, **options)).logits[0, 0] for pair in PAIRS]
    torch.testing.assert_close(encoded.logit, torch.stack(alone), atol=1e-4, rtol=1e-4)
    assert encoded.features.shape == (len(PAIRS), exact.dim)

    for precision in ("bfloat16", "float16"):
        logit = PairEncoder.frozen(settings(folder, precision), CPU)(PAIRS).logit
        assert 0 < (logit - encoded.logit).norm() < 0.1 * encoded.logit.norm()
        assert not is_rounded(logit, getattr(torch, precision))


@pytest.mark.parametrize("precision", ["auto", "float32"], ids=["packed", "padded"])
@pytest.mark.parametrize("family", ["bert", "deberta", "gpt2"])
def test_fine_tuning_in_mixed_precision_does_not_round_the_logit(encoder, family, precision):
    tuned = PairEncoder(settings(save(encoder, family, FAMILIES[family])[0], precision, train_layers=1)).eval()
    with torch.autocast("cpu", torch.bfloat16):
        logit = tuned(PAIRS).logit
    assert not torch.equal(logit, tuned(PAIRS).logit)
    assert not is_rounded(logit, torch.bfloat16)
    logit.sum().backward()
    assert all(weight.grad is not None for weight in tuned.parameters() if weight.requires_grad)


def test_an_encoder_decoder_needs_only_its_encoders_weights(encoder):
    folder, model = save(encoder, "t5", T5, transformers.AutoModelForTextEncoding)
    features = PairEncoder.frozen(settings(folder), CPU)([Pair(1, "owl", "red")]).features
    ids = transformers.AutoTokenizer.from_pretrained(folder)("owl", "red", return_tensors="pt")["input_ids"]
    torch.testing.assert_close(features[:, 16:32], model(ids).last_hidden_state[:, 0])


@pytest.mark.parametrize(
    ("family", "shape"),
    [
        ("vit", BERT | {"image_size": 8, "patch_size": 4}),
        ("clip", {"text_config": BERT, "vision_config": BERT}),
        ("funnel", {"d_model": 16, "d_inner": 32, "n_head": 2, "d_head": 8, "block_sizes": [1, 1]}),
    ],
)
def test_what_cannot_encode_pairs_is_refused_in_a_line(encoder, family, shape):
    kind = transformers.AutoModelForSequenceClassification if family == "funnel" else transformers.AutoModel
    folder, _ = save(encoder, family, shape, kind)
    with pytest.raises(InputError, match=r"\A.* cannot .*\Z"):
        PairEncoder(settings(folder))


def test_an_overflow_in_float16_is_refused(encoder):
    folder, model = save(encoder, "bert", BERT)
    model.bert.encoder.layer[0].intermediate.dense.weight.data *= 1e6
    model.save_pretrained(folder)
    with pytest.raises(InputError, match="overflows in float16"):
        PairEncoder.frozen(settings(folder, "float16"), CPU)(PAIRS)


@pytest.mark.parametrize("family", [*FAMILIES, "t5"])
def test_every_family_exports_with_its_own_features(encoder, family):
    if family == "t5":
        folder, _ = save(encoder, family, T5, transformers.AutoModelForTextEncoding)
    else:
        folder, _ = save(encoder, family, FAMILIES[family])
    write_pair_encoder(settings(folder), {}, Path("onnx"))
    exported = PairFeatures(OnnxNetwork.load(Path("onnx")), settings(folder))
    exact = PairEncoder.frozen(settings(folder), CPU)
    torch.testing.assert_close(exported(PAIRS), exact.arrays(PAIRS), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("family", "precision"), [("roberta", "int8"), ("bert", "float32"), ("xlnet", "float32")])
def test_a_reader_exports_with_its_spans_and_its_tidying(encoder, monkeypatch, family, precision):
    if precision == "int8" and not torch.cpu.get_capabilities().get("avx2"):
        pytest.skip("needs an x86 CPU")
    monkeypatch.setattr("fieldmark.encoders.int8.calibration_pairs", lambda: PAIRS)
    folder, _ = save(encoder, family, FAMILIES[family], transformers.AutoModelForQuestionAnswering, labels=2)
    own, pairs = (
        settings(folder) | {"spans": True, "tidy": True},
        [*PAIRS, Pair(0, "owl", "-LRB- red"), Pair(0, "owl", "")],
    )
    write_pair_encoder(own | {"precision": precision}, {}, Path("onnx"))
    found, exact = PairFeatures(OnnxNetwork.load(Path("onnx")), own)(pairs), PairEncoder.frozen(own, CPU).arrays(pairs)
    assert (exact.features.shape[1], exact.logit.all()) == (6 * 16, True)
    for ours, theirs in zip(found[:2], exact[:2], strict=True):
        assert np.linalg.norm(ours - theirs) < (0.1 if precision == "int8" else 1e-4) * np.linalg.norm(theirs)


@pytest.mark.parametrize(
    ("activation", "message"),
    [
        (lambda _, x: x * len(x.flatten().tolist()) / 100, "its features are off by"),  # a trace keeps the number
        (lambda _, x: x.lgamma(), "cannot be written as ONNX"),
    ],
)
def test_an_encoder_that_onnx_would_get_wrong_is_refused(encoder, monkeypatch, activation, message):
    monkeypatch.setattr(transformers.activations.GELUActivation, "forward", activation)
    with pytest.raises(InputError, match=message):
        write_pair_encoder(settings(save(encoder, "bert", BERT)[0]), {}, Path("onnx"))
