import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch.nn.functional import normalize

from tests.standins import qa_rows, write_csv


def weights(run):
    saved = load_file(Path(run) / "qa/export/evidence.safetensors")
    return {name.removeprefix("weights."): saved[name] for name in saved if name.startswith(("weights.", "addresses"))}


def test_the_run_folder(trained, metrics):
    manifest, logged = json.loads((trained / "run.json").read_text()), metrics(trained)
    assert (manifest["format"], manifest["seed"]) == (3, 0)
    assert {"torch", "lightning"} < manifest["versions"].keys()
    assert manifest["inputs"]["qa"]["encoder"]["revision"]
    assert manifest["inputs"]["qa"]["data"]["test"]["questions"] == 9
    assert logged["test/map"] > logged["test/random_order/map"] + 0.2
    assert logged["memory/cells_used"] == 4
    newest = max(path.stat().st_mtime_ns for path in trained.rglob("*") if path.is_file())
    assert (trained / "metrics.json").stat().st_mtime_ns == newest


def test_the_export_is_the_best_checkpoint_with_its_memory(trained, metrics):
    best = torch.load(trained / "qa/checkpoints/best.ckpt", weights_only=True)["state_dict"]
    assert torch.equal(best["head.weight"], weights(trained)["weight"])
    torch.testing.assert_close(normalize(best["head.memory.cells"]), weights(trained)["addresses"][:, :-1])
    history = json.loads((trained / "qa/history.json").read_text())
    assert metrics(trained)["dev/map"] == max(epoch["dev/map"] for epoch in history)


@pytest.mark.slow
def test_the_seed_decides_and_neither_row_order_nor_the_cache_does(cli, tiny, trained, metrics, monkeypatch):
    monkeypatch.setenv("FIELDMARK_CACHE", "cold")
    backwards = write_csv(Path("backwards.csv"), qa_rows(noise=0.1)[::-1])
    cli("run", *tiny, f"data.train={backwards}", "--out", "same")
    cli("run", *tiny, "--out", "other", "seed=1")
    assert metrics("same") == metrics(trained)
    torch.testing.assert_close(weights("same"), weights(trained), atol=1e-4, rtol=1e-3)
    assert not torch.allclose(weights("other")["weight"], weights(trained)["weight"], atol=1e-3)


def test_early_stopping(cli, tiny):
    cli("run", *tiny, "trainer.max_epochs=50", "stages.qa.patience=2", "--out", "run")
    curve = [epoch["dev/map"] for epoch in json.loads(Path("run/qa/history.json").read_text())]
    assert len(curve) == curve.index(max(curve)) + 3 < 50


@pytest.mark.parametrize("option", ["fast_dev_run=true", "max_steps=2", "limit_val_batches=0", "max_epochs=-1"])
def test_lightnings_own_ways_to_bound_a_run(cli, tiny, metrics, option):
    cli("run", *tiny, f"trainer.{option}", "--out", "run")
    assert metrics("run")["test/map"] > metrics("run")["test/random_order/map"]


def test_a_monitor_that_is_not_logged(cli, tiny):
    assert "Did you mean 'dev/map'" in cli("run", *tiny, "stages.qa.monitor=val/map", fails=True).err


def test_no_cells_builds_no_gate(cli, tiny, table):
    cli("run", *tiny, "cells=0", "--out", "run")
    assert not [name for name in weights("run") if "memory" in name]
    first = cli("rank", "run", table, "--json").records[0]
    assert (first["cell"], len(first["evidence"])) == (None, 3)


def test_the_equations_as_printed_learn(cli, tiny, table, metrics):
    files = [f"data.{split}={table}" for split in ("dev", "test")]
    cli("run", "qa/wikiqa_printed", *tiny[1:], *files, "lr=0.03", "--out", "run")
    assert metrics("run")["test/map"] > metrics("run")["test/random_order/map"] + 0.2


@pytest.mark.parametrize("layers", [1, "all"])
@pytest.mark.slow
def test_a_fine_tuned_encoder_is_exported(cli, tiny, table, metrics, layers):
    cli("run", *tiny, "head=paper", f"encoder.train_layers={layers}", "encoder_lr=0.01", "--out", "run")
    shutil.rmtree("run/qa/checkpoints")
    assert any("layer.0" in name for name in load_file("run/qa/export/weights.safetensors")) == (layers == "all")
    ranked = {record["row"]: record["score"] for record in cli("rank", "run", table, "--json").records}
    for line in Path("run/qa/predictions.jsonl").read_text().splitlines():
        assert ranked[json.loads(line)["row"]] == pytest.approx(json.loads(line)["score"], abs=1e-4)
    assert cli("test", "run", "--json").records[0]["test/map"] == pytest.approx(metrics("run")["test/map"])


def test_bf16_keeps_scores_and_memory_in_fp32(cli, tiny, trained, metrics):
    cli("run", *tiny, "trainer.precision=bf16-mixed", "--out", "run")
    assert weights("run")["addresses"].dtype == torch.float32
    assert metrics("run")["test/map"] == pytest.approx(metrics(trained)["test/map"], abs=0.01)


def test_nothing_is_overwritten_unasked(cli, tiny, trained):
    assert "already holds a run" in cli("run", *tiny, "--out", trained, fails=True).err
    Path("notes").mkdir()
    Path("notes/mine.txt").write_text("keep")
    assert "is not a run" in cli("run", *tiny, "--out", "notes", "--overwrite", fails=True).err
    cli("run", *tiny, "cells=0", "--out", shutil.copytree(trained, "copy"), "--overwrite")
    assert "head.memory.cells" not in weights("copy")


def test_a_stage_is_taken_from_another_run(cli, tiny, trained, metrics):
    cli("run", *tiny, "seed=7", f"stages.qa.from={trained}")
    assert metrics("runs/qa-custom/latest") == metrics(trained)


def test_a_moved_run_is_scored_on_other_data_and_left_alone(cli, tiny, metrics):
    train = write_csv(Path("train.csv"), qa_rows())
    cli("run", *tiny, f"data.train={train}", "--out", "run")
    assert cli("test", "run", "--json").records[0]["test/map"] == metrics("run")["test/map"]
    train.unlink()
    moved = Path("run").rename("moved")
    before = {path: path.read_bytes() for path in moved.rglob("*") if path.is_file()}
    upside_down = write_csv(Path("new.csv"), qa_rows(seed=3, noise=1))
    assert cli("test", moved, f"data.test={upside_down}", "--json").records[0]["test/map"] < 0.4
    assert "model is fixed" in cli("test", moved, "cells=2", fails=True).err
    assert {path: path.read_bytes() for path in moved.rglob("*") if path.is_file()} == before


@pytest.mark.slow
def test_the_demo_with_its_real_encoder(cli):
    out = cli("run", "demo", "wandb.mode=disabled", "trainer.accelerator=cpu").out
    assert "suspect number 1 of" in out
    assert "label 1 · rank 1" in out
    assert out.count(", weight 0.") == 3
