import json
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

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
        ("a.csv", '"text", "label", "n"\n"a", "{}",  1.10\n"b", "1", ""\n', "utf-8"),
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


def test_a_number_is_written_only_where_it_shows_as_asked():
    book = openpyxl.Workbook()
    for row in (["text", "label"], ["a", 1.1], ["b", 2], ["c", 2]):
        book.active.append(row)
    book.active["B2"].number_format = book.active["B3"].number_format = "0.00"
    book.save("a.xlsx")
    copied = openpyxl.load_workbook(copy("a.xlsx", {2: {"label": "1.10"}, 3: {"label": "1.10"}}))
    assert [cell.value for cell in copied.active["B"]] == ["label", 1.1, 1.1, "1.10"]


def test_a_copy_that_cannot_hold_the_change_is_not_written():
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), "a.parquet")
    with pytest.raises(InputError, match="cannot be copied"):
        copy("a.parquet", {2: {"label": "unknown"}})
    assert [path.name for path in Path().iterdir()] == ["a.parquet"]


def test_a_column_with_no_heading_may_go_with_its_last_row():
    book = openpyxl.Workbook()
    for row in (["text", "label"], ["a", 0], ["b", 1, "a note"]):
        book.active.append(row)
    book.save("a.xlsx")
    assert list(openpyxl.load_workbook(copy("a.xlsx", keep=[1])).active.values)[1][:2] == ("a", 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-be"])
def test_the_byte_order_stays(encoding):
    Path("a.csv").write_bytes("\ufefftext,label\né,0\n".encode(encoding))
    assert copy("a.csv").read_bytes() == "\ufefftext,label\né,1\n".encode(encoding)


ODD = ["1.10", "1E5", "-0.0", "NaN", "0.1234567890123456789", '"\\u00e9\\/"', '{ "a" :[ ] }', "null"]
LAYOUTS = {
    "lines": lambda rows: "".join(f'{{"v":{value} , "label":{label}}}\r\n' for _, value, label in rows),
    "list": lambda rows: "[\n\t" + ",\n\t".join(f'{{"v": {v}, "label": {label}}}' for _, v, label in rows) + "\n]",
    "under a key": lambda rows: f'{{"version": 1.10, "data": {LAYOUTS["list"](rows)}}}\n',
    "columns": lambda rows: '{{"v": [{}], "label": [{}]}}'.format(*(",".join(row[i] for row in rows) for i in (1, 2))),
    "pandas": lambda rows: '{{"v":{{{}}},"label":{{{}}}}}'.format(
        *(",".join(f'"{row[0]}":{row[i]}' for row in rows) for i in (1, 2))
    ),
    "split": lambda rows: '{{"columns":["v","label"],"index":[{}],"data":[{}]}}'.format(
        ",".join(row[0] for row in rows), ",".join(f"[{value},{label}]" for _, value, label in rows)
    ),
}


@given(st.sampled_from(sorted(LAYOUTS)), st.lists(st.tuples(st.sampled_from(ODD), st.booleans(), st.booleans())))
def test_json_differs_in_what_was_asked_alone(layout, drawn):
    drawn = [("1.10", False, True), *drawn, ("1.10", True, True)]
    rows = [(str(number), value, '"old"') for number, (value, _, _) in enumerate(drawn, 1)]
    Path("a.json").write_bytes(LAYOUTS[layout](rows).encode())
    Path("copy.json").unlink(missing_ok=True)
    keep = [number for number, (_, is_kept, _) in enumerate(drawn, 1) if is_kept]
    changes = {number: {"label": "1.10"} for number, (_, _, is_changed) in enumerate(drawn, 1) if is_changed}
    expected = [(*rows[number - 1][:2], '"1.10"' if number in changes else '"old"') for number in keep]
    assert copy("a.json", changes, keep).read_bytes().decode() == LAYOUTS[layout](expected)


def test_a_field_that_a_row_lacks_is_added():
    Path("a.jsonl").write_text('{"text": "a"}\n{"text": "b", "label": 1}\n')
    assert copy("a.jsonl").read_text() == '{"text": "a", "label": 1}\n{"text": "b", "label": 1}\n'
