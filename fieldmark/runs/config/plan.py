"""A config, checked from end to end and turned into stages that are ready to build."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from lightning import LightningDataModule, LightningModule, Trainer
from pydantic import NonNegativeInt, PositiveInt
from typing_extensions import TypedDict

from fieldmark.io.errors import InputError, suggest
from fieldmark.io.imports import class_and_arguments
from fieldmark.runs.config.classes import (
    BUILT_IN,
    Name,
    check_call,
    check_callbacks,
    check_value,
    find_class,
    find_object,
)
from fieldmark.runs.config.keys import Config, stage_data
from fieldmark.runs.folder import find_latest

Action = Literal["fit", "validate", "test", "predict"]

RUNNERS_OWN = ("logger", "plugins", "default_root_dir", "enable_checkpointing")
ONE_FOR_ALL_STAGES = ("accelerator", "devices", "num_nodes")  # the stages share one process group


class WandbSettings(TypedDict):
    mode: Literal["auto", "online", "offline", "disabled", "off", False]
    project: str
    entity: str | None
    group: str | None
    tags: list[str]
    upload_data: bool


@dataclass(frozen=True)
class Stage:
    name: str
    is_main: bool
    module: type[LightningModule]
    model: dict[str, Any]
    datamodule: type[LightningDataModule]
    data: dict[str, Any]
    trainer: dict[str, Any]
    callbacks: list[tuple[type, dict[str, Any]]]  # the user's own, each with its arguments
    imported: list[Any]  # whatever else its settings name by a dotted path
    actions: list[Action]
    monitor: str | None
    mode: Literal["min", "max"]
    patience: int | None
    source: Path | None  # the run that it is taken from

    def metric_name(self, name: str) -> str:
        return name if self.is_main else f"{self.name}/{name}"

    def has_data_of(self, other: "Stage") -> bool:
        return self.datamodule is other.datamodule and self.data == other.data


def plan(config: Config, *, trusted: bool = True) -> list[Stage]:
    """Check every stage. Paths in the config's `data` become absolute, so that the saved config works from anywhere."""
    check_value(NonNegativeInt, config["seed"], "seed")
    config["wandb"] = check_value(WandbSettings, config["wandb"], "wandb")
    check_value(list[str], config.get("plots", []), "plots")
    config["main"] = config["main"] or list(config["stages"])[-1]
    if config["main"] not in config["stages"]:
        raise InputError(
            f"main: there is no stage '{config['main']}'. {suggest(str(config['main']), config['stages'])}"
        )
    return [_stage(config, name, trusted) for name in config["stages"]]


def _stage(config: Config, name: str, trusted: bool) -> Stage:
    stage, prefix = config["stages"][name], f"stages.{name}"

    def field(key: str, hint: Any) -> Any:
        return check_value(hint, stage[key], f"{prefix}.{key}")

    def key_in(section: str) -> Name:
        shared = config.get(section, {})
        return lambda key: f"{section}.{key}" if key in shared else f"{prefix}.{section}.{key}"

    module = find_class(field("module", str), LightningModule, f"{prefix}.module", trusted=trusted)
    datamodule = find_class(field("datamodule", str), LightningDataModule, f"{prefix}.datamodule", trusted=trusted)
    field("data", dict)
    data = check_call(datamodule, stage_data(config, stage), key_in("data"))
    for key, value in data.items():
        section = stage["data"] if key in stage["data"] else config["data"]
        if isinstance(value, Path):
            section[key] = str(value)
        elif isinstance(value, list) and value and isinstance(value[0], Path):
            section[key] = list(map(str, value))

    trainer = config["trainer"] | field("trainer", dict)
    callbacks = check_callbacks(trainer.pop("callbacks", None), key_in("trainer")("callbacks"), trusted=trusted)
    model = check_call(module, field("model", dict), key_in("model"))
    paths = {key: class_and_arguments(model.get(key), key)[0] for key in getattr(module, "imports", ())}
    imported = [find_object(path, key, trusted=trusted) for key, path in paths.items() if "." in str(path or "")]
    _check_trainer(trainer, stage, prefix, key_in("trainer"))

    source = field("from", Path | None)
    if source:
        source = find_latest(source).resolve()  # `latest` is about to name this run
        stage["from"] = str(source)

    return Stage(
        name=name,
        is_main=name == config["main"],
        module=module,
        model=model,
        datamodule=datamodule,
        data=data,
        trainer=trainer,
        callbacks=callbacks,
        imported=[*imported, *(kind for kind, _ in callbacks)],
        actions=field("actions", list[Action]),
        monitor=field("monitor", str | None),
        mode=field("mode", Literal["min", "max"]),
        patience=field("patience", PositiveInt | None),
        source=source,
    )


def _check_trainer(trainer: Config, stage: Config, prefix: str, full_key: Name) -> None:
    check_call(Trainer, trainer, full_key)
    for key in trainer:
        if key in RUNNERS_OWN:
            raise InputError(f"{full_key(key)} is the runner's to set. To turn W&B off: wandb.mode=disabled.")
        if key in ONE_FOR_ALL_STAGES and key in stage["trainer"]:
            raise InputError(f"{prefix}.trainer.{key}: all stages run on the same devices. Set trainer.{key}.")
    if any(word in trainer["strategy"] for word in ("spawn", "fork", "notebook")):
        raise InputError(f"trainer.strategy={trainer['strategy']} cannot keep its processes between stages. Use ddp.")
    precision = trainer["precision"]
    if precision in ("bf16-true", "16-true") and stage["module"] in BUILT_IN:
        mixed = precision.replace("true", "mixed")
        raise InputError(f"trainer.precision={precision} would round scores and the memory. Use {mixed}.")
