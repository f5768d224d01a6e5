"""The commands of grounded explanations: ground, explain and rate."""

import logging
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import fieldmark
from fieldmark.api import ratings
from fieldmark.cli.options import add_command, add_inference_options, count, hardware
from fieldmark.explain.model import EVIDENCE, plan
from fieldmark.explain.records import Explanation, evidence_heading
from fieldmark.io.errors import InputError
from fieldmark.report.sections import Cell, Table
from fieldmark.report.terminal import print_json, print_section, say
from fieldmark.report.terms import defined
from fieldmark.runs.model_folder import saved_model

log = logging.getLogger(__name__)

LEAST_PRINTED = 0.005  # a weight below this would read as 0


def add_commands(commands: Any) -> None:
    grounding = add_command(commands, "ground", ground)
    explaining = add_command(commands, "explain", explain)
    rating = add_command(commands, "rate", rate)
    grounding.add_argument("image", metavar="IMAGE")
    grounding.add_argument("phrases", nargs="+", metavar="PHRASE")
    grounding.add_argument("--out", type=Path, metavar="PICTURE", help="draw the boxes to a .png, .jpg or .webp")
    grounding.add_argument("--grounder", help="an OWL-ViT's Hugging Face name or folder")
    explaining.add_argument("run", metavar="MODEL", help="a run, an export or a saved model of photos")
    rating.add_argument("run", metavar="RUN", help="a finished run that has sentences")
    explaining.add_argument("images", nargs="+", metavar="IMAGE", help="photos, or folders of them")
    explaining.add_argument("--why-not", metavar="CLASS", help="the other class (default: the runner-up)")
    explaining.add_argument("--out", type=Path, metavar="PATH", help="a .html page, one photo's picture, or a folder")
    explaining.add_argument(
        "--evidence",
        type=_count_or_all,
        default=EVIDENCE,
        metavar="N",
        help="regions and voters shown, or all (default %(default)s)",
    )
    explaining.add_argument("--quick", action="store_true", help="verify no phrase, and measure no effect")
    explaining.add_argument(
        "--classifier", metavar="NAME", help="explain this Hugging Face image classifier, by name or folder"
    )
    for parser in (grounding, explaining):
        add_inference_options(parser)
    either = rating.add_mutually_exclusive_group(required=True)
    either.add_argument("--out", type=Path, metavar="SHEET", help="write a .html page, .xlsx or .csv for three people")
    either.add_argument("--votes", type=Path, nargs="+", metavar="SHEET", help="count filled sheets or saved votes")
    rating.add_argument(
        "--study",
        choices=ratings.STUDIES,
        default="phrases",
        help="what --out asks: does the photo show each phrase (default), or do boxes make it more informative?",
    )
    rating.add_argument("--images", type=Path, metavar="DIR", help="the test photos' folder, if they have moved")
    rating.add_argument(
        "--photos",
        type=count,
        default=ratings.RATED_PHOTOS,
        metavar="N",
        help="photos in the sheet (default %(default)s)",
    )
    rating.add_argument("--json", action="store_true", help="print one JSON object a line")


def _count_or_all(text: str) -> int | str:
    return text if text == "all" else count(text)


def ground(arguments: Namespace) -> None:
    """find phrases in a photo; needs no run"""
    options = {name: getattr(arguments, name) for name in ("out", "grounder", "device", "precision")}
    records = fieldmark.ground(arguments.image, arguments.phrases, **options)
    if arguments.json:
        return print_json(records)
    _print_phrases(records)


def explain(arguments: Namespace) -> None:
    """name a photo's class, say why, and why not another"""
    saved_model(arguments.run, "regions", "explain")
    job = plan(arguments.images, arguments.out)
    if arguments.classifier:
        from fieldmark.encoders.vision.image_classifier import check_image_classifier

        check_image_classifier(arguments.classifier)
    model = fieldmark.load(arguments.run, **hardware(arguments))
    options = {name: getattr(arguments, name) for name in ("why_not", "evidence", "quick", "classifier")}
    records = model.explain_photos(arguments.images, out=arguments.out, **options)
    pictures, unread = dict(zip(map(str, job.images), job.pictures, strict=True)), 0
    for record in records:
        unread += "error" in record
        if arguments.json:
            print_json([record])
        elif "error" in record:
            log.warning(record.get("error"))
        else:
            _print_explanation(record, pictures.get(str(record["image"])))
    if job.page and unread < len(job.images):
        log.info(f"The page is {job.page}")
    if unread:
        raise InputError(f"{unread} of {len(job.images)} photos could not be explained.")


