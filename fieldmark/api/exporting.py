"""Exporting a QA, FAQ or photo model to a folder that stands alone. torch is imported on first use."""

import logging
from pathlib import Path
from typing import Any

from fieldmark.api.loading import load
from fieldmark.evidence.lessons import write_history
from fieldmark.io.errors import InputError
from fieldmark.io.files import new_folder, write_json
from fieldmark.io.saved import WORDS
from fieldmark.runs.model_folder import (
    EXPORT_FORMAT,
    EXPORT_MANIFEST,
    TAUGHT_KINDS,
    ExportFolder,
    ModelFolder,
    TrainedRun,
)

log = logging.getLogger(__name__)

PRECISIONS = ("auto", "float32", "int8")


def export(run: str | Path, out: str | Path, *, precision: str | None = None) -> Path:
    """Write the folder `out`, which `load` takes in the run's place, offline and without torch. Returns its path.

    `run` is a run or a saved model, and its lessons come along. An encoder is written in int8 where the run would use
    that on this CPU, and else in float32, unless `precision` says which.
    """
    source, out = ModelFolder.open(run, *TAUGHT_KINDS), Path(out).expanduser()
    if isinstance(source, ExportFolder):
        raise InputError(f"{run} is an export already. Copy the folder, or export its run again.")
    kind = source.saved().kind
    if source.saved().settings["own_encoder"] is not None:
        raise InputError(f"{run} has an encoder of your own, which cannot be exported. Copy the folder with your code.")
    if precision not in (None, *PRECISIONS):
        raise InputError(f"An export's precision is one of {', '.join(PRECISIONS)}, not {precision!r}.")
    with new_folder(out, source.path) as folder:
        history, stored = source.history(), load(run, device="cpu").predictor.stored()
        write = {"qa": _write_pair_encoders, "faq": _write_text_encoder, "regions": _write_backbone}[kind]
        encoders = write(stored.settings, source.model, folder, precision)
        stored.write(folder / "model")
        write_history(folder, history)
        origin = source.run.manifest["id"] if isinstance(source, TrainedRun) else None
        manifest = {"format": EXPORT_FORMAT, "kind": kind, "run": origin, "encoders": encoders, "lessons": history.salt}
        write_json(folder / EXPORT_MANIFEST, manifest)
    return out


def _write_pair_encoders(settings: dict[str, Any], model: Path, out: Path, precision: str | None) -> list[str]:
    from fieldmark.encoders.exporting import write_pair_encoder
    from fieldmark.encoders.pair_encoder import pin_pair_encoder
    from fieldmark.qa.tuned import pretrained_encoders

    names = []
    for number, encoder in enumerate(pretrained_encoders(settings, model, "cpu", precision), 1):
        names.append(f"pair_encoder_{number}")
        write_pair_encoder(pin_pair_encoder(encoder.settings), encoder.tuned, out / names[-1])
    return names


def _write_text_encoder(settings: dict[str, Any], model: Path, out: Path, precision: str | None) -> list[str]:
    from fieldmark.encoders.exporting import write_text_encoder
    from fieldmark.encoders.text_encoder import text_encoder

    write_text_encoder(text_encoder(settings["encoder"], "cpu", precision), out / "text_encoder")
    return ["text_encoder"]


def _write_backbone(settings: dict[str, Any], model: Path, out: Path, precision: str | None) -> list[str]:
    from fieldmark.encoders.pretrained import pick_device
    from fieldmark.encoders.vision.patch_encoder import PatchEncoder, pin_backbone

    if settings["classifier"]:
        raise InputError(f"This run explains {settings['classifier'][0]}, which cannot be exported with it.")
    if (model / WORDS).exists():
        log.info("The run's sentences need torch, and are left out. The export has its regions and its cells' names.")
    encoder = settings["encoder"] | ({"precision": precision} if precision else {})
    PatchEncoder(pin_backbone(encoder), pick_device("cpu")).write(out / "backbone")
    return ["backbone"]
