"""The command that ships a QA or FAQ run: export."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import fieldmark
from fieldmark.api.exporting import PRECISIONS
from fieldmark.cli.options import add_command
from fieldmark.report.terminal import say


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "export", export)
    parser.add_argument("run", metavar="RUN", help="a finished QA or FAQ run's folder")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    parser.add_argument(
        "--precision", choices=PRECISIONS, help="the encoders' (default: int8 where the run uses it, else float32)"
    )
    parser.add_argument("--encoder", help="the sentence encoder for `rank --answers` (default: that of qa/faq)")


def export(arguments: Namespace) -> None:
    """write a folder that rank, ask and teach take in a run's place, offline and without torch"""
    out = fieldmark.export(arguments.run, arguments.out, precision=arguments.precision, encoder=arguments.encoder)
    size = sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
    say(f"The export is {out} ({size / 1e6:,.0f} MB). It holds the text of the run's rows.")
