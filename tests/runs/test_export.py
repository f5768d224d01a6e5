"""An export answers as its run does, and stands alone."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fieldmark
from tests.photo_folders import draw_plate, draw_plates
from tests.standins import (
    FAQ_HEADER,
    FILLERS,
    SURPRISE,
    TOPICS,
    contents,
    intent_rows,
    save_backbone,
    save_encoder,
    write_csv,
)
from tests.test_docs import ROOT
from tests.test_release import FIXTURES as FORMAT_1

PAGE = ROOT / "docs/export.md"
TEXTS = st.lists(st.sampled_from(FILLERS), min_size=1, max_size=40).map(" ".join)


@pytest.fixture(scope="module")
def ranker(trained, tmp_path_factory):
    return fieldmark.export(trained, tmp_path_factory.mktemp("exports") / "ranker")


@pytest.fixture(scope="module")
def faq(faq_run):
    return fieldmark.export(faq_run, faq_run.with_name("export"))


def assert_alike(found, expected, tolerance=2e-3):
    """Voters that nearly tie may swap, so they are compared by their weights."""
    assert len(found) == len(expected) > 0
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.keys() == theirs.keys()
        assert (ours["question"], ours["answer"]) == (theirs["question"], theirs["answer"])
        assert ours["score"] == pytest.approx(theirs["score"], abs=tolerance)
        for voter, other in zip(ours["evidence"], theirs["evidence"], strict=True):
            assert voter.keys() == other.keys()
            assert voter.get("weight") == pytest.approx(other.get("weight"), abs=tolerance)


def test_it_ranks_and_traces_as_its_run_does(cli, trained, ranker, table):
    assert_alike(*(cli("rank", model, table, "--json").records for model in (ranker, trained)))
    assert cli("trace", ranker, "--json").records == cli("trace", trained, "--json").records


def test_it_answers_as_its_run_does(cli, faq_run, faq):
    asked = write_csv(Path("asked.csv"), intent_rows(TOPICS, 3, seed=1), FAQ_HEADER)
    assert_alike(*(cli("ask", model, asked, "--json").records for model in (faq, faq_run)))
    assert len(cli("trace", faq, "--json").records) == len(cli("trace", faq_run, "--json").records)


@pytest.mark.parametrize(
    "options",
    [
        ["head=paper"],
        ["cells=0", "components=0", "encoder.means=false"],
        ["encoder.train_layers=all", "encoder_lr=0.003", "head=paper"],
        ["encoder.partner=partner"],
        pytest.param(
            ["encoder.precision=int8"],
            marks=pytest.mark.skipif(not hasattr(os, "uname") or os.uname().machine != "x86_64", reason="needs x86"),
        ),
    ],
    ids=lambda options: options[0],
)
@pytest.mark.slow
def test_each_kind_of_run_exports(cli, tiny, table, options, monkeypatch):
    save_encoder(Path("partner"), head=False)
    cli("run", *tiny, "trainer.max_epochs=1", *options, "--out", "run")
    monkeypatch.setattr("fieldmark.encoders.int8.HEADROOM", 1.3)  # a graph that is made again can round differently
    cli("export", "run", "--out", "export")
    found, expected = (cli("rank", model, table, "--json").records for model in ("export", "run"))
    # With no components, the stand-in's nearly constant features are standardised, which magnifies their rounding.
    assert_alike(found, expected, {"encoder.precision=int8": 0, "cells=0": 5e-3}.get(options[0], 2e-3))


def test_a_run_of_format_1_exports(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(FORMAT_1)
    cli("export", "qa-run", "--out", tmp_path / "export")
    assert_alike(*(cli("rank", model, "qa.csv", "--json").records for model in (tmp_path / "export", "qa-run")))


def test_teaching_an_export_writes_one_like_that_of_the_taught_run(cli, trained, ranker, table):
    before, more = contents(ranker), write_csv(Path("more.csv"), [SURPRISE])
    assert "The new export is taught" in cli("teach", ranker, more, "--out", "taught").out
    assert contents(ranker) == before
    assert [lesson["added"] for lesson in cli("lessons", "taught", "--json").records] == [1]
    cli("teach", trained, more, "--out", "run")
    cli("export", "run", "--out", "late")
    assert_alike(*(cli("rank", model, table, "--json").records for model in ("taught", "late")))
    assert cli("rank", "taught", more, "--json").records[0]["score"] > 0.99

    cli("teach", "taught", more, "--forget", "--out", "forgot")
    assert cli("rank", "forgot", table, "--json").records == cli("rank", ranker, table, "--json").records
    assert b"zebra" not in b"".join(contents("forgot").values())


def test_a_score_does_not_depend_on_its_batch_or_on_other_threads(ranker, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    model = fieldmark.load(ranker)

    @given(st.lists(TEXTS, min_size=1, max_size=12))
    def alike(answers):
        with ThreadPoolExecutor(4) as pool:
            alone = pool.map(lambda answer: model.rank("owl", [answer])[0]["score"], answers)
            together = {record["answer"]: record["score"] for record in model.rank("owl", answers)}
        assert list(alone) == pytest.approx([together[answer] for answer in answers], abs=1e-3)

    alike()


ALONE = """
import json, os, sys
from importlib.metadata import packages_distributions

