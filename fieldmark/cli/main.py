"""Parsing the command line, and turning a user's mistake into a short message."""

import argparse
import errno
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from fieldmark.cli.output import set_up_output
from fieldmark.io.errors import InputError
from fieldmark.io.tables.text import reading_as
from fieldmark.report.terminal import plain

GROUPS = ("experiments", "answers", "lessons", "serve", "audit", "explain", "check")  # the files here that add commands


def build_parser(command: str | None = None) -> argparse.ArgumentParser:
    """With a `command`, the groups after its own are left out, which saves importing them."""
    parser = argparse.ArgumentParser(prog="fieldmark", description="Train and use models that show their evidence.")
    parser.add_argument("--version", action="version", version=version("fieldmark"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in GROUPS:
        import_module(f"fieldmark.cli.{group}").add_commands(commands)
        if command in commands.choices:
            break
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    parser = build_parser(argv[0] if argv else None)
    arguments, rest = parser.parse_known_args(argv)
    if rest:  # argparse stops collecting optional words at the first flag
        is_plain = not any(text.startswith("-") for text in rest)
        if is_plain and hasattr(arguments, "overrides"):
            arguments.overrides += rest
        elif is_plain and len(rest) == 1 and hasattr(arguments, "undo") and not arguments.file:
            arguments.file = rest[0]  # as in `teach MODEL --forget FILE`
        elif len(rest) == 1 and (is_plain or rest == ["-"]) and getattr(arguments, "question", "") is None:
            arguments.question = rest[0]  # as in `ask MODEL --json TEXT`
        else:
            parser.error(f"unrecognized arguments: {' '.join(rest)}")
    set_up_output()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with reading_as(arguments.encoding):
            arguments.command(arguments)
        sys.stdout.flush()
    except InputError as error:
        sys.exit(f"error: {plain(str(error))}")
    except ModuleNotFoundError as error:  # as where only an export's few packages were installed
        sys.exit(f"error: This needs the package {error.name}, which is not installed.")
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        sys.exit(f"error: {plain(_describe(error))}")
    except KeyboardInterrupt:
        sys.exit(130)


def _describe(error: OSError) -> str:
    message = f"{error.strerror or error}."
    if error.filename:
        message = f"{error.filename}: {message}"
    if error.errno == errno.ENOSPC:
        message += " Make room, then repeat the command; a run goes on with --resume."
    return message
