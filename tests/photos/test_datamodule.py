import shutil
from pathlib import Path

import pytest
from fieldmark.datamodules.explain import DrawnBirdsDataModule
from PIL import Image

from fieldmark.datamodules import CubDataModule, ExplainDataModule, FoilDataModule
from fieldmark.io.errors import InputError
from tests.standins import draw_flowers, write_csv


@pytest.fixture
def leaky():
    """Two of four test photos are training photos under other names."""
    table = draw_flowers(Path("flowers"))
    first = ExplainDataModule(table, "flower", tagger="lexicon")
    rows = []
    for number, example in enumerate(first.train[:2] + first.test[:2]):
        shutil.copy(example.photo, f"renamed {number}.png")
        rows.append([f"renamed {number}.png", example.label, example.captions[0]])
    train = [[example.photo, example.label, example.captions[0]] for example in first.train]
    dev = [[example.photo, example.label, example.captions[0]] for example in first.dev]
    tables = {"train": train, "dev": dev, "test": rows}
    return {name: write_csv(Path(f"{name}.csv"), own, ("image", "class", "caption")) for name, own in tables.items()}


def overlaps(caplog):
    return [message for message in caplog.messages if "also in train" in message]


@pytest.mark.parametrize("stages", [["fit", "test"], ["test"]])
def test_photos_that_are_also_in_train_are_not_tested_on(leaky, stages, caplog):
    data = ExplainDataModule(**leaky, subject="flower", tagger="lexicon")
    for stage in stages:
        data.setup(stage)
    assert [example.photo.name for example in data.test] == ["renamed 2.png", "renamed 3.png"]
    assert overlaps(caplog) == ["2 of 4 test photos are also in train, and are left out."]


def test_the_training_photos_are_refused_as_a_test(leaky):
    with pytest.raises(InputError, match="can measure nothing"):
        ExplainDataModule(leaky["train"], "flower", leaky["dev"], leaky["train"], tagger="lexicon").test_dataloader()


def test_dev_photos_are_left_out_too_and_clean_splits_get_no_warning(leaky, caplog):
    ExplainDataModule(leaky["train"], "flower", test=leaky["dev"], tagger="lexicon").provenance()
    assert not overlaps(caplog)
    ExplainDataModule(leaky["train"], "flower", dev=leaky["test"], test=leaky["dev"], tagger="lexicon").provenance()
    assert overlaps(caplog) == ["2 of 4 dev photos are also in train, and are left out."]


def test_a_run_is_tested_without_its_training_files(leaky):
    data = ExplainDataModule("gone.csv", "flower", test=leaky["test"], tagger="lexicon")
    data.setup("test")
    assert len(data.test) == 4


def test_cubs_names_do_not_make_photos_public(birds):
    root = Path(shutil.copytree(birds, "mine"))
    for folder in (root / "CUB_200_2011/images", root / "text_c10"):
        (folder / "001.Ember_Finch").rename(folder / "001.Black_footed_Albatross")
    for listing in (root / "CUB_200_2011").glob("*.txt"):
        listing.write_text(listing.read_text().replace("Ember_Finch", "Black_footed_Albatross"))
    assert not CubDataModule(root, tagger="lexicon").is_public


def test_cocos_names_do_not_either(foil):
    files = [foil / f"foilv1.0_{split}_2017.json" for split in ("train", "test")]
    assert not FoilDataModule(*files, foil / "images", tagger="lexicon").is_public


def test_drawn_birds_are_public_until_a_photo_or_a_caption_is_replaced(birds):
    assert DrawnBirdsDataModule(birds, tagger="lexicon").is_public
    photo, caption = (Path(shutil.copytree(birds, name)) for name in ("photo", "caption"))
    Image.new("RGB", (64, 64), "red").save(photo / "CUB_200_2011/images/002.Lake_Jay/1.png")
    (caption / "text_c10/002.Lake_Jay/1.txt").write_text("my own jay has a blue head.\n")
    assert not any(DrawnBirdsDataModule(root, tagger="lexicon").is_public for root in (photo, caption))


def test_the_published_sets_are_known_by_their_content(real_data):
    assert CubDataModule(real_data / "cub50", tagger="lexicon", hold_out=0.3).is_public
    foil = real_data / "foil_mini"
    files = foil / "foil_train.json", foil / "foil_test.json", foil / "images"
    assert FoilDataModule(*files, sugarcrepe=foil / "sugarcrepe", tagger="lexicon").is_public
