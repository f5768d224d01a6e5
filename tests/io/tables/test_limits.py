"""Small files that would take gigabytes. Each is read in a process whose memory and processor time are capped."""

import gzip
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from fieldmark.faq.tables import read_entries
from fieldmark.io.caption_files.read import read_captions
from fieldmark.io.errors import InputError
from fieldmark.io.tables import delimited, limits

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from fieldmark.io.errors import InputError
from fieldmark.io.tables.read import read_cells
try:
    print(len(read_cells(sys.argv[1], lambda cells: "text" in cells).rows), "rows read")
except InputError as error:
    print(error)
"""


def text(make):
    return lambda path: path.write_bytes(make().encode())


def workbook(cells):
    def write(path):
        book = openpyxl.Workbook()
        book.active.append(["text", "label"])
        for line in range(2, 5002):
            book.active.append(["a", "b"])
            book.active.cell(line, cells(line), "stray")
        book.save(path)

    return write


def inflated_workbook(path):
    openpyxl.Workbook().save(path)
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive,
        archive.open("xl/sharedStrings2.xml", "w") as part,
    ):
        for _ in range(25):
            part.write(b" " * 10**7)


def parquet(rows, length):
    def write(path):
        column = pyarrow.DictionaryArray.from_arrays(pyarrow.repeat(0, rows), ["a" * length])
        pyarrow.parquet.write_table(pyarrow.table({"text": column}), path, store_schema=False)

    return write


CASES = {
    "stray cells.xlsx": (workbook(lambda line: 16_384), "5000 rows read"),
    "stray cells.csv": (text(lambda: "text,label" + "," * 16_382 + "\n" + "a,b\n" * 50_000), "50000 rows read"),
    "diagonal.xlsx": (workbook(lambda line: line + 1), "nearly all its cells are empty"),
    "new keys.jsonl": (text(lambda: "".join(f'{{"k{i}": 1}}\n' for i in range(16_000))), "nearly all its cells"),
    "more keys.jsonl": (text(lambda: "".join(f'{{"k{i}": 1}}\n' for i in range(50_000))), "16,384 columns"),
    "new keys.json": (text(lambda: str({f"c{i}": {f"r{i}": 1} for i in range(16_000)}).replace("'", '"')), "empty"),
    "short rows.csv": (text(lambda: "text,label\r\n" + "hello,b\r\n" * 11_000_000), "2,000,000 rows"),
    "short rows.tsv": (text(lambda: 'text\tlabel\n"' + "hello\tb\n" * 12_000_000), "2,000,000 rows"),
    "short rows.jsonl": (text(lambda: '{"text":"a"}\n' * 8_000_000), "2,000,000 rows"),
    "short rows.json": (text(lambda: '{"data":[' + "{}," * 30_000_000 + "{}]}"), "lists and objects"),
    "blank lines.csv": (text(lambda: "text,label" + "\n" * 10**8), "20,000,000 lines"),
    "commas.csv": (text(lambda: "text,label\n" + "," * 10**8), "50,000,000 cells"),
    "inflated.csv.gz": (lambda path: path.write_bytes(gzip.compress(b"a" * 10**7) * 300), "unpacks to more than"),
    "inflated.xlsx": (inflated_workbook, "unpacks to more than"),
    "rows.parquet": (parquet(10**7, 1), "2,000,000 rows"),
    "inflated.parquet": (parquet(10**6, 10**4), "unpacks to more than"),
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize("name", CASES)
def test_it_is_read_or_refused_within_a_gigabyte(name):
    write, expected = CASES[name]
    write(Path(name))
    done = subprocess.run([sys.executable, "-c", CAPPED, name], capture_output=True, text=True)
    Path(name).unlink()
    assert expected in done.stdout, done.stderr


@pytest.mark.parametrize("depth", [limits.MAX_NESTING, 900, 100_000])
def test_deep_nesting_is_refused_in_a_line(depth):
    deep = "[" * depth + "]" * depth
    Path("a.json").write_text(f'[{{"text": "a", "label": {deep}}}]')
    Path("coco.json").write_text(f'{{"annotations": [{{"image_id": 1, "caption": {deep}}}]}}')
    cell = []
    for _ in range(depth):
        cell = [cell]
    for read, source in ((read_entries, "a.json"), (read_captions, "coco.json"), (read_entries, [{"text": cell}])):
        with pytest.raises(InputError, match="nested more than 100 deep"):
            read(source)


def test_line_breaks_in_cells_do_not_count_as_rows(monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROWS", 10)
    Path("a.csv").write_text("text,label\n" + '"{}",b\n'.format("a\n" * 50) * 10)
    assert len(read_entries("a.csv")) == 10
