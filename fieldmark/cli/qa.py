"""The commands of evidence-memory QA: rank; and trace, teach and audit, which serve FAQs too."""

from argparse import Namespace
from itertools import groupby
from pathlib import Path
from typing import Any

import fieldmark
from fieldmark.api.model import kind_of
from fieldmark.api.records import Ranked
from fieldmark.cli.options import add_command, add_inference_options, columns, count, hardware
from fieldmark.faq import cards as faq_cards
from fieldmark.faq import review as faq_review
from fieldmark.io.errors import InputError
from fieldmark.io.files import check_new_folder
from fieldmark.io.tables.sheet import check_new_sheet
from fieldmark.qa import cards
from fieldmark.qa import review as pair_review
from fieldmark.report.terminal import print_json, print_section, say
from fieldmark.runs.export_folder import ExportFolder, open_folder

TRACERS = "influence (default), cell (the paper's), neighbours, random, random_positive, same_suspects, dealt_suspects"
LISTED = 20


def add_commands(commands: Any) -> None:
    functions = rank, trace, teach, audit
    ranking, tracing, teaching, auditing = (add_command(commands, each.__name__, each) for each in functions)
    for parser in (ranking, tracing, teaching):
        parser.add_argument("run", metavar="RUN", help="a finished run's folder, or an export")
    for parser in (ranking, teaching, auditing):
        folders = "; or a folder with a folder of photos for each class" if parser is auditing else ""
        parser.add_argument("file", metavar="FILE", help=f"CSV, TSV, JSON, JSON Lines, Parquet or xlsx{folders}")
        parser.add_argument(
            "--columns", type=columns, metavar="question=NAME,…", help="also answer, label, question_id"
        )
    for parser in (ranking, auditing):
        parser.add_argument(
            "--format", choices=["auto", "asnq"], default="auto", help="asnq: only label 4 is a positive"
        )
    ranking.add_argument("--top", type=count, default=3, metavar="N", help="answers shown a question (default 3)")
    ranking.add_argument("--evidence", type=count, default=3, metavar="N", help="voters shown; 64 is all (default 3)")
    ranking.add_argument("--answers", metavar="FAQ", help="search this bank; FILE then holds only questions")
    ranking.add_argument(
        "--shortlist", type=count, default=30, metavar="N", help="the most answers reranked (default 30)"
    )
    ranking.add_argument("--encoder", help="the sentence encoder that searches the bank (default: that of qa/faq)")
    ranking.add_argument("--threshold", type=float, help="say 'no answer' below this score (default: printed)")
    tracing.add_argument("--method", default="influence", help=TRACERS)
    tracing.add_argument("--top", type=count, default=3, metavar="N", help="training rows an error (default 3)")
    teaching.add_argument(
        "--out", type=Path, required=True, metavar="NEW", help="a new folder for the taught run or export"
    )
    teaching.add_argument("--forget", action="store_true", help="remove FILE's rows, with their vectors")
    auditing.add_argument("--top", type=count, metavar="N", help=f"rows listed (default {LISTED}; a sheet has more)")
    auditing.add_argument("--out", type=Path, help="a .csv or .xlsx sheet, or .html for photos; with --apply, the copy")
    auditing.add_argument("--apply", type=Path, metavar="SHEET", help="write FILE to --out, with this sheet's labels")
    auditing.add_argument(
        "--encoder", help="a Hugging Face name or folder (default: that of qa/custom or qa/faq; DINOv2 for photos)"
    )
    for parser in (ranking, tracing, teaching, auditing):
        add_inference_options(parser)


def rank(arguments: Namespace) -> None:
    """rank candidate answers, and show the training rows behind each score"""
    model = fieldmark.load(arguments.run, **hardware(arguments))
    if arguments.answers:
        return _search(model, arguments)
    records = model.rank_file(
        arguments.file, columns=arguments.columns, format=arguments.format, evidence=arguments.evidence
    )
    if arguments.json:
        return print_json(records)
    questions: dict[str, list[Ranked]] = {}
    for record in records:
        questions.setdefault(record["question"], []).append(record)
    for question, answers in questions.items():
        best = sorted(
            (answer for answer in answers if answer["rank"] <= arguments.top), key=lambda answer: answer["rank"]
        )
        print_section(cards.ranked(question, best))


