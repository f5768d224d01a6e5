"""One stage's work: its Trainer's actions, and the named steps after them."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from lightning import LightningModule, Trainer

from fieldmark.config.components import find_report
from fieldmark.training.checkpoints import best_checkpoint, load_weights, resume_point
from fieldmark.training.hooks import HasSummary
from fieldmark.training.prepare import PreparedStage
from fieldmark.training.ranks import Ranks
from lightning_modules.sections import write_sections
from lightning_modules.stage import StageModule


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
    if isinstance(module, StageModule):
        module.inputs = {name: run / writer for name, writer in reads.items()}


def merge_results(results: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Lightning gives one mapping for each DataLoader."""
    return {name: float(value) for result in results for name, value in result.items()}


def _finish(module: LightningModule, folder: Path) -> dict[str, float]:
    """Export the model, and write its results and its part of the report. Returns its summary."""
    folder.mkdir(exist_ok=True)
    if isinstance(module, StageModule):
        module.export(folder)
        module.write_results(folder)
    report = find_report(module)
    if report and (sections := report(module)):
        write_sections(folder, sections)
    return dict(module.summary) if isinstance(module, HasSummary) else {}
