"""Exporting a QA or FAQ run to a folder that stands alone. torch is imported on first use."""

from pathlib import Path

from fieldmark.api.model import KINDS, kind_of
from fieldmark.io.errors import InputError
from fieldmark.io.files import new_folder, write_json
from fieldmark.runs.export_folder import (
    FORMAT,
    MANIFEST,
    MODEL,
    TEXT_ENCODER,
    ExportedEncoders,
    ExportFolder,
    ExportManifest,
    open_folder,
    pair_encoder_folder,
)
from fieldmark.runs.folder import RunFolder

PRECISIONS = ("auto", "float32", "int8")


def export(run: str | Path, out: str | Path, *, precision: str | None = None, encoder: str | None = None) -> Path:
    """Write the folder `out`, which `load` takes in the run's place, offline and without torch. Returns its path.

    An encoder is written in int8 where the run would use that on this CPU, and else in float32, unless `precision`
    says which. `encoder` is the sentence encoder with which a QA model searches a bank; by default, that of qa/faq.
    """
    source, out = open_folder(run), Path(out).expanduser()
    if isinstance(source, ExportFolder):
        raise InputError(f"{run} is an export already. Copy the folder, or export its run again.")
    kind = kind_of(source)
    if kind != "qa" and kind != "faq":
        raise InputError(f"{run} {KINDS[kind]}. Only a run that ranks answers, or answers from an FAQ, is exported.")
    if precision not in (None, *PRECISIONS):
        raise InputError(f"An export's precision is one of {', '.join(PRECISIONS)}, not {precision!r}.")
    if encoder and kind == "faq":
        raise InputError(f"{run} answers from an FAQ, with the encoder that it was trained on. Leave `encoder` out.")

    data = {key: value for key, value in source.config["data"].items() if key in ("columns", "format")}
    manifest = ExportManifest(
        format=FORMAT,
        kind=kind,
        run=source.manifest["id"],
        config={"name": source.config["name"], "seed": source.config["seed"], "data": data},
        pair_encoders=[],
        text_encoder=None,
    )
    with new_folder(out, source.path) as folder:
        parts = _write_qa(source, folder, precision, encoder) if kind == "qa" else _write_faq(source, folder, precision)
        write_json(folder / MANIFEST, {**manifest, **parts})
    return out


def _write_qa(run: RunFolder, folder: Path, precision: str | None, encoder: str | None) -> dict[str, object]:
    from fieldmark.encoders.exporting import write_pair_encoder, write_text_encoder
    from fieldmark.encoders.text_encoder import bank_encoder
    from fieldmark.qa.encoders import PretrainedEncoders
    from fieldmark.qa.predictor import QAPredictor

    model = QAPredictor.load(run.main, "cpu", precision)
    assert isinstance(model.encoders, PretrainedEncoders)
    members = model.encoders.sources()
    for_banks = bank_encoder(encoder, members[0][0]["name"], "cpu", precision)
    for number, (settings, tuned) in enumerate(members, 1):
        write_pair_encoder(settings, tuned, pair_encoder_folder(folder, number))
    write_text_encoder(for_banks, folder / TEXT_ENCODER)
    QAPredictor(model.settings, ExportedEncoders([]), model.scorer, model.splits).save(folder / MODEL)
    return {"pair_encoders": [settings for settings, _ in members], "text_encoder": for_banks.settings}


def _write_faq(run: RunFolder, folder: Path, precision: str | None) -> dict[str, object]:
    from fieldmark.encoders.exporting import write_text_encoder
    from fieldmark.encoders.text_encoder import text_encoder
    from fieldmark.faq.predictor import FAQPredictor, exported_encoder

    encoder = text_encoder(exported_encoder(run.model), "cpu", precision)
    FAQPredictor.load(run.model, encoder).save(folder / MODEL)
    write_text_encoder(encoder, folder / TEXT_ENCODER)
    return {"text_encoder": encoder.settings}