def _search(model: Any, arguments: Namespace) -> None:
    names = "columns", "top", "shortlist", "threshold", "evidence", "encoder"
    options = {name: getattr(arguments, name) for name in names}
    found = model.search(arguments.file, arguments.answers, **options)
    if arguments.json:
        return print_json(found)
    for _, answers in groupby(found, key=lambda record: record["row"]):
        best, *others = answers
        if best["no_answer"]:
            say(best["question"])
            say(f"No answer. The nearest scores {best['score']:.3f}: {best['answer']}", lead="  → ")
            print()
        else:
            print_section(
                cards.ranked(best["question"], [each | {"row": each["answer_row"]} for each in (best, *others)])
            )


def trace(arguments: Namespace) -> None:
    """list a run's dev errors, each with the training rows behind it"""
    records = fieldmark.load(arguments.run, **hardware(arguments)).trace(method=arguments.method, top=arguments.top)
    if arguments.json:
        return print_json(records)
    title = f"Dev errors: {len(records)}, the strongest link to training rows first"
    if _is_faq(arguments.run):
        return print_section(faq_cards.traced(title, records))
    print_section(cards.traced(title, records, with_weak=arguments.method != "influence"))


def teach(arguments: Namespace) -> None:
    """add rows to a run's evidence, correct them or forget them, with no training"""
    source = open_folder(arguments.run)
    check_new_folder(arguments.out, source.path)
    model = fieldmark.load(arguments.run, **hardware(arguments))
    rows = (model.forget if arguments.forget else model.teach)(arguments.file, columns=arguments.columns)
    changed = model.save(arguments.out)
    if arguments.json:
        return print_json(changed)
    written = f"The new {'export' if isinstance(source, ExportFolder) else 'run'} is {arguments.out}"
    if arguments.forget:
        say(f"Rows forgotten: {len(rows['forgotten']):,}. {written}")
    else:
        say(f"Rows added: {len(rows['added']):,}; corrected: {len(rows['corrected']):,}. {written}")
    if _is_faq(arguments.run):
        title = f"Stored questions that the other rows now answer differently: {len(changed):,}"
        return print_section(faq_cards.changed(title, changed))
    print_section(cards.changed(f"Dev decisions that changed: {len(changed):,}", changed))


def _is_faq(run: str) -> bool:
    return kind_of(open_folder(run)) == "faq"


def audit(arguments: Namespace) -> None:
    """list the likely wrong labels in a file or in class folders of photos, or write a copy with the reviewed ones"""
    from fieldmark.cli import photo_audit
    from fieldmark.photos.audit import holds_photos

    if arguments.format == "auto" and holds_photos(arguments.file, arguments.columns):
        return photo_audit.audit(arguments)
    if arguments.apply:
        return _apply(arguments)
    if arguments.out:
        check_new_sheet(arguments.out)
    options = {name: getattr(arguments, name) for name in ("columns", "format", "encoder", "device", "precision")}
    records: list[Any] = fieldmark.audit(arguments.file, **options)
    is_faq = "overlap" in records[0]
    doubted = [record for record in records if record["suggested_label"] != record["label"]]

    def first(limit: int) -> list[Any]:
        return [record for place, record in enumerate(records) if place < limit or record["conflict"]]

    if arguments.out:
        write_review = faq_review.write_review if is_faq else pair_review.write_review
        write_review(arguments.out, first(arguments.top or max(len(doubted), LISTED)))
    if arguments.json:
        return print_json(records)
    expected = sum(record["suspicion"] for record in records)
    title = f"About {expected:,.0f} of {len(records):,} labels look wrong. The most suspect rows:"
    if is_faq:
        for section in faq_cards.audit_sections(title, records, arguments.top or LISTED):
            print_section(section)
    else:
        print_section(cards.audited(title, first(arguments.top or LISTED)))
    if arguments.out:
        say(f"Fill in corrected_label in {arguments.out}, then train with data.corrections={arguments.out}")
        say(f"or write a corrected copy: fieldmark audit {arguments.file} --apply {arguments.out} --out COPY")


def _apply(arguments: Namespace) -> None:
    if not arguments.out:
        raise InputError("--apply writes a corrected copy. Name it with --out.")
    options = {"columns": arguments.columns, "format": arguments.format}
    changed = fieldmark.write_corrected(arguments.file, arguments.apply, arguments.out, **options)
    if arguments.json:
        return print_json([{"out": str(arguments.out), "changed": changed}])
    say(f"Labels changed: {changed:,}. The corrected copy is {arguments.out}")
