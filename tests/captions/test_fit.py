import random
import subprocess
import sys

import pytest
import torch

from fieldmark.captions.claims.checker import ClaimChecker
from fieldmark.captions.claims.evaluation import blind_score, figures, fit_blind
from fieldmark.captions.claims.pairs import NEGATION, ClaimPair
from fieldmark.captions.claims.scorer import MOST_COUNTED, fit_weights, probability
from fieldmark.check_device.tiny_data import write_caption_pairs
from fieldmark.check_device.tiny_models import save_matcher, save_verifier
from fieldmark.cli.main import main
from fieldmark.io.files import read_json
from fieldmark.io.photos import read_photo
from fieldmark.io.results import read_predictions
from fieldmark.runs import runner
from fieldmark.runs.folder import RunFolder
from fieldmark.runs.model_folder import saved_model


def test_claims_weights_are_recovered_from_captions_labels():
    rng, truth = random.Random(0), {"a/x": 1.5, "a/bias": 2.0, "sentence/x": 0.5, "sentence/bias": 2.0, MOST_COUNTED: 3}

    def sentence():
        return [{f"{g}/x": rng.gauss(1, 2), f"{g}/bias": 1.0} for g in [*"a" * rng.choice([1, 6]), "sentence"]]

    captions = [[sentence() for _ in range(rng.choice([1, 2]))] for _ in range(12_000)]
    labels = [rng.random() < probability(caption, truth) for caption in captions]
    assert fit_weights(captions, labels, [1.0] * len(labels), list(truth), l2=0) == pytest.approx(truth, abs=0.3)


def test_figures():
    pairs = [ClaimPair(kind, "", "") for kind in ("a", "a", "b", NEGATION)]
    result = figures(pairs, [(0.9, 0.2), (0.4, 0.4), (0.8, 0.6), (0.0, 1.0)])
    assert (result["pairwise/a"], result["pairwise"], result[f"pairwise/{NEGATION}"]) == (0.5, 0.75, 0)
    assert (result["accuracy"], result["recall"], result["false_alarms"]) == (0.625, 0.5, 0.25)
    assert result["precision"] == pytest.approx(2 / 3)
    assert result["precision_at_5_percent"] == pytest.approx(0.025 / (0.025 + 0.2375))
    assert figures(pairs[:1], [(0.5, 0.5)])["calibration_error"] == 0
    assert figures(pairs[:1], [(0.95, 0.95)])["calibration_error"] == pytest.approx(0.45)


def test_the_blind_control_finds_what_the_text_gives_away():
    weights = fit_blind([ClaimPair("a", f"A {thing}.", f"A glittery {thing}.") for thing in ("dog", "cat", "cow")])
    assert blind_score("A glittery hen.", weights) < 0.5 < blind_score("A hen.", weights)


@pytest.mark.slow
@pytest.mark.parametrize("devices", [1, 2])
def test_a_run_exports_the_checker_that_it_tested(tmp_path, grounder, devices):
    pytest.importorskip("en_core_web_sm")
    train, test = (write_caption_pairs(tmp_path, 5, first) for first in (0, 5))
    blip = save_verifier(tmp_path / "blip")
    settings = [f"data.train={train}", f"data.test={test}", f"model.verifier={blip}", f"model.grounder={grounder}"]
    settings.append(f"model.matcher={save_matcher(tmp_path / 'siglip')}")
    hardware = ["trainer.accelerator=cpu", f"trainer.devices={devices}", "wandb.mode=disabled"]
    command = ["run", "claims/fit", *settings, *hardware, "--out", str(tmp_path / "run")]
    if devices == 1:
        main(command)
    else:
        subprocess.run([sys.executable, "-m", "fieldmark", *command], check=True, timeout=300)
    rows, metrics = read_predictions(tmp_path / "run/claims"), read_json(tmp_path / "run/metrics.json")
    assert len(rows) == 15
    tested = runner.test(RunFolder.open(tmp_path / "run"), ["trainer.accelerator=cpu"])
    assert tested["test/accuracy"] == pytest.approx(metrics["test/accuracy"])
    assert metrics["test/pairwise/add"] == metrics["test/blind/pairwise"] == 1
    checker = ClaimChecker.load(saved_model(tmp_path / "run", "claims"), torch.device("cpu"))
    records = checker.check(read_photo(tmp_path / rows[0]["image"]), [rows[0]["true"], rows[0]["false"]])
    assert [record["score"] for record in records] == pytest.approx(rows[0]["verifier"], abs=1e-4)