listed, owners = set(sys.argv[1].split()), packages_distributions()

class OnlyListed:
    def find_spec(self, name, *_):
        if name in owners and listed.isdisjoint(owner.lower().replace("_", "-") for owner in owners[name]):
            raise ModuleNotFoundError(name, name=name)

def offline(event, _):
    assert not event.startswith("socket."), event

sys.meta_path.insert(0, OnlyListed())
sys.addaudithook(offline)
from fieldmark.cli.main import main

for line in json.loads(sys.argv[2]):
    main(line)
assert not {"torch", "transformers"} & sys.modules.keys()
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""


@pytest.mark.slow
def test_it_works_offline_with_only_the_packages_that_the_docs_list(cli, ranker, faq, table, encoder):
    plates, backbone = draw_plates(Path("plates"), each=4), save_backbone(Path("backbone").resolve())
    settings = [f"data.train={plates}", f"vision.backbone={backbone}", "cells=8", "wandb.mode=disabled"]
    cli("run", "explain/custom", *settings, "--out", "run")
    cli("export", "run", "--out", "photos")
    shutil.rmtree(backbone)
    draw_plate(Path("new/green_spot/1.png"), "green", 0)
    packages = re.search(r"constraints.txt (.*)", PAGE.read_text())[1]

    def alone(*lines):
        arguments = f"{packages} fieldmark", json.dumps(lines, default=str)
        environment = os.environ | {"PYTHONPATH": str(ROOT), "FIELDMARK_CACHE": "cache"}
        environment.pop("ORT_DISABLE_TELEMETRY", None)
        return subprocess.run(
            [sys.executable, "-c", ALONE, *arguments], env=environment, capture_output=True, text=True
        )

    write_csv(Path("pairs.csv"), [SURPRISE])
    write_csv(Path("entries.csv"), [["wing nest", "new", "Taught at last."]], FAQ_HEADER)
    hidden = encoder.rename(encoder.with_name("hidden"))
    try:
        done = alone(
            ["rank", shutil.copytree(ranker, "moved"), table],
            ["teach", "moved", "pairs.csv"],
            ["rank", "moved", "pairs.csv"],
            ["rows", "moved", "--out", "rows.csv"],
            ["trace", "moved"],
            ["teach", faq, "entries.csv", "--out", "faq"],
            ["ask", "faq", "wing nest"],
            ["teach", "photos", "new", "--ignore-cells", "0"],
            ["explain", "photos", "new"],
        )
    finally:
        hidden.rename(encoder)
    assert not done.returncode, done.stderr
    assert "(taught)" in done.stdout
    assert "→ Taught at last." in done.stdout
    assert "classed as green spot" in done.stdout
    assert not Path("cache").exists()
    assert alone(["serve", ranker]).stderr == "error: This needs the package uvicorn, which is not installed.\n"


def test_mistakes_are_named_and_write_nothing(cli, trained, ranker, table):
    for line, message in {
        ("export", ranker, "--out", "new"): "is an export already",
        ("export", trained, "--out", ranker): "exists and is left as it is",
        ("export", trained, "--out", trained / "new"): "is never changed",
        ("export", FORMAT_1 / "explain-run", "--out", "new"): "Train it again",
        ("rank", ranker, table, "--precision", "int8"): "was exported in float32",
        ("rank", ranker, table, "--device", "cuda"): "runs on the CPU",
        ("ask", ranker, "owl"): "This needs a model that answers from an FAQ",
        ("test", ranker): "is not a run folder",
    }.items():
        assert message in cli(*line, fails=True).err
    assert not list(Path().iterdir())


def test_a_damaged_or_newer_export_is_refused(cli, ranker, table):
    needed = [path for path in ranker.rglob("*") if path.is_file()]
    for number, path in enumerate(needed):
        file = shutil.copytree(ranker, Path(str(number))) / path.relative_to(ranker)
        file.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        assert "damaged" in cli("rank", number, table, fails=True).err
        file.unlink()
        assert file.name == "checksums.json" or str(number) in cli("rank", number, table, fails=True).err
    manifest = shutil.copytree(ranker, Path("newer")) / "export.json"
    manifest.write_text('{"format": 3}')
    assert "newer Fieldmark" in cli("rank", "newer", table, fails=True).err
