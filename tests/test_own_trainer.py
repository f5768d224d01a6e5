"""QA and FAQ models under a user's own Trainer: predicting, saving, and what is served being what was scored."""

import inspect
import shutil
from pathlib import Path

import pandas
import pytest
import torch
from lightning import Trainer

import fieldmark
from fieldmark.datamodules import FAQDataModule, QADataModule
from fieldmark.io.defaults import PACKAGE
from fieldmark.lightning_modules import Head, MemoryFAQ, MemoryQA, VoteHead
from fieldmark.runs.config.compose import compose
from tests.standins import SURPRISE, TOPICS, contents, files_with, intent_rows, qa_rows, write_csv


def new_trainer(**options):
    return Trainer(max_epochs=2, accelerator="cpu", logger=False, enable_checkpointing=False, **options)


def by_row(records):
    return {record["row"]: record for record in records}


def assert_same_records(predicted, served):
    assert predicted
    for record in predicted:
        other = served[record["row"]]
        assert record.keys() == other.keys()
        assert (record["answer"], record["score"]) == (other["answer"], pytest.approx(other["score"], abs=1e-3))


@pytest.fixture
def fit_qa(encoder, table):
    def fit(kind=MemoryQA, data=None, **options):
        model, trainer = kind({"name": str(encoder)}, cells=4, l2=1, **options), new_trainer()
        trainer.fit(model, data := data or QADataModule(table, batch_size=8))
        return model, trainer, data

    return fit


def test_a_ranker_predicts_and_is_saved_taught_and_exported(cli, fit_qa, table):
    model, trainer, data = fit_qa()
    model.save("saved")
    predicted = [record for batch in trainer.predict(model, data) for record in batch]
    assert sorted(record["row"] for record in predicted) == [pair.row for pair in data.splits["test"]]
    assert_same_records(predicted, by_row(cli("rank", "saved", table, "--json").records))
    assert type(fieldmark.load("saved")) is fieldmark.QAModel

    cli("teach", "saved", more := write_csv(Path("more.csv"), [SURPRISE]))
    cli("export", "saved", "--out", "export")
    assert cli("rank", "export", more, "--json").records[0]["score"] > 0.99
    assert cli("trace", "saved", "--json").records


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_an_faq_predicts_and_is_saved_taught_and_exported(cli, encoder, faq_run, precision):
    train, test = faq_run.with_name("train.csv"), faq_run.with_name("test.csv")
    model, data = MemoryFAQ({"name": str(encoder)}), FAQDataModule(train, test, batch_size=32)
    (trainer := new_trainer(precision=precision)).fit(model, data)
    assert trainer.callback_metrics["dev/accuracy"] > 0.8
    assert model.changes.flatten(1).any(dim=1).all()
    model.save("saved")
    served = fieldmark.load("saved")
    predicted = [record for batch in trainer.predict(model, data) for record in batch]
    assert_same_records(predicted, by_row(served.ask([entry.question for entry in data.test])))
    assert type(served) is fieldmark.FAQModel
    assert not hasattr(served, "rank")

    served.teach([("gull gull gull", "Gulls steal chips.")])
    served.save()
    assert fieldmark.load(fieldmark.export("saved", "export")).ask("gull gull gull")["answer"] == "Gulls steal chips."


def test_saving_again_replaces_a_model_unless_it_has_lessons_that_were_not_trained_with(fit_qa, table):
    model, *_ = fit_qa()
    model.save("saved")
    model.save("saved")
    served = fieldmark.load("saved")
    served.teach([SURPRISE])
    served.forget([forgotten := served.predictor.evidence.rows[0].quote()])
    served.save()
    before = contents("saved")
    with pytest.raises(fieldmark.InputError, match="holds lessons"):
        model.save("saved")
    assert contents("saved") == before

    model, *_ = fit_qa(data=QADataModule(table, lessons="saved"))
    for folder in ("other", "saved"):
        model.save(folder)
        assert len(fieldmark.load(folder).lessons) == 2
        assert fieldmark.load(folder).rank(SURPRISE[0], [SURPRISE[1]])[0]["score"] > 0.99
        assert not files_with(forgotten["answer"], folder)


def test_saving_needs_training_and_a_folder_of_its_own(fit_qa, encoder):
    with pytest.raises(fieldmark.InputError, match=r"trainer\.fit"):
        MemoryQA({"name": str(encoder)}).save("saved")
    Path("notes").mkdir()
    Path("notes/mine.txt").write_text("mine")
    with pytest.raises(fieldmark.InputError, match="not a saved model"):
        fit_qa()[0].save("notes")
    assert [path.name for path in Path().rglob("*")] == ["notes", "mine.txt"]


