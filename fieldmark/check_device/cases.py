"""A tiny experiment for each model, and the commands that use its run."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from fieldmark.check_device import tiny_data, tiny_models
from fieldmark.explain.drawn import draw_birds

RUN = "{run}"  # in a command, stands for the run's folder
PARSER = "en_core_web_sm"


@dataclass(frozen=True)
class Case:
    """One model to be checked.

    Attributes:
        experiment: What follows `fieldmark run`.
        batch_size: Over all devices together, if the experiment has that setting.
        precision_key: The setting for its frozen models' number format.
        metrics: Scores from 0 to 1 that show that it has learnt.
        commands: Each is what follows `fieldmark`, with the field of its records that holds a score from 0 to 1.
    """

    experiment: list[str]
    batch_size: int | None
    precision_key: str
    metrics: list[str]
    commands: list[tuple[list[str], str]]


class Unavailable(Exception):
    """A case needs something that is not installed."""


def ranking(folder: Path, experiment: str, *overrides: str) -> Case:
    encoder = tiny_models.save_encoder(folder / "encoder")
    # With some wrong labels the scores stay away from 0 and 1, where two devices would agree whatever they did.
    train = tiny_data.write_csv(folder / "train.csv", tiny_data.qa_rows(noise=0.1))
    test = tiny_data.write_csv(folder / "test.csv", tiny_data.qa_rows(20, seed=1))
    data = [f"data.train={train}", "data.dev=null", f"data.test={test}"]
    return Case(
        [experiment, *data, f"encoder.name={encoder}", "cells=4", "l2=1", "trainer.max_epochs=3", *overrides],
        batch_size=8,
        precision_key="encoder.precision",
        metrics=["test/map"],
        commands=[(["rank", RUN, str(test)], "score")],
    )


def with_reader(folder: Path) -> Case:
    reader = tiny_models.save_encoder(folder / "reader", reader=True)
    return ranking(folder, "qa/wikiqa_best", f"encoder.partner={reader}", "tuning.train_layers=1")


def answering(folder: Path) -> Case:
    encoder = tiny_models.save_encoder(folder / "encoder")
    header = ("question", "label", "answer")
    train = tiny_data.write_csv(folder / "train.csv", tiny_data.intent_rows(), header)
    test = tiny_data.write_csv(folder / "test.csv", tiny_data.intent_rows(tiny_data.TOPICS, each=3, seed=1), header)
    data = [f"data.train={train}", f"data.test={test}"]
    return Case(
        ["qa/faq", *data, f"encoder.name={encoder}", "cells=4", "trainer.max_epochs=3"],
        batch_size=32,
        precision_key="encoder.precision",
        metrics=["test/accuracy"],
        commands=[(["ask", RUN, str(test)], "score")],
    )


def explaining(folder: Path) -> Case:
    grounder = tiny_models.save_grounder(folder / "grounder")
    backbone = tiny_models.save_backbone(folder / "backbone")
    draw_birds(folder / "birds", train=8, test=2)
    photos = [str(photo) for photo in sorted(folder.glob("birds/**/1.png"))]
    models = [f"vision.grounder={grounder}", f"vision.backbone={backbone}"]
    sizes = ["explainer.hidden=64", "critic.hidden=32", "select.candidates=20", "epochs.critic=6"]
    return Case(
        ["demo/birds", f"data.root={folder / 'birds'}", *models, *sizes],
        batch_size=4,
        precision_key="vision.precision",
        metrics=["regions/dev/class_accuracy", "reward/dev/accuracy", "explainer/dev/reward"],
        commands=[
            (["explain", RUN, *photos], "probability"),
            (["ground", photos[0], "red head", "wing", "--grounder", str(grounder)], "score"),
        ],
    )


def describing(folder: Path) -> Case:
    """Explanations from class folders, where a verifier writes the captions and checks the phrases."""
    if not find_spec(PARSER):
        raise Unavailable(f"it needs spaCy's {PARSER}")
    verifier = tiny_models.save_verifier(folder / "verifier")
    grounder = tiny_models.save_grounder(folder / "grounder")
    backbone = tiny_models.save_backbone(folder / "backbone")
    draw_birds(folder / "birds", train=6, test=1)
    photos = folder / "birds/CUB_200_2011/images"
    data = [f"data.train={photos}", "data.subject=bird", "data.parts=[head,wings]", "data.tagger=lexicon"]
    models = [f"vision.grounder={grounder}", f"vision.backbone={backbone}"]
    models += [f"describe.verifier={verifier}", f"select.verifier={verifier}"]
    sizes = ["explainer.hidden=32", "critic.hidden=16", "select.candidates=10", "trainer.max_epochs=2"]
    return Case(
        ["explain/custom", *data, *models, *sizes],
        batch_size=4,
        precision_key="vision.precision",
        metrics=["test/class_accuracy"],
        commands=[(["explain", RUN, *map(str, sorted(photos.glob("*/1.png")))], "probability")],
    )


def checking(folder: Path) -> Case:
    grounder = tiny_models.save_grounder(folder / "grounder")
    foil = tiny_data.write_foil(folder / "foil")
    photos = sorted(foil.glob("images/val2014/*.jpg"))[:4]
    rows = [(photo, f"A brown {animal} in a field.") for photo in photos for animal in tiny_data.ANIMAL_COLOURS]
    table = tiny_data.write_csv(folder / "captions.csv", rows, ("image", "caption"))
    data = [f"data.{split}={foil}/foilv1.0_{split}_2017.json" for split in ("train", "test")]
    data += [f"data.images={foil}/images", f"data.sugarcrepe={foil}/sugarcrepe", "data.tagger=lexicon"]
    training = ["lr=0.02", "critic_lr=0.02", "dropout=0.0", "swaps=0.3", "trainer.max_epochs=8"]
    training.append("stages.held_out.trainer.max_epochs=1")
    return Case(
        ["foil/critic", *data, f"vision.grounder={grounder}", *training],
        batch_size=4,
        precision_key="vision.precision",
        metrics=["test/foil_accuracy"],
        commands=[
            (["check", "--file", str(table), "--run", RUN], "score"),
            (["check", "--file", str(table), "--quick", "--grounder", str(grounder), "--tagger", "lexicon"], "score"),
        ],
    )


def verifying(folder: Path) -> Case:
    if not find_spec(PARSER):
        raise Unavailable(f"it needs spaCy's {PARSER}")
    verifier = tiny_models.save_verifier(folder / "verifier")
    grounder = tiny_models.save_grounder(folder / "grounder")
    models = [f"verifier={verifier}", f"grounder={grounder}", f"matcher={tiny_models.save_matcher(folder / 'matcher')}"]
    train, test = (tiny_data.write_caption_pairs(folder, first=first) for first in (0, 6))
    rows = [("0.png", "Two red dogs sit on a bench."), ("1.png", "A cat. There is no horse."), ("2.png", "Five dogs.")]
    table = tiny_data.write_csv(folder / "captions.csv", rows, ("image", "caption"))
    return Case(
        ["claims/fit", f"data.train={train}", f"data.test={test}", *models],
        batch_size=None,
        precision_key="model.precision",
        metrics=["test/pairwise"],
        commands=[(["check", "--file", str(table), "--run", RUN, "--threshold", "1"], "score")],  # all are corrected
    )


# Each writes its models and data into a folder.
CASES: dict[str, Callable[[Path], Case]] = {
    "qa": lambda folder: ranking(folder, "qa/tracing"),
    "qa-paper": lambda folder: ranking(folder, "qa/custom", "head=paper"),
    "qa-fine-tuned": lambda folder: ranking(folder, "qa/custom", "head=paper", "encoder.train_layers=all"),
    "qa-best": with_reader,
    "faq": answering,
    "explain": explaining,
    "explain-folder": describing,
    "captions": checking,
    "claims": verifying,
}
