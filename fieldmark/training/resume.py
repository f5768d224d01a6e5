"""What a run must share with the command that resumes it."""

import re
from pathlib import Path
from typing import Any

from datamodules.io.errors import InputError
from fieldmark.config.keys import NOT_SETTINGS, Config, flatten, merge, settings
from fieldmark.run_folder import RunFolder

MODEL_ARGUMENT = re.compile(r"(stages\.[^.]+\.)?model\.")


def resumed_config(run: RunFolder, command: Config) -> Config:
    """The run's own config, with the command's choice of what cannot change a result, such as W&B's mode.

    A key that the run lacks was added since it began, and is left to its constructor's default.
    """
    before, now = flatten(run.config), flatten(command)
    changed_by_user = command.get("origin", {}).get("changed", [])
    for key in settings(command) | settings(run.config):
        if key not in before:
            if key in changed_by_user:
                raise _refusal(run, f"it began without {key}")
        elif key not in now:
            if before[key] is not None and not MODEL_ARGUMENT.match(key):  # a model's argument may have been renamed
                raise _refusal(run, f"{key} was {before[key]!r} and is now not set")
        elif not _agree(key, before[key], now[key]):
            raise _refusal(run, f"{key} was {before[key]!r} and is now {now[key]!r}")

    config = merge(run.config, {}) | {key: command[key] for key in NOT_SETTINGS if key in command}
    for name, stage in config["stages"].items():
        stage["from"] = command["stages"][name]["from"] or stage["from"]
    return config


def check_inputs(run: RunFolder, inputs: dict[str, Any]) -> None:
    """Refuse if a data hash or a model's revision is not the one that the run recorded."""
    now = flatten(inputs)
    for key, value in flatten(run.manifest["inputs"]).items():
        if now.get(key) != value:
            raise InputError(
                f"Cannot resume {run.path}: its input {key.partition('.')[2]} has changed since the run began. "
                "Restore it, or choose another --out."
            )


def _agree(key: str, before: Any, now: Any) -> bool:
    if before == now:
        return True
    if key.endswith("precision") and now == "auto":
        return True
    return isinstance(before, str) and isinstance(now, str) and Path(before).absolute() == Path(now)


def _refusal(run: RunFolder, reason: str) -> InputError:
    return InputError(f"Cannot resume {run.path}: {reason}. Repeat the first command, or choose another --out.")
