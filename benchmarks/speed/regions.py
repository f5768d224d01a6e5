"""The vote of regions: a cold run, its export beside transformers' backbone alone, teaching, and 10,000 photos."""

import os
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import fieldmark
from benchmarks.peak import peak_bytes
from benchmarks.speed.race import race, summary
from benchmarks.tables import DATA, print_table
from fieldmark.io.labelled_photos import read_class_folders
from fieldmark.io.photos import read_photo

HEATS, BATCH, MANY = 12, 16, 10_000
FIELDMARK = [sys.executable, "-m", "fieldmark"]


def train_on_many(run: str, export: str) -> None:
    """Give the export a vote that is trained on noisy copies of the run's cached patches. Only encoding is spared."""
    from fieldmark.regions.cache import CachedPatches
    from fieldmark.regions.training import TrainingPhotos, train_regions

    model = fieldmark.load(run).predictor
    real = list(CachedPatches(model.encoder).read(model.evidence.rows))
    noise = np.random.default_rng(0).standard_normal((97, *real[0][1].features.shape)).astype(np.float16)

    class Copies(CachedPatches):
        def features(self, rows):
            return np.stack([patches.features for _, patches in self.read(rows)])

        def read(self, rows):
            for row in rows:
                patches = real[row.row % len(real)][1]
                yield row, patches._replace(features=patches.features + noise[row.row % len(noise)])

    rows = [replace(real[number % len(real)][0], row=number, key=f"{number:032x}") for number in range(MANY)]
    photos = TrainingPhotos(rows, Copies(model.encoder), seed=0)
    trained = train_regions(photos, model.cells.addresses[: model.cells.first_mark], model.settings)
    trained.predictor.stored().write(Path(export, "model"))


def cost(name: str, *line: object) -> list[str]:
    start = time.perf_counter()
    peak = peak_bytes(line)
    return [name, f"{time.perf_counter() - start:.1f}", f"{peak / 1e9:.2f}"]


def measure(folder: Path) -> None:
    import torch
    import transformers

    groceries, (run, small, large) = (
        DATA / "objects/groceries",
        (folder / name for name in ("run", "400", "many")),
    )
    test = read_class_folders(groceries / "test")[:: 200 // (2 * HEATS)]
    rows = [
        cost(
            "`run`, 400 photos, cold",
            *FIELDMARK,
            "run",
            "explain/custom",
            f"data.train={groceries / 'train'}",
            "--out",
            run,
        )
    ]
    shutil.copytree(fieldmark.export(run, small), large)
    rows.append(cost("`explain`, exported, one photo", *FIELDMARK, "explain", small, test[0][0]))
    rows.append(cost("Fitting 10,000 photos", sys.executable, "-m", __name__, run, large))
    rows.append(cost("`explain`, exported, one photo, 10,000", *FIELDMARK, "explain", large, test[0][0]))
    print_table("From the command to its exit", ["", "Seconds", "Peak GB"], rows)

    few, many = fieldmark.load(small), fieldmark.load(large)
    backbone, look = transformers.AutoModel.from_pretrained("facebook/dinov2-small"), few.predictor.encoder.look
    images = [read_photo(photo).image for photo, _ in test]
    pixels = torch.from_numpy(np.stack([look.pixels(image) for image in images]))
    for name, size in (("One photo", 1), (f"{BATCH} photos", BATCH)):
        contenders = {
            "transformers' float32 pass": torch.inference_mode()(lambda own: backbone(pixel_values=pixels[own])),
            "`explain`, exported": lambda own: list(few.explain_photos(images[own])),
            "… with 10,000 training photos": lambda own: list(many.explain_photos(images[own])),
        }
        heats = [slice(start, start + size) for start in range(HEATS if size == 1 else 5)]
        race(contenders, heats[:1])
        laps = race(contenders, heats)
        peer = next(iter(laps.values()))
        rows = [
            [who, summary([1000 * each / size for each in own.seconds], ".0f"), own.over(peer)]
            for who, own in laps.items()
        ]
        print_table(name, ["", "ms a photo", "Times as long"], rows)

    contenders = {
        "400: `teach`": lambda row: few.teach([row]),
        "400: `save`, which lists the changes": lambda _: few.save(),
        "10,000: `teach`": lambda row: many.teach([row]),
    }
    rows = [[who, summary(own.seconds)] for who, own in race(contenders, test[:5]).items()]
    rows.append(["10,000: `save`", summary(race({"": lambda _: many.save()}, [0])[""].seconds)])
    print_table("Teaching a photo", ["", "Seconds"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(FIELDMARK_CACHE=f"{folder}/cache", WANDB_MODE="offline")
        measure(Path(folder))


if __name__ == "__main__":
    train_on_many(*sys.argv[1:])
