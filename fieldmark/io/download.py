"""The public data sets, and fetching one: resumed after a break, verified, and unpacked only in its own folder.

pooch is not used: it starts a broken download again from the first byte, and on Python 3.11 unpacks a tar unfiltered.
"""

import errno
import hashlib
import logging
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from http.client import HTTPException
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, NamedTuple, TypeVar
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from fieldmark.io.errors import InputError, first_line, suggest
from fieldmark.io.files import write_text, writing
from fieldmark.io.progress import progress
from fieldmark.io.tables.text import read_text

log = logging.getLogger(__name__)

T = TypeVar("T")
TRIES = 3  # in a row without a byte's progress
ARCHIVES = (".zip", ".tar", ".tgz", ".gz")


class File(NamedTuple):
    url: str
    into: str = ""  # the folder inside the data set's
    md5: str | None = None  # where the publisher gives one
    flatten: bool = False  # drop an archive's own folders
    name: str = ""  # here and on a mirror, if not the one in the URL


class Source(NamedTuple):
    terms: str
    files: tuple[File, ...] = ()
    by_hand: str = ""  # what cannot be fetched, with {folder} for where it goes
    by_hand_makes: tuple[str, ...] = ()  # any one of these shows that it is there
    then: Callable[[Path], None] | None = None


def _first_50_species(folder: Path) -> None:
    """images.txt decides which photos are read."""
    path = folder / "CUB_200_2011" / "images.txt"
    lines = read_text(path).splitlines()  # each like "1 001.Black_footed_Albatross/….jpg"
    kept = [line for line in lines if int(line.split()[1][:3]) <= 50]
    write_text(path, "".join(f"{line}\n" for line in kept))


CUB = Source(
    "Wah et al. 2011, with captions by Reed et al. 2016; for non-commercial research.",
    (
        File(
            "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz",
            md5="97eceeb196236b17998738112f37df78",
        ),
    ),
    "The captions need a click: download "
    "https://drive.google.com/file/d/0B0ywwgffWnLLZW9uVHNjb2JmNlE/view?resourcekey=0-8y2UVmBHAlG26HafWYNoFQ "
    "and unpack it so that {folder}/text_c10 holds a folder for each species.",
    ("text_c10", "birds/text"),
)
BANKING77 = "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/master/banking_data"
SOURCES = {
    "wikiqa": Source(
        "Yang, Yih and Meek 2015; for research only.",
        (
            File(
                "https://download.microsoft.com/download/E/5/f/E5FCFCEE-7005-4814-853D-DAA7C66507E0/WikiQACorpus.zip",
                flatten=True,
            ),
        ),
    ),
    "trecqa": Source(
        "Wang, Smith and Mitamura 2007.",
        by_hand="TrecQA has no official download. Save TRAIN-ALL and the clean dev and test sets, with question, "
        "answer and label columns, as train-all.tsv, dev-clean.tsv and test-clean.tsv in {folder}.",
        by_hand_makes=("train-all.tsv",),
    ),
    "asnq": Source(
        "Garg, Vu and Moschitti 2020.",
        (File("https://d3t7erp6ge410c.cloudfront.net/tanda-aaai-2020/data/asnq.tar", flatten=True),),
    ),
    "intents": Source(
        "BANKING77: Casanueva et al. 2020; CC BY 4.0.",
        tuple(File(f"{BANKING77}/{split}.csv", name=f"banking77_{split}.csv") for split in ("train", "test")),
    ),
    "cub": CUB,
    "cub50": CUB._replace(then=_first_50_species),
    "foil": Source(
        "Shekhar et al. 2017, on COCO by Lin et al. 2014. The photos keep their Flickr licences, and take 20 GB.",
        (
            File("https://www.dropbox.com/s/bsmowpgz43pwkyd/foilv1.0_train_2017.json?dl=1"),
            File("https://www.dropbox.com/s/u4ntgo73szg6yai/foilv1.0_test_2017.json?dl=1"),
            File("http://images.cocodataset.org/zips/train2014.zip", "images"),
            File("http://images.cocodataset.org/zips/val2014.zip", "images"),
        ),
    ),
}


def how_to_get(path: Path) -> str | None:
    """Advice for a missing file, if it is where a public data set belongs."""
    if (name := path.parent.name) in SOURCES:
        return f"{path} does not exist.\nRun `fieldmark data {name}`, or set the data root: DATA= or FIELDMARK_DATA."
    return None


def present(table: T) -> T:
    """The table, unless it is a public data set's file that has not been fetched."""
    if isinstance(table, Path) and not table.exists() and (advice := how_to_get(table)):
        raise InputError(advice)
    return table


def data_root() -> Path:
    return Path(os.environ.get("FIELDMARK_DATA") or "data").expanduser()


