import bz2
import csv
import gzip
import io
import json
import lzma
import tempfile
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.faq.tables import read_asked, read_entries
from fieldmark.io.errors import InputError
from fieldmark.io.tables.read import read_cells
from fieldmark.io.tables.sheet import unguard, write_sheet

ROWS = [["café, crème", "NA"], ['say "hi"', "007"], ["two\nlines", "null"]]
OBJECTS = [{"name": name, "value": value} for name, value in ROWS]


def read(content, name="table.csv"):
    path = Path(name)
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = read_cells(path, lambda cells: "name" in [cell.strip() for cell in cells])
    assert [row.number for row in table.rows] == list(range(1, len(table.rows) + 1))
    return [list(row.cells.values()) for row in table.rows]


def delimited(rows=ROWS, header=("name", "value"), **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows([header, *rows])
    return text.getvalue()


def zipped(*names):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(zipfile.ZipInfo(name), delimited())
    return buffer.getvalue()


FORMS = {
    "csv": delimited(),
    "tsv": delimited(delimiter="\t"),
    "semicolons": delimited(delimiter=";"),
    "excel's hint": "sep=;\r\n" + delimited(delimiter=";"),
    "all quoted": delimited(quoting=csv.QUOTE_ALL),
    "bom": delimited().encode("utf-8-sig"),
    "utf-16": delimited(delimiter="\t").encode("utf-16"),
    "utf-16 without bom": delimited().encode("utf-16-le"),
    "windows-1252": delimited().encode("cp1252"),
    "old mac": delimited(lineterminator="\n").replace("\n", "\r"),
    "title": "Export of 3 May; draft\n\n" + delimited(),
    "blank rows": delimited([[], ROWS[0], ["", ""], *ROWS[1:], []]),
    "spaced header": delimited(header=(" name ", " value")),
    "empty last column": delimited([[*row, ""] for row in ROWS], ("name", "value", "")),
    "gzip": gzip.compress(delimited().encode()),
    "bzip2": bz2.compress(delimited().encode("utf-16")),
    "xz": lzma.compress(json.dumps(OBJECTS).encode()),
    "zstandard": pyarrow.compress(delimited().encode(), "zstd", asbytes=True),
    "zip from a mac": zipped("table.csv", "__MACOSX/._table.csv"),
    "json": json.dumps(OBJECTS, indent=1),
    "json lines": "\n".join(map(json.dumps, OBJECTS)) + "\n\n",
    "json under a key": json.dumps({"version": 1, "data": OBJECTS}),
    "json columns": json.dumps({key: [row[key] for row in OBJECTS] for key in OBJECTS[0]}),
    "pandas json": json.dumps({key: {str(i): row[key] for i, row in enumerate(OBJECTS)} for key in OBJECTS[0]}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(form):
    assert read(FORMS[form]) == ROWS


def test_parquet():
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(OBJECTS), "t.parquet")
    assert read(None, "t.parquet") == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_parquet_with_text_as_bytes(encoding):
    rows = [["Where is the café?", "It’s in Zürich."], ["Who lives there?", "Nobody does."]]
    objects = [{"name": name, "value": value.encode(encoding)} for name, value in rows]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(objects), "t.parquet")
    assert read(None, "t.parquet") == rows


def test_a_nul_is_text_inside_a_cell_and_padding_at_its_end():
    assert read(delimited([*ROWS, ["pasted\0log", "1\0\0"]])) == [*ROWS, ["pasted\0log", "1"]]


def test_a_line_inside_a_cell_is_no_header():
    rows = [["title", "body"], ["A bug", "It fails.\nname\nSee above."], ["Another", "It is slow."]]
    assert read(delimited(rows[1:], rows[0])) == rows


@pytest.mark.parametrize("name", ["asked.csv", "asked.tsv"])
@pytest.mark.parametrize(
    ("written", "question"),
    [
        ('"Hello,\r\nmay my dog come?"', "Hello,\nmay my dog come?"),
        ('"One\ntwo\n""three"""', 'One\ntwo\n"three"'),
        *((text, text) for text in ("It is small; may it come?", "Hi, may it?", "This | that", 'A 5" disk')),
    ],
)
def test_one_column_has_no_delimiter(name, written, question):
    Path(name).write_bytes(f"question\r\n{written}\r\nWhere can I park?\r\n{written}\r\n".encode())
    assert [entry.question for entry in read_asked(name)] == [question, "Where can I park?", question]


def test_a_title_that_is_a_columns_name_is_no_header():
    Path("faq.csv").write_text("Questions\nquestion,answer\nWhen?,At nine.\nWhere?,Here.\n")
    assert [(entry.question, entry.answer) for entry in read_entries("faq.csv")][1] == ("Where?", "Here.")


@pytest.mark.parametrize("missing", [float("nan"), np.float32("nan"), None, pandas.NA, pandas.NaT])
def test_a_missing_label_is_no_class(missing):
    rows = [{"text": "Hello", "label": "greeting"}, {"text": "Bye", "label": missing}]
    frame = pandas.DataFrame(rows)
    sources = [rows, frame, frame.astype("string"), frame.astype("category")]
    if missing is not pandas.NaT:
        frame.astype("string").to_parquet("t.parquet")
        Path("t.jsonl").write_text("\n".join(json.dumps(row, default=lambda _: float("nan")) for row in rows))
        sources += ["t.parquet", "t.jsonl"]
    for source in sources:
        with pytest.raises(InputError, match="2: the label is empty"):
            read_entries(source)


def test_a_stray_cell_is_one_more_column():
    book = openpyxl.Workbook()
    for row in (["name", "value"], *ROWS):
        book.active.append(row)
    book.active["XFD3"] = "stray"
    book.save("t.xlsx")
    assert read(None, "t.xlsx") == [[*row, cell] for row, cell in zip(ROWS, ["", "stray", ""], strict=True)]


def test_a_workbook_is_read_as_it_is_shown_and_empty_styled_cells_are_not():
    cells = [(0.25, "0%"), (7, "000"), (19.9, '"$"0.00'), (datetime(1969, 7, 20), "yyyy-mm-dd"), ("007", "General")]
    book = openpyxl.Workbook()
    book.active.append(["name", "value"])
    for value, number_format in cells:
        book.active.append(["a", value])
        book.active.cell(book.active.max_row, 2).number_format = number_format
    book.active["XFD1048576"].font = openpyxl.styles.Font(bold=True)  # the sheet now spans 17 billion cells
    book.save("t.xlsx")
    assert [value for _, value in read(None, "t.xlsx")] == ["25%", "007", "$19.90", "1969-07-20", "007"]


def test_workbook_with_a_cover_sheet_and_typed_cells():
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("data")
    for row in (["Title"], [], ["name", "value"], ["a", 1.0], ["b", True], ["c", None]):
        sheet.append(row)
    book.save("t.xlsx")
    assert read(None, "t.xlsx") == [["a", "1"], ["b", "true"], ["c", ""]]


@pytest.mark.parametrize("values", [['"open', 'close"', "x"], ['"open', "y", "x"], ['"whole"', 'a "b" c', "x"]])
def test_quotes_in_a_plain_tsv_are_text(values):
    text = "name\tvalue\n" + "".join(f"{i}\t{value}\n" for i, value in enumerate(values))
    assert [value for _, value in read(text)] == values


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('name,value\n"a\nb",1\nc,2,3\n', "line 4: 3 cells"),
        ("name,value\na\n", "line 2: 1 cells"),
        ('name,value\na,1\n"b,2\nc,3\n', "line 3: a quoted cell"),
        ("name,name\na,b\n", "two columns named 'name'"),
        ("name,value\n", "no data rows"),
        ("", "no data rows"),
        ('{"name": 1}\n{"name": \n', "line 2: not valid JSON"),
        ('[{"name": 1}, {"name": 2}', "not closed"),
        ("name,value\né,1\né,".encode() + b"\xc3", "line 3: this is not utf-8"),
        (bytes(range(256)), "not utf-8 text|not a text file"),
        (gzip.compress(delimited().encode())[:-9], "cannot be unpacked"),
        (zipped("a.csv", "b.csv"), "holds 2 files"),
        (zipped("[Content_Types].xml"), "not a readable .xlsx"),
        (b"PAR1 cut off", "not a readable Parquet"),
        (b"PK\x03\x04 cut off", "cannot be unpacked"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_a_bad_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=f"table.csv.*({cause})"):
        read(content)


cells = st.text("ab ,;\t\n\"'=+-@é日\x1b_x0", min_size=1, max_size=12).map(str.strip).filter(bool)
tables = st.lists(st.lists(cells, min_size=2, max_size=2), min_size=1, max_size=6)


@given(tables, st.sampled_from(",;\t"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_whatever_csv_writes_is_read_back(rows, delimiter, encoding):
    rows = [[str(i), *row, str(i)] for i, row in enumerate(rows)]
    assert read(delimited(rows, ("id", "name", "value", "n"), delimiter=delimiter).encode(encoding)) == rows


@given(tables)
def test_text_survives_a_sheet(rows):
    with tempfile.TemporaryDirectory() as folder:
        for name in ("s.csv", "s.xlsx"):
            write_sheet(Path(folder, name), ["name", "value"], rows)
        assert [list(map(unguard, row)) for row in read(None, f"{folder}/s.csv")] == rows
        assert read(None, f"{folder}/s.xlsx") == rows


def test_no_cell_of_a_sheet_is_a_formula():
    texts = ["=1+1", "+1", "-1", "@SUM(A1)"]
    for name in ("s.csv", "s.xlsx"):
        write_sheet(Path(name), ["name"], [[text] for text in texts])
    assert Path("s.csv").read_text("utf-8-sig").split()[1:] == [f"'{text}" for text in texts]
    assert {cell.data_type for (cell,) in openpyxl.load_workbook("s.xlsx").active} == {"s"}
