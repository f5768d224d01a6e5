"""The vote of regions: its accuracy beside a linear probe and k-means, where its weight lies, and hiding that."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegressionCV

import fieldmark
from benchmarks.tables import DATA, measured, metric, print_table, spread
from fieldmark.regions import scores
from fieldmark.regions.account import by_vote
from fieldmark.regions.cache import CachedPatches
from fieldmark.regions.cells import as_square
from fieldmark.regions.hiding import under_grey
from fieldmark.regions.training import TrainingPhotos, encoded, train_regions
from fieldmark.runs.compare import Group
from fieldmark.runs.folder import RunFolder

OBJECTS = ("groceries", "clothes", "leaves", "tiles")
HIDDEN, HIDDEN_PHOTOS = 0.15, 100


class Probe:
    """Logistic regression on a photo's mean patch. Its weights on each patch are its class activation map."""

    def __init__(self, run: RunFolder) -> None:
        self.regions = fieldmark.load(run.path).predictor
        self.cache, self.test = CachedPatches(self.regions.encoder), self.regions.held_out["test"]
        self.linear = LogisticRegressionCV(Cs=[0.1, 1, 10], cv=3, max_iter=300)
        self.linear.fit(self.means(self.regions.evidence.rows), self.regions.evidence.labels)
        self.accuracy = self.linear.score(self.means(self.test.rows), self.test.labels)

    def means(self, rows):
        return np.stack([patches.features.mean(axis=0, dtype=np.float32) for _, patches in self.cache.read(rows)])

    def decide(self, features: np.ndarray) -> int:
        return int(self.linear.decision_function(features.mean(axis=0, dtype=np.float32)[None]).argmax())

    def activation(self, features: np.ndarray) -> np.ndarray:
        return features @ self.linear.coef_[self.decide(features)]


def by_k_means(probe: Probe, seed: int) -> float:
    model = probe.regions
    photos = TrainingPhotos(model.evidence.rows, probe.cache, seed)
    trained = train_regions(photos, photos.cells_by_k_means(model.cells.first_mark), model.settings).predictor
    return scores.tested(trained, encoded(probe.test.rows, trained, probe.cache)).metrics["test/class_accuracy"]


def taught_later(probe: Probe) -> list[str]:
    """Test accuracy on every third class, when it is taught after training with 5 photos, with all, and trained on."""
    model, rows = probe.regions, probe.regions.evidence.rows
    later = model.classes[::3]
    photos = TrainingPhotos([row for row in rows if row.label not in later], probe.cache, seed=0)
    untaught = train_regions(photos, photos.cells_by_k_means(model.cells.first_mark), model.settings).predictor
    asked, accuracies = [row for row in probe.test.rows if row.label in later], []
    for count in (5, len(rows)):
        lesson = [row for name in later for row in [own for own in rows if own.label == name][:count]]
        known = dict(zip((row.identity for row in lesson), encoded(lesson, untaught, probe.cache).vectors, strict=True))
        accuracies.append(scores.tested(untaught.teach(lesson, {}, known), encoded(asked, untaught, probe.cache)))
    accuracies.append(scores.tested(model, encoded(asked, model, probe.cache)))
    return [f"{outcomes.right.mean():.2f}" for outcomes in accuracies]


def top(values: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-values, kind="stable")) < round(HIDDEN * len(values))


