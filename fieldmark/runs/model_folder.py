"""The folders that hold a model: a run, an export, or what a LightningModule's `save` wrote.

Each is read alike, and each keeps its lessons at its top. Reading needs no torch.
"""

import logging
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fieldmark.evidence.erasing import Eraser
from fieldmark.evidence.lessons import LOG, History, Lesson, derived_id, read_history, summarise_lesson, write_history
from fieldmark.evidence.model import Describe
from fieldmark.evidence.rows import Record, identity_of
from fieldmark.evidence.stored import EVIDENCE, TRAIN, TUNED, Stored
from fieldmark.io.errors import InputError
from fieldmark.io.files import existing, file_stamp, new_folder, read_json, timestamp, write_json, write_text
from fieldmark.io.results import PREDICTIONS, read_predictions, write_predictions
from fieldmark.io.saved import FORMAT, SETTINGS, SavedModel, check_replaceable
from fieldmark.io.scratch import remove_scratch, scratch_folder
from fieldmark.report.sections import Section, Series, Table, read_sections, write_sections
from fieldmark.runs.config.keys import to_yaml
from fieldmark.runs.folder import RETRAINING, RunFolder, find_latest, finish_replacing, holds_lessons
from fieldmark.runs.lock import locked
from fieldmark.runs.migration import upgrade_export, upgrade_settings
from fieldmark.runs.migration.text import forgotten_without_trace, read_stored, remove_old_files
from fieldmark.runs.report import write_run_report
from fieldmark.runs.stage_files import DIGESTS, DONE, recording

log = logging.getLogger(__name__)

EXPORT_FORMAT = 2
EXPORT_MANIFEST = "export.json"
NO_EXAMPLES = "They were removed when rows were forgotten, since they could quote those. Training again restores them."
TEXT_KINDS = ("qa", "faq")
TAUGHT_KINDS = (*TEXT_KINDS, "regions")  # which are also those that are exported
DOES = {
    "qa": "ranks answers",
    "faq": "answers from an FAQ (qa/faq)",
    "regions": "classes photos by their regions",
    "explain": "explains photos as wholes",
    "captions": "checks captions",
    "claims": "checks captions",
}


def read_model(folder: Path, config: dict[str, Any] | None = None) -> SavedModel:
    """The model whose model.json is in `folder`."""
    settings = read_json(folder / SETTINGS)
    if not isinstance(settings, dict) or "kind" not in settings:
        raise InputError(f"{folder / SETTINGS} is damaged: it names no kind of model.")
    if settings.get("format", 0) > FORMAT:
        raise InputError(f"{folder} was written by a newer Fieldmark (format {settings['format']}). Upgrade.")
    upgrade_settings(settings, config or {})
    return SavedModel(folder, settings)


def saved_model(name: str | Path, *kinds: str) -> SavedModel:
    """The model of a run, an export or a saved folder. It must be of one of the `kinds`."""
    return ModelFolder.open(name, *kinds).saved()


