"""The papers' own settings, for a few steps on stand-ins."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from datamodules.io.errors import InputError
from datamodules.qa.stream import MappedPairs, StreamedQADataModule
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
