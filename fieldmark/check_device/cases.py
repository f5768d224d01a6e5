"""A tiny experiment for each model, and the commands that use its run."""

from dataclasses import dataclass, replace
from pathlib import Path

from datamodules.explain.drawn import draw_birds
from fieldmark.check_device import tiny_data, tiny_models

RUN = "{run}"  # in a command, stands for the run's folder


@dataclass(frozen=True)
class Case:
    """
    Attributes:
        experiment: What follows `fieldmark run`.
        batch_size: Over all devices together.
        precision_key: The setting for its frozen models' number format.
        metrics: Scores from 0 to 1 that show that it has learnt.
        commands: Each is what follows `fieldmark`, with the field of its records that holds a score from 0 to 1.
    """

    experiment: list[str]
    batch_size: int
    precision_key: str
    metrics: list[str]
    commands: list[tuple[list[str], str]]


def ranking(folder: Path) -> Case:
    encoder = tiny_models.save_encoder(folder / "encoder")
    table = tiny_data.write_csv(folder / "qa.csv", tiny_data.qa_rows())
    data = [f"data.train={table}", "data.dev=null", "data.test=null"]
    return Case(
        ["qa/tracing", *data, f"encoder.name={encoder}", "cells=4", "l2=1", "trainer.max_epochs=3"],
        batch_size=8,
        precision_key="encoder.precision",
        metrics=["test/map"],
        commands=[(["rank", RUN, str(table)], "score")],
    )


def fine_tuning(folder: Path) -> Case:
    frozen = ranking(folder)
    _, *overrides = frozen.experiment
    return replace(frozen, experiment=["qa/custom", *overrides, "encoder.train_layers=all"])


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
        metrics=["reward/dev/accuracy", "explainer/dev/identifies", "critic/dev/flips_caught"],
        commands=[
            (["explain", RUN, *photos], "probability"),
            (["ground", photos[0], "red head", "wing", "--grounder", str(grounder)], "score"),
        ],
    )


def checking(folder: Path) -> Case:
    grounder = tiny_models.save_grounder(folder / "grounder")
    foil = tiny_data.write_foil(folder / "foil")
    photos = sorted(foil.glob("images/val2014/*.jpg"))[:4]
    rows = [(photo, f"A brown {animal} in a field.") for photo in photos for animal in tiny_data.ANIMAL_COLOURS]
    table = tiny_data.write_csv(folder / "captions.csv", rows, ("image", "caption"))
    data = [f"data.{split}={foil}/foilv1.0_{split}_2017.json" for split in ("train", "test")]
    data += [f"data.images={foil}/images", f"data.sugarcrepe={foil}/sugarcrepe", "data.tagger=lexicon"]
    training = ["lr=0.02", "critic_lr=0.02", "dropout=0.0", "swaps=0.3", "trainer.max_epochs=6"]
    return Case(
        ["foil/critic", *data, f"vision.grounder={grounder}", *training],
        batch_size=4,
        precision_key="vision.precision",
        metrics=["test/foil_accuracy"],
        commands=[
            (["check", "--file", str(table), "--run", RUN], "score"),
            (["check", "--file", str(table), "--grounder", str(grounder), "--tagger", "lexicon"], "score"),
        ],
    )


# Each writes its models and data into a folder.
CASES = {"qa": ranking, "qa-fine-tuned": fine_tuning, "explain": explaining, "captions": checking}