def elsewhere(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same shape, shifted to where it covers least of itself."""
    square = as_square(mask)
    moved = [np.roll(square, rng.integers(len(square), size=2), axis=(0, 1)) for _ in range(12)]
    return min(moved, key=lambda each: (each & square).sum()).ravel()


def hiding(group: Group, probe: Probe) -> list[str]:
    """The share of decisions that turn. The activation map is tried on the vote, and on its own probe."""
    turned = defaultdict(list)
    for seed, run in enumerate(group.runs):
        model, rng, own = fieldmark.load(run.path).predictor, np.random.default_rng(seed), defaultdict(list)
        test = model.held_out["test"]
        for place in rng.permutation(len(test))[:HIDDEN_PHOTOS]:
            row, account = test.rows[place], by_vote(model, model.metrics.from_vectors(test.vectors[place][None]))
            (features,), image = probe.cache.features([row]), row.read()
            heaviest = top(account.weights[account.grid] / np.bincount(account.grid)[account.grid])
            places = np.indices(as_square(heaviest).shape).reshape(2, -1)
            middle = top(-np.square(places - places.mean()).sum(axis=0))
            masks = [heaviest, elsewhere(heaviest, rng), middle, top(probe.activation(features))]
            hidden = model.encoder([under_grey(image, mask) for mask in masks])
            keyed = model.metrics.keyed([model.cells.regions(each, lambda _, same=each: same) for each in hidden])
            for number, name in enumerate(model.decided(model.vote(keyed))):
                own[number].append(name != account.name)
            own["probe"].append(probe.decide(hidden[-1].features) != probe.decide(features))
        for name, values in own.items():
            turned[name].append(float(np.mean(values)))
    return [spread(values, 2) for values in turned.values()]


def touching(group: Group, probe: Probe) -> list[str]:
    """On tiles with a defect: whether the patches touch its mask. The others get as many as the heaviest region has."""
    found = defaultdict(list)
    for run in group.runs:
        model, rng, own = fieldmark.load(run.path).predictor, np.random.default_rng(0), defaultdict(list)
        for row, vector in zip(model.held_out["test"].rows, model.held_out["test"].vectors, strict=True):
            account, path = by_vote(model, model.metrics.from_vectors(vector[None])), Path(row.image)
            with Image.open(path.parents[2] / "masks" / f"{path.stem}.png") as mask:
                marked = Image.fromarray((np.asarray(mask.convert("L")) > 127).astype(np.float32))
            defect = np.asarray(marked.resize(as_square(account.grid).shape, Image.Resampling.BOX)).ravel() > 0
            if defect.any():
                region = account.grid == account.weights.argmax()
                activated = np.argsort(-probe.activation(probe.cache.features([row])[0]))[: region.sum()]
                for name, patches in enumerate((region, activated, elsewhere(region, rng))):
                    own[name].append(defect[patches].any())
        for name, values in own.items():
            found[name].append(float(np.mean(values)))
    return [spread(values, 2) for values in found.values()]


def report(name: str, group: Group) -> Probe:
    probe = Probe(group.runs[0])
    figures = ("test/class_accuracy", "dev/class_accuracy", "test/shuffled/class_accuracy")
    figures += ("test/heaviest/vote", "test/heaviest/area", "shortcuts")
    k_means = spread(by_k_means(probe, seed) for seed in range(len(group.runs)))
    row = [name, *(metric(group, figure) for figure in figures), k_means, f"{probe.accuracy:.3f}"]
    print_table("The vote of regions", ["", *figures, "k-means", "linear probe"], [row])
    return probe


def main() -> None:
    for name in OBJECTS:
        (group,) = measured("explain/custom", f"data.train={DATA / 'objects' / name}", name=name)
        probe = report(name, group)
        print_table("New classes", ["taught 5 photos", "taught all", "trained on"], [taught_later(probe)])
        if name == "tiles":
            columns = ["the heaviest region", "the activation map", "the same shape elsewhere"]
            print_table("Touching the defect", columns, [touching(group, probe)])

    sweep = measured("cub/regions", "regions.encoder.side=16", "cells=0,2,16,32,64", name="cells")
    figures = ("dev/class_accuracy", "test/class_accuracy", "test/heaviest/vote", "test/heaviest/area")
    rows = ([str(group.settings["model.cells"]), *(metric(group, name) for name in figures)] for group in sweep)
    print_table("CUB at 16 patches, by K", ["K", *figures], rows)

    columns = ["heaviest", "elsewhere", "middle", "activation map", "… on its own probe"]
    for side in (24, 16):
        (group,) = measured("cub/regions", f"regions.encoder.side={side}", name=str(side))
        print_table(f"Decisions turned by hiding {HIDDEN:.0%}", columns, [hiding(group, report(f"CUB, {side}", group))])