def get(name: str, mirror: str | None = None) -> Path:
    """The data set's folder, once all is in it. `mirror` is a URL under which the same file names lie."""
    if name not in SOURCES:
        raise InputError(f"Unknown data set '{name}'. {suggest(name, SOURCES)}")
    source = SOURCES[name]
    folder = data_root() / name
    log.info(f"{name}: {source.terms}")
    for file in source.files:
        filename = file.name or PurePosixPath(urlsplit(file.url).path).name
        marker = folder / f".{filename}.done"
        if not marker.exists():
            download = data_root() / "downloads" / filename
            _fetch(f"{mirror.rstrip('/')}/{filename}" if mirror else file.url, download)
            _verify(download, file)
            _unpack(download, folder / file.into, file.flatten)
            if source.then:
                source.then(folder)
            marker.touch()
            download.unlink(missing_ok=True)
    if source.by_hand and not any((folder / made).exists() for made in source.by_hand_makes):
        raise InputError(source.by_hand.format(folder=folder))
    return folder


def _fetch(url: str, path: Path) -> None:
    """A file that is there already, as one put there by hand, is not fetched."""
    part = path.with_name(f"{path.name}.part")
    path.parent.mkdir(parents=True, exist_ok=True)
    failures = largest_size = 0
    while not path.exists():
        try:
            _fetch_the_rest(url, part)
            part.replace(path)
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
                raise OSError(error.errno, error.strerror, str(part)) from None
            size = part.stat().st_size if part.exists() else 0
            failures = 0 if size > largest_size else failures + 1
            largest_size = max(largest_size, size)
            if failures >= TRIES or (isinstance(error, HTTPError) and error.code < 500):
                raise InputError(
                    f"Cannot download {url}: {first_line(error)}.\n"
                    f"Repeat the command to go on from where it stopped, or save the file as {path}."
                ) from None


def _fetch_the_rest(url: str, part: Path) -> None:
    have = part.stat().st_size if part.exists() else 0
    try:
        response = urlopen(Request(url, headers={"Range": f"bytes={have}-"} if have else {}), timeout=60)
    except HTTPError as error:
        if error.code == 416:  # nothing is left to fetch; verifying will tell whether that is so
            return
        raise
    with response:
        if response.headers.get_content_type() == "text/html":
            raise InputError(
                f"{url} answers with a web page. Open it in a browser, and save the file as {part.with_suffix('')}."
            )
        if response.status != 206:  # the server starts from the beginning
            have = 0
        left = int(response.headers.get("Content-Length") or 0)
        _check_space(part.parent, left)
        total = have + left if left else None
        with (
            part.open("ab" if have else "wb") as file,
            progress(part.stem, total, "B", initial=have, unit_scale=True) as bar,
        ):
            while chunk := response.read1(1 << 20):
                bar.update(file.write(chunk))
    if part.stat().st_size < have + left:
        raise ConnectionError("the connection was cut")


def _verify(path: Path, file: File) -> None:
    if not file.md5:
        log.info(f"{path.name} has no published checksum, so only its length and its format are checked.")
        return
    with path.open("rb") as content:
        found = hashlib.file_digest(content, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if found != file.md5:
        raise _set_aside(path, f"its MD5 checksum is {found}, not {file.md5}")


def _unpack(path: Path, folder: Path, flatten: bool) -> None:
    """Unpacked beside the folder first, so that a bad archive leaves nothing. A file that is there is kept."""
    scratch = path.with_name(f"{path.name}.unpacked")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        for name, size, content in progress(f"unpacking {path.name}", None, "file", iterable=_members(path)):
            inside = PureWindowsPath(name)  # knows both kinds of slash, and drives
            if inside.anchor or ".." in inside.parts:
                raise InputError(f"{path} is refused: its entry {name} would land outside {folder}.")
            target = scratch.joinpath(*inside.parts[-1:] if flatten else inside.parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            _check_space(scratch, size)
            with writing(target), target.open("wb") as file:
                shutil.copyfileobj(content, file)
        for file_path in [found for found in scratch.rglob("*") if found.is_file()]:
            if not (target := folder / file_path.relative_to(scratch)).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file_path, target)
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error) as error:
        raise _set_aside(path, first_line(error)) from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _members(path: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    """Plain files only: no link is ever made."""
    if path.suffix not in ARCHIVES:
        with path.open("rb") as file:
            yield path.name, path.stat().st_size, file
    elif path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, archive.open(entry)
    else:
        with tarfile.open(path) as tar:
            for member in tar:
                if member.isfile() and (content := tar.extractfile(member)):
                    yield member.name, member.size, content


def _check_space(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{folder} has {free / 1e6:,.0f} MB free, and {needed / 1e6:,.0f} MB more are needed. Make room."
        )


def _set_aside(path: Path, cause: str) -> InputError:
    path.replace(bad := path.with_name(f"{path.name}.bad"))
    return InputError(
        f"{path.name} is not what was published: {cause}. It is kept as {bad}.\nRepeat the command to fetch it anew."
    )
