"""The one runner. It knows stages, and no model."""

import gc
import logging
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from lightning import LightningDataModule, LightningModule, Trainer, seed_everything

from datamodules.io.errors import InputError
from datamodules.io.files import existing, seed_from, write_json
from fieldmark.config.components import find_report
from fieldmark.config.compose import Config, override
from fieldmark.config.plan import Stage, plan
from fieldmark.report.run import run_sections, write_run_report
from fieldmark.run_folder import RunFolder
from fieldmark.training.checkpoints import read_checkpoint, resume_point
from fieldmark.training.ranks import Ranks
from fieldmark.training.resume import resumed_config
from fieldmark.training.start import claim, resumed
from fieldmark.training.tracking import Tracker
from fieldmark.training.trainer import build_trainer
from lightning_modules.sections import write_sections
from lightning_modules.stage import StageModule

log = logging.getLogger(__name__)


def run(config: Config, out: Path | None = None, *, resume: bool = False, overwrite: bool = False) -> RunFolder | None:
    """Check everything, then run the stages that are not done. Only the first rank gets the folder back."""
    out = resumed(config, out) if resume else out
    stages = plan(config)
    if resume and out and RunFolder(out).exists:
        config = resumed_config(RunFolder.open(out, finished=False), config)
        stages = plan(config)
    seed = config["seed"]
    trainers = [build_trainer(stage, Path(), seed) for stage in stages]
    for stage in stages:
        _check_files(stage)
    data = _datamodules(stages)
    inputs = {name: _provenance(datamodule) for name, datamodule in data.items()}
    modules = {stage.name: _build(stage, seed) for stage in stages}
    inputs = {name: inputs[name] | _provenance(module) for name, module in modules.items()}

    writers = _writers(modules)

    ranks = Ranks(trainers[0], stages[0].trainer["accelerator"])
    folder = RunFolder(ranks.once(lambda: claim(config, inputs, out, resume=resume, overwrite=overwrite)))
    if ranks.once(lambda: folder.finished):
        log.info(f"{folder.path} has already finished.")
        return folder if ranks.is_first else None

    tracker = Tracker(config, folder, ranks.is_first)
    try:
        metrics: dict[str, float] = {}
        for stage in stages:
            here = folder.path / stage.name
            if stage.source:
                ranks.once(partial(_take, stage.source / stage.name, here))
            if (measured := ranks.once(partial(folder.stage_metrics, stage.name))) is None:
                seed_everything(seed_from(seed, stage.name), verbose=False)
                trainer = build_trainer(stage, here, seed, tracker.logger(stage.name))
                module = modules.pop(stage.name)
                if isinstance(module, StageModule):
                    module.inputs = {name: folder.path / writer for name, writer in writers[stage.name].items()}
                measured = _act(stage, trainer, module, data.pop(stage.name), ranks)
                measured |= ranks.once(partial(_finish, module, here))
                ranks.once(partial(write_json, here / "done.json", measured))
                del trainer, module
                gc.collect()  # a Trainer and its module refer to each other, and can hold gigabytes
            metrics |= {stage.metric_name(name): value for name, value in measured.items()}
        if ranks.is_first:
            write_run_report(folder, metrics)
            tracker.publish(metrics, run_sections(folder))
            write_json(folder.path / "metrics.json", metrics)
    finally:
        tracker.close(failed=not folder.finished)
    return folder if ranks.is_first else None


def test(folder: RunFolder, overrides: Sequence[str], *, trusted: bool = False) -> dict[str, float] | None:
    """Score a finished run's main stage, as `overrides` of its data and trainer say. The run is only read."""
    main = folder.config["main"]
    if fixed := [text for text in overrides if not text.startswith(("data.", "trainer."))]:
        raise InputError(f"{fixed[0]}: a finished run's model is fixed. Only data.* and trainer.* can be overridden.")
    config: Config = folder.config | {"stages": {main: folder.config["stages"][main]}}
    # The hardware that trained the run is no part of it.
    config["trainer"] = {"accelerator": "auto", "devices": 1, "strategy": "auto", "precision": "32-true"}
    override(config, overrides)
    (stage,) = plan(config, trusted=trusted)
    module = _build(stage, config["seed"], restore=folder.main)
    with tempfile.TemporaryDirectory() as scratch:
        trainer = build_trainer(stage, Path(scratch), config["seed"])
        ranks = Ranks(trainer, stage.trainer["accelerator"])
        metrics = _merged(trainer.test(module, stage.datamodule(**stage.data), verbose=False))
    return metrics if ranks.is_first else None


