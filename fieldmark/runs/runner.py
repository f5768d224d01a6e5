"""The one runner. It knows stages, and no model."""

import gc
import logging
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path

from lightning import LightningModule, Trainer, seed_everything

from fieldmark.evidence.lessons import LOG, read_history, writing_lessons
from fieldmark.io.errors import InputError
from fieldmark.io.files import existing, seed_from, write_json
from fieldmark.io.tables.text import reading_as
from fieldmark.report.sections import write_sections
from fieldmark.runs import reuse, slurm
from fieldmark.runs.checkpoints import best_checkpoint, load_weights, resume_point
from fieldmark.runs.config.classes import BUILT_IN
from fieldmark.runs.config.keys import Config, override
from fieldmark.runs.config.plan import Stage, plan
from fieldmark.runs.folder import RETRAINING, RunFolder, find_latest, runs_of
from fieldmark.runs.model_folder import ModelFolder
from fieldmark.runs.prepare import DeclaredStage, HasSummary, PreparedStage, RestoresFromExport, build_module, prepare
from fieldmark.runs.ranks import Ranks, check_launcher
from fieldmark.runs.report import run_sections, write_run_report
from fieldmark.runs.resume import find_resumable, reopen_damaged, resumed_config
from fieldmark.runs.stage_files import DONE, recording, start_record
from fieldmark.runs.start import claim, new_manifest, replace_run, run_to_replace
from fieldmark.runs.tracking import Tracker
from fieldmark.runs.trainer import build_trainer

log = logging.getLogger(__name__)

ANY_MACHINE = {"accelerator": "auto", "devices": 1, "strategy": "auto", "precision": "32-true"}


def run(config: Config, out: Path | None = None, *, resume: bool = False, overwrite: bool = False) -> RunFolder | None:
    """Check everything, then run the stages that are not done. Only the first rank gets the folder back.

    If `out` is the run whose lessons are trained with, the new run is made inside it, and replaces it once finished.
    Until then the old one can be used and taught.
    """
    with slurm.requeue_on_signal(out or runs_of(config["name"])):
        return _run(config, out, resume, overwrite)


def _run(config: Config, out: Path | None, resume: bool, overwrite: bool) -> RunFolder | None:
    stages = plan(config)
    lessons = _lessons_of(config)
    if replaced := run_to_replace(out, lessons, may_overwrite=resume or overwrite):
        out, overwrite = replaced.path / RETRAINING, True
    if begun := find_resumable(config, out, resume=resume):
        out, resume = begun.path, True
        config = resumed_config(begun, config)
        stages = plan(config)
    seed = config["seed"]
    trainer, *_ = (build_trainer(stage, Path(), seed) for stage in stages)  # each checks its own arguments
    check_launcher(trainer)
    with begun.reading() if begun else nullcontext():
        prepared = _prepare(stages, seed, out, begun)
        manifest = new_manifest(seed, prepared)
    with (
        reading_as(manifest["encoding"]),
        ExitStack() as held,
        Ranks(trainer, stages[0].trainer["accelerator"]) as ranks,
    ):
        claimed = claim(config, manifest, out, resume=resume, overwrite=overwrite)
        folder = RunFolder(ranks.once(lambda: held.enter_context(claimed).path))
        ranks.once(partial(reopen_damaged, folder, prepared))
        if ranks.once(lambda: folder.finished):
            log.info(f"{folder.path} has already finished.")
        else:
            tracker = Tracker(config, folder, ranks.is_first, (replaced or folder).path)
            held.push(lambda failure, *_: tracker.close(failed=failure is not None))
            metrics = _run_stages(prepared, seed, folder, tracker, ranks)
            if ranks.is_first:
                _finish_run(folder, metrics, tracker, None if replaced else lessons)
        if replaced and ranks.is_first:
            replace_run(replaced, folder)
    return RunFolder((replaced or folder).path) if ranks.is_first else None


def _lessons_of(config: Config) -> Path | None:
    """The folder whose lessons a built-in DataModule is given."""
    stages = config["stages"].values()
    is_built_in = any(stage["datamodule"] in BUILT_IN and not stage.get("own_data") for stage in stages)
    named = config["data"].get("lessons")
    return find_latest(named) if named and (is_built_in or (find_latest(named) / LOG).exists()) else None


def _finish_run(run: RunFolder, metrics: dict[str, float], tracker: Tracker, lessons: Path | None) -> None:
    """`metrics.json` is written last, since it marks the run as finished."""
    if lessons and not read_history(run.path):
        with writing_lessons(run.path) as own:  # even an empty log, so that the run does not depend on the other
            own.start(ModelFolder.open(lessons).history())
    write_run_report(run, metrics)
    tracker.publish(metrics, run_sections(run))
    write_json(run.path / "metrics.json", metrics)