class ModelFolder:
    """A saved model, and the base of the other two kinds of folder.

    Attributes:
        path: The folder that a user names.
        model: The folder of its model.json.
    """

    NOUN = "model"
    holds_encoders = False

    def __init__(self, path: Path, model: Path) -> None:
        self.path = path.resolve()
        self.model = self.path / model.relative_to(path)  # which may be a link to a folder elsewhere

    @staticmethod
    def open(name: str | Path, *kinds: str) -> "ModelFolder":
        """With `kinds`, its model must be of one of those."""
        path = existing(find_latest(name))
        if path.is_file():
            raise InputError(f"{name} is a file. This needs the folder of a run, an export or a saved model.")
        model = path if (path / SETTINGS).is_file() else path / "export"
        folder: ModelFolder
        if (path / EXPORT_MANIFEST).is_file():
            folder = ExportFolder(path)
        elif RunFolder(path).exists or not (model / SETTINGS).is_file():
            folder = TrainedRun(RunFolder.open(name))
        else:
            folder = ModelFolder(path, model)
            if outer := _outer_folder(folder.model):
                raise InputError(f"{name} is a part of {outer}. Name that folder.")
        if not (folder.model / SETTINGS).exists() or (kind := folder.saved().kind) not in DOES:
            raise InputError(f"{name} holds no model that Fieldmark can load. `fieldmark test` can score a run.")
        if kinds and kind not in kinds:
            wanted = " or ".join(dict.fromkeys(DOES[own] for own in kinds))
            advice = (
                "\nTrain it again from explain/custom, to have regions decide."
                if kind == "explain" and "regions" in kinds
                else ""
            )
            raise InputError(f"{name} {DOES[kind]}. This needs a model that {wanted}.{advice}")
        return folder

    @staticmethod
    def of_stage(stage: Path) -> "ModelFolder":
        """The model that a stage wrote: as its run, if that is finished and this is its main stage."""
        run = RunFolder(stage.parent)
        return TrainedRun(run) if run.finished and run.main == stage else ModelFolder(stage, stage / "export")

    def saved(self) -> SavedModel:
        return read_model(self.model, self._config())

    def stored(self) -> Stored:
        """A model with evidence, as it was trained, without the lessons since."""
        return read_stored(self.saved())

    def read(self) -> tuple[Stored, History]:
        history, stored = read_history(self.path), self.stored()
        return stored, history or self._implied_history(stored)

    def history(self) -> History:
        return read_history(self.path) or self._implied_history(self.stored())

    def history_for_training(self) -> History:
        if count := forgotten_without_trace(self._manifest()):
            log.warning(
                f"{self.path} forgot {count:,} rows under an older version, which kept no record of which. Training "
                "brings them back unless they have left your file; `fieldmark rows` writes a file without them."
            )
        return self.history()

    def version(self) -> object:
        return file_stamp(self.model / EVIDENCE), file_stamp(self.model / SETTINGS)

    def networks(self, device: str | None, precision: str | None) -> Sequence[Any]:
        return []

    def prepare_for_lessons(self) -> None:
        """Mark a folder of an older format, so that an older Fieldmark refuses it and does not ignore its lessons."""

    def predictions(self) -> list[Record]:
        return []

    def erase(self, eraser: Eraser, describe: Describe) -> None:
        remove_scratch(self.model)
        _rewrite(self.saved(), eraser)

    def copy(self, out: Path, stored: Stored, write_lessons: Callable[[Path], None], describe: Describe) -> None:
        with new_folder(out, self.path) as folder:
            model = folder / self.model.relative_to(self.path)
            shutil.copytree(
                self.model,
                model,
                ignore=shutil.ignore_patterns(".*", f"{LOG}*", EVIDENCE),
                copy_function=shutil.copyfile,
            )
            stored.write(model)
            remove_old_files(model)
            write_lessons(folder)
            self._complete_copy(folder, describe)

    def _complete_copy(self, folder: Path, describe: Describe) -> None:
        """Write what a copy holds beside its model and its lessons."""

    def _config(self) -> dict[str, Any]:
        return {}

    def _manifest(self) -> dict[str, Any]:
        return {}

    def _implied_history(self, stored: Stored) -> History:
        """Taught rows that no log accounts for make one lesson. What they replaced is not known, so it is final."""
        taught = [row for row in stored.rows[TRAIN] if row.get("taught")]
        if not taught and not self._manifest().get("taught"):
            return History()
        is_faq = stored.settings["kind"] == "faq"
        texts = {"qa": ["question", "answer"], "faq": ["question"], "regions": ["key"]}[stored.settings["kind"]]
        fields = ["row", "label", *(["key", "image", "size", "picture"] if "key" in texts else ["question", "answer"])]
        rows = {identity_of([row[name] for name in texts]): {name: row[name] for name in fields} for row in taught}
        answers = {row["label"]: row["answer"] for row in taught if is_faq}
        summary = summarise_lesson(
            "saved with the model", added=len(rows), forgotten=forgotten_without_trace(self._manifest())
        )
        summary["time"] = timestamp((self.model / SETTINGS).stat().st_mtime)
        return History([Lesson(summary, rows, answers, is_final=True, number=1, id=derived_id(summary, 1))])


