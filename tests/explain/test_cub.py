import shutil
from pathlib import Path

import pytest
from fieldmark.datamodules.explain import CubDataModule, ExplainDataModule

from fieldmark.explain.cub import Cub
from fieldmark.io.errors import InputError
from tests.standins import draw_flowers, write_csv


def test_the_quirks_of_other_copies(birds):
    root = Path(shutil.copytree(birds, "copy"))
    (root / "birds").mkdir()
    (root / "text_c10").rename(root / "birds/text")
    for path in root.rglob("*.txt"):
        text = path.read_text().replace("bird has", "bird\ufffd\ufffdhas")
        path.write_text(text.replace("\n", "\r\n"), newline="")
    (root / "CUB_200_2011/images/001.Ember_Finch/1_rgb.jpg").touch()

    def read(folder):
        return [(e.photo.name, e.content, e.keypoints) for e in Cub(folder).examples(training=True)]

    assert read(root) == read(root / "CUB_200_2011") == read(birds)


def test_official_and_partial_attribute_labels(birds):
    folder = Path(shutil.copytree(birds, "copy"), "CUB_200_2011")
    (folder / "attributes").mkdir()
    names = ["has_bill_color::red", "has_bill_color::blue", "has_size::small_(5_-_9_in)", "has_shape::owl-like"]
    (folder / "attributes/attributes.txt").write_text("".join(f"{i} {name}\n" for i, name in enumerate(names, 1)))
    cub, rows = Cub(folder), folder / "attributes/image_attribute_labels.txt"
    rows.write_text("1 1 1 4 2.5\n1 2 0 3 0  1.509\n1 3 0 1 2.0\n1 4 1 4 1.0\n")
    assert cub.attribute_labels({cub.photo("1")}) == {cub.photo("1"): {("red", "bill"): True, ("blue", "bill"): False}}
    rows.write_text("1 3 1\n")
    assert cub.attribute_labels({cub.photo("1")}) == {cub.photo("1"): {("small", "bird"): True}}


def test_cub50(real_data):
    data = CubDataModule(real_data / "cub50", tagger="lexicon")
    assert (len(data.train), len(data.dev), len(data.test), len(data.classes)) == (1300, 200, 1109, 50)
    assert {len(example.captions) for example in data.test} == {10}


def test_a_table_is_cut_by_class_and_by_content():
    table = draw_flowers(Path("flowers"))
    header, *rows = table.read_text().splitlines()
    table.with_name("other.csv").write_text("\n".join([header, *rows[::-1], rows[0].replace("centre", "eye")]))
    first, second = (
        ExplainDataModule(path, "flower", tagger="lexicon") for path in (table, table.with_name("other.csv"))
    )
    assert [e.photo for e in first.test] == [e.photo for e in second.test]
    assert sorted(e.label for e in first.dev) == first.classes
    assert sum(len(e.captions) for e in second.train + second.dev + second.test) == 25


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (
            [["Iris 0.png", "Iris", "blue petals"], ["Iris 0.png", "Poppy", "red petals"]],
            "line 3: this photo is a 'Poppy'",
        ),
        ([["Iris 99.png", "Iris", "blue petals"]], "line 2: .*does not exist"),
        ([["Iris 0.png", "", "blue petals"]], "line 2: the class is empty"),
        ([[f"Iris {n}.png", "Iris", "blue petals"] for n in range(5)], "one class"),
        ([[f"{name} {n}.png", name, "so nice"] for name in ("Iris", "Aster") for n in range(5)], "no phrases"),
        ([[f"{name} 0.png", name, "blue petals"] for name in ("Iris", "Aster")], "too few photos"),
    ],
)
def test_a_table_that_cannot_be_trained_on(rows, cause):
    table = write_csv(draw_flowers(Path("flowers")), rows, ("image", "class", "caption"))
    with pytest.raises(InputError, match=cause):
        ExplainDataModule(table, "flower", tagger="lexicon").provenance()
