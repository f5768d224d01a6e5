"""The commands that correct a model and keep the corrections: teach, lessons and rows."""

from argparse import ArgumentTypeError, Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fieldmark.cli.options import add_command, add_model, columns, count, load_model
from fieldmark.evidence.cards import short
from fieldmark.faq.entries import Entry
from fieldmark.io.errors import InputError
from fieldmark.io.files import check_new_folder
from fieldmark.report.sections import Cards
from fieldmark.report.terminal import print_json, print_section, say
from fieldmark.runs.model_folder import TAUGHT_KINDS, ModelFolder

SHOWN = 3  # of a lesson's rows


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "teach", teach)
    add_model(parser)
    parser.add_argument(
        "file",
        nargs="?",
        metavar="FILE",
        help="a table like the training file, a reviewed sheet, or class folders of photos",
    )
    parser.add_argument(
        "--columns", type=columns, metavar="question=NAME,…", help="also answer, label, question_id, image, class"
    )
    parser.add_argument("--out", type=Path, metavar="NEW", help="write a taught copy here, and leave MODEL as it is")
    parser.add_argument("--new-labels", action="store_true", help="take labels that an FAQ lacks, even with no answer")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--forget", action="store_true", help="remove FILE's rows for good")
    either.add_argument("--undo", action="store_true", help="take back the last lesson, or that of --lesson")
    parser.add_argument("--lesson", type=count, metavar="N", help="which to undo, as `fieldmark lessons` numbers them")
    either.add_argument("--from", dest="old", metavar="OLD", help="take over the lessons of the model OLD")
    photos = parser.add_argument_group("the cells of a model of photos")
    photos.add_argument(
        "--ignore-cells", type=_cells, action="extend", default=[], metavar="3,7", help="silence these cells"
    )
    photos.add_argument(
        "--restore-cells", type=_cells, action="extend", default=[], metavar="3,7", help="let ignored cells vote again"
    )
    photos.add_argument(
        "--name-cell", type=_named_cell, action="append", default=[], metavar="7=lesion", help="give a part its word"
    )

    add_model(add_command(commands, "lessons", lessons))

    parser = add_command(commands, "rows", rows)
    add_model(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a new .csv, .xlsx or .jsonl file")


def teach(arguments: Namespace) -> None:
    """add rows to a model's evidence, correct them or forget them, with no training"""
    on_cells = arguments.ignore_cells or arguments.restore_cells or arguments.name_cell
    if arguments.lesson and not arguments.undo:
        raise InputError("--lesson says which lesson to undo. Add --undo.")
    if arguments.old:
        return _take_over(arguments, with_more=bool(arguments.file or on_cells or arguments.out))
    if arguments.undo == bool(arguments.file or on_cells) or (arguments.forget and not arguments.file):
        raise InputError(
            "Give a FILE of rows to teach or forget, or else --undo. For photos, also --ignore-cells or --name-cell."
        )
    folder = ModelFolder.open(arguments.run, *(["regions"] if on_cells else TAUGHT_KINDS))
    noun = "Photos" if folder.saved().kind == "regions" else "Rows"
    is_copy = arguments.out and arguments.out.resolve() != folder.path
    if is_copy:
        check_new_folder(arguments.out, folder.path)
    model = load_model(arguments, *TAUGHT_KINDS)
    before, classes = model.predictor.rows, {row.label for row in model.predictor.evidence.rows}
    done = []
    if arguments.undo:
        lesson = model.undo(arguments.lesson)
        done.append(f"Lesson {lesson['lesson']} is undone: {_counts(lesson)}, from {lesson['source']}.")
    elif arguments.forget:
        done.append(f"{noun} forgotten: {len(model.forget(arguments.file, columns=arguments.columns)['forgotten']):,}.")
    elif arguments.file:
        taught = model.teach(arguments.file, columns=arguments.columns, new_labels=arguments.new_labels)
        done.append(f"{noun} added: {len(taught['added']):,}; corrected: {len(taught['corrected']):,}.")
    if noun == "Photos":
        now = set(model.predictor.classes)
        changes = {"New classes": now - classes, "Classes that have no photo left": classes - now}
        done += [f"{what}: {', '.join(sorted(names))}." for what, names in changes.items() if names]
    if on_cells:
        model.teach_cells(
            ignore=arguments.ignore_cells, restore=arguments.restore_cells, names=dict(arguments.name_cell)
        )
        done.append(_cell_notes(model.cells))
    changed = model.save(arguments.out)
    if arguments.json:
        return print_json(changed)
    say(" ".join([*done, f"The new {folder.NOUN} is {arguments.out}" if is_copy else f"Saved in {arguments.run}"]))
    for answer, reached in _new_answers(before, model.predictor.rows).most_common(10):
        say(
            f"{reached:,} questions now get: {short(answer, 100)}"
            if reached > 1
            else f"1 question now gets: {short(answer, 100)}"
        )
    print_section(model.CARDS.changed(f"{model.CHANGED}: {len(changed):,}", changed))


def _take_over(arguments: Namespace, *, with_more: bool) -> None:
    if with_more:
        raise InputError("--from changes MODEL itself, and teaches nothing else. Give the rest in a second command.")
    kind = ModelFolder.open(arguments.run, *TAUGHT_KINDS).saved().kind
    old = ModelFolder.open(arguments.old, kind).history()
    taken = load_model(arguments, kind).take_over(old)
    if arguments.json:
        return print_json([{"taken_over": taken}])
    say(f"Lessons taken over from {arguments.old}: {taken:,}. Saved in {arguments.run}")


def lessons(arguments: Namespace) -> None:
    """list what a model was taught: when, from where, and which rows"""
    model = load_model(arguments, *TAUGHT_KINDS)
    if arguments.json:
        return print_json(model.lessons)
    on_cells = hasattr(model, "cells")
    cards = [
        {
            "heading": f"Lesson {lesson['lesson']}, {lesson['time']}",
            "text": lesson["source"],
            "tags": [
                _counts(lesson),
                *(
                    f"{name if on_cells else 'answer'}: {short(text)}"
                    for name, text in list(lesson["answers"].items())[:SHOWN]
                ),
            ],
            "rows": [model.CARDS.quoted(row) for row in lesson["rows"][:SHOWN]],
        }
        for lesson in model.lessons
    ]
    print_section(Cards(title=f"Lessons: {len(cards):,}", columns=model.CARDS.columns, cards=cards))


def rows(arguments: Namespace) -> None:
    """write a model's rows as they now stand, as a table that data.train takes"""
    written = load_model(arguments, *TAUGHT_KINDS).write_rows(arguments.out)
    if arguments.json:
        return print_json([{"out": str(arguments.out), "rows": written}])
    say(f"Rows written: {written:,}. To train on them: data.train={arguments.out}")


def _cells(text: str) -> list[int]:
    if not all(part.strip().isdecimal() for part in text.split(",")):
        raise ArgumentTypeError("give the cells' numbers, as in 3,7")
    return [int(part) for part in text.split(",")]


def _named_cell(text: str) -> tuple[int, str]:
    cell, equals, name = text.partition("=")
    if not (equals and cell.strip().isdecimal()):
        raise ArgumentTypeError("write it as CELL=NAME, as in 7=lesion")
    return int(cell), name


def _cell_notes(cells: Sequence[Mapping[str, Any]]) -> str:
    ignored = ", ".join(str(each["cell"]) for each in cells if each["ignored"])
    named = ", ".join(f"{each['cell']} is {each['name']}" for each in cells if each["name"])
    return f"Ignored cells: {ignored or 'none'}. Named cells: {named or 'none'}."


def _new_answers(before: Sequence[Any], after: Sequence[Any]) -> Counter[str]:
    """How many of an FAQ's stored questions changed to each answer. One row can change those of its whole label."""
    old = {(row.row, row.identity): row.answer for row in before if isinstance(row, Entry)}
    return Counter(
        row.answer
        for row in after
        if isinstance(row, Entry) and old.get((row.row, row.identity), row.answer) != row.answer
    )


def _counts(lesson: Mapping[str, Any]) -> str:
    counts = [f"{lesson[outcome]:,} {outcome}" for outcome in ("added", "corrected", "forgotten") if lesson[outcome]]
    return ", ".join(counts) or "no rows"