class ExportFolder(ModelFolder):
    """A model with its encoders as ONNX."""

    NOUN = "export"
    holds_encoders = True

    def __init__(self, path: Path) -> None:
        super().__init__(path, path / "model")
        manifest = read_json(path / EXPORT_MANIFEST)
        if not isinstance(manifest, dict) or not isinstance(manifest.get("format"), int):
            raise InputError(f"{path / EXPORT_MANIFEST} is damaged: it names no format.")
        if manifest["format"] > EXPORT_FORMAT:
            raise InputError(f"{path} was exported by a newer Fieldmark (format {manifest['format']}). Upgrade.")
        upgrade_export(manifest)
        if absent := {"kind", "encoders"} - manifest.keys():
            raise InputError(f"{path / EXPORT_MANIFEST} is damaged: it lacks '{min(absent)}'.")
        existing(self.model / SETTINGS)
        self.manifest = manifest
        self.encoders = [self.path / Path(name).name for name in manifest["encoders"]]

    def read(self) -> tuple[Stored, History]:
        """The manifest names its own history by the salt, so that a log which a copy left behind is noticed."""
        stored, history = super().read()
        salt = read_json(self.path / EXPORT_MANIFEST).get("lessons", history.salt)
        if history.revision and history.salt != salt:
            raise InputError(
                f"{self.path / LOG} holds the lessons of another export, which this one was copied over.\n"
                "Move that file away, and teach this export what it still lacks."
            )
        return stored, replace(history, salt=salt)

    def claim_lessons(self, salt: str) -> None:
        """Make the log that it was copied over its own, if that is the log with this salt."""
        found = read_history(self.path)
        if found and found.salt == salt != self.manifest.get("lessons", salt):
            write_json(self.path / EXPORT_MANIFEST, self.manifest | {"lessons": salt})

    def networks(self, device: str | None, precision: str | None) -> Sequence[Any]:
        from fieldmark.encoders.network import OnnxNetwork

        if device not in (None, "cpu"):
            raise InputError(f"{self.path} is an export, which runs on the CPU. For '{device}', use its run.")
        networks: list[Any]
        if self.manifest["kind"] == "regions":
            from fieldmark.encoders.vision.patches import OnnxPatches

            networks = [OnnxPatches.load(folder) for folder in self.encoders]
        else:
            networks = [OnnxNetwork.load(folder) for folder in self.encoders]
        others = {network.precision for network in networks} - {precision}
        if others and precision not in (None, "auto"):
            raise InputError(
                f"{self.path} was exported in {others.pop()}. "
                f"For {precision}, use its run, or export that again with --precision."
            )
        return networks

    def prepare_for_lessons(self) -> None:
        if read_json(self.path / EXPORT_MANIFEST)["format"] < EXPORT_FORMAT:
            write_json(self.path / EXPORT_MANIFEST, self.manifest)

    def _complete_copy(self, folder: Path, describe: Describe) -> None:
        for encoder in self.encoders:
            shutil.copytree(encoder, folder / encoder.name, copy_function=shutil.copyfile)
        write_json(folder / EXPORT_MANIFEST, self.manifest)

    def _config(self) -> dict[str, Any]:
        return self.manifest.get("config", {})

    def _manifest(self) -> dict[str, Any]:
        return self.manifest


class TrainedRun(ModelFolder):
    """A finished run, whose report and result files quote its rows too."""

    NOUN = "run"

    def __init__(self, run: RunFolder) -> None:
        super().__init__(run.path, run.main / "export")

    @property
    def run(self) -> RunFolder:
        """As it is now. Training again may have replaced it."""
        return RunFolder(self.path)

    def prepare_for_lessons(self) -> None:
        finish_replacing(self.path)
        manifest = self.run.manifest
        if manifest["format"] < FORMAT:
            write_json(self.path / "run.json", manifest | {"format": FORMAT, "trained_as": manifest["format"]})

    def predictions(self) -> list[Record]:
        return read_predictions(self.run.main) if (self.run.main / PREDICTIONS).exists() else []

    def erase(self, eraser: Eraser, describe: Describe) -> None:
        """The metrics stay as training measured them. The models are written last, so an interruption is noticed."""
        run, kind = self.run, self.saved().kind
        stages = [run.path / Path(name).name for name in run.config["stages"]]
        models = [
            read_model(stage / "export", run.config) for stage in stages if (stage / "export" / SETTINGS).exists()
        ]
        models = sorted((saved for saved in models if saved.kind == kind), key=lambda saved: saved.folder == self.model)
        for saved in models:
            remove_scratch(saved.folder.parent)
            with _updating(saved.folder.parent):
                _requote(saved.folder.parent, eraser, describe if saved.folder == self.model else None)
        write_run_report(run, run.metrics)
        for table in run.path.glob("wandb/*/files/media/table/**/*.json"):
            table.unlink()
        with suppress(InputError), locked(run.path / RETRAINING) if (run.path / RETRAINING).is_dir() else nullcontext():
            shutil.rmtree(run.path / RETRAINING, ignore_errors=True)  # one that is still going erases when it ends
        for saved in models:
            with _updating(saved.folder.parent):
                _rewrite(saved, eraser)

    def _complete_copy(self, folder: Path, describe: Describe) -> None:
        """Of the old run's stages only the training curves are copied: their other files can quote a forgotten row."""
        source, run = self.run, RunFolder(folder)
        old = source.manifest
        new = {"format": FORMAT, "id": uuid.uuid4().hex[:12], "started": timestamp()}
        origins = [*old.get("taught", []), {"from": str(self.path), "id": old["id"]}] if holds_lessons(folder) else []
        write_json(folder / "run.json", {k: v for k, v in old.items() if k != "trained_as"} | new | {"taught": origins})
        experiment = source.config["name"].partition(", taught ")[0]  # under another name, `compare` keeps it apart
        write_text(
            folder / "config.yaml", to_yaml(source.config | {"name": f"{experiment}, taught {str(new['id'])[:6]}"})
        )
        metrics, sections = describe(run.main)
        write_sections(run.main, sections)
        write_json(run.main / DONE, metrics)
        if (curves := source.main / "history.json").exists():
            shutil.copyfile(curves, run.main / curves.name)
        write_run_report(run, metrics)
        write_json(folder / "metrics.json", metrics)

    def _config(self) -> dict[str, Any]:
        return self.run.config

    def _manifest(self) -> dict[str, Any]:
        return dict(self.run.manifest)


