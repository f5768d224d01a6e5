"""Parsing the command line, and turning a user's mistake into a short message."""

import argparse
import errno
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version

from datamodules.io.errors import InputError
from fieldmark.cli import check, experiments, explain, qa
from fieldmark.terminal import plain


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fieldmark", description="Train and use models that show their evidence.")
    parser.add_argument("--version", action="version", version=version("fieldmark"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in (experiments, qa, explain, check):
        group.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    parser = build_parser()
    arguments, rest = parser.parse_known_args(argv)
    if rest:  # argparse stops collecting overrides at the first flag
        if not hasattr(arguments, "overrides") or any(text.startswith("-") for text in rest):
            parser.error(f"unrecognized arguments: {' '.join(rest)}")
        arguments.overrides += rest
    _set_up_output()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        arguments.command(arguments)
        sys.stdout.flush()
    except InputError as error:
        sys.exit(f"error: {plain(str(error))}")
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        advice = " Make room, then repeat the command; a run goes on with --resume." * (error.errno == errno.ENOSPC)
        sys.exit(f"error: {plain(f'{error.filename}: ') if error.filename else ''}{error.strerror or error}.{advice}")
    except KeyboardInterrupt:
        sys.exit(130)


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if not int(os.environ.get("RANK") or os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_PROCID") or 0):
            print("warning: " * (record.levelno > logging.INFO) + plain(record.getMessage()), file=sys.stderr)


def _set_up_output() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for package in ("fieldmark", "lightning_modules", "datamodules"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [_ToStderr()], False
        logger.setLevel(logging.INFO)
