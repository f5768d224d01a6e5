"""Telling public photos from a user's own, by content. A file's name or a folder's layout proves nothing."""

from collections.abc import Iterable

from datamodules.io.files import digest

# `fingerprint`s of whole sets of photos with their captions. Only these go to W&B unasked.
PUBLISHED_PHOTOS = {
    "aa1f010821f6ad37d1bc7367a3a17407",  # cub50, train
    "c989ca486f8c74008d277155ae29236c",  # cub50, test
    "079e4d0b18c3a085ffcbc4f71c461e81",  # FOIL-mini, train
    "3c8c8a59a069a8a611b5186a9516ee66",  # FOIL-mini, test
    "ed21707b5ff331f1be6d1f460dc13f44",  # FOIL-mini, test with SugarCrepe
}


def fingerprint(item_keys: Iterable[str]) -> str:
    """Stands for a set of items, in any order."""
    return digest(sorted(item_keys))
