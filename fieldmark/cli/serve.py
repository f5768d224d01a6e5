"""The command that serves a model."""

import math
import os
import re
import secrets
import sys
from argparse import ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from fieldmark.cli.options import add_command, add_model, count, hardware
from fieldmark.cli.output import set_up_output
from fieldmark.faq.inbox import Inbox
from fieldmark.io.errors import InputError
from fieldmark.report.terminal import plain, print_json
from fieldmark.runs.folder import LATEST
from fieldmark.runs.model_folder import TAUGHT_KINDS, ModelFolder
from fieldmark.serve.settings import Settings

TOKEN = "FIELDMARK_TOKEN"
KEEP_DAYS = 30.0


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "serve", serve)
    add_model(parser)
    parser.add_argument("--port", type=_port, default=8000, metavar="N", help="0 takes a free one (default: 8000)")
    parser.add_argument("--host", default="127.0.0.1", metavar="H", help="0.0.0.0 lets other machines in")
    parser.add_argument("--workers", type=count, default=1, metavar="N", help="processes, each with its own model")
    parser.add_argument("--inbox", action="store_true", help="store the messages that an FAQ does not answer")
    parser.add_argument("--keep-days", type=_days, metavar="N", help=f"in the inbox (default: {KEEP_DAYS:g})")
    parser.add_argument(
        "--allow-origin",
        type=_origin,
        action="append",
        default=[],
        metavar="https://NAME",
        help="a site whose pages may call the server, or a proxy's own address",
    )


def serve(arguments: Namespace) -> None:
    """answer over HTTP, with a page on which to ask, see why, and correct the model"""
    if arguments.keep_days and not arguments.inbox:
        raise InputError("--keep-days is how long the inbox keeps a message. Add --inbox.")
    folder = ModelFolder.open(arguments.run, *TAUGHT_KINDS)
    if arguments.inbox and folder.saved().kind != "faq":
        raise InputError("Only an FAQ leaves messages unanswered, so only an FAQ has an inbox. Leave --inbox out.")
    given = os.environ.get(TOKEN, "").strip()
    if given and not re.fullmatch(r"[!-~]+", given):
        raise InputError(f"{TOKEN} must fit in a header: ASCII letters, digits and signs, with no spaces.")
    named = Path(os.path.normpath(Path(arguments.run).expanduser().absolute()))
    # A link is followed when it moves, except `latest`, which any later experiment moves.
    is_followed = named.name != LATEST and named.resolve() == folder.path
    settings = Settings(
        named if is_followed else folder.path,
        given or secrets.token_urlsafe(24),
        arguments.host,
        tuple(arguments.allow_origin),
        (arguments.keep_days or KEEP_DAYS) if arguments.inbox else None,
        trust=arguments.trust,
        **hardware(arguments),
    )
    os.environ["TQDM_DISABLE"] = "1"
    from fieldmark.serve.running import listen, run

    listener = listen(arguments.host, arguments.port)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(arguments.host, arguments.host)
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
    address += "" if given else f"#token={settings.token}"
    run(settings, listener, arguments.workers, set_up_output, lambda: _announce(arguments, settings, address))


def _announce(arguments: Namespace, settings: Settings, address: str) -> None:
    if arguments.json:
        print_json([{"address": address}])
    else:
        print(f"Open {address}")
    sys.stdout.flush()
    notes = [f"Serving {settings.model}. Lessons are saved there. Ctrl-C stops."]
    notes.append("Anyone with that address can teach." if "#" in address else f"The page asks for your {TOKEN}.")
    if settings.keep_days:
        notes.append(f"Unanswered messages are kept for {settings.keep_days:g} days, in {Inbox(settings.model).path}")
    print("\n".join(map(plain, notes)), file=sys.stderr)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"'{text}' is not a number from 0 to 65535")
    return int(text)


def _days(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text) or not 0 < float(text) < math.inf:
        raise ArgumentTypeError(f"'{text}' is not a number above 0")
    return float(text)


def _origin(text: str) -> str:
    if not (found := re.fullmatch(r"(https?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d+)?)/?", text.lower())):
        raise ArgumentTypeError("give a site's address with no path, as in https://help.example.com")
    return found[1]
