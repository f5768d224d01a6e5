from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.datamodules import FAQDataModule
from fieldmark.faq.entries import Entry, passages
from fieldmark.faq.tables import holds_entries, read_entries
from fieldmark.faq.trials import plan_trials
from fieldmark.io.errors import InputError
from tests.standins import qa_rows, write_csv


def read(text):
    Path("faq.csv").write_text(text)
    return [(entry.label, entry.answer) for entry in read_entries("faq.csv")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("text,category\nhi,greet\nbye,leave", [("greet", "greet"), ("leave", "leave")]),
        ("Question,Answer\nhi,Hello.\nbye,Bye.", [("Hello.", "Hello."), ("Bye.", "Bye.")]),
        ("question,intent,answer\nhi,greet,\nhey,greet,Hello.", [("greet", "Hello.")] * 2),
        ("question,answer,category\na,One.,fees\nb,Two.,fees", [("One.", "One."), ("Two.", "Two.")]),
        ("question,answer,label\na,One.,1\nb,Two.,1", [("One.", "One."), ("Two.", "Two.")]),
        ("q,intent,answer\na,yes,Good.\nb,yes,\nc,no,Sorry.\nd,no,", [("yes", "Good.")] * 2 + [("no", "Sorry.")] * 2),
        (
            "text,label\na,Lost card\nb,lost_card\nc,lost_card\nd,-1\ne,1",
            [("lost_card",) * 2] * 3 + [("-1",) * 2, ("1",) * 2],
        ),
        ("sentence,label\na,0\nb,1\nc,1", [("0", "0"), ("1", "1"), ("1", "1")]),
    ],
)
def test_layouts(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("question,label,answer\na,fees,One.\nb,fees,Two.", "rows 1 and 2: the label 'fees' has two answers"),
        ("question,label\na,fees\n,fees", "line 3: the question is empty"),
        ("question,label\na,fees\nb,", "line 3: the label is empty"),
        ("question,thing\na,fees", "data.columns.label=NAME"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "header", [("question", "answer", "label"), ("Question", "Sentence", "Label"), ("q", "a", "ok")]
)
def test_wrong_candidates_are_never_taken_for_answers(header):
    pairs = write_csv(Path("pairs.csv"), qa_rows(), header)
    assert not holds_entries(pairs, None)
    with pytest.raises(InputError, match="qa/custom"):
        FAQDataModule(pairs).setup("fit")


def test_pairs_are_known_by_their_verdicts_or_by_their_candidates():
    one_each = [[f"q{number}", f"a{number}", number % 2] for number in range(6)]
    assert not holds_entries(write_csv(Path("a.csv"), one_each, ("question", "answer", "correct")), None)
    assert not holds_entries(write_csv(Path("b.csv"), one_each, "xyz"), {"question": "x", "answer": "y", "label": "z"})
    graded = [["q", f"a{number}", 1 + number % 4] for number in range(6)]
    assert not holds_entries(write_csv(Path("c.csv"), graded, ("question", "sentence", "label")), None)


def test_a_labels_name_and_answer_vote_unless_they_are_numbers():
    entries = [Entry(1, "a", "17", "17"), Entry(2, "b", "lostCard_fee", "It is free."), Entry(3, "c", "17", "17")]
    assert passages(entries)[3:] == [("lost card fee", "lostCard_fee"), ("It is free.", "lostCard_fee")]


@given(st.lists(st.tuples(st.integers(0, 8), st.sampled_from("abcd")), min_size=1, max_size=40), st.integers(2, 6))
def test_no_trial_can_see_what_it_is_asked(rows, folds):
    entries = [Entry(row, f"{label} {text}", label, label) for row, (text, label) in enumerate(rows, 1)]
    trials = plan_trials(entries, folds, seed=0)
    for held_out, answerable in trials:
        kept = [entry for position, entry in enumerate(entries) if position not in held_out]
        for entry in (entries[position] for position in held_out):
            assert entry.identity not in {other.identity for other in kept}
            assert (entry.label in {other.label for other in kept}) == answerable
    asked = sorted(position for trial in trials if trial.answerable for position in trial.held_out)
    has_others = [any(b.label == a.label and b.identity != a.identity for b in entries) for a in entries]
    assert asked == [position for position, has in enumerate(has_others) if has]
