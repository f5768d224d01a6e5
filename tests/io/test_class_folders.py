from pathlib import Path

import pytest

from fieldmark.io.errors import InputError
from fieldmark.io.labelled_photos import photos_in, read_class_folders, split_folders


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
        (["train/1.jpg", "bus/1.jpg"], {}),
        (["train/steam/1.jpg", "bus/1.jpg"], {}),
    ],
)
def test_splits_are_told_from_classes(names, splits):
    root = folder_of(*names)
    assert split_folders(root) == {split: root / name for split, name in splits.items()}
