"""`write_corrected` changes the reviewed labels, and only what has to change with them."""

from pathlib import Path

import openpyxl
import pytest

import fieldmark
from fieldmark.io.tables.sheet import write_sheet


def corrected(name, text, sheet):
    Path(name).write_text(text)
    Path("sheet.csv").write_text(sheet)
    assert fieldmark.write_corrected(name, "sheet.csv", f"copy-{name}") == len(sheet.splitlines()) - 1
    return Path(f"copy-{name}").read_text()


FAQ = "question,intent,answer\na,1.10,{}\nb,{},{}\nc,1.10,{}\nd,1.10,\ne,1.1,No.\nf,1.1,\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (("Yes.", "1.10", "", ""), ("Yes.", "1.1", "", "")),
        (("Yes.", "1.10", "Yes.", ""), ("Yes.", "1.1", "No.", "")),
        pytest.param(("", "1.10", "Yes.", ""), ("Yes.", "1.1", "No.", ""), id="the only row with the answer leaves"),
    ],
)
def test_empty_answers_stay_empty_unless_the_answer_would_be_lost(before, after):
    assert corrected("faq.csv", FAQ.format(*before), "question,corrected_label\nb,1.1\n") == FAQ.format(*after)


def test_both_spellings_of_a_label_change():
    row = '{{"text": "{}", "label": {}, "label_text": "{}", "label_old": "{}", "topic": "bank", "v": 1.10}}\n'.format
    others = row("lost", 0, "card", "card") + row("money back", 1, "refund", "refund")
    copy = corrected("a.jsonl", others + row("repay", 0, "card", "card"), "question,corrected_label\nrepay,refund\n")
    assert copy == others + row("repay", 1, "refund", "card")


@pytest.mark.parametrize(
    ("head", "right", "wrong"), [("question,answer,label,label_text\n", "1,good", "0,bad"), ("", "1", "0")]
)
def test_pairs(head, right, wrong):
    text = f"{head}Why?,Because.,{right}\nWhy?,Blue.,{wrong}\nWhy?,It rains.,"
    assert corrected("a.csv", text + wrong, "question,answer,corrected_label\nWhy?,It rains.,1\n") == text + right


def test_what_is_typed_into_a_sheet_stays_text():
    write_sheet(Path("sheet.xlsx"), ["question", "corrected_label"], [["a", None]])
    assert openpyxl.load_workbook("sheet.xlsx").active["B2"].number_format == "@"
