"""Words for a decision that regions made: a phrase is given only if it is a reason."""

import csv
from pathlib import Path

import numpy as np
import pytest

import fieldmark
from fieldmark.check_device.tiny_models import save_verifier
from fieldmark.cli.main import main
from fieldmark.explain import reasons
from fieldmark.explain.reasons import weight_under
from tests.pixel_verifier import PETALS, PixelVerifier, use_pixel_verifier
from tests.standins import files_with


@pytest.fixture(autouse=True)
def _pixel_verifier(monkeypatch):
    use_pixel_verifier(monkeypatch)


@pytest.fixture(scope="module")
def run(eyes, spacy_model, flowers, tmp_path_factory):
    """Its flowers have no spots."""
    out, verifier = tmp_path_factory.mktemp("runs") / "flowers", save_verifier(tmp_path_factory.mktemp("verifier"))
    data = [f"data.train={flowers}", "data.subject=flower", "data.parts=[petals,centre,spots]"]
    settings = [f"describe.verifier={verifier}", f"select.verifier={verifier}", "trainer.max_epochs=4", "cells=6"]
    with pytest.MonkeyPatch.context() as patch:
        use_pixel_verifier(patch)
        patch.setattr(PixelVerifier, "denied", ("spots",))
        main(["run", "explain/custom", *data, *eyes, *settings, "--out", str(out)])
    return out


def test_a_part_that_is_absent_gets_no_colour(run):
    captions = [row["caption"] for row in csv.DictReader((run / "describe/captions.csv").open(encoding="utf-8-sig"))]
    assert all("petals" in caption and "spots" not in caption for caption in captions)


def test_what_the_classes_share_is_no_reason(cli, run, flowers):
    """Every class has centres of both colours."""
    for record in cli("explain", run, *sorted(flowers.glob("*/* [0-2].png")), "--json").records:
        name = record["class"]
        assert record["sentence"].endswith(f"classed as {name} because this flower has {PETALS[name]} petals.")


def test_with_no_reason_there_is_no_because(run, flowers, monkeypatch):
    model, poppy = fieldmark.load(run), flowers / "Poppy/Poppy 0.png"
    with monkeypatch.context() as patch:
        patch.setattr(PixelVerifier, "denied", ("petal",))
        assert model.explain(poppy)["sentence"] == "This is classed as Poppy."
    monkeypatch.setattr(reasons, "weight_under", lambda *_: 0.0)
    record = model.explain(poppy)
    assert (record["sentence"], record["phrases"]) == ("This is classed as Poppy.", [])
    assert "because" not in record["counterfactual"]["sentence"]


def test_a_box_lies_on_the_regions_that_it_holds_or_is_inside():
    grid, weights = np.array([[0, 0, 1, 1]] * 3 + [[0, 0, 1, 2]]).ravel(), np.array([0.0, 0.3, 0.7])
    assert weight_under([0, 0, 0.5, 1], grid, weights) == 0
    assert weight_under([0.6, 0.1, 0.7, 0.2], grid, weights) == pytest.approx(0.3)
    assert weight_under([0, 0, 1, 1], grid, weights) == pytest.approx(1)


def test_a_run_with_words_is_taught_forgets_and_is_exported_without_them(cli, run, flowers):
    poppy = Path(fieldmark.load(run).explain(flowers / "Poppy/Poppy 0.png")["evidence"][0]["image"])
    cli("teach", run, poppy, "--forget", "--out", "copy")
    assert files_with(poppy.name, "copy") == []
    Path("new/Rose").mkdir(parents=True)
    Path("new/Rose/1.png").write_bytes(poppy.read_bytes())
    cli("teach", "copy", "new")
    assert fieldmark.load("copy").explain(poppy)["sentence"].endswith("classed as Rose.")
    assert "blue petals" in fieldmark.load("copy").explain(flowers / "Iris/Iris 0.png", why_not="Rose")["sentence"]
    assert "left out" in cli("export", "copy", "--out", "export").err
    assert fieldmark.load("export").explain(flowers / "Iris/Iris 0.png")["sentence"].endswith("classed as Iris.")
