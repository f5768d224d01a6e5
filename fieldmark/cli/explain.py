"""The commands of grounded explanations: ground, explain and rate."""

import logging
from argparse import Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import fieldmark
from datamodules.io.errors import InputError
from fieldmark.api.model import check_kind, kind_of
from fieldmark.api.records import Explanation
from fieldmark.cli.options import add_command, add_inference_options, count, hardware
from fieldmark.review import ratings
from fieldmark.run_folder import RunFolder
from fieldmark.terminal import print_json, print_section, say

log = logging.getLogger(__name__)


def add_commands(commands: Any) -> None:
    grounding, explaining, rating = (add_command(commands, each.__name__, each) for each in (ground, explain, rate))
    grounding.add_argument("image", metavar="IMAGE")
    grounding.add_argument("phrases", nargs="+", metavar="PHRASE")
    grounding.add_argument("--out", type=Path, metavar="PICTURE", help="draw the boxes to a .png, .jpg or .webp")
    grounding.add_argument("--grounder", help="an OWL-ViT's Hugging Face name or folder")
    for parser in (explaining, rating):
        parser.add_argument("run", metavar="RUN", help="a finished explanation run's folder")
    explaining.add_argument("images", nargs="+", metavar="IMAGE")
    explaining.add_argument("--why-not", metavar="CLASS", help="the other class (default: the runner-up)")
    explaining.add_argument("--out", type=Path, metavar="PATH", help="a picture's name, or a folder for several")
    for parser in (grounding, explaining):
        add_inference_options(parser)
    either = rating.add_mutually_exclusive_group(required=True)
    either.add_argument("--out", type=Path, metavar="SHEET", help="write a .csv or .xlsx sheet for three people")
    either.add_argument("--votes", type=Path, nargs="+", metavar="SHEET", help="count the votes in filled sheets")
    rating.add_argument("--photos", type=count, default=200, metavar="N", help="photos in the sheet (default 200)")
    rating.add_argument("--json", action="store_true", help="print one JSON object a line")


def ground(arguments: Namespace) -> None:
    """find phrases in a photo; needs no run"""
    options = {name: getattr(arguments, name) for name in ("out", "grounder", "device", "precision")}
    records = fieldmark.ground(arguments.image, arguments.phrases, **options)
    if arguments.json:
        return print_json(records)
    print_phrases(records)


def explain(arguments: Namespace) -> None:
    """name a photo's class, say why, and why not another"""
    _explanation_run(arguments.run)
    model, failed = fieldmark.load(arguments.run, **hardware(arguments)), 0
    for image, out in zip(arguments.images, _pictures(arguments.images, arguments.out), strict=True):
        try:
            record = model.explain(image, why_not=arguments.why_not, out=out)
        except fieldmark.PhotoError as error:
            failed += 1
            if arguments.json:
                print_json([{"image": image, "error": str(error)}])
            else:
                log.warning(str(error))
            continue
        if arguments.json:
            print_json([record])
        else:
            _print_explanation(record, out)
    if failed:
        raise InputError(f"{failed} of {len(arguments.images)} photos could not be read.")


def rate(arguments: Namespace) -> None:
    """have people rate a run's phrases, and count their votes"""
    run = _explanation_run(arguments.run)
    if arguments.out:
        rows = ratings.write_rating_sheet(run, arguments.out, arguments.photos)
        return say(f"{arguments.out} has {rows} phrases. Three people each answer yes or no: does the photo show it?")
    table = ratings.count_votes(run, arguments.votes)
    if arguments.json:
        return print_json(dict(zip(table.columns, row, strict=True)) for row in table.rows)
    print_section(table)


def print_phrases(phrases: Sequence[Mapping[str, Any]]) -> None:
    for phrase in phrases:
        score = "    " if phrase["score"] is None else f"{phrase['score']:.2f}"
        box = f" at {[round(edge) for edge in phrase['box']]}" if phrase["box"] else ""
        say(phrase["text"] + box + (f": {phrase['verdict']}" if "verdict" in phrase else ""), lead=f"  {score}  ")


def _print_explanation(record: Explanation, out: Path | None) -> None:
    say(f"{record['image']}: {record['class']} ({record['probability']:.2f})")
    if record["doubtful"]:
        say(f"Doubtful: {'; '.join(record['doubts'])}.", lead="  ")
    say(record["sentence"], lead="  ")
    print_phrases(record["phrases"])
    for sentence in filter(None, (record["counterfactual"]["sentence"], record["counterfactual"]["conditional"])):
        say(sentence, lead="  ")
    if out:
        say(f"Picture: {out}", lead="  ")
    print(flush=True)


def _explanation_run(name: str) -> RunFolder:
    check_kind(run := RunFolder.open(name), kind_of(run), "explain")
    return run


def _pictures(images: Sequence[str], out: Path | None) -> Sequence[Path | None]:
    """Where each photo's picture goes. Photos of one name get a number each."""
    if not out:
        return [None] * len(images)
    if out.suffix and not out.is_dir():
        if len(images) > 1:
            raise InputError(f"--out {out} is one picture, and there are {len(images)} photos. Name a folder.")
        return [out]
    stems = [Path(image).stem for image in images]
    uses = Counter(stem.casefold() for stem in stems)
    return [out / f"{stem}{f'-{n}' * (uses[stem.casefold()] > 1)}-explained.png" for n, stem in enumerate(stems, 1)]
