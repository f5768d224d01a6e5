"""Fine-tuning in a stage of its own: by default, beside a partner, averaged, and distilled."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from fieldmark.lightning_modules.qa_stages import TuneEncoder
from lightning import Trainer
from safetensors.torch import load_file

import fieldmark
from fieldmark.cli.main import main
from fieldmark.datamodules import QADataModule
from fieldmark.evidence.tracing import BalancedEffects
from fieldmark.io.errors import InputError
from fieldmark.qa.pairs import read_pairs
from fieldmark.qa.tuned import distillation_loss, load_tuned
from fieldmark.runs.config.compose import compose
from tests.standins import qa_rows, save_encoder, write_csv

WEIGHT = "model.bert.encoder.layer.1.output.dense.weight"


def weights(run, stage):
    return load_file(Path(run, stage, "export/weights.safetensors"))


def squared(logits, labels, questions):
    return (logits.sigmoid() - labels).square().mean()


def coordinate_change(run):
    return fieldmark.load(run).predictor.scorer.weights["weight"]


@pytest.fixture(scope="module")
def recipe(tiny, tmp_path_factory):
    """The overrides that make a `_best` recipe tiny."""
    folder = tmp_path_factory.mktemp("recipe")
    data = ["data.dev=null", f"data.test={write_csv(folder / 'test.csv', qa_rows(20, seed=1))}"]
    reader = [f"encoder.partner={save_encoder(folder / 'reader', reader=True)}"]
    return [*tiny[1:], *data, *reader, "tuning.lr=0.01", "reader.lr=0.01", "tuning.trainer.max_epochs=2"]


@pytest.fixture(scope="module")
def best(recipe, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "best"
    main(["run", "qa/wikiqa_best", *recipe, "--out", str(out)])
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


def test_the_vote_carries_each_members_own_weights(cli, recipe, best, metrics, monkeypatch):
    taken = [f"stages.{stage}.from={best}" for stage in ("tune", "tune_reader")]
    cli("run", "qa/wikiqa_best", *recipe, *taken, "--out", "run")
    exported = weights("run", "qa")
    for stage, prefix in (("tune", "encoder."), ("tune_reader", "encoder.partner1.")):
        assert torch.equal(exported[prefix + WEIGHT], weights("run", stage)[f"encoder.{WEIGHT}"])
        shutil.rmtree(Path("run", stage))
    assert metrics("run")["test/tuned_score/map"] > metrics("run")["test/random_order/map"] + 0.2
    monkeypatch.setenv("FIELDMARK_CACHE", "cold")
    assert_ranks_as_it_was_tested(cli, "run", "qa")
    assert cli("test", "run", "--json").records[0]["test/map"] == pytest.approx(metrics("run")["test/map"])


def test_the_default_fine_tunes_and_then_votes_by_the_encoders_score(cli, recipe, metrics):
    line = [own for own in recipe if not own.startswith(("reader.", "encoder.partner"))]
    cli("run", "qa/wikiqa", *line, "--out", "run")
    assert torch.equal(weights("run", "qa")[f"encoder.{WEIGHT}"], weights("run", "tune")[f"encoder.{WEIGHT}"])
    assert metrics("run")["test/map"] > metrics("run")["test/random_order/map"] + 0.2
    assert metrics("run")["test/no_credence/map"] > metrics("run")["test/shuffled_labels/map"] + 0.2
    assert "test/shuffled_rejudged/map" in metrics("run") and not coordinate_change("run").any()
    assert "voters was 'auto'" in cli("run", "qa/wikiqa", *line, "voters=4", "--out", "run", "--resume", fails=True).err
    assert_ranks_as_it_was_tested(cli, "run", "qa")
    cli("run", "qa/wikiqa", *line, "stages.tune.from=run", "loss=tests.qa.test_tuning.squared", "--out", "learnt")
    assert coordinate_change("learnt").any()


def test_a_fine_tuned_run_stands_beside_the_untrained_encoder(cli, recipe, best, metrics):
    frozen = [own for own in recipe if not own.startswith("reader.")]
    cli("run", "qa/wikiqa", *frozen, "encoder.spans=true", "tuning.skip=true", "--out", "frozen")
    untrained = metrics("frozen")["test/zero_shot/map"]
    assert metrics(best)["test/zero_shot/map"] == pytest.approx(untrained)
    assert metrics(best)["test/tuned_score/map"] > untrained + 0.1
    assert "Baseline: the encoder, untrained" in (best / "report.html").read_text()
    assert "· zero_shot: " in cli("test", best).out


def test_after_fine_tuning_a_doubted_label_weighs_less_and_a_lesson_is_still_followed(best):
    model = fieldmark.load(shutil.copytree(best, "run"))
    before = model.predictor.evidence
    surest = int(before.voters.vote.credence.argmax())
    row = before.rows[surest]
    assert before.rule.voters == 8 and before.voters.vote.credence[surest] > 0.9
    tried = BalancedEffects(before, before.vectors, [], []).turning([surest], before.metric(before.vectors))

    model.teach([(row.question, row.answer, 1 - row.label)])
    model.save()
    for predictor in (model.predictor, fieldmark.load("run").predictor):
        assert 0.1 <= predictor.evidence.voters.vote.credence[surest] < 0.4
        scores = predictor.decide(before.vectors).score
        assert scores[surest] == pytest.approx(1 - row.label, abs=0.01)
        assert scores == pytest.approx(tried.share_of(1), abs=1e-4)


def test_your_own_file_is_fine_tuned_on_only_if_it_is_large_enough(cli, tiny, trained, metrics):
    assert "test/zero_shot/map" in metrics(trained) and coordinate_change(trained).any()
    assert not (trained / "qa/export/weights.safetensors").exists()
    frozen = fieldmark.load(trained).predictor.evidence.voters.vote
    assert frozen.credence is None and frozen.rule.voters == 64
    large = write_csv(Path("large.csv"), qa_rows(600))
    result = cli("run", *tiny, f"data.train={large}", "trainer.max_epochs=1", "cells=0", "lr=0.5", "--out", "run")
    assert "next to nothing for lr" in result.err
    assert "test/tuned_score/map" in metrics("run") and not coordinate_change("run").any()


@pytest.mark.parametrize(
    "override", ["tuning.skip=true", "encoder.train_layers=1", "own_encoder=mine.encode", "start_from=runs/a/tune"]
)
def test_nothing_is_fine_tuned_that_the_ranker_would_not_use(override):
    assert "tune" in compose("qa/wikiqa")["stages"]
    assert "tune" not in compose("qa/wikiqa", [override])["stages"]


def test_the_teacher_outweighs_wrong_labels(best, encoder, table):
    turned = write_csv(Path("turned.csv"), [(p.question, p.answer, 1 - p.label) for p in read_pairs(table)])
    data = QADataModule(turned, write_csv(Path("dev.csv"), qa_rows(20, seed=1)), batch_size=4)

    def dev_map(**arguments):
        trainer = Trainer(max_epochs=2, accelerator="cpu", logger=False, enable_checkpointing=False)
        trainer.fit(TuneEncoder({"name": str(encoder)}, lr=0.01, **arguments), data)
        return trainer.callback_metrics["dev/map"]

    assert dev_map(teacher=str(best / "qa"), distillation=30) > dev_map() + 0.3


def test_only_the_margins_within_a_question_are_distilled():
    targets, questions = torch.tensor([1.0, 2.0, 3.0, 5.0]), torch.tensor([7, 7, 2, 2])
    assert distillation_loss(targets + 3.0 * questions, targets, questions) == 0
    assert distillation_loss(-targets, targets, questions) == 2.5


@pytest.mark.slow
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


def test_weights_of_another_model_are_refused(best):
    reranker = json.loads((best / "tune/export/model.json").read_text())["encoder"]
    with pytest.raises(InputError, match="no encoder of this stage"):
        load_tuned([str(best / "tune_reader")], {}, reranker)


@pytest.mark.slow
def test_without_a_partner_its_stage_trains_nothing(cli, recipe, best):
    cli("run", "qa/wikiqa_best", *recipe, "encoder.partner=null", "--out", "run")
    assert not Path("run/tune_reader/export/weights.safetensors").exists()
    assert torch.equal(*(weights(run, "qa")[f"encoder.{WEIGHT}"] for run in ("run", best)))
