"""What several commands have in common."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import Any

import fieldmark
from fieldmark.io.tables.text import ENCODING_VARIABLE
from fieldmark.runs.model_folder import ModelFolder


def add_command(commands: Any, name: str, function: Callable[[Namespace], None]) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(name, help=function.__doc__, description=function.__doc__)
    parser.set_defaults(command=function)
    parser.add_argument_group("reading files").add_argument(
        "--encoding",
        metavar="NAME",
        help=f"of text that is not Unicode, such as cp1250 (default: {ENCODING_VARIABLE}, or a guess that is printed)",
    )
    return parser


def add_inference_options(parser: ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda, cuda:1, mps, … (default: the best present)")
    parser.add_argument(
        "--precision",
        choices=["auto", "float32", "bfloat16", "float16", "int8"],
        help="the encoder's: auto is the device's fast path, and float32 turns that off (default: the run's, or auto)",
    )
    parser.add_argument("--json", action="store_true", help="print every result, one JSON object a line")


def hardware(arguments: Namespace) -> dict[str, Any]:
    return {"device": arguments.device, "precision": arguments.precision}


def count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def columns(text: str) -> dict[str, str]:
    parts = [part.partition("=") for part in text.split(",")]
    if not all(column for _, _, column in parts):
        raise ArgumentTypeError("write it as ROLE=NAME,ROLE=NAME")
    return {role.strip(): column.strip() for role, _, column in parts}


def add_model(parser: ArgumentParser, help: str = "a run, an export or a saved model") -> None:
    """For a command that opens a model of evidence with `load_model`."""
    parser.add_argument("run", metavar="MODEL", help=help)
    parser.add_argument("--trust", action="store_true", help="import the encoder of your own that the model names")
    add_inference_options(parser)


def load_model(arguments: Namespace, *kinds: str) -> Any:
    """A model of another kind is refused before anything loads."""
    ModelFolder.open(arguments.run, *kinds)
    return fieldmark.load(arguments.run, trust=arguments.trust, **hardware(arguments))
