"""The command that checks captions."""

import os
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, get_args

from fieldmark.api import captions as api
from fieldmark.captions.checkers import DEFAULT_TAGGER
from fieldmark.captions.verdicts import CaptionVerdict, Checked, CheckedClaim, CheckedPhrase, CheckedRow, verdict_line
from fieldmark.cli.options import add_command, add_inference_options, columns, count, hardware
from fieldmark.io.caption_files.read import CAPTION_SUFFIXES
from fieldmark.io.errors import InputError
from fieldmark.report.terminal import print_json, say
from fieldmark.text.tagger import Tagger

FILE_OPTIONS = ("images", "kept", "drop_below", "only_supported", "decisions", "devices")
LONGEST_NAME = 300  # characters that are printed; an image cell may hold a whole data URL


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "check", check)
    parser.add_argument("image", nargs="?", metavar="IMAGE")
    parser.add_argument("caption", nargs="?", metavar="CAPTION", help="the text, or a .txt file that holds it")
    parser.add_argument("--threshold", type=float, default=0.5, help="support no score below this (default 0.5)")
    parser.add_argument("--out", type=Path, metavar="PATH", help="a picture, or with --file an .html review page")
    add_inference_options(parser)

    many = parser.add_argument_group("many captions")
    many.add_argument(
        "--file", type=Path, help="a table, COCO's JSON, or a folder of photos with metadata or with .txt files"
    )
    many.add_argument("--images", type=Path, metavar="DIR", help="the photos' folder (default: that of --file)")
    many.add_argument("--columns", type=columns, metavar="image=NAME,…", help="the table's names for image and caption")
    many.add_argument(
        "--kept", type=Path, metavar="PATH", help="write the rows that are not doubted, in the input's format"
    )
    many.add_argument(
        "--drop-below", type=float, metavar="SCORE", help="doubt scores below this (default: the checker's own cut)"
    )
    many.add_argument("--only-supported", action="store_true", help="keep no row that is unsure or not judged")
    many.add_argument(
        "--decisions", type=Path, metavar="FILE", help="with --kept: follow what a review page saved, and check nothing"
    )
    many.add_argument("--devices", type=count, metavar="N", help="share the photos among this many devices")

    models = parser.add_argument_group("models")
    models.add_argument(
        "--quick", action="store_true", help="let the grounder judge objects and colours alone, with no verifier"
    )
    models.add_argument("--run", help="a finished run or a saved model, in place of the pretrained models")
    models.add_argument(
        "--verifier",
        metavar="NAME",
        help="the vision-language model that judges each claim: a Hugging Face name or a folder (default: BLIP-VQA)",
    )
    models.add_argument("--grounder", metavar="NAME", help="the OWL-ViT that finds boxes")
    models.add_argument("--matcher", metavar="NAME", help="the SigLIP that gives a second opinion on a whole caption")
    models.add_argument(
        "--tagger",
        choices=get_args(Tagger),
        default=DEFAULT_TAGGER,
        help="spaCy's model; with --quick, lexicon uses the word lists alone",
    )


def check(arguments: Namespace) -> None:
    """say whether a caption is true of its photo, and which words are wrong"""
    if arguments.file and arguments.image is None:
        return _apply_decisions(arguments) if arguments.decisions else _check_file(arguments)
    if arguments.file or arguments.caption is None:
        raise InputError('Give a photo and its caption, as in `check cat.jpg "A cat."`, or else --file.')
    for name in FILE_OPTIONS:
        if getattr(arguments, name) is not None and getattr(arguments, name) is not False:
            raise InputError(f"--{name.replace('_', '-')} goes with --file.")
    record = api.check(arguments.image, _text_or_path(arguments.caption), **_options(arguments))
    if arguments.json:
        return print_json([record])
    _print_verdict(record)
    run = api.trained_checker(arguments.run)
    is_quick = run.kind == "captions" if run else arguments.quick
    _print_parts(record["phrases"] if is_quick else record["claims"])
    if arguments.out:
        say(f"Picture: {arguments.out}")


def _text_or_path(caption: str) -> str | Path:
    """A name that ends in .txt or .caption is a file's. One with spaces may be a sentence, so it has to exist."""
    is_file = os.path.isfile(caption)  # noqa: PTH113, since Path raises for a text that is too long for a name
    if caption.lower().endswith(CAPTION_SUFFIXES) and (is_file or " " not in caption):
        return Path(caption)
    return caption


def _options(arguments: Namespace) -> dict[str, Any]:
    names = ("threshold", "out", "quick", "run", "verifier", "grounder", "matcher", "tagger")
    return {name: getattr(arguments, name) for name in names} | hardware(arguments)


def _check_file(arguments: Namespace) -> None:
    from tqdm import tqdm

    records = api.check_file(
        arguments.file,
        columns=arguments.columns,
        images=arguments.images,
        kept=arguments.kept,
        drop_below=arguments.drop_below,
        only_supported=arguments.only_supported,
        boxes=arguments.json,
        devices=arguments.devices or 1,
        **_options(arguments),
    )
    counts: Counter[str] = Counter()
    kept = 0
    for record in records:
        counts["error" if record["error"] else record["verdict"]] += 1
        kept += record["kept"]
        if arguments.json or record["verdict"] != "supported":
            with tqdm.external_write_mode() if sys.stdout.isatty() else nullcontext():  # keeps clear of the bar
                _print_row(record, arguments.json)
    if not arguments.json:
        kinds = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in get_args(CaptionVerdict))
        summary = f"{counts.total() - counts['error']:,} captions checked: {kinds}."
        say(summary + (f" Page: {arguments.out}" if arguments.out else ""))
        if arguments.kept and kept:
            say(f"Kept {kept:,} and dropped {counts.total() - kept:,}: {arguments.kept}")
    if counts["error"]:
        raise InputError(f"{counts['error']:,} of {counts.total():,} rows could not be checked; each says why.")


def _apply_decisions(arguments: Namespace) -> None:
    if not arguments.kept or arguments.out:
        raise InputError("--decisions writes the reviewed rows and checks nothing. Give it --kept, and no --out.")
    if arguments.drop_below is not None or arguments.only_supported:
        raise InputError("--decisions drops what its page said it would. Leave out --drop-below and --only-supported.")
    kept = api.apply_decisions(
        arguments.file, arguments.decisions, arguments.kept, columns=arguments.columns, images=arguments.images
    )
    if arguments.json:
        print_json([{"kept": kept, "file": str(arguments.kept)}])
    elif kept:
        say(f"Kept {kept:,}: {arguments.kept}")


def _print_row(record: CheckedRow, as_json: bool) -> None:
    if as_json:
        return print_json([record])
    say(f"Row {record['row']}, {str(record['image'])[:LONGEST_NAME]}")
    if record["error"]:
        say(record["error"], lead="  Error: ")
    else:
        _print_verdict(record, lead="  ")


def _print_verdict(record: Checked, lead: str = "") -> None:
    say(f"{verdict_line(record)}: {record['caption']}", lead=lead)
    if record["correction"]:
        say(record["correction"], lead=f"{lead}  → ")


def _print_parts(parts: Sequence[CheckedPhrase | CheckedClaim]) -> None:
    for part in parts:
        score = "    " if part["score"] is None else f"{part['score']:.2f}"
        box = f" at {[round(edge) for edge in part['box']]}" if part["box"] else ""
        say(f"{part['text']}{box}: {part['verdict']}", lead=f"  {score}  ")
