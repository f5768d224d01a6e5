"""The loader refuses what would run on random weights, and runs nothing from the hub unasked."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from fieldmark.encoders import pretrained
from fieldmark.encoders.vision.grounder import OwlViT
from fieldmark.io.errors import InputError

RERANKER = transformers.AutoModelForSequenceClassification


def without(model, part):
    folder = shutil.copytree(model, Path("cut").resolve())
    weights = load_file(model / "model.safetensors")
    save_file({name: weight for name, weight in weights.items() if part not in name}, folder / "model.safetensors")
    return str(folder)


def configured(model, **changes):
    folder = shutil.copytree(model, Path("changed").resolve())
    (folder / "config.json").write_text(json.dumps(pretrained.read_config(str(model), None) | changes))
    return str(folder)


@pytest.mark.parametrize(
    ("kind", "part"), [(RERANKER, "classifier"), (RERANKER, "pooler"), (transformers.AutoModel, "layer.1")]
)
def test_missing_weights_are_refused_by_name(encoder, kind, part):
    with pytest.raises(InputError, match=rf"lacks \S*{part}") as refusal:
        pretrained.load(kind, without(encoder, part), "")
    assert len(str(refusal.value).splitlines()) <= 2


def test_a_grounder_without_its_box_head_is_refused(grounder):
    with pytest.raises(InputError, match=r"lacks box_head\S+, .* and 3 more"):
        OwlViT(without(grounder, "box_head"), "", torch.float32)


@pytest.mark.parametrize(
    ("kind", "part", "may_lack"), [(transformers.AutoModel, "pooler", []), (RERANKER, "classifier", ["classifier"])]
)
def test_an_unused_pooler_and_a_head_to_be_trained_may_be_missing(encoder, kind, part, may_lack):
    model = pretrained.load(kind, without(encoder, part), "", may_lack=may_lack)
    saved = load_file(encoder / "model.safetensors")["bert.embeddings.word_embeddings.weight"]
    assert torch.equal(model.get_input_embeddings().weight, saved)


def test_weights_of_another_shape_are_refused_by_name(encoder):
    with pytest.raises(InputError, match=r"wrong shape for \S*word_embeddings"):
        pretrained.load(RERANKER, configured(encoder, vocab_size=99), "")


def test_a_damaged_checkpoint_and_an_absent_tokenizer_are_refused(encoder):
    folder = shutil.copytree(encoder, Path("bare").resolve(), ignore=shutil.ignore_patterns("tokenizer*"))
    (folder / "model.safetensors").write_bytes((encoder / "model.safetensors").read_bytes()[:-100])
    with pytest.raises(InputError, match="Cannot load"):
        pretrained.load(RERANKER, str(folder), "")
    with pytest.raises(InputError, match="no vocabulary"):
        pretrained.load(transformers.AutoTokenizer, str(folder), "")


def test_a_half_format_gives_what_transformers_gives(grounder):
    ours = pretrained.load(transformers.OwlViTForObjectDetection, str(grounder), "", dtype=torch.bfloat16)
    theirs = transformers.OwlViTForObjectDetection.from_pretrained(grounder, dtype=torch.bfloat16)
    for tensors in ("named_parameters", "named_buffers"):
        torch.testing.assert_close(dict(getattr(ours, tensors)()), dict(getattr(theirs, tensors)()), rtol=0, atol=0)


@pytest.mark.parametrize(("choice", "used"), [(None, False), ("NO", False), ("YES", True)])
def test_hub_kernels_are_the_users_choice(grounder, monkeypatch, choice, used):
    environment = {name: value for name, value in os.environ.items() if name != "USE_HUB_KERNELS"}
    monkeypatch.setattr(os, "environ", environment | ({"USE_HUB_KERNELS": choice} if choice else {}))
    kernelized = []
    monkeypatch.setattr("transformers.modeling_utils.kernelize", lambda model, **_: kernelized.append(model))
    backend = pretrained.place(OwlViT(str(grounder), "", torch.float32), torch.device("cpu"))
    assert kernelized == [backend.model] * used


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_a_config_cannot_ask_for_a_hub_kernel(encoder, monkeypatch, key):
    fetched = []
    monkeypatch.setattr("transformers.integrations.hub_kernels.get_kernel", lambda name, **_: fetched.append(name))
    model = pretrained.load(RERANKER, configured(encoder, **{key: "someone/attention"}), "")
    assert (fetched, model.config._attn_implementation) == ([], "sdpa")