def test_saving_replaces_only_a_saved_model_of_its_kind(fit_qa, trained, faq_run):
    Path("keras").mkdir()
    for name in ("model.json", "rows.json", "weights.safetensors"):
        Path("keras", name).write_text("{}")
    shutil.copytree(faq_run / "faq/export", "faq")
    shutil.copytree(trained, "run")
    fieldmark.export("run", "export")
    model, before = fit_qa()[0], contents(".")
    for folder in ("keras", "faq", "run", "run/qa/export", "export", "export/model"):
        with pytest.raises(fieldmark.InputError, match="left as it is"):
            model.save(folder)
    assert contents(".") == before

    model.save("saved")
    Path("saved/rows.json").write_text("mine")
    model.save("saved")
    assert Path("saved/rows.json").read_text() == "mine"
    model.export("stage")
    assert fieldmark.load("stage").predictor.rows


def predicted_by(trainer, model, data):
    return [record for batch in trainer.predict(model, data) for record in batch]


@pytest.mark.parametrize("head", ["vote", "paper"])
def test_a_ranker_scores_other_rows_with_the_evidence_that_it_was_trained_on(fit_qa, table, head):
    model, trainer, data = fit_qa(head=head)
    model.save("before")
    other, served = qa_rows(20, seed=7), fieldmark.load("before")
    unlabelled = [tuple(row[:2]) for row in other]
    predicted = predicted_by(trainer, model, QADataModule(test=unlabelled))
    assert len(predicted) == len(other)
    assert_same_records(predicted, by_row(served.rank_file(unlabelled)))

    (own,) = trainer.test(model, data)
    assert trainer.test(model, QADataModule(table)) == [own]
    (turned,) = trainer.test(model, QADataModule(test=[(*row[:2], 1 - row[2]) for row in other]))
    assert turned["test/map"] < trainer.test(model, QADataModule(test=other))[0]["test/map"]
    for action in (trainer.validate, trainer.test, trainer.predict):
        with pytest.raises(fieldmark.InputError, match="other training rows"):
            action(model, QADataModule(other))
    model.save("after")
    assert list(contents("after").values()) == list(contents("before").values())


def test_an_faq_scores_other_rows_with_the_evidence_that_it_was_trained_on(encoder, faq_run):
    (trainer := new_trainer()).fit(
        model := MemoryFAQ({"name": str(encoder)}), FAQDataModule(faq_run.with_name("train.csv"))
    )
    other = [(question, answer, label) for question, label, answer in intent_rows(TOPICS, 3, seed=7)]
    assert trainer.test(model, FAQDataModule(test=other))[0]["test/accuracy"] > 0.8
    with pytest.raises(fieldmark.InputError, match="other training rows"):
        trainer.test(model, FAQDataModule(other))
    questions = [row[0] for row in other]
    predicted = predicted_by(trainer, model, FAQDataModule(test=[{"question": text} for text in questions]))
    model.save("saved")
    assert_same_records(predicted, by_row(fieldmark.load("saved").ask(questions)))


class Squashed(VoteHead):
    def coordinate(self, x):
        return super().coordinate(x).tanh()


def test_a_checkpoint_asks_again_for_the_code_that_it_was_trained_with(fit_qa, faq_run):
    model, trainer, data = fit_qa(head=Squashed)
    trainer.save_checkpoint("qa.ckpt")
    with pytest.raises(fieldmark.InputError, match="head="):
        MemoryQA.load_from_checkpoint("qa.ckpt")
    restored = MemoryQA.load_from_checkpoint("qa.ckpt", head=Squashed)
    assert_same_records(predicted_by(new_trainer(), restored, data), by_row(predicted_by(trainer, model, data)))

    faq = MemoryFAQ(own_encoder=lambda texts: [[len(text), text.count("o"), 1] for text in texts])
    (trainer := new_trainer()).fit(faq, FAQDataModule(faq_run.with_name("train.csv")))
    trainer.save_checkpoint("faq.ckpt")
    with pytest.raises(fieldmark.InputError, match="own_encoder="):
        MemoryFAQ.load_from_checkpoint("faq.ckpt")


class Bent(Head):
    def forward(self, x, own_logit):
        return 3 * (x @ self.weight).tanh() - own_logit


def test_a_head_of_ones_own_is_served_as_it_was_scored(cli, fit_qa, table):
    model, trainer, data = fit_qa(head=Bent)
    trainer.test(model, data)
    model.save("saved")
    cli("export", "saved", "--out", "export")
    predicted = [record for batch in trainer.predict(model, data) for record in batch]
    for folder in ("saved", "export"):
        assert_same_records(predicted, by_row(cli("rank", folder, table, "--json").records))


class Reversed(MemoryQA):
    def forward(self, batch):
        return -super().forward(batch)


class ReversedInTest(MemoryQA):
    def test_step(self, batch):
        self._measure(self.test_metrics["model"], -self(batch), batch)


class Moody(Head):
    """Tracing records only the branch that its example takes."""

    def forward(self, x, own_logit):
        logit = x @ self.weight + own_logit
        return logit + 5 if torch.jit.is_tracing() else logit


@pytest.mark.parametrize("options", [{"kind": Reversed}, {"kind": ReversedInTest}, {"head": Moody}])
def test_a_ranker_that_would_be_served_otherwise_is_not_saved(fit_qa, options):
    model, trainer, data = fit_qa(**options)
    trainer.test(model, data)
    with pytest.raises(fieldmark.InputError, match="would not score as"):
        model.save("saved")
    assert not list(Path().iterdir())


