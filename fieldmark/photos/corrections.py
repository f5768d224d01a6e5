"""Reading a reviewed sheet of photos, and writing a corrected copy of their folder or their table."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePath

from fieldmark.io.errors import InputError, PhotoError, suggest
from fieldmark.io.files import check_new_folder, existing, new_folder
from fieldmark.io.labelled_photos import (
    PHOTO_SUFFIXES,
    UNREAD_SUFFIXES,
    USUAL_NAMES,
    LabelledPhoto,
    class_named,
    files_in,
    photo_path,
    photo_roles,
    read_labelled_photos,
    read_photo_table,
)
from fieldmark.io.photos import photo_key
from fieldmark.io.progress import progress
from fieldmark.io.tables.read import FileTable, read_table
from fieldmark.io.tables.roles import Roles, parse_label, plain_name
from fieldmark.io.tables.sheet import unguard
from fieldmark.io.tables.write import write_table
from fieldmark.photos.audit import file_identity
from fieldmark.report.render import is_page

log = logging.getLogger(__name__)

CORRECTED, LEAVE_OUT = "corrected_class", "leave_out"
REVIEWED = {CORRECTED: ("correctedclass", "correctedlabel"), LEAVE_OUT: (plain_name(LEAVE_OUT),)}
ROLES = Roles({name: (name,) for name in ("image", "class", "fingerprint")} | REVIEWED)

Corrections = Mapping[LabelledPhoto, str | None]  # the new class, or None to leave the photo out


def fingerprint(photo: Path) -> str:
    """Ties a sheet's row to the photo that was reviewed. The letter keeps a spreadsheet from reading a number."""
    try:
        return f"h{photo_key(photo)[:16]}"
    except PhotoError:
        return ""


def write_corrected_photos(name: str | Path, sheet: Path, out: Path, columns: Mapping[str, str] | None) -> int:
    """Returns how many photos were given another class or left out."""
    source = existing(name)
    if source.is_dir():
        check_new_folder(out, source)
    elif out.exists():
        raise InputError(f"{out} exists and is left as it is. Choose another name.")
    corrections = read_corrections(sheet, source, read_labelled_photos(source, columns))
    if source.is_dir():
        _write_folder(source, out, corrections)
    else:
        _write_table(source, out, corrections, columns)
    return len(corrections)


def read_corrections(sheet: Path, source: Path, photos: Sequence[LabelledPhoto]) -> Corrections:
    """A row is matched by the end of its path, so the sheet may have been sorted, and the photos' folder moved."""
    if is_page(sheet):
        raise InputError(f"{sheet} is the page itself. Press 'Save review' on it, and name the file that it saves.")
    table = read_table(sheet, ROLES)
    if "image" not in table.found or not {CORRECTED, LEAVE_OUT} & table.found.keys():
        raise InputError(f"{sheet} is not a review of photos: it needs the columns image and {CORRECTED}.")
    home, classes = source if source.is_dir() else source.parent, sorted({each.label for each in photos})
    by_path = defaultdict(list)
    for each in photos:
        by_path[(each.photo.relative_to(home) if each.photo.is_relative_to(home) else each.photo).parts].append(each)

    corrections: dict[LabelledPhoto, str | None] = {}
    for row in table.rows:
        cells = defaultdict(str, {role: unguard(row.cells[column]) for role, column in table.found.items()})
        if (leave_out := parse_label(cells[LEAVE_OUT] or "no")) is None:
            raise table.error(row, f"{LEAVE_OUT} is yes, no or empty, and not '{cells[LEAVE_OUT][:40]}'.")
        if not leave_out and not cells[CORRECTED]:
            continue
        paths = [PurePath(text).parts for text in (cells["image"], cells["image"].replace("\\", "/"))]
        found = next((by_path[end] for path in paths for at in range(len(path)) if (end := path[at:]) in by_path), [])
        photo = next((each for each in found if len(found) == 1 or each.label == cells["class"]), None)
        if not photo:
            raise table.error(row, f"{source} has no photo {cells['image'][:200]}. Delete the row to skip it.")
        if cells["fingerprint"] not in ("", fingerprint(photo.photo)):
            raise table.error(row, f"{photo.photo} is not the photo that was reviewed. Delete the row to skip it.")
        label = None if leave_out else class_named(cells[CORRECTED], classes)
        if not leave_out and label is None:
            hint = suggest(cells[CORRECTED], classes)[:200]
            raise table.error(row, f"no photo has the class '{cells[CORRECTED][:40]}'. {hint}")
        if corrections.setdefault(photo, label) != label:
            raise table.error(row, "the same photo has another correction higher up.")
    if not corrections:
        raise InputError(f"{sheet} holds no corrections. Put a class under {CORRECTED}, or yes under {LEAVE_OUT}.")
    return {photo: label for photo, label in corrections.items() if label != photo.label}


