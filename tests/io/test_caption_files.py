"""Each layout is read, and written back with the first caption dropped, the second kept and the third edited."""

import csv
import gzip
import io
import json
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from fieldmark.io.caption_files.read import read_captions
from fieldmark.io.errors import InputError
from tests.standins import write_csv

NAMES = ["a.png", "b.png", "sub/c.png"]
CAPTIONS = ["A dog.", 'A "café", with; cats.', "A cow."]
EDITED = '=Two "cows", größer; 牛.'
ROWS = [{"file_name": name, "n": n, "text": text} for n, (name, text) in enumerate(zip(NAMES, CAPTIONS, strict=True))]
COLUMNS = {key: [row[key] for row in ROWS] for key in ROWS[0]}


def draw(path, shade=0):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (8, 8), (shade, 0, 0)).save(path)
    return Path(path)


def lines(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def review(source, out, **options):
    captions = read_captions(source, **options)
    assert [(row.number, row.caption, row.error) for row in captions.rows] == [
        (number, caption, None) for number, caption in enumerate(CAPTIONS, 1)
    ]
    photos = [row.photo.read_bytes() for row in captions.rows]
    captions.write(Path(out), {1: CAPTIONS[1], 2: EDITED})
    kept = read_captions(out, **options)
    assert [row.caption for row in kept.rows] == [CAPTIONS[1], EDITED]
    assert [row.photo.read_bytes() for row in kept.rows] == photos[1:]
    assert [(row.image, row.extra) for row in kept.rows] == [(row.image, row.extra) for row in captions.rows[1:]]
    return captions


@pytest.fixture(autouse=True)
def _photos(_in_own_folder):
    for shade, name in enumerate(NAMES):
        draw(f"photos/{name}", shade)


@pytest.mark.parametrize(
    "layout",
    [
        lambda rows: rows,
        lambda rows: {"version": [1, 2, 3], "data": rows},
        lambda rows: {key: [row[key] for row in rows] for key in rows[0]},
        lambda rows: {key: {str(row["n"]): row[key] for row in rows} for key in rows[0]},
        lambda rows: {"columns": [*rows[0]], "index": [r["n"] for r in rows], "data": [[*r.values()] for r in rows]},
    ],
)
def test_json_keeps_its_layout(layout):
    Path("in.json").write_text(json.dumps(layout(ROWS), indent=2))
    review("in.json", "out.json", images="photos")
    assert json.loads(Path("out.json").read_bytes()) == layout([ROWS[1], ROWS[2] | {"text": EDITED}])


def test_compressed_json_lines():
    Path("in.jsonl.gz").write_bytes(gzip.compress(lines(ROWS).encode()))
    review("in.jsonl.gz", "out.jsonl.gz", images="photos")
    assert json.loads(gzip.decompress(Path("out.jsonl.gz").read_bytes()).splitlines()[0]) == ROWS[1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_csv_keeps_its_title_delimiter_line_ends_and_encoding(encoding):
    head, kept = "Our captions\r\nPhoto;;Alt text;Note\r\n", 'b.png;;"A ""café"", with; cats.";"two\r\nlines"\r\n'
    Path("in.csv").write_bytes(f"{head}a.png;;A dog.;\r\n{kept}sub\\c.png;; A cow.;007".encode(encoding))
    review("in.csv", "out.csv", images="photos").write(Path("one.csv"), {1: CAPTIONS[1]})
    assert Path("one.csv").read_bytes() == (head + kept).encode(encoding)


@pytest.mark.parametrize("quoting", [{"quoting": csv.QUOTE_NONE, "quotechar": None}, {}])
def test_tsv_with_and_without_quoting(quoting):
    with Path("in.tsv").open("w", newline="", encoding="utf-8") as file:
        rows = [("image", "caption"), *zip(NAMES, CAPTIONS, strict=True)]
        csv.writer(file, delimiter="\t", **quoting).writerows(rows)
    review("in.tsv", "out.tsv", images="photos")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(
    st.lists(st.tuples(*[st.text('ab ,;"\n\t|', min_size=1).map(lambda t: f"x{t}y")] * 2, st.booleans()), min_size=1)
)
def test_any_csv_gives_back_the_rows_that_were_kept(rows):
    write_csv(Path("in.csv"), [["a.png", old] for old, _, _ in rows], ("image", "caption"))
    chosen = {place: new if edited else old for place, (old, new, edited) in enumerate(rows) if place % 3 != 1}
    read_captions("in.csv", images="photos").write(Path("out.csv"), chosen)
    assert [row.caption for row in read_captions("out.csv", images="photos").rows] == list(chosen.values())


def test_a_workbook_keeps_its_other_sheets_types_and_styles():
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Captions")
    for row in [list(ROWS[0]), *(list(row.values()) for row in ROWS)]:
        sheet.append(row)
    sheet["B3"].number_format = "000"
    book.save("in.xlsx")
    review("in.xlsx", "out.xlsx", images="photos")
    kept = openpyxl.load_workbook("out.xlsx")
    assert kept.sheetnames == ["Sheet", "Captions"]
    assert (kept["Captions"]["B2"].value, kept["Captions"]["C3"].data_type) == (1, "s")


@pytest.mark.parametrize("embed", [None, lambda name, data: data, lambda name, data: {"bytes": data, "path": name}])
def test_parquet_keeps_its_schema_and_shows_no_bytes(embed):
    columns = {"mask": [b"\x89PNG\0"] * 3} | COLUMNS
    if embed:
        photos = [embed(name, Path("photos", name).read_bytes()) for name in NAMES]
        columns |= {"jpg": photos}
    table = pyarrow.table(columns, metadata={"huggingface": "{}"})
    pyarrow.parquet.write_table(table, "in.parquet", row_group_size=2)
    captions = read_captions("in.parquet", images=None if embed else "photos")
    assert [row.photo.read_bytes() for row in captions.rows] == [Path("photos", name).read_bytes() for name in NAMES]
    assert [row.image for row in captions.rows] == NAMES
    assert "PNG" not in str(captions.rows)
    captions.write(Path("out.parquet"), {1: CAPTIONS[1], 2: EDITED})
    kept = pyarrow.parquet.read_table("out.parquet")
    assert kept.schema.equals(table.schema, check_metadata=True)
    assert kept.to_pylist() == [table.to_pylist()[1], table.to_pylist()[2] | {"text": EDITED}]
    photo = captions.rows[0].photo
    del captions
    assert photo.exists() == (not embed)


def test_a_list_of_captions_in_one_cell():
    Image.new("RGB", (8, 8)).save(buffer := io.BytesIO(), "JPEG")
    pyarrow.parquet.write_table(pyarrow.table({"image": [buffer.getvalue()], "caption": [CAPTIONS]}), "in.parquet")
    Path("in.jsonl").write_text(lines([{"image": "a.png", "caption": CAPTIONS}]))
    write_csv(Path("in.csv"), [["a.png", json.dumps(CAPTIONS)]], ("image", "caption"))
    for suffix in ("parquet", "jsonl", "csv"):
        captions = read_captions(f"in.{suffix}", images="photos")
        assert [(row.number, row.caption) for row in captions.rows] == [(1, caption) for caption in CAPTIONS]
        captions.write(Path(f"out.{suffix}"), {2: EDITED})
        assert [(r.caption, r.in_list) for r in read_captions(f"out.{suffix}", images="photos").rows] == [
            (EDITED, True)
        ]


def test_coco_annotations():
    images = [{"id": 7 + n, "file_name": name, "width": 8} for n, name in enumerate(NAMES)]
    annotations = [{"id": n, "image_id": 7 + n, "caption": caption} for n, caption in enumerate(CAPTIONS)]
    Path("in.json").write_text(json.dumps({"info": {"year": 2017}, "images": images[::-1], "annotations": annotations}))
    assert [row.image for row in review("in.json", "out.json", images="photos").rows] == NAMES
    kept = json.loads(Path("out.json").read_bytes())
    assert (kept["info"], kept["images"]) == ({"year": 2017}, images[:0:-1])


def coco(*names, ids=None):
    ids = ids or range(len(names))
    images = [{"id": key, "file_name": name} for key, name in zip(ids, names, strict=True)]
    annotations = [{"image_id": key, "caption": "A dog."} for key in ids]
    Path("in.json").write_text(json.dumps({"images": images, "annotations": annotations}))
    return [row.photo and row.photo.as_posix() for row in read_captions("in.json", images="photos").rows]


def test_no_other_photo_stands_in_for_a_missing_one():
    draw("photos/shop/1.jpg")
    for name in ("kitchen/0001.jpg", "kitchen/1.jpg", "01.jpg", "1.png", "000000000001.jpg"):
        assert coco(name) == [None]
    assert coco("1.jpg", "shop/1.jpg") == [None, "photos/shop/1.jpg"]
    assert coco("day/a.png", "night/a.png") == [None, None]


def test_coco_photos_are_found_where_their_folders_differ():
    found = ["photos/sub/c.png", "photos/a.png", draw("photos/val2017/000000000042.jpg").as_posix()]
    assert coco("c.png", "D:\\old\\a.png", "COCO_val2014_000000000042.jpg") == found


def test_two_photos_with_one_id_are_refused():
    assert coco("a.png", "a.png", ids=[7, 7]) == ["photos/a.png"] * 2
    with pytest.raises(InputError, match=r"a\.png and b\.png have the id 7"):
        coco("a.png", "b.png", ids=[7, 7])


def test_coco_results_find_photos_by_id():
    names = ["000000000042.jpg", "val2014/COCO_val2014_000000000420.jpg", "4.png"]
    for shade, name in enumerate(names):
        draw(f"coco/{name}", 50 * shade)
    results = [{"image_id": n, "caption": caption} for n, caption in zip((42, 420, 4), CAPTIONS, strict=True)]
    Path("in.json").write_text(json.dumps(results))
    assert [row.image for row in review("in.json", "out.json", images="coco").rows] == names
    with pytest.raises(InputError, match="--images"):
        read_captions("in.json", images="photos")
    draw("coco/train/4.jpg")
    assert "Both" in read_captions("in.json", images="coco").rows[2].error


@pytest.mark.parametrize("name", ["metadata.jsonl", "metadata.csv"])
def test_a_folder_with_metadata(name):
    if name.endswith("csv"):
        write_csv(Path("photos", name), [row.values() for row in ROWS], ROWS[0])
    else:
        Path("photos", name).write_text(lines(ROWS))
    captions = review("photos", "kept")
    assert {path.name for path in Path("kept").rglob("*.*")} == {name, "b.png", "c.png"}
    captions.write(Path(name), {0: CAPTIONS[0]})
    assert [row.image for row in read_captions(name, images="photos").rows] == ["a.png"]
    for taken in ("kept", "photos", "photos/new", f"photos/{name}"):
        with pytest.raises(InputError):
            captions.check_output(Path(taken))


def test_kept_photos_are_never_copied_outside_the_new_folder():
    draw("outside.png")
    Path("photos/metadata.jsonl").write_text(lines([{"file_name": "../outside.png", "text": "A dog."}]))
    read_captions("photos").write(Path("new/kept"), {0: "A dog."})
    assert [path.name for path in Path("new").rglob("*.*")] == ["metadata.jsonl"]


@pytest.mark.parametrize("end", [".txt", ".caption"])
def test_text_files_beside_the_photos(end):
    for name, caption in zip([f"a{end}", f"b.png{end}", f"sub/c{end}"], CAPTIONS, strict=True):
        Path("photos", name).write_text(f"{caption}\n", encoding="utf-8-sig")
    draw("photos/bare.jpg")
    draw("photos/.trash/a.png").with_suffix(".txt").write_text("Gone.")
    review("photos", "kept")
    assert {path.name for path in Path("kept").rglob("*.*")} == {"b.png", f"b.png{end}", "c.png", f"c{end}"}


def test_an_edit_is_of_one_photo_where_two_share_a_text_file():
    draw("photos/a.jpg").with_suffix(".txt").write_text("A dog.")
    read_captions("photos").write(Path("kept"), {0: "A cat.", 1: "A dog."})
    assert [row.caption for row in read_captions("kept").rows] == ["A cat.", "A dog."]


def test_a_table_that_changed_meanwhile_is_not_copied_from():
    Path("in.jsonl").write_text(lines(ROWS))
    captions = read_captions("in.jsonl", images="photos")
    Path("in.jsonl").write_text(lines(ROWS[1:]))
    with pytest.raises(InputError, match="has changed"):
        captions.write(Path("out.jsonl"), {0: CAPTIONS[0]})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("photos", None, "no metadata.jsonl or metadata.csv"),
        ("in.json", '{"images": [], "annotations": [{"image_id": 1, "bbox": []}]}', "have no caption"),
        ("in.json", '{"images": [3], "annotations": [{"image_id": 1, "caption": "A dog."}]}', "not a COCO caption"),
        ("in.json", '{"images": [], "annotations": [{"image_id": 1, "capt', "not valid JSON"),
        ("in.parquet", "PAR1 and no more", "not a readable Parquet"),
    ],
)
def test_mistakes(name, content, cause):
    if content:
        Path(name).write_text(content)
    with pytest.raises(InputError, match=cause):
        read_captions(name)