def test_a_subclass_predicts_the_scores_that_it_was_tested_by(fit_qa):
    model, trainer, data = fit_qa(kind=Reversed)
    best = [record for record in predicted_by(trainer, model, data) if record["rank"] == 1]
    precision = sum(record["label"] for record in best) / len(best)
    assert precision == pytest.approx(trainer.test(model, data)[0]["test/p_at_1"])


@pytest.mark.parametrize("change", [{"score": 0.1}, {"no_answer": True}, {"answer": "Ask again."}])
def test_an_faq_that_would_be_served_otherwise_is_not_saved(encoder, faq_run, change):
    class Modest(MemoryFAQ):
        def forward(self, questions):
            return [record | change for record in super().forward(questions)]

    new_trainer().fit(model := Modest({"name": str(encoder)}), FAQDataModule(faq_run.with_name("train.csv")))
    with pytest.raises(fieldmark.InputError, match="would not score as Modest"):
        model.save("saved")


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.slow
def test_ties_are_no_reason_to_refuse_a_model(cli, tiny, tiny_faq, precision):
    """The tiny encoder knows none of the samples' words, so most rows tie, and rounding orders them."""
    samples, options = PACKAGE / "samples", [f"encoder.precision={precision}"]
    cli("run", *tiny, f"data.train={samples / 'qa.csv'}", *options, "--out", "qa")
    cli(
        "run",
        *tiny_faq,
        f"data.train={samples / 'faq.csv'}",
        f"data.test={samples / 'faq_test.csv'}",
        *options,
        "--out",
        "faq",
    )
    assert all(fieldmark.load(run).predictor.rows for run in ("qa", "faq"))


def test_an_encoder_that_gives_other_vectors_each_time_is_not_saved(faq_run):
    def encode(texts):
        return torch.randn(len(texts), 8)

    new_trainer().fit(model := MemoryFAQ(own_encoder=encode), FAQDataModule(faq_run.with_name("train.csv")))
    with pytest.raises(fieldmark.InputError, match=r"other vectors|would not score"):
        model.save("saved")


def test_a_run_is_checked_too(cli, tiny):
    result = cli("run", *tiny, "stages.qa.module=tests.test_own_trainer.Reversed", "--out", "run", fails=True)
    assert "would not score as Reversed" in result.err
    assert not Path("run/metrics.json").exists()


@pytest.mark.parametrize(
    ("experiment", "module", "datamodule"),
    [("qa/custom", MemoryQA, QADataModule), ("qa/faq", MemoryFAQ, FAQDataModule)],
)
def test_the_constructors_defaults_are_the_yamls(experiment, module, datamodule):
    config = compose(experiment, ["data.train=any.csv"])
    config["data"] |= {"train": None, "columns": None}
    for kind, section in ((module, "model"), (datamodule, "data")):
        defaults = {name: parameter.default for name, parameter in inspect.signature(kind).parameters.items()}
        assert {name: defaults[name] for name in config[section]} == config[section]


def test_an_encoder_that_has_changed_since_training_is_refused(faq_run):
    def encode(texts, seed=0):
        return [torch.randn(8, generator=torch.Generator().manual_seed(len(text) + seed)).tolist() for text in texts]

    new_trainer().fit(model := MemoryFAQ(own_encoder=encode), FAQDataModule(faq_run.with_name("train.csv")))
    model.save("saved")
    assert fieldmark.load("saved", own_encoder=encode).ask("owl")["evidence"]
    with pytest.raises(fieldmark.InputError, match="another encoder"):
        fieldmark.load("saved", own_encoder=lambda texts: encode(texts, seed=1))
    with pytest.raises(fieldmark.InputError, match="as own_encoder"):
        fieldmark.load("saved").ask("owl")


@pytest.mark.parametrize("kind", ["DataFrame", "dicts", "tuples"])
def test_rows_in_memory_are_read_as_their_file_is(table, faq_run, kind):
    for datamodule, file in ((QADataModule, table), (FAQDataModule, faq_run.with_name("train.csv"))):
        frame = pandas.read_csv(file)[["question", "answer", "label"]]
        rows = {
            "DataFrame": frame,
            "dicts": frame.to_dict("records"),
            "tuples": frame.itertuples(index=False, name=None),
        }
        assert datamodule(rows[kind]).provenance() == datamodule(file).provenance()


def test_dataframes_are_tables_wherever_files_are(encoder, faq_run):
    frame = pandas.read_csv(file := faq_run.with_name("train.csv"))
    data = FAQDataModule([frame[:20], frame[20:]])
    data.setup("fit")
    assert {entry.question for entry in data.entries} == set(frame["question"])
    from_frame, from_file = (fieldmark.load_table(table, encoder=str(encoder)).ask("owl") for table in (frame, file))
    assert from_frame == from_file


def test_a_dataframes_missing_cell_is_named():
    frame = pandas.DataFrame({"question": ["owl", "owl"], "answer": ["red", None], "label": [1, 0]})
    with pytest.raises(fieldmark.InputError, match="row 2: the answer is empty"):
        QADataModule(frame).setup("fit")
