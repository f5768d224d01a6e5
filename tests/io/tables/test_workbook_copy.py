import io
import zipfile
from pathlib import Path

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.drawing.image import Image as Drawing
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.table import Table
from PIL import Image

from fieldmark.io.tables.read import read_cells
from fieldmark.io.tables.write import write_table

SHEET = "xl/worksheets/sheet1.xml"


def parts(name):
    with zipfile.ZipFile(name) as archive:
        return {part: archive.read(part) for part in archive.namelist()}


def rewrite(*replacements):
    """Give the table's sheet what Excel writes and openpyxl cannot."""
    content = parts("a.xlsx")
    for old, new in replacements:
        assert old.encode() in content[SHEET]
        content[SHEET] = content[SHEET].replace(old.encode(), new.encode())
    with zipfile.ZipFile("a.xlsx", "w") as archive:
        for part, data in content.items():
            archive.writestr(part, data)


def copy(keep=None, changes=None):
    write_table(read_cells("a.xlsx", lambda cells: "label" in cells), Path("copy.xlsx"), keep, changes)
    return openpyxl.load_workbook("copy.xlsx")


@pytest.fixture(autouse=True)
def _workbook(_in_own_folder):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Tom's rows"
    sheet.append(["text", "label", "cost", "twice"])
    for line in range(2, 6):
        sheet.append([f"text {line}", "old", line, f"=C{line}*2"])
        sheet.cell(line, 1).hyperlink = f"https://example.org/{line}"
        sheet.cell(line, 2).comment = Comment(f"note {line}", "Tom")
        sheet.row_dimensions[line].height = 10 * line
        Image.new("RGB", (line, line)).save(picture := io.BytesIO(), "PNG")
        sheet.add_image(Drawing(picture), f"F{line}")
    sheet.column_dimensions["C"].hidden = True
    sheet.merge_cells("G2:H2")
    sheet.add_table(Table(displayName="Rows", ref="A1:D5"))
    sheet.add_data_validation(DataValidation("list", '"old,new"', sqref="B2:B5"))
    sums = book.create_sheet("Sums")
    sums.append(["=SUM('Tom''s rows'!C2:C5)", "='Tom''s rows'!$C$5&\"C5\"", "=A5", "=LOG10(B1)"])
    chart = BarChart()
    chart.add_data(Reference(sheet, 3, 2, 3, 5))
    sums.add_chart(chart)
    book.save("a.xlsx")
    rewrite(
        ("<f>C2*2</f><v />", '<f t="shared" ref="D2:D5" si="0">C2*2</f><v>4</v>'),
        *((f"<f>C{line}*2</f><v />", f'<f t="shared" si="0"/><v>{2 * line}</v>') for line in (3, 4, 5)),
    )


def test_a_changed_cell_is_all_that_differs():
    sheet = copy(changes={2: {"label": "=new & <b>"}}).active
    before, after = parts("a.xlsx"), parts("copy.xlsx")
    assert list(after) == list(before)
    assert {name for name in before if before[name] != after[name]} <= {SHEET, "xl/workbook.xml"}
    assert (sheet["B3"].value, sheet["B3"].data_type, sheet["B3"].comment.text) == ("=new & <b>", "s", "note 3")
    assert [cell.value for cell in openpyxl.load_workbook("copy.xlsx", data_only=True).active["D"]][1:] == [4, 6, 8, 10]


def test_what_belongs_to_a_row_moves_or_goes_with_it():
    sheet, sums = copy(keep=[2, 4])
    assert list(sheet.iter_rows(2, None, 1, 4, True)) == [("text 3", "old", 3, "=C2*2"), ("text 5", "old", 5, "=C3*2")]
    for line, was in ((2, 3), (3, 5)):
        assert sheet.cell(line, 1).hyperlink.target == f"https://example.org/{was}"
        assert (sheet.cell(line, 2).comment.text, sheet.row_dimensions[line].height) == (f"note {was}", 10 * was)
    assert [(picture.anchor._from.row + 1, picture.width) for picture in sheet._images] == [(2, 3), (3, 5)]
    assert sheet.column_dimensions["C"].hidden and not sheet.merged_cells.ranges
    assert (sheet.tables["Rows"].ref, sheet.data_validations.dataValidation[0].sqref) == ("A1:D3", "B2:B3")
    assert next(sums.values) == ("=SUM('Tom''s rows'!C2:C3)", "='Tom''s rows'!$C$3&\"C5\"", "=A5", "=LOG10(B1)")
    assert sums._charts[0].series[0].val.numRef.f == "'Tom''s rows'!$C$2:$C$3"


def test_nothing_of_a_deleted_row_stays_in_the_file():
    copy(keep=[2, 4])
    content = parts("copy.xlsx")
    assert not [text for text in (b"text 2", b"note 4", b"example.org/2") if text in b"".join(content.values())]
    assert sum(name.endswith(".png") for name in content) == 2


def test_a_formula_that_names_a_deleted_row_becomes_its_value():
    rewrite(('<f t="shared" si="0"/><v>10</v>', "<f>C2+8</f><v>10</v>"))
    assert copy(keep=[4]).active["D2"].value == 10


def test_cells_need_not_say_where_they_stand():
    rewrite(('<row r="5"', "<row"), *((f'<c r="{letter}5"', "<c") for letter in "ABC"))
    assert next(copy([4], {4: {"label": "new"}}).active.iter_rows(2, 2, 1, 3, True)) == ("text 5", "new", 5)
