"""The papers' own settings, for a few steps on stand-ins."""

import json
import string
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file

from fieldmark.datamodules import StreamedQADataModule
from fieldmark.io.errors import InputError
from fieldmark.qa.batches import MappedPairs
from fieldmark.runs.config.compose import compose
from tests.standins import qa_rows, write_csv

QUICK = ["trainer.accelerator=cpu", "wandb.mode=disabled", "--out", "run"]


def write_asnq(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{q}\t{a}\t{4 if label else 1 + len(a) % 3}\r\n" for q, a, label in rows), newline="")
    return path


@pytest.mark.parametrize(
    ("name", "files"),
    [("wikiqa", ["WikiQA-train", "WikiQA-dev", "WikiQA-test"]), ("trecqa", ["train-all", "dev-clean", "test-clean"])],
)
@pytest.mark.slow
def test_transfer_then_adaptation(cli, encoder, metrics, monkeypatch, name, files):
    monkeypatch.setenv("FIELDMARK_DATA", str(Path.cwd()))
    Path(name).mkdir()
    for seed, file in enumerate(files):
        write_csv(Path(name, f"{file}.tsv"), qa_rows(8, seed))
    for seed, split in enumerate(("train", "dev"), 5):
        write_asnq(Path(f"asnq/{split}.tsv"), qa_rows(20, seed))
    rates = ["encoder_lr=0.01", "stages.adapt.model.encoder_lr=1e-9", "asnq.batch_size=16", "trainer.max_epochs=1"]
    cli("run", f"paper/{name}", f"encoder.name={encoder}", *rates, *QUICK)
    assert {"transfer/test/map", "test/map"} <= metrics("run").keys()
    key = "bert.encoder.layer.0.output.dense.weight"
    transferred, adapted = (
        load_file(f"run/{stage}/export/weights.safetensors")[f"encoder.model.{key}"] for stage in ("transfer", "adapt")
    )
    torch.testing.assert_close(adapted, transferred, atol=1e-5, rtol=0)
    assert not torch.allclose(transferred, load_file(encoder / "model.safetensors")[key], atol=1e-3)


@pytest.mark.parametrize("name", ["wikiqa", "trecqa"])
def test_the_large_model_is_transferred_and_adapted(name):
    small, large = (compose(f"paper/{name}{size}") for size in ("", "_large"))
    assert {stage["model"]["encoder"]["name"] for stage in large["stages"].values()} == {"FacebookAI/roberta-large"}
    assert (large["data"], large["model"]["cells"]) == (small["data"], small["model"]["cells"])


def save_as_in_2019(folder):
    """A RoBERTa classifier as transformers 2.1 wrote it: pickled weights, no tokenizer.json, and no `model_type`."""
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *string.ascii_lowercase]
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    config = sizes | {"vocab_size": len(tokens), "max_position_embeddings": 514, "type_vocab_size": 1, "num_labels": 2}
    torch.manual_seed(0)
    weights = transformers.RobertaForSequenceClassification(transformers.RobertaConfig(**config)).state_dict()
    folder.mkdir()
    torch.save(weights, folder / "pytorch_model.bin")
    (folder / "config.json").write_text(json.dumps(config | {"finetuning_task": "asnq"}))
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    (folder / "tokenizer_config.json").write_text('{"max_len": 512, "init_inputs": []}')
    return weights


@pytest.mark.parametrize("name", ["wikiqa", "trecqa"])
def test_adaptation_from_a_published_folder(cli, table, name):
    published = save_as_in_2019(Path("tanda"))
    data = [f"data.train={table}", "data.dev=null", "data.test=null"]
    line = ["run", f"paper/{name}_tanda", "encoder.name=tanda", *data, "trainer.max_epochs=1", *QUICK]
    assert "model_type" in cli(*line, fails=True).err
    config = Path("tanda/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"model_type": "roberta"}))
    cli(*line)
    key = "encoder.layer.0.output.dense.weight"
    adapted = load_file("run/adapt/export/weights.safetensors")[f"encoder.model.{key}"]
    torch.testing.assert_close(adapted, published[f"roberta.{key}"], atol=1e-4, rtol=0)
    assert not Path("run/transfer").exists()


def test_an_epoch_streams_every_row_once_and_keeps_only_a_sample():
    rows = qa_rows(50)
    data = StreamedQADataModule(
        write_asnq(Path("train.tsv"), rows), write_asnq(Path("dev.tsv"), qa_rows(9, 1)), "asnq", 30, 2, 7
    )
    data.setup("fit")
    seen = [[pair.question, pair.answer, pair.label] for batch in data.train_dataloader() for pair in batch.pairs]
    assert seen != rows and sorted(seen) == sorted(rows)
    assert len(data.splits["train"]) == 30
    assert not {pair.question for pair in data.splits["dev"]} & {pair.question for pair in data.splits["test"]}
    Path("bad.tsv").write_text("q\ta\t4\n\nonly two\tcells")
    with pytest.raises(InputError, match="row 2"):
        list(MappedPairs(Path("bad.tsv"), "asnq"))


@pytest.mark.slow
def test_cub(cli, eyes, birds, metrics):
    cli("run", "paper/cub", f"data.root={birds}", *eyes, "trainer.max_epochs=2", *QUICK)
    assert metrics("run")["test/cs"] == metrics("run")["test/critic/cs"]
    assert json.loads(Path("run/select/export/model.json").read_text())["fluency"] == -5
    assert metrics("run")["test/photos/mended"] == 0


@pytest.mark.slow
def test_foil(cli, grounder, foil, metrics, monkeypatch):
    monkeypatch.setenv("FIELDMARK_DATA", str(foil.parent))
    cli("run", "paper/foil", f"vision.grounder={grounder}", "data.tagger=lexicon", "trainer.max_steps=2", *QUICK)
    assert metrics("run")["test/foil_accuracy"] == metrics("run")["test/paper/foil_accuracy"]