@contextmanager
def saving_model(folder: Path, kind: str, lessons: ModelFolder | None) -> Iterator[Path]:
    """Yield a scratch folder, whose files then become the model in `folder`. It was trained with the `lessons`."""
    is_retrained = lessons is not None and lessons.path == folder.resolve()
    if holds_lessons(folder) and not is_retrained:
        raise InputError(
            f"{folder} holds lessons, and is left as it is.\n"
            f"To train with them, give the DataModule lessons={str(folder)!r}."
        )
    if outer := _outer_folder(folder.resolve()):
        raise InputError(f"{folder} is a part of {outer}, and is left as it is. Name a new or empty folder.")
    if not (folder.name == "export" and RunFolder(folder.parent.parent).exists):  # the runner has claimed that one
        check_replaceable(folder, kind, (EVIDENCE, TUNED, LOG))
    with scratch_folder(folder.parent) as scratch:
        yield scratch
        folder.mkdir(exist_ok=True)
        if not is_retrained:
            (folder / LOG).unlink(missing_ok=True)  # all of its lessons were undone
            write_history(scratch, lessons.history() if lessons else History())
        for file in sorted(scratch.iterdir(), key=lambda file: (file.name == SETTINGS, file.name != EVIDENCE)):
            file.replace(folder / file.name)
        remove_old_files(folder)


def _outer_folder(model: Path) -> Path | None:
    """The finished run or the export whose model this is. That folder holds the model's lessons."""
    run = RunFolder(model.parent.parent)
    if model.name == "export" and run.finished and run.main == model.parent:
        return run.path
    return model.parent if model.name == "model" and (model.parent / EXPORT_MANIFEST).is_file() else None


def _updating(stage: Path) -> AbstractContextManager[None]:
    """Keeps the stage's hashes true, if it has any."""
    return recording(stage) if (stage / DIGESTS).exists() else nullcontext()


def _rewrite(saved: SavedModel, eraser: Eraser) -> None:
    if stored := eraser.from_model(read_stored(saved)):
        stored.write(saved.folder)
    if (saved.folder / EVIDENCE).exists():
        remove_old_files(saved.folder)


def _requote(stage: Path, eraser: Eraser, describe: Describe | None) -> None:
    """Keep a stage's figures and its other rows' predictions. Examples in its report go, or `describe` redoes them."""

    def is_figure(section: Section) -> bool:
        return isinstance(section, Series) or (isinstance(section, Table) and section.headline)

    sections = list(filter(is_figure, read_sections(stage)))
    if (stage / PREDICTIONS).exists():
        write_predictions(stage, eraser.from_predictions(read_predictions(stage)))
    if describe:
        with scratch_folder(stage) as scratch:
            sections += [section for section in describe(scratch)[1] if not is_figure(section)]
            if (predictions := scratch / PREDICTIONS).exists():
                predictions.replace(stage / PREDICTIONS)
            else:
                sections.append(Table(title="Examples and errors", note=NO_EXAMPLES, columns=[], rows=[]))
    write_sections(stage, sections)
