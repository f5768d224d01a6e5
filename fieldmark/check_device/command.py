"""Which set-ups this machine has, and the table of how each model fares on them."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch

from fieldmark.check_device.cases import CASES, Unavailable
from fieldmark.check_device.trial import PRECISIONS, REFERENCE, Setup, TrialResult, Trials
from fieldmark.cli.options import count
from fieldmark.encoders.pretrained import pick_device
from fieldmark.io.errors import InputError

CPU_PROCESSES = 2  # stand for "all devices" on a CPU
ROW = "{:<15}{:<13}{:<11}{:<8}{:<12}{:<11}{}"


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parser().parse_args(argv)
    try:
        device = pick_device(arguments.accelerator)
    except InputError as error:
        sys.exit(f"error: {error}")
    print(_describe(device, is_chosen=bool(arguments.accelerator)), end="\n\n")

    from transformers.utils import logging

    logging.disable_progress_bar()
    folder = Path(tempfile.mkdtemp(prefix="fieldmark-check-device-"))
    try:
        failures = _print_table(arguments, device, folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    if failures:
        sys.exit("\n" + "\n".join(failures) + f"\n{len(failures)} failed. The runs and their logs are in {folder}.")
    shutil.rmtree(folder, ignore_errors=True)
    print("\nNothing failed." + " No GPU was checked." * (device.type == "cpu"))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m fieldmark.check_device",
        description="Train, test and use a tiny version of each model on your GPUs, and compare with the CPU.",
    )
    parser.add_argument("--accelerator", metavar="NAME", help="cuda, mps or cpu (default: the best present)")
    parser.add_argument("--models", nargs="+", choices=CASES, default=list(CASES), help="(default: all)")
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=list(PRECISIONS), help="(default: all)")
    parser.add_argument("--devices", nargs="+", type=count, metavar="N", help="how many at once (default: 1, and all)")
    return parser


def _describe(device: torch.device, *, is_chosen: bool) -> str:
    if device.type == "cuda":
        return f"torch {torch.__version__} on {_device_count(device)} × {torch.cuda.get_device_name()}."
    if device.type != "cpu" or is_chosen:
        return f"torch {torch.__version__} on {device.type}."
    has_cuda = torch.backends.cuda.is_built()
    hint = "check `nvidia-smi` and CUDA_VISIBLE_DEVICES" if has_cuda else "install a build of torch for it"
    return (
        f"torch {torch.__version__} finds no GPU. If this machine has one, {hint}.\n"
        f"Checking the CPU alone, with {CPU_PROCESSES} processes in place of several devices."
    )


def _device_count(device: torch.device) -> int:
    return CPU_PROCESSES if device.type == "cpu" else torch.get_device_module(device).device_count()


def _why_skipped(setup: Setup) -> str | None:
    if setup.accelerator == "cpu" and setup.precision == "fp16":
        return "Lightning has no 16-mixed on a CPU"
    if setup.accelerator == "cuda" and setup.precision == "bf16":
        return None if torch.cuda.is_bf16_supported(including_emulation=False) else "this GPU has no bf16"
    return None


def _print_table(arguments: argparse.Namespace, device: torch.device, folder: Path) -> list[str]:
    """Prints each row as it is ready. Returns what failed."""
    counts = arguments.devices or sorted({1, _device_count(device)})
    setups = [Setup(device.type, devices, precision) for devices in counts for precision in arguments.precisions]
    failures = []
    print(ROW.format("model", "devices", "precision", "metric", "on the CPU", "score gap", "result"), flush=True)
    for model in arguments.models:
        (folder / model).mkdir(exist_ok=True)
        try:
            trials = Trials(CASES[model](folder / model), folder / model)
        except Unavailable as reason:
            print(ROW.format(model, "", "", *_figures(TrialResult()), f"skipped: {reason}"), flush=True)
            continue
        for setup in setups:
            skipped = _why_skipped(setup)
            trial = TrialResult() if skipped else trials.run(setup)
            result = f"skipped: {skipped}" if skipped else _verdict(setup, trial)
            devices = f"{setup.devices} × {setup.accelerator}"
            print(ROW.format(model, devices, setup.precision, *_figures(trial), result), flush=True)
            if trial.failure:
                failures.append(f"{model} on {devices} in {setup.precision}: {trial.failure}")
    return failures


def _verdict(setup: Setup, trial: TrialResult) -> str:
    if trial.failure:
        return "FAILED"
    return "the reference" if setup == REFERENCE else "ok"


def _figures(trial: TrialResult) -> list[str]:
    if trial.metric is None:
        return ["", "", ""]
    return [f"{trial.metric:.3f}", f"{trial.cpu_metric:.3f}", f"{trial.score_gap:.1e}"]
