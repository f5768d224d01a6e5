"""Fine-tuning in a stage of its own: beside a partner, averaged, and distilled."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from fieldmark.lightning_modules.qa_stages import TuneEncoder
from lightning import Trainer
from safetensors.torch import load_file

from fieldmark.cli.main import main
from fieldmark.datamodules import QADataModule
from fieldmark.io.errors import InputError
from fieldmark.qa.pairs import read_pairs
from fieldmark.qa.tuned import distillation_loss, load_tuned
from tests.standins import qa_rows, save_encoder, write_csv

WEIGHT = "model.bert.encoder.layer.1.output.dense.weight"


def weights(run, stage):
    return load_file(Path(run, stage, "export/weights.safetensors"))


@pytest.fixture(scope="module")
def recipe(tiny, tmp_path_factory):
    """The overrides that make a `_best` or `_distilled` recipe tiny."""
    folder = tmp_path_factory.mktemp("recipe")
    data = ["data.dev=null", f"data.test={write_csv(folder / 'test.csv', qa_rows(20, seed=1))}"]
    reader = [f"encoder.partner={save_encoder(folder / 'reader', reader=True)}"]
    rates = [f"stages.{stage}.model.lr=0.01" for stage in ("tune", "tune_reader")]
    return [*tiny[1:], *data, *reader, *rates, "tuning.train_layers=2", "tuning.trainer.max_epochs=2"]


@pytest.fixture(scope="module")
def distilled(recipe, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "distilled"
    main(["run", "qa/wikiqa_distilled", *recipe, "--out", str(out)])
    return out


def assert_ranks_as_it_was_tested(cli, run, stage):
    test = yaml.safe_load(Path(run, "config.yaml").read_text())["data"]["test"]
    tested = [json.loads(line)["score"] for line in Path(run, stage, "predictions.jsonl").read_text().splitlines()]
    ranked = cli("rank", run, test, "--json", "--evidence", "64").records
    assert [record["score"] for record in ranked] == pytest.approx(tested, abs=1e-3)
    assert sum(row["weight"] * row["label"] for row in ranked[0]["evidence"]) == pytest.approx(ranked[0]["score"])
    cli("export", run, "--out", f"{stage}-export")
    exported = cli("rank", f"{stage}-export", test, "--json").records
    assert [record["score"] for record in exported] == pytest.approx(tested, abs=1e-3)


def test_the_vote_carries_each_members_own_weights(cli, recipe, distilled, metrics, monkeypatch):
    taken = [f"stages.{stage}.from={distilled}" for stage in ("tune", "tune_reader")]
    cli("run", "qa/wikiqa_best", *recipe, *taken, "--out", "run")
    exported = weights("run", "qa")
    for stage, prefix in (("tune", "encoder."), ("tune_reader", "encoder.partner1.")):
        assert torch.equal(exported[prefix + WEIGHT], weights("run", stage)[f"encoder.{WEIGHT}"])
        shutil.rmtree(Path("run", stage))
    assert "test/zero_shot/map" not in metrics("run")
    assert metrics("run")["test/tuned_score/map"] > metrics("run")["test/random_order/map"] + 0.2
    monkeypatch.setenv("FIELDMARK_CACHE", "cold")
    assert_ranks_as_it_was_tested(cli, "run", "qa")
    assert cli("test", "run", "--json").records[0]["test/map"] == pytest.approx(metrics("run")["test/map"])


def test_the_student_needs_no_partner(cli, distilled, metrics):
    assert json.loads((distilled / "student/export/model.json").read_text())["encoder"]["partner"] is None
    key = f"encoder.{WEIGHT}"
    assert torch.equal(weights(distilled, "student")[key], weights(distilled, "distil")[key])
    assert not torch.equal(weights(distilled, "distil")[key], weights(distilled, "tune")[key])
    assert metrics(distilled)["test/map"] > metrics(distilled)["test/random_order/map"] + 0.2
    assert_ranks_as_it_was_tested(cli, distilled, "student")


def test_a_saved_config_still_hands_overrides_to_the_student(cli, distilled):
    shown = yaml.safe_load(cli("show", distilled / "config.yaml", "cells=2").out)
    assert shown["stages"]["student"]["model"]["cells"] == 2


def test_the_teacher_outweighs_wrong_labels(distilled, encoder, table):
    turned = write_csv(Path("turned.csv"), [(p.question, p.answer, 1 - p.label) for p in read_pairs(table)])
    data = QADataModule(turned, write_csv(Path("dev.csv"), qa_rows(20, seed=1)), batch_size=4)

    def dev_map(**arguments):
        trainer = Trainer(max_epochs=2, accelerator="cpu", logger=False, enable_checkpointing=False)
        trainer.fit(TuneEncoder({"name": str(encoder)}, lr=0.01, **arguments), data)
        return trainer.callback_metrics["dev/map"]

    assert dev_map(teacher=str(distilled / "qa"), distillation=30) > dev_map() + 0.3


def test_only_the_margins_within_a_question_are_distilled():
    targets, questions = torch.tensor([1.0, 2.0, 3.0, 5.0]), torch.tensor([7, 7, 2, 2])
    assert distillation_loss(targets + 3.0 * questions, targets, questions) == 0
    assert distillation_loss(-targets, targets, questions) == 2.5


def test_stages_of_one_plain_encoder_are_averaged(cli, tiny, encoder):
    plain = save_encoder(Path("plain").resolve(), head=False)
    stage = {"module": "qa.tuning", "datamodule": "qa.pairs", "actions": ["fit", "validate"]}
    stages = {name: stage | {"model": {"encoder": "${tuned}", "lr": 0.01}} for name in ("first", "second")}
    stages["second"]["data"] = {"seed": 1}
    Path("seeds.yaml").write_text(yaml.safe_dump({"stages": stages}))
    settings = {"base": ["seeds.yaml", "qa/custom"], "tuned": "${model.encoder}", "model": {"start_from": [*stages]}}
    Path("soup.yaml").write_text(yaml.safe_dump(settings))
    line = ["run", "soup.yaml", *tiny[1:], f"encoder.name={plain}"]
    cli(*line, "--out", "run")
    key = "encoder.model.encoder.layer.1.output.dense.weight"
    first, second, both = (weights("run", name)[key] for name in (*stages, "qa"))
    assert not torch.allclose(first, second, atol=1e-3)
    torch.testing.assert_close(both, (first + second) / 2)
    assert json.loads(Path("run/first/done.json").read_text())["dev/map"] > 0.7


def test_weights_of_another_model_are_refused(distilled):
    student = json.loads((distilled / "student/export/model.json").read_text())["encoder"]
    with pytest.raises(InputError, match="no encoder of this stage"):
        load_tuned([str(distilled / "tune_reader")], {}, student)


def test_without_a_partner_its_stage_trains_nothing(cli, recipe, distilled):
    cli("run", "qa/wikiqa_best", *recipe, "encoder.partner=null", "--out", "run")
    assert not Path("run/tune_reader/export/weights.safetensors").exists()
    assert torch.equal(*(weights(run, "qa")[f"encoder.{WEIGHT}"] for run in ("run", distilled)))
