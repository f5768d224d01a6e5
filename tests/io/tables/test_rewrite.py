import json
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from fieldmark.io.errors import InputError
from fieldmark.io.tables.read import read_cells
from fieldmark.io.tables.rewrite import write_changed

RECORDS = [{"text": "né", "label": 0, "id": 7}, {"text": "b", "label": 1, "id": 8}]


def copy(name, changes=None):
    out = Path(f"copy{Path(name).suffix}")
    write_changed(read_cells(name, lambda cells: "label" in cells), changes or {1: {"label": "1"}}, out)
    return out


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.csv", 'My table\r\ntext;label\r\n"né;\r\ntwo";{}\r\n\r\n"b";1\r\n', "utf-8-sig"),
        ("a.tsv", 'text\tlabel\nsays "né\t{}\nb\t1', "utf-16"),
        ("a.jsonl", '{{"text": "né", "label": {}}}\n{{"text": "b", "label": 1}}\n', "utf-8"),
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


def test_nothing_is_overwritten_or_half_written():
    Path("a.json").write_text(json.dumps({"text": {"0": "a"}, "label": {"0": 0}}))
    with pytest.raises(InputError, match="cannot be copied"):
        copy("a.json")
    assert [path.name for path in Path().iterdir()] == ["a.json"]
    Path("copy.json").write_text("mine")
    with pytest.raises(InputError, match="left as it is"):
        copy("a.json")