def _datamodules(stages: Sequence[Stage]) -> dict[str, LightningDataModule]:
    """Stages that ask for the same data share one DataModule, so its files are read once."""
    built: dict[str, LightningDataModule] = {}
    for stage in stages:
        twin = next(other for other in stages if (other.datamodule, other.data) == (stage.datamodule, stage.data))
        built[stage.name] = stage.datamodule(**stage.data) if twin is stage else built[twin.name]
    return built


def _act(
    stage: Stage, trainer: Trainer, module: LightningModule, data: LightningDataModule, ranks: Ranks
) -> dict[str, float]:
    checkpoints = Path(trainer.default_root_dir) / "checkpoints"
    metrics: dict[str, float] = {}
    loggers = trainer.loggers
    for action in stage.actions:
        trainer.loggers = loggers if action == "fit" else []  # curves come from training; the rest is the summary
        if action == "fit":
            trainer.fit(module, datamodule=data, ckpt_path=ranks.once(lambda: resume_point(checkpoints)))
            if best := ranks.once(lambda: _best(checkpoints)):
                module.load_state_dict(read_checkpoint(best)["state_dict"])
        elif action == "predict":
            trainer.predict(module, datamodule=data, return_predictions=False)
        else:
            metrics |= _merged(getattr(trainer, action)(module, datamodule=data, verbose=False))
    return metrics


def _finish(module: LightningModule, folder: Path) -> dict[str, float]:
    """The steps after a stage's actions. Returns its summary."""
    if isinstance(module, StageModule):
        module.export(folder)
        module.write_results(folder)
    if (report := find_report(module)) and (sections := report(module)):
        write_sections(folder, sections)
    return dict(getattr(module, "summary", {}))


def _writers(modules: Mapping[str, LightningModule]) -> dict[str, dict[str, str]]:
    """For each stage, the earlier stage that writes each thing that it reads."""
    written: dict[str, str] = {}
    writers = {}
    for stage, module in modules.items():
        reads, writes = (module.reads, module.writes) if isinstance(module, StageModule) else ((), ())
        if absent := [name for name in reads if name not in written]:
            raise InputError(f"The stage '{stage}' reads '{absent[0]}', which no earlier stage writes.")
        writers[stage] = {name: written[name] for name in reads}
        written |= dict.fromkeys((stage, *writes), stage)
    return writers


def _build(stage: Stage, seed: int, restore: Path | None = None) -> LightningModule:
    """The stage's module: fresh, or trained as in the folder `restore`."""
    seed_everything(seed_from(seed, stage.name), verbose=False)
    if restore and (from_export := getattr(stage.module, "from_export", None)):
        return from_export(restore, **stage.model)
    module = stage.module(**stage.model)
    if restore:
        checkpoint = _best(restore / "checkpoints") or existing(restore / "checkpoints" / "last.ckpt")
        module.load_state_dict(read_checkpoint(checkpoint)["state_dict"])
    return module


def _best(checkpoints: Path) -> Path | None:
    return best if (best := checkpoints / "best.ckpt").exists() else None


def _merged(results: Sequence[Any]) -> dict[str, float]:
    return {name: float(value) for result in results for name, value in result.items()}


def _provenance(part: object) -> dict[str, Any]:
    return dict(getattr(part, "provenance", dict)())


def _check_files(stage: Stage) -> None:
    if stage.source and RunFolder.open(stage.source, finished=False).stage_metrics(stage.name) is None:
        raise InputError(f"stages.{stage.name}.from: {stage.source} has no finished stage '{stage.name}'.")
    if not hasattr(stage.datamodule, "provenance"):  # one that has it reads its files then, with messages of its own
        for value in stage.data.values():
            if isinstance(value, Path):
                existing(value)


def _take(source: Path, target: Path) -> None:
    """Copy a finished stage from another run, its done marker last."""
    if not (target / "done.json").exists():
        shutil.copytree(source, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns("done.json"))
        shutil.copy(source / "done.json", target)
