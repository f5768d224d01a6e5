import json
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from fieldmark.io.errors import InputError
from fieldmark.io.tables.read import read_cells
from fieldmark.io.tables.write import write_table

RECORDS = [{"text": "né", "label": 0, "id": 7}, {"text": "b", "label": 1, "id": 8}]


def copy(name, changes=None, keep=None):
    out = Path(f"copy{Path(name).suffix}")
    write_table(read_cells(name, lambda cells: "label" in cells), out, keep, changes or {1: {"label": "1"}})
    return out


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.csv", 'My table\r\ntext;label\r\n"né;\r\ntwo";{}\r\n\r\n"b";1\r\n', "utf-8-sig"),
        ("a.tsv", 'text\tlabel\nsays "né\t{}\nb\t1', "utf-16"),
        ("a.csv", 'sep=|\ntext||label\né||{}\n||\n "b"||1\n', "utf-8"),
        ("a.jsonl", '{{"text": "né", "label": {}}}\r\n{{"text":"\\u00e9","label":1}}\r\n', "utf-8"),
    ],
)
def test_text_differs_in_that_cell_alone(name, text, encoding):
    Path(name).write_bytes(text.format(0).encode(encoding))
    assert copy(name).read_bytes() == text.format(1).encode(encoding)


def test_typed_formats_keep_their_types():
    expected = [RECORDS[0] | {"label": 1}, RECORDS[1]]
    Path("a.json").write_text(json.dumps({"data": RECORDS, "version": 2}))
    assert json.loads(copy("a.json").read_text("utf-8")) == {"data": expected, "version": 2}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), "a.parquet")
    assert pyarrow.parquet.read_table(copy("a.parquet")).to_pylist() == expected
    book = openpyxl.Workbook()
    sheet = book.create_sheet("rows")
    for row in (RECORDS[0], *(record.values() for record in RECORDS)):
        sheet.append(list(row))
    book.save("a.xlsx")
    rows = list(openpyxl.load_workbook(copy("a.xlsx", {1: {"label": "1", "text": "=1+1"}}))["rows"])
    assert [(cell.value, cell.data_type) for cell in rows[1]] == [("=1+1", "s"), (1, "n"), (7, "n")]


@pytest.mark.parametrize(
    "layout",
    [
        lambda labels: {"text": ["a", "b"], "label": labels},
        lambda labels: {"text": {"0": "a", "1": "b"}, "label": dict(zip("01", labels, strict=True))},
        lambda labels: {"columns": ["text", "label"], "data": [["a", labels[0]], ["b", labels[1]]]},
    ],
)
def test_pandas_layouts_keep_their_shape(layout):
    Path("a.json").write_text(json.dumps(layout([0, 1])))
    assert json.loads(copy("a.json").read_text()) == layout([1, 1])


def test_a_table_with_no_header_is_changed_by_column_number():
    Path("a.csv").write_text("a,0\nb,1\n")
    assert copy("a.csv", {1: {"2": "1"}}).read_text() == "a,1\nb,1\n"


@pytest.mark.parametrize("old", ["a", 'a "b', '"a\tb"'])
@pytest.mark.parametrize("new", ['"Hi"', 'say "hi', "plain"])
def test_a_quote_in_a_tsv_reads_back_as_it_was_given(old, new):
    Path("a.tsv").write_text(f"text\tlabel\nx\t0\n{old}\t1\n")
    before = read_cells("a.tsv", lambda cells: "label" in cells).rows
    after = read_cells(copy("a.tsv", {1: {"text": new}}), lambda cells: "label" in cells).rows
    assert [row.cells["text"] for row in after] == [new, before[1].cells["text"]]


def test_a_copy_that_would_read_differently_is_not_written():
    book = openpyxl.Workbook()
    for row in (["text", "label"], ["a", 0], ["b", 1]):
        book.active.append(row)
    book.active["B3"].number_format = "0%"  # a 0 there reads as "0%"
    book.save("a.xlsx")
    with pytest.raises(InputError, match="cannot be copied"):
        copy("a.xlsx", {2: {"label": "0"}})
    assert [path.name for path in Path().iterdir()] == ["a.xlsx"]


def test_a_column_with_no_heading_may_go_with_its_last_row():
    book = openpyxl.Workbook()
    for row in (["text", "label"], ["a", 0], ["b", 1, "a note"]):
        book.active.append(row)
    book.save("a.xlsx")
    assert list(openpyxl.load_workbook(copy("a.xlsx", keep=[1])).active.values)[1][:2] == ("a", 1)


def test_only_a_choice_of_rows_replaces_a_file_and_never_its_source():
    Path("a.csv").write_text("text,label\na,0\nb,1\n")
    Path("copy.csv").write_text("mine")
    with pytest.raises(InputError, match="left as it is"):
        copy("a.csv")
    assert copy("a.csv", keep=[1]).read_text() == "text,label\na,1\n"
    with pytest.raises(InputError, match="the input itself"):
        copy("copy.csv", keep=[1])
    assert copy("a.csv", keep=[]).read_text() == "text,label\n"
