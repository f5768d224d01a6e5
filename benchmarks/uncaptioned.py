"""Explanations with no captions in training: flowers from class folders, and CUB judged by people's captions."""

import copy
import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import torch
import yaml

from benchmarks.explaining import DELETION, WHOLE_PHOTO
from benchmarks.tables import DATA, measured, metric, print_table
from fieldmark.captions.claims.scorer import caption_score
from fieldmark.captions.claims.verifiers import Views
from fieldmark.encoders.vision.scene import Scene
from fieldmark.explain.paper_critic import because
from fieldmark.explain.predictor import ExplanationPredictor
from fieldmark.explain.report import COLUMNS, METHOD_NAMES
from fieldmark.io.labelled_photos import read_class_folders
from fieldmark.io.photos import read_photo
from fieldmark.io.progress import progress
from fieldmark.photos.classifiers import photo_features
from fieldmark.runs.model_folder import saved_model
from fieldmark.text.attribute_phrases import Phrases

METHODS = ("fluent", "prior_mended", "quick", "mended")
FIGURES = ("class_accuracy", "linear/class_accuracy", *(f"deletion/{name}" for name in DELETION))
SPECIES, TEST_PHOTOS = 20, 150


def class_accuracy(model: ExplanationPredictor, photos: list[tuple[Path, str]]) -> None:
    networks, backbone = model.analyser.networks, model.encoder.backbone
    encoded = (backbone([read_photo(photo).image])[0][0] for photo, _ in photos)
    features = torch.stack([photo_features(Scene(None, each)) for each in encoded])
    decided = {"The vote": networks.vote.decide(features)[0], "Linear head": networks.classifier(features).argmax(1)}
    shuffled = random.Random(0).sample(networks.vote.labels.tolist(), len(networks.vote.labels))
    control = copy.deepcopy(networks.vote)
    del control._vote
    control.labels.copy_(torch.tensor(shuffled))
    decided["Control: labels shuffled"] = control.decide(features)[0]
    rows = (
        [name, f"{fmean(model.classes[guess] == label for guess, (_, label) in zip(own, photos, strict=True)):.3f}"]
        for name, own in decided.items()
    )
    print_table(f"{len(photos)} test photos of flowers20", ["", "Class accuracy"], rows)


def petal_colours(model: ExplanationPredictor, photos: list[tuple[Path, str]]) -> None:
    """Also whether `check` passes each method's whole sentence, with its class's name."""
    labels = yaml.safe_load(Path(__file__).with_name("petal_colours.yaml").read_text())
    labelled = [(photo, label, labels[photo.stem]) for photo, label in photos if photo.stem in labels]
    main_colours = defaultdict(set)
    for _, label, colours in labelled:
        main_colours[label].add(colours[0])

    checker, hits = model.analyser.checker, {method: defaultdict(list) for method in METHODS}
    for photo, label, colours in progress("explaining", len(labelled), "photo", iterable=labelled):
        image = read_photo(photo).image
        views = Views(checker.verifiers, image.copy)
        seen = model.analyser.observe(model.encoder.encode([image])[0], image.copy, answer=views.log_odds)
        analysis = model.analyse(seen)
        for method, own in hits.items():
            chosen = model.choose(seen, analysis) if method == "mended" else model.selector.choose(method, analysis)
            said = colours_of_petals(chosen.phrases)
            own["Gives a colour"].append(bool(said))
            own["… and it is right"].append(bool(said) and said <= set(colours))
            if len(main_colours[label]) > 1:
                own["… in classes of several colours"].append(bool(said) and said <= set(colours))
            own["… and it is the main one"].append(said == {colours[0]})
            (judged,) = checker.judge(views, [because(seen.decision.name, chosen.text, doubtful=False)])
            own["`check` passes it"].append((caption_score(judged) or 1) >= 0.5)
    counts = {name: len(values) for name, values in hits["mended"].items()}
    rows = ([METHOD_NAMES[method], *(f"{fmean(own[name]):.2f}" for name in counts)] for method, own in hits.items())
    print_table("The petals (model-labelled)", ["", *(f"{name} ({count})" for name, count in counts.items())], rows)


def colours_of_petals(phrases: Phrases) -> set[str]:
    return {attribute for phrase in phrases if phrase.part == "petal" for attribute in phrase.attributes}


@torch.no_grad()
def flowers_on_test(run: Path) -> None:
    model = ExplanationPredictor.load(saved_model(run), torch.device("cpu"))
    photos = read_class_folders(DATA / "flowers20/test")
    petal_colours(model, photos)
    class_accuracy(model, photos)


def main() -> None:
    folders = DATA / "flowers20/train"
    (flowers,) = measured(
        "explain/custom", f"data.train={folders}", "data.subject=flower", WHOLE_PHOTO, seeds=[0], name="flowers"
    )
    flowers_on_test(flowers.runs[0].path)

    (birds,) = measured(
        "cub/no_captions", WHOLE_PHOTO, f"data.species={SPECIES}", f"data.test_photos={TEST_PHOTOS}", seeds=[0]
    )
    rows = ([METHOD_NAMES[method], *(metric(birds, f"test/{method}/{key}") for key in COLUMNS)] for method in METHODS)
    print_table(f"{SPECIES} species of CUB, judged by people's captions", ["", *COLUMNS.values()], rows)
    both = {"flowers20": flowers, "CUB": birds}
    rows = ([name, *(metric(group, f"test/{figure}") for figure in FIGURES)] for name, group in both.items())
    print_table("The vote, and the deletion test", ["", *FIGURES], rows)