def _write_folder(source: Path, out: Path, corrections: Corrections) -> None:
    """Links become files, so the copy needs nothing of the source. Names of one file stay names of one file."""
    targets, written = _targets(source, corrections), dict[Hashable, Path]()
    with new_folder(out, source) as folder:
        folder.mkdir(exist_ok=True)
        for name, path in progress("copying", len(targets), "file", iterable=targets.items()):
            (target := folder / name).parent.mkdir(parents=True, exist_ok=True)
            if (first := written.setdefault(file_identity(path), target)) != target:
                with suppress(OSError):  # not every file system has hard links
                    target.hardlink_to(first)
            if not target.exists():
                shutil.copy2(path, target)


def _targets(source: Path, corrections: Corrections) -> dict[Path, Path]:
    """For each name in the copy, the file that it gets. A photo's captions and annotations go where the photo goes."""
    files, corrected = files_in(source), {each.photo for each in corrections}
    photos = {path for path in files if path.suffix.lower() in PHOTO_SUFFIXES | UNREAD_SUFFIXES}
    by_stem = defaultdict(list)
    for path in set(files) - photos:
        by_stem[path.with_suffix("")].append(path)
    beside = {photo: [photo, *by_stem[photo.with_suffix("")], *by_stem[photo]] for photo in photos}
    going = {path for photo in corrected for path in beside[photo]}
    going -= {path for photo in photos - corrected for path in beside[photo]}

    targets = {path.relative_to(source): path for path in files if path not in going}
    taken = {str(name.with_suffix("")).casefold() for name in targets}
    for each, label in sorted(corrections.items(), key=lambda pair: pair[0].photo):
        if label is not None:
            assert each.folder
            folder = each.folder.with_name(label).relative_to(source) / each.photo.parent.relative_to(each.folder)
            stem = each.photo.stem
            numbered = (Path(folder, f"{stem}-{number}" if number > 1 else stem) for number in count(1))
            free = next(name for name in numbered if str(name).casefold() not in taken)
            taken.add(str(free).casefold())
            targets |= {free.with_name(free.name + path.name.removeprefix(stem)): path for path in beside[each.photo]}
    return targets


def _write_table(source: Path, out: Path, corrections: Corrections, columns: Mapping[str, str] | None) -> None:
    """Every row of a photo is changed, as in a table that has one for each caption."""
    table = read_table(source, photo_roles(("image", "class"), columns))
    by_role = read_photo_table(source, ("image", "class"), columns)
    new = {(each.photo, each.label): label for each, label in corrections.items()}
    labels = {row.number: row.cells["class"] for row in by_role.rows}
    after = {
        row.number: new.get((photo_path(by_role, row), labels[row.number]), labels[row.number]) for row in by_role.rows
    }
    cells = _class_cells(table)
    changes = {number: cells[label] for number, label in after.items() if label and label != labels[number]}
    kept = [number for number, label in after.items() if label]
    write_table(table, out, keep=kept if len(kept) < len(after) else None, changes=changes)
    is_relative = any(not Path(row.cells["image"]).is_absolute() for row in by_role.rows)
    if is_relative and out.resolve().parent != source.resolve().parent:
        log.warning(f"The paths in {out} start at {source.resolve().parent}. Move it there to use it.")


def _class_cells(table: FileTable) -> dict[str, dict[str, str]]:
    """For each class, its cells in the columns that give the class: its own, and any such as `class_id` beside it."""
    own = table.found["class"]
    cells = {row.cells[own]: {own: row.cells[own]} for row in table.rows}
    for column in table.columns:
        pairs = {(row.cells[own], row.cells[column]) for row in table.rows}
        is_one_to_one = len(pairs) == len(cells) == len({cell for _, cell in pairs})
        if is_one_to_one and any(word in plain_name(column) for word in USUAL_NAMES["class"]):
            for label, cell in pairs:
                cells[label][column] = cell
    return cells
