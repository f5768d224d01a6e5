"""A pretrained model is used as its own files say: its prompt, pooling, dense layers, and the order of its labels."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import save_file

import fieldmark
from fieldmark.encoders.frozen_pairs import frozen_encoder
from fieldmark.encoders.pair_encoder import pin_pair_encoder
from fieldmark.encoders.text_encoder import default_text_encoder
from fieldmark.io.defaults import defaults
from fieldmark.qa.pairs import Pair
from tests.standins import FAQ_HEADER, intent_rows, save_encoder, write_csv


def write(path, value):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(value))


def sentence_model(pooling, more=("Dense", "Normalize"), width=8):
    """With the prompt `nest song `, and a dense layer to `width` numbers."""
    folder = save_encoder(Path("model").resolve(), head=False)
    kinds = ["Transformer", "Pooling", *more]
    modules = [{"type": f"sentence_transformers.models.{kind}", "path": kind} for kind in kinds]
    write(folder / "modules.json", modules)
    write(folder / "Pooling/config.json", pooling)
    write(folder / "config_sentence_transformers.json", {"prompts": {"query": "nest song ", "document": "moor "}})
    write(folder / "Dense/config.json", {"activation_function": "torch.nn.modules.activation.Tanh"})
    dense = torch.nn.Linear(16, width)
    save_file({f"linear.{name}": own for name, own in dense.state_dict().items()}, folder / "Dense/model.safetensors")
    return str(folder), dense


@pytest.mark.parametrize("width", [8, 24])
@pytest.mark.parametrize(
    ("pooling", "tokens"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, slice(0, 1)),
        ({"pooling_mode": "mean"}, slice(None)),
        ({"pooling_mode": "mean", "include_prompt": False}, slice(3, None)),
    ],
)
@torch.no_grad()
def test_the_prompt_the_pooling_and_the_dense_layer(pooling, tokens, width):
    folder, dense = sentence_model(pooling, width=width)
    inputs = transformers.AutoTokenizer.from_pretrained(folder)("nest song owl red", return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(folder)(**inputs).last_hidden_state[0]
    found = default_text_encoder(folder, "cpu")(["owl red"]).features[0, 0]
    np.testing.assert_allclose(found[:width], dense(states[tokens].mean(dim=0)).tanh(), atol=1e-5)
    assert not found[width:].any()


def test_such_a_model_is_trained_and_exported(cli, tiny_faq):
    folder, _ = sentence_model({"pooling_mode": "mean"})
    train = write_csv(Path("faq.csv"), intent_rows(), FAQ_HEADER)
    cli("run", *tiny_faq, f"encoder.name={folder}", f"data.train={train}", "--out", "run")
    expected = fieldmark.load("run").ask("owl owl red")
    fieldmark.export("run", "export")
    shutil.rmtree(folder)
    found = fieldmark.load("export").ask("owl owl red")
    assert (found["label"], found["score"]) == ("about_owl", pytest.approx(expected["score"], abs=1e-3))


@pytest.mark.parametrize(
    ("pooling", "more"),
    [
        ({"pooling_mode": "weightedmean"}, []),
        ({"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True}, []),
        ({"pooling_mode": "mean"}, ["LayerNorm"]),
    ],
)
def test_a_model_that_cannot_be_used_so_is_refused(pooling, more):
    with pytest.raises(fieldmark.InputError, match=r"encoder\.pooling=mean"):
        default_text_encoder(sentence_model(pooling, more)[0])


def test_offline_a_missing_file_is_not_taken_for_an_absent_one(encoder, monkeypatch):
    repository, commit = Path("hub/models--someone--model").resolve(), "a" * 40
    shutil.copytree(encoder, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(fieldmark.InputError, match=r"Cannot get modules\.json"):
        default_text_encoder("someone/model")
    write(repository / ".no_exist" / commit / "modules.json", "")  # how the hub's client notes an absent file
    assert default_text_encoder("someone/model").settings["pooling"] == "mean"


@pytest.mark.parametrize("precision", ["float32", "auto", "int8"])
@pytest.mark.parametrize(
    ("names", "correct"),
    [
        (("entailment", "not_entailment"), 0),
        (("Relevant", "Irrelevant"), 0),
        (("yes", "no"), 0),
        (("not_duplicate", "duplicate"), 1),
        (("LABEL_0", "LABEL_1"), 1),
    ],
)
@torch.no_grad()
def test_a_rerankers_score_is_that_of_the_label_which_means_correct(encoder, names, correct, precision):
    folder = shutil.copytree(encoder, Path("reranker").resolve())
    config = transformers.AutoConfig.from_pretrained(folder)
    config.id2label, config.label2id = dict(enumerate(names)), {name: i for i, name in enumerate(names)}
    model = transformers.BertForSequenceClassification(config).eval()
    model.classifier.bias.copy_(torch.tensor([1.0, -2.0]))
    model.save_pretrained(folder)
    settings = pin_pair_encoder(defaults("qa/_base", "model.encoder") | {"name": str(folder), "precision": precision})
    (logit,) = frozen_encoder(settings, torch.device("cpu"))([Pair(1, "owl", "red nest", None)]).logit
    assert logit == pytest.approx(-3 if correct else 3, abs=0.1)
