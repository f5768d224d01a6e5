"""What a newcomer reads first: the result in plain words, and then the terms that follow it."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.io.results import read_predictions
from fieldmark.report.sections import opening_of
from fieldmark.report.terms import percent
from fieldmark.runs.folder import RunFolder
from fieldmark.runs.report import headlines
from tests.standins import TOPICS, intent_rows, qa_rows, write_csv


def words(result):
    return " ".join(result.out.split())


def test_a_ranker_opens_with_its_result_and_defines_each_term_once(cli, tiny, metrics):
    text = words(cli("run", *tiny, "--out", "run"))
    right = round(9 * metrics("run")["test/p_at_1"])
    assert text.startswith(f"The model ranks a correct answer first for {right} of 9 test questions")
    assert [text.count(f"· {term}: ") for term in ("MAP", "MRR", "P@1", "label", "cell", "vote")] == [1] * 6
    assert text.index("This model") < text.index("Baseline:") < text.index("Control:")
    page = Path("run/report.html").read_text()
    assert page.count("<dt>cell</dt>") == 1 and page.index("ranks a correct answer first") < page.index("<table")
    assert words(cli("test", "run")).startswith(f"The answer that is ranked first is correct for {percent(right / 9)}")


def test_a_ranker_says_how_many_test_questions_had_no_correct_answer(cli, tiny):
    rows = qa_rows(20, seed=1)
    unanswerable = sorted({row[0] for row in rows})[:3]
    test = write_csv(Path("test.csv"), [row for row in rows if not (row[0] in unanswerable and row[2])])
    text = words(cli("run", *tiny, f"data.test={test}", "--out", "run"))
    assert "Left out are the test questions with no correct answer to rank: 3." in text


def test_rank_says_what_the_whole_vote_adds_up_to(cli, trained, table):
    best = next(record for record in cli("rank", trained, table, "--json").records if record["rank"] == 1)
    text = words(cli("rank", trained, table))
    assert f"{percent(best['score'])} for correct and {percent(1 - best['score'])} for wrong" in text
    assert text.count("· label: ") == 1


def test_a_long_list_defines_its_terms_before_it_begins(cli, table, encoder):
    long, short = (cli("audit", table, "--encoder", encoder, "--top", top).out for top in (20, 2))
    assert long.index("· suspicion: ") < long.index("→")
    assert short.index("· suspicion: ") > short.rindex("→")


def test_an_faq_leads_with_the_questions_that_it_handled_wrongly(cli, tiny_faq, faq_run, metrics):
    header, rows = ("question", "label", "answer"), intent_rows(TOPICS, 1, seed=1)
    rows[0][1:] = rows[1][1:]  # whatever the model says of this one is wrong
    test = write_csv(Path("test.csv"), rows, header)
    text = words(
        cli("run", *tiny_faq, f"data.train={faq_run.with_name('train.csv')}", f"data.test={test}", "--out", "run")
    )
    known = {row[1] for row in intent_rows()}
    wrong = [
        record["question"]
        for record in read_predictions(Path("run/faq"))
        if (record["true_label"] in known if record["no_answer"] else record["label"] != record["true_label"])
    ]
    assert rows[0][0] in wrong
    assert text.startswith(f"{len(rows) - len(wrong)} of {len(rows)} test questions are handled rightly")
    assert metrics("run")["test/no_answer/accuracy"] == pytest.approx(1 - len(wrong) / len(rows))
    shown = next(own for own in json.loads(Path("run/faq/sections.json").read_text()) if "wrongly" in own["title"])
    assert sorted(card["heading"] for card in shown["cards"]) == sorted(wrong)
    assert text.index("handled wrongly") < text.index("Right answer first")
    compared = words(cli("compare", "run", faq_run))
    assert compared.index("test/no_answer/accuracy") < compared.index("test/accuracy")
    assert "Not all rows have the same test data" in compared


def test_models_of_photos_open_with_their_result_too(explained, checked):
    for run, result, term in ((explained, "given a reason", "CNP"), (checked, "of the true test captions", "foil")):
        sections = headlines(RunFolder(run))
        assert result in opening_of(sections)
        (table,) = (own for own in sections if term in own.terms and own.opening)
        assert not table.rows[0][0].startswith(("Baseline", "Control"))


def test_a_papers_figures_stand_only_beside_its_test_set(cli, trained):
    def compared(test_data):
        for cells in (2, 16):
            config = Path(shutil.copytree(trained, f"{test_data}/{cells}"), "config.yaml")
            published = f"key: model.cells\n  test_data: {test_data}\n  figures: {{2: {{test/map: 0.4321}}}}"
            text = config.read_text().replace("key: null\n  test_data: null\n  figures: {}", published)
            config.write_text(text.replace("cells: 4", f"cells: {cells}"))
        return cli("compare", test_data).out

    assert "0.432" in compared(json.loads((trained / "qa/per_example.json").read_text())["data"])
    assert "published" not in compared("another").lower()


def test_compare_shows_scores_before_settings(cli, trained):
    config = Path(shutil.copytree(trained, "other"), "config.yaml")
    changes = {"cells: 4": "cells: 2", "probes: 3": "probes: 1", "power: 4.0": "power: 2.0", "l2: 1": "l2: 2"}
    for old, new in (changes | {"addressing: cosine": "addressing: dot"}).items():
        config.write_text(config.read_text().replace(old, new))
    text = cli("compare", trained, "other").out
    assert text.index("test/map") < text.index("Settings that differ") < text.index("model.probes")


@given(st.floats(0, 1))
def test_only_a_perfect_score_is_called_perfect(share):
    assert (percent(share) == "100%", percent(share) == "0%") == (share == 1, share == 0)
    assert float(percent(share)[:-1]) == pytest.approx(100 * share, abs=0.51)
