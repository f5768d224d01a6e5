import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

import fieldmark
from tests.standins import FAQ_HEADER, TOPICS, WRONG, intent_rows, qa_rows, write_csv


@dataclass
class Task:
    """What a test needs to teach either kind of model. A row is a dict."""

    kind: str
    run: Path
    arguments: list  # of `fieldmark run`

    def copy(self, name="run"):
        return Path(shutil.copytree(self.run, name))

    def new(self, word="zebra"):
        """A row that the model decides wrongly until it is taught."""
        if self.kind == "qa":
            return {"question": "swan dusk", "answer": f"{WRONG} {WRONG} moor {word}", "label": 1}
        return {"question": f"gull gull gull {word}", "answer": f"Gulls and the {word}.", "label": f"about_{word}"}

    def old(self, place=0):
        """A training row."""
        row = fieldmark.load(self.run).predictor.evidence.rows[place]
        return {"question": row.question, "answer": row.answer, "label": row.label}

    def turned(self, row):
        """The row with another label."""
        if self.kind == "qa":
            return row | {"label": 1 - row["label"]}
        topic = "tern" if row["label"] == "about_crow" else "crow"
        return row | {"label": f"about_{topic}", "answer": f"All on the {topic}."}

    def text(self, row):
        """The text that no other row has."""
        return row["answer" if self.kind == "qa" else "question"]

    def file(self, *rows, name="lesson.csv"):
        return write_csv(Path(name), [[row[column] for column in FAQ_HEADER] for row in rows], FAQ_HEADER)

    def label(self, model, row):
        """What the model, or the folder, decides."""
        model = fieldmark.load(model) if isinstance(model, str | Path) else model
        if self.kind == "qa":
            return round(model.rank(row["question"], [row["answer"]])[0]["score"])
        return model.ask(row["question"])["label"]

    def scores(self, model):
        model = fieldmark.load(model) if isinstance(model, str | Path) else model
        if self.kind == "qa":
            return [record["score"] for record in model.rank_file([tuple(row) for row in qa_rows(8, seed=5)])]
        return [record["score"] for record in model.ask([row[0] for row in intent_rows(TOPICS, 2, seed=5)])]


@pytest.fixture(scope="session", params=["qa", "faq"])
def task(request):
    if request.param == "qa":
        return Task("qa", request.getfixturevalue("trained"), request.getfixturevalue("tiny"))
    run = request.getfixturevalue("faq_run")
    return Task("faq", run, [*request.getfixturevalue("tiny_faq"), f"data.train={run.parent / 'train.csv'}"])


@pytest.fixture(scope="session")
def exported(task, request):
    return request.getfixturevalue(f"{task.kind}_export")


@pytest.fixture(params=["run", "export"])
def folder(request, task):
    """A copy of each task's run, and of its export."""
    return Path(shutil.copytree(task.run if request.param == "run" else request.getfixturevalue("exported"), "model"))
