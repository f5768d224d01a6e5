"""The shortcuts in a folder of photos, for `audit`. A vote of regions is fitted with no Trainer, and then dropped."""

from collections.abc import Sequence
from pathlib import Path

from fieldmark.encoders.pretrained import pick_device
from fieldmark.encoders.vision.patch_encoder import PatchEncoder, pin_backbone
from fieldmark.io.defaults import defaults
from fieldmark.io.photos import photo_key
from fieldmark.photos.audit import PhotoSuspect
from fieldmark.regions.cache import CachedPatches
from fieldmark.regions.rows import PhotoRow
from fieldmark.regions.training import TrainingPhotos, train_regions


def add_shortcuts(
    records: Sequence[PhotoSuspect], backbone: str | None, device: str | None, precision: str | None
) -> None:
    """Give each record the likely shortcuts of its class that its photo shows."""
    usual = defaults("explain/_base", "model.regions")
    encoder = usual["encoder"] | {name: own for name, own in (("name", backbone), ("precision", precision)) if own}
    cache = CachedPatches(PatchEncoder(pin_backbone(encoder), pick_device(device)))
    kept = {photo_key(Path(each["image"])): each for each in records if each["keep"] and not each["error"]}
    rows = [PhotoRow(number, key, kept[key]["class"], kept[key]["image"]) for number, key in enumerate(sorted(kept), 1)]
    if len({row.label for row in rows}) < 2:
        return
    cache.fill(rows)
    photos, rule = TrainingPhotos(rows, cache, seed=0), {name: usual[name] for name in ("voters", "power")}
    model = train_regions(photos, photos.cells_by_k_means(usual["cells"]), {"rule": rule}).predictor
    for row, sizes in zip(rows, model.voters.sizes, strict=True):
        found = model.settings["shortcuts"]
        kept[row.key]["shortcuts"] = [each for each in found if each["class"] == row.label and sizes[each["cell"]]]
