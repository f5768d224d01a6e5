from pathlib import Path

import pytest

from fieldmark.io.errors import InputError
from fieldmark.io.labelled_photos import class_named, photos_in, read_class_folders, split_folders


def folder_of(*names):
    for name in names:
        (path := Path("photos", name)).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return Path("photos")


def test_a_photos_class_is_its_topmost_folder_and_clutter_is_skipped(logged):
    clutter = ["rose/.a.jpg", "rose/a.txt", ".git/x/a.jpg", "__MACOSX/rose/a.jpg", "rose/.cache/a.png", "rose/c.HEIC"]
    root = folder_of("rose/b.JPG", "rose/2024/a.png", "iris/a.webp", "cover.jpg", *clutter)
    expected = [("iris/a.webp", "iris"), ("rose/2024/a.png", "rose"), ("rose/b.JPG", "rose")]
    assert read_class_folders(root) == [(root / name, label) for name, label in expected]
    assert "1 of the photos in photos are in no class folder" in logged.text and "c.HEIC" in logged.text


def test_linked_folders_are_followed_but_not_round_a_loop(tmp_path):
    root = folder_of("rose/a.jpg", ".store/b.jpg")
    (root / "iris").symlink_to(tmp_path / "photos/.store")
    (root / "rose/up").symlink_to(tmp_path / "photos")
    assert photos_in(root) == [root / "iris/b.jpg", root / "rose/a.jpg"]


@pytest.mark.parametrize(
    ("names", "complaint"),
    [
        (["a.jpg", "b.jpg"], "no class folders"),
        (["rose/a.txt"], "no photos"),
        (["rose/a.heic"], "like a.heic as JPEG"),
        (["rose/a.jpg"], "only one class folder, rose. Two"),
        (["all/rose/a.jpg", "all/iris/a.jpg"], "name photos.all"),
        (["train/rose/a.jpg", "test/rose/a.jpg"], "holds splits"),
        (["train/a.jpg", "test/a.jpg"], r"has splits \(test, train\) but no classes"),
        (["val2017/a.jpg", "train2017/a.jpg", "masks/a.png"], "but no classes"),
        (["val/rose/a.jpg", "dev/rose/a.jpg"], "could be the dev split"),
    ],
)
def test_what_is_not_class_folders_is_refused(names, complaint):
    with pytest.raises(InputError, match=complaint):
        read_class_folders(folder_of(*names))


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        (["Train/a/1.jpg", "valid/a/1.jpg", "test/a/1.jpg"], {"train": "Train", "dev": "valid", "test": "test"}),
        (["train/a/1.jpg", "test/1.jpg"], {"train": "train"}),  # a competition's unlabelled test photos
        (["train/a/1.jpg", "notes/readme.txt"], {"train": "train"}),
        (["seg_train/a/1.jpg", "seg_test/a/1.jpg"], {"train": "seg_train", "test": "seg_test"}),
        (["TrainSet/a/1.jpg", "TestSet/1.jpg"], {"train": "TrainSet"}),
        (["training_data/a/1.jpg", "my val/a/1.jpg"], {"train": "training_data", "dev": "my val"}),
        (["x_train/x_train/a/1.jpg", "x_test/a/1.jpg"], {"train": "x_train/x_train", "test": "x_test"}),
        (["train/a/1.jpg", "extra_train/a/1.jpg", "test/a/1.jpg"], {"train": "train", "test": "test"}),
        (["bullet_train/red/1.jpg", "test_tube/full/1.jpg", "valley/red/1.jpg"], {}),
        (["bullet_train/1.jpg", "train/1.jpg", "test_tube/1.jpg", "contest/1.jpg"], {}),
        (["train/train/1.jpg", "train/bus/1.jpg", "test/bus/1.jpg"], {"train": "train", "test": "test"}),
        (["train/1.jpg", "test/1.jpg", "bus/1.jpg", "pen/1.jpg"], {}),
        (["train/1.jpg", "bus/1.jpg"], {}),
        (["train/steam/1.jpg", "bus/1.jpg"], {}),
    ],
)
def test_splits_are_told_from_classes(names, splits):
    root = folder_of(*names)
    assert split_folders(root) == {split: root / name for split, name in splits.items()}


def test_folders_beside_the_splits_are_named(logged):
    split_folders(folder_of("train/a/1.jpg", "val/a/1.jpg", "extra_train/a/1.jpg", "test/1.jpg", "notes/a.txt"))
    assert "Left out: extra_train, test." in logged.text


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("001.Ember_Finch", "Ember Finch"),
        ("n01532829-ember_finch", "Ember Finch"),
        ("lake jay", "002.Lake_Jay"),
        ("2_Euro", "2 euro"),
        ("5 euro", None),
        ("euro", None),
        ("2024", None),
        ("_", None),
    ],
)
def test_a_class_is_known_however_it_is_spelt(name, meant):
    assert class_named(name, ["Ember Finch", "002.Lake_Jay", "1 euro", "2 euro", "7", "🐦"]) == meant