def test(folder: RunFolder, overrides: Sequence[str], *, trusted: bool = False) -> dict[str, float] | None:
    """Score a finished run's main stage, as `overrides` of its data and trainer say. The run is only read."""
    for text in overrides:
        if not text.startswith(("data.", "trainer.")):
            raise InputError(f"{text}: a finished run's model is fixed. Only data.* and trainer.* can be overridden.")
    main = folder.config["main"]
    config: Config = folder.config | {"stages": {main: folder.config["stages"][main]}, "trainer": dict(ANY_MACHINE)}
    if _lessons_of(config):  # the model has its lessons, and the test file is taken as it is
        config["data"] = config["data"] | {"lessons": None}
    override(config, overrides)
    (stage,) = plan(config, trusted=trusted)
    with folder.reading(), tempfile.TemporaryDirectory() as scratch:
        trainer = build_trainer(stage, Path(scratch), config["seed"])
        check_launcher(trainer)
        module = _restore(stage, config["seed"], folder)
        with Ranks(trainer, stage.trainer["accelerator"]) as ranks:
            metrics = merge_results(trainer.test(module, stage.datamodule(**stage.data), verbose=False))
    return metrics if ranks.is_first else None


def _prepare(stages: Sequence[Stage], seed: int, out: Path | None, begun: RunFolder | None) -> dict[str, PreparedStage]:
    """Build the stages, and check those that are still to be taken from other runs."""
    sources = {}
    for stage in stages:
        if stage.source is None or (begun and (begun.path / stage.name / DONE).exists()):
            continue
        if out and stage.source.resolve() == out.resolve():
            raise InputError(f"stages.{stage.name}.from is the run's own folder. Choose another --out.")
        sources[stage.name] = reuse.open_source(stage.source, stage.name)
    prepared = prepare(stages, seed)
    for name, source in sources.items():
        reuse.check_origin(prepared[name], source, prepared)
    return prepared


def _run_stages(
    waiting: dict[str, PreparedStage], seed: int, folder: RunFolder, tracker: Tracker, ranks: Ranks
) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for name in list(waiting):
        stage = waiting[name].stage
        measured = _complete(waiting.pop(name), seed, folder, tracker, ranks)
        metrics |= {stage.metric_name(metric): value for metric, value in measured.items()}
        gc.collect()  # a Trainer and its module refer to each other, and can hold gigabytes
    return metrics


def _complete(prepared: PreparedStage, seed: int, run: RunFolder, tracker: Tracker, ranks: Ranks) -> dict[str, float]:
    """The stage's metrics. Unless it is done, it is taken from its source, or else run."""
    stage = prepared.stage
    folder = run.path / stage.name
    if stage.source:
        ranks.once(partial(reuse.take, stage.source, stage.name, folder))
    metrics = ranks.once(partial(run.stage_metrics, stage.name))
    if metrics is None:
        seed_everything(seed_from(seed, stage.name), verbose=False)
        trainer = build_trainer(stage, folder, seed, tracker.logger(stage.name))
        ranks.once(partial(start_record, folder))
        metrics = run_stage(prepared, trainer, folder, ranks)
        ranks.once(partial(write_json, folder / DONE, metrics))
    return metrics


def _restore(stage: Stage, seed: int, run: RunFolder) -> LightningModule:
    """The run's main module, trained."""
    if issubclass(stage.module, RestoresFromExport):
        seed_everything(seed_from(seed, stage.name), verbose=False)
        return stage.module.from_export(run.main, **stage.model)
    module = build_module(stage, seed)
    give_inputs(module, run.manifest.get("reads", {}).get(stage.name, {}), run.path)
    load_weights(module, best_checkpoint(run.main) or existing(run.main / "checkpoints" / "last.ckpt"))
    return module


def run_stage(prepared: PreparedStage, trainer: Trainer, folder: Path, ranks: Ranks) -> dict[str, float]:
    """Run the stage in `folder`, beside those of the earlier stages. Returns its metrics."""
    module, data = prepared.module, prepared.data
    give_inputs(module, prepared.reads, folder.parent)
    checkpoint = ranks.once(partial(resume_point, folder))
    loggers = trainer.loggers
    metrics: dict[str, float] = {}
    for action in prepared.stage.actions:
        trainer.loggers = loggers if action == "fit" else []  # curves come from training; the rest is the summary
        match action:
            case "fit":
                trainer.fit(module, datamodule=data, ckpt_path=checkpoint)
                if best := ranks.once(partial(best_checkpoint, folder)):
                    load_weights(module, best)
            case "validate":
                metrics |= merge_results(trainer.validate(module, datamodule=data, verbose=False))
            case "test":
                metrics |= merge_results(trainer.test(module, datamodule=data, verbose=False))
            case "predict":
                trainer.predict(module, datamodule=data, return_predictions=False)
    return metrics | ranks.once(partial(_finish, module, folder))


def give_inputs(module: LightningModule, reads: Mapping[str, str], run: Path) -> None:
    if isinstance(module, DeclaredStage):
        module.inputs = {name: run / writer for name, writer in reads.items()}


def merge_results(results: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Lightning gives one mapping for each DataLoader."""
    return {name: float(value) for result in results for name, value in result.items()}


def _finish(module: LightningModule, folder: Path) -> dict[str, float]:
    """Export the model, and write its results and its part of the report. Returns its summary."""
    folder.mkdir(exist_ok=True)
    with recording(folder):
        if isinstance(module, DeclaredStage):
            module.export(folder)
            module.write_results(folder)
            if sections := module.sections():
                write_sections(folder, sections)
    return dict(module.summary) if isinstance(module, HasSummary) else {}
