"""The fast paths and a second encoder, as a user meets them."""

import json
from pathlib import Path

import pytest
import torch

from tests.standins import save_encoder

FAST = ["auto", "bfloat16", *["int8"] * ("avx2" in torch.cpu.get_capabilities())]


@pytest.mark.parametrize("precision", FAST)
def test_rank_names_its_path_and_stays_near_float32(cli, trained, table, precision):
    exact, fast = (cli("rank", trained, table, "--json", "--precision", own) for own in ("float32", precision))
    assert "in float32." in exact.err
    path = {"auto": "packed float32", "bfloat16": "packed bfloat16", "int8": "int8"}[precision]
    assert f"in {path} (the fast path" in fast.err
    gaps = [abs(ours["score"] - theirs["score"]) for ours, theirs in zip(fast.records, exact.records, strict=True)]
    if precision != "int8":  # the stand-in knows no word of the calibration text; test_encoder.py gives it another
        assert sum(gaps) / len(gaps) < (1e-4 if precision == "auto" else 0.03)


def test_each_number_format_has_its_own_cache(cli, table, encoder, monkeypatch):
    monkeypatch.setenv("FIELDMARK_CACHE", "cache")
    said = [cli("audit", table, "--encoder", encoder, "--precision", own).err for own in ("float32", *FAST)]
    assert ["Encoding" in text for text in said] == [own != "auto" for own in ("float32", *FAST)]


@pytest.mark.skipif("int8" not in FAST, reason="needs an x86 CPU")
def test_cpus_that_round_int8_differently_do_not_share_a_cache(cli, table, encoder, monkeypatch):
    monkeypatch.setenv("FIELDMARK_CACHE", "cache")
    line = "audit", table, "--encoder", encoder, "--precision", "int8"
    assert ["Encoding" in cli(*line).err for _ in range(2)] == [True, False]
    monkeypatch.setattr("fieldmark.encoders.precision._has", lambda name: name == "avx_vnni")
    assert "Encoding" in cli(*line).err


def test_photos_run_in_bfloat16_and_only_regions_in_int8(cli, explained, checked, birds):
    photo = next(birds.rglob("*.png"))
    for line in (["explain", explained, photo], ["check", photo, "A dog.", "--run", checked]):
        fast = cli(*line, "--json", "--precision", "bfloat16")
        assert "in bfloat16" in fast.err
        assert fast.records[0].keys() == cli(*line, "--json").records[0].keys()
    assert "the vote of regions" in cli(*line, "--precision", "int8", fails=True).err
    if torch.cpu.get_capabilities().get("avx2"):
        assert "in int8" in cli("explain", explained, photo, "--precision", "int8").err


def test_a_run_resumes_at_the_precision_that_it_began_with(cli, tiny):
    cli("run", *tiny, "encoder.precision=bfloat16", "--out", "run")
    assert list(json.loads(Path("run/features/precision.json").read_text()).values()) == ["bfloat16"]
    assert "already finished" in cli("run", *tiny, "--out", "run", "--resume").err
    assert "precision" in cli("run", *tiny, "encoder.precision=float32", "--out", "run", "--resume", fails=True).err


def test_a_run_with_a_partner_ranks_as_it_was_tested(cli, tiny, table, tmp_path, metrics):
    partner = save_encoder(tmp_path / "partner", head=False)
    cli("run", *tiny, f"encoder.partner={partner}", "data.max_candidates=3", "--out", "run")
    scores = {record["row"]: record["score"] for record in cli("rank", "run", table, "--json").records}
    for saved in map(json.loads, Path("run/qa/predictions.jsonl").read_text().splitlines()):
        assert scores[saved["row"]] == pytest.approx(saved["score"], abs=1e-3)
    assert cli("test", "run", "--json").records[0]["test/map"] == pytest.approx(metrics("run")["test/map"])
    assert json.loads(Path("run/run.json").read_text())["inputs"]["qa"]["partner"]["name"] == str(partner)
