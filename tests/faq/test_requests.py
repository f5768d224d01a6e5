"""Messages as customers write them: typos, e-mails, two requests, negation, and which words decided."""

import io
from pathlib import Path

import pytest

import fieldmark
from tests.standins import FILLERS, RIGHT, WRONG, intent_rows, write_csv

OWL, WREN = "owl owl owl nest", "wren wren wren song"


@pytest.fixture(scope="module")
def model(faq_run):
    return fieldmark.load(faq_run)


def requests(record):
    return {own["label"]: record["question"][slice(*own["span"])] for own in record["labels"]}


def test_typos_and_an_email_s_frame_change_nothing(model):
    clean, typed, mailed = model.ask([WREN, "wern wrenn wren snog", f"Dear Sir,\n\n{WREN}\n\nRegards,\nRook Tern"])
    assert "read_as" not in clean and typed["read_as"] == mailed["read_as"] == WREN
    assert clean["evidence"] == typed["evidence"] == mailed["evidence"]
    assert requests(mailed) == {"about_wren": WREN}


def test_two_requests_each_have_their_span_and_their_voters(cli, faq_run):
    (record,) = cli("ask", faq_run, "--json", f"{OWL}, and also {WREN}").records
    assert requests(record) == {"about_owl": OWL, "about_wren": WREN}
    first, second = record["labels"]
    assert first["score"] >= second["score"]
    assert all(record[name] == first[name] for name in ("label", "answer", "score", "evidence"))
    assert all(own["evidence"][0]["label"] == own["label"] for own in (first, second))
    assert all(f"All on the {bird}." in cli("ask", faq_run, record["question"]).out for bird in ("owl", "wren"))


def test_a_request_at_the_end_of_a_long_message_is_found(model):
    assert "about_wren" in requests(model.ask("Gull gull gull. " * 200 + WREN))


def test_a_declined_request_gets_no_answer_unless_a_row_declines_it_too(faq_run):
    model, declining = fieldmark.load(faq_run), "don't owl owl owl owl owl owl owl owl"
    alone, beside = model.ask([f"{declining} nest", f"{declining} nest. {WREN}"])
    assert (alone["no_answer"], alone["score"], alone["labels"], alone["declined"][0]["label"]) == (
        True,
        0,
        [],
        "about_owl",
    )
    assert list(requests(beside)) == ["about_wren"]
    model.teach([(f"{declining} nest", "about_owl")])
    assert list(requests(model.ask(f"Hello, {declining} nest"))) == ["about_owl"]


def test_a_lesson_on_a_whole_message_is_followed(faq_run):
    model, message = fieldmark.load(faq_run), f"Hi Bo, {OWL} and {WREN}"
    for label, expected in (("about_tern", ["about_tern"]), ("out_of_scope", [])):
        model.teach([(message, label)])
        assert list(requests(model.ask(message))) == expected


def test_a_message_does_not_depend_on_its_batch_and_an_export_reads_alike(model, faq_run):
    messages = [f"{OWL}. {WREN}", "wern wren wren", f"no need to {OWL}", "gull", "?"]
    export = fieldmark.load(fieldmark.export(faq_run, "export"))
    together = list(map(requests, model.ask(messages)))
    assert together == [requests(model.ask(own)) for own in messages] == list(map(requests, export.ask(messages)))


def test_reading_can_be_turned_off(cli, tiny_faq, faq_run):
    cli("run", *tiny_faq, f"data.train={faq_run.parent}/train.csv", "reads_clauses=false", "--out", "run")
    record = fieldmark.load("run").ask(f"{OWL}. wern", threshold=0)
    assert list(requests(record).values()) == [record["question"]] and "read_as" not in record


def test_ask_marks_the_words_that_decided(cli, faq_run):
    question = "Hi, nest wren song"
    (record,) = cli("ask", faq_run, question, "--words", "--json").records
    assert [question[slice(*word["span"])] for word in record["words"]] == [word["text"] for word in record["words"]]
    assert (record["label"], record["words"][0]["text"], len(record["words"])) == ("about_wren", "wren", 3)
    assert "[wren +" in cli("ask", faq_run, question, "--words").out


def test_rank_marks_the_words_that_decided(cli, trained):
    answer = f"moor {RIGHT} shore"
    model, table = fieldmark.load(trained), write_csv(Path("q.csv"), [["owl red", answer]], ("question", "answer"))
    (record,) = cli("rank", trained, table, "--words", "--json").records
    rest = [" ".join(own for own in answer.split() if own != word["text"]) for word in record["words"]]
    scores = [model.rank("owl red", [own])[0]["score"] for own in rest]
    assert scores == sorted(scores) and len(set(scores)) == 3
    assert [word["effect"] > 0 for word in record["words"]] == [score < record["score"] for score in scores]
    (long,) = model.rank("owl red", [" ".join(FILLERS * 30)], words=True)
    assert 0 < len(long["words"]) <= 64


def test_long_texts_are_read_to_their_end(cli, tiny_faq, tiny, trained):
    opening = " ".join(FILLERS * 5)  # the stand-in reads 32 tokens
    rows = [[row[1], f"{opening} {row[0]} {row[0]}", "general"] for row in intent_rows(each=12)]
    tickets = write_csv(Path("tickets.csv"), rows, ("label", "body", "subject"))
    accuracy = {}
    for whole in ("true", "false"):
        cli("run", *tiny_faq, f"data.train={tickets}", f"encoder.whole={whole}", "coordinates=never", "--out", whole)
        found = cli("ask", whole, tickets, "--json").records
        accuracy[whole] = sum(record["label"] == record["input_label"] for record in found) / len(rows)
    assert found[0]["question"] == f"general\n\n{rows[0][1]}"
    assert accuracy["true"] == 1 and accuracy["false"] < 0.3

    answers = [f"{opening} {ending} moor" for ending in (RIGHT, WRONG)]
    read = fieldmark.load(trained).rank("owl red", answers)
    assert read[0]["score"] != read[1]["score"] and "cut" not in read[0]
    cli("run", *tiny, "encoder.whole=false", "--out", "cutting")
    result = cli(
        "rank",
        "cutting",
        write_csv(Path("q.csv"), [["owl red", own] for own in answers], ("question", "answer")),
        "--json",
    )
    cut = result.records
    assert "2 of 2 pairs were longer" in result.err
    assert cut[0]["score"] == cut[1]["score"] and cut[0]["cut"]


@pytest.mark.parametrize("last", [[], ["-"]])
def test_ask_reads_standard_input(cli, faq_run, monkeypatch, last):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"\ufeff{OWL}\r\n\r\n{WREN}".encode())))
    records = cli("ask", faq_run, "--json", *last).records
    assert [(own["row"], own["question"], own["label"]) for own in records] == [
        (1, OWL, "about_owl"),
        (2, WREN, "about_wren"),
    ]


def test_a_word_or_two_do_not_answer_for_a_long_message(faq_run):
    model, unknown = fieldmark.load(faq_run), "gull gull gull gull gull gull gull gull"
    assert not model.ask("owl owl")["no_answer"] and model.ask(f"owl owl. {unknown}")["no_answer"]


def test_a_declined_request_is_refused_at_any_threshold(model):
    assert model.ask("don't owl owl owl owl owl owl owl owl nest", threshold=0)["labels"] == []