def rate(arguments: Namespace) -> None:
    """have people rate a run's phrases or boxes, and count their votes"""
    if arguments.out:
        return _write_ratings(arguments)

    from fieldmark.explain.ratings import is_box_sheet

    ratings.rated_stage(arguments.run)
    of_boxes = [sheet for sheet in arguments.votes if is_box_sheet(sheet)]
    if of_phrases := [sheet for sheet in arguments.votes if sheet not in of_boxes]:
        _count_phrase_votes(arguments, of_phrases)
    if of_boxes:
        _count_box_votes(arguments, of_boxes)


def _write_ratings(arguments: Namespace) -> None:
    options = {name: getattr(arguments, name) for name in ("photos", "study", "images")}
    questions = ratings.write_rating_sheet(arguments.run, arguments.out, **options)
    if arguments.study == "boxes":
        say(f"{arguments.out} has {questions} photos. Three people each say: more informative with boxes, or without?")
    else:
        say(f"{arguments.out} has {questions} phrases. Three people each answer yes or no: does the photo show it?")


def _count_phrase_votes(arguments: Namespace, sheets: Sequence[Path]) -> None:
    methods, partly_rated = ratings.count_votes(arguments.run, sheets)
    if arguments.json:
        return print_json(methods)
    note = f"{partly_rated} more photos are partly rated, and left out." if partly_rated else ""
    rows: list[list[Cell]] = [[own["method"], own["cnp"], own["cs"], own["photos"]] for own in methods]
    columns = ["method", "CNP", "CS", "photos"]
    print_section(Table(title="Rated by people", note=note, terms=defined("cnp", "cs"), columns=columns, rows=rows))


def _count_box_votes(arguments: Namespace, sheets: Sequence[Path]) -> None:
    own = ratings.count_box_votes(arguments.run, sheets)
    if arguments.json:
        return print_json([own])
    row: list[Cell] = [own["with_boxes"], own["equal"], own["without_boxes"], own["votes"], own["photos"]]
    columns = ["with boxes", "equal", "without", "votes", "photos"]
    print_section(Table(title="Which is more informative?", columns=columns, rows=[row]))


def _print_phrases(phrases: Sequence[Mapping[str, Any]]) -> None:
    for phrase in phrases:
        box = [round(edge) for edge in phrase["box"]]
        effect = "" if phrase.get("effect") is None else f", effect {phrase['effect']:+.2f}"
        say(f"{phrase['text']} at {box}{effect}", lead=f"  {phrase['score']:.2f}  ")


def _print_voters(voters: Sequence[Mapping[str, Any]], indent: str) -> None:
    for voter in voters:
        say(f"{voter['class']}: {voter['image']}", lead=f"{indent}{voter['weight']:.2f}  ")


def _print_regions(record: Explanation) -> None:
    from fieldmark.explain.region_pictures import region_heading

    for region in record["regions"]:
        if region["weight"] >= LEAST_PRINTED:
            say(f"{region_heading(region)}, at {[round(edge) for edge in region['box']]}", lead="  ")
            _print_voters([each for each in region["evidence"] if each["weight"] >= LEAST_PRINTED], "    ")
    if not record["evidence_decides"]:
        say(evidence_heading(record), lead="  ")


def _print_explanation(record: Explanation, out: Path | None) -> None:
    say(f"{record['image']}: {record['class']} ({record['probability']:.2f})")
    if record["doubtful"]:
        say(f"Doubtful: {'; '.join(record['doubts'])}.", lead="  ")
    score = "" if record["critic_score"] is None else f" (critic score {record['critic_score']:.2f})"
    say(record["sentence"] + score, lead="  ")
    _print_phrases(record["phrases"])
    if "regions" in record:
        _print_regions(record)
    elif record["evidence"]:
        say(evidence_heading(record), lead="  ")
        _print_voters(record["evidence"], "  ")
    for sentence in filter(None, (record["counterfactual"]["sentence"], record["counterfactual"]["conditional"])):
        say(sentence, lead="  ")
    if out:
        say(f"Picture: {out}", lead="  ")
    print(flush=True)
