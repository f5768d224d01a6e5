"""Opening a model: a run, an export, a saved folder, or an FAQ's table. Only a run imports torch."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fieldmark.captions.checking import CaptionModel
from fieldmark.encoders.own import OwnEncoder
from fieldmark.evidence.lessons import History
from fieldmark.evidence.model import Describe, EncoderOptions
from fieldmark.evidence.stored import Stored
from fieldmark.faq.bot_files import is_bot
from fieldmark.faq.entries import split_by_scope
from fieldmark.faq.model import FAQModel
from fieldmark.faq.predictor import FAQPredictor, faq_settings
from fieldmark.faq.tables import read_given
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError
from fieldmark.io.files import existing, new_folder
from fieldmark.io.imports import import_object
from fieldmark.io.saved import SETTINGS
from fieldmark.io.tables.read import TableSource, name_of_table
from fieldmark.qa.model import QAModel
from fieldmark.runs.folder import find_latest
from fieldmark.runs.model_folder import EXPORT_MANIFEST, ModelFolder

MODEL_FILES = ("run.json", EXPORT_MANIFEST, SETTINGS)


def load(
    run: str | Path,
    *,
    device: str | None = None,
    precision: str | None = None,
    own_encoder: OwnEncoder | None = None,
    trust: bool = False,
) -> Any:
    """The model, as the class for its task: a `QAModel`, `FAQModel`, `ExplanationModel` or `CaptionModel`.

    An `ExplanationModel` whose regions decide is a `RegionModel`, which can be taught.

    Args:
        run: A run, an export or a saved model. A table of questions and answers gives an FAQ that is not trained.
        device: By default, the best one present.
        precision: The encoder's, in place of the one that it was trained at.
        own_encoder: For a model that was trained with one.
        trust: Import the `own_encoder` that the model names. Otherwise nothing that it names is imported or called.
    """
    if is_table(run):
        return load_table(run, device=device, precision=precision)
    folder = ModelFolder.open(run)
    saved = folder.saved()
    path = saved.settings.get("own_encoder")
    if own_encoder is not None and path is None:
        raise InputError(f"{run} was not trained with an encoder of your own. Leave own_encoder out.")
    if saved.kind == "regions":
        from fieldmark.explain.region_model import RegionModel

        return RegionModel(folder, EncoderOptions(device, precision))
    if saved.kind == "explain":
        from fieldmark.explain.whole_photo_model import WholePhotoModel

        return WholePhotoModel(saved, device, precision)
    if saved.kind in ("captions", "claims"):
        return CaptionModel(saved, device, precision)
    if own_encoder is None and trust and path:
        own_encoder = import_object(path, "own_encoder")
    return (QAModel if saved.kind == "qa" else FAQModel)(folder, EncoderOptions(device, precision, own_encoder))


def is_table(run: str | Path) -> bool:
    """Whether it names an FAQ's own file or a bot's folder, and not a model."""
    path = existing(find_latest(run))
    return path.is_file() or (not any((path / name).exists() for name in MODEL_FILES) and is_bot(path))


def load_table(
    file: TableSource,
    *,
    columns: Mapping[str, Any] | None = None,
    encoder: str | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> FAQModel:
    """An FAQ that can be asked at once, by the encoder's own cosine. `encoder` is by default that of qa/faq."""
    table, usual = read_given(file, columns), defaults("qa/faq", "")
    entries, refused = table.entries, usual["data"]["no_answer_labels"]
    if len({entry.label for entry in split_by_scope(entries, refused)[0]}) < 2:
        raise InputError(f"{name_of_table(file)} has fewer than two different answers, so there is nothing to choose.")
    from fieldmark.encoders.text_encoder import encoder_for

    encode = encoder_for([entry.question for entry in entries], encoder, device, precision)
    settings = faq_settings(dict(encode.settings), None, usual["model"], refused, columns, table.layout, entries)
    stored = FAQPredictor.untrained(entries, encode, settings).stored()
    return FAQModel(_Table(Path(name_of_table(file)), stored), EncoderOptions(device))


class _Table(ModelFolder):
    """An FAQ's table, in the place of a model's folder. It is never written."""

    def __init__(self, file: Path, stored: Stored) -> None:
        super().__init__(file, file)
        self._stored = stored

    def read(self) -> tuple[Stored, History]:
        return self._stored, History()

    def prepare_for_lessons(self) -> None:
        raise InputError(f"{self.path} is a table, which is never changed. Save the taught model to a new folder.")

    def copy(self, out: Path, stored: Stored, write_lessons: Callable[[Path], None], describe: Describe) -> None:
        with new_folder(out, self.path) as folder:
            stored.write(folder)
            write_lessons(folder)
