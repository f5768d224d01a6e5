"""The training files of Rasa and Dialogflow, as one table of question, label and answer."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from fieldmark.faq.labels import joined
from fieldmark.io.errors import InputError, first_line
from fieldmark.io.tables.limits import check_size, check_unpacked
from fieldmark.io.tables.read import FileTable, TableRow, as_text
from fieldmark.io.tables.text import decode, read_text

COLUMNS = ["question", "label", "answer"]
OUT_OF_SCOPE = "out_of_scope"
YAML = (".yml", ".yaml")
ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]*\)|\{[^{}]*\}|\[\{[^\[\]]*\}\])")  # as in [Berlin](city)
RASA_KEY = re.compile(rb"^(\xef\xbb\xbf)?(nlu|responses):", re.MULTILINE)

Example = tuple[Any, Any, Any]  # under `COLUMNS`


def is_bot(source: object) -> bool:
    """Whether it is Rasa's YAML, as a file, a list of files or a folder, or Dialogflow's folder or zip."""
    if isinstance(source, list):
        return bool(source) and all(isinstance(path, Path) and path.suffix.lower() in YAML for path in source)
    if not isinstance(source, str | Path):
        return False
    path = Path(source).expanduser()
    if path.is_dir():
        return bool(_dialogflow_folder(path) or _rasa_files(path))
    if path.is_file() and path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return any("_usersays_" in name for name in archive.namelist())
    return path.is_file() and path.suffix.lower() in YAML


def bot_table(source: Any) -> FileTable:
    """A row for each example. Of several responses to an intent, the first is its answer."""
    paths = source if isinstance(source, list) else [Path(source).expanduser()]
    path = paths[0]
    try:
        if path.suffix.lower() == ".zip" or _dialogflow_folder(path):
            examples = list(_dialogflow(_json_files(path)))
        else:
            examples = list(_rasa(_rasa_files(path) if path.is_dir() else paths))
    except (AttributeError, LookupError, TypeError):
        raise InputError(f"{path} is not laid out as Rasa or Dialogflow writes its training data.") from None
    if not all(isinstance(cell, str) for example in examples for cell in example):
        raise InputError(f"{path} has an example, an intent or a response that is not text.")
    cells = [dict(zip(COLUMNS, map(as_text, example), strict=True)) for example in examples if example[0].strip()]
    if not cells:
        raise InputError(f"{path} has no intent with examples. For Rasa, name the folder that has all its YAML files.")
    check_size(path, len(cells))
    return FileTable(path, COLUMNS, [TableRow(number, number, own) for number, own in enumerate(cells, 1)])


def _rasa_files(folder: Path) -> list[Path]:
    """Rasa keeps its test cases in `tests`."""
    found = [path for depth in range(4) for path in sorted(folder.glob("[!.]*/" * depth + "[!.]*.y*ml"))]
    found = [path for path in found if "tests" not in path.relative_to(folder).parts and path.is_file()]
    return [path for path in found if RASA_KEY.search(path.read_bytes())]


def _rasa(paths: Sequence[Path]) -> Iterator[Example]:
    documents = [_yaml(path) or {} for path in paths]
    answers = {
        name.removeprefix("utter_"): next(
            (own["text"] for own in variants if "text" in own and "condition" not in own), ""
        )
        for document in documents
        for name, variants in (document.get("responses") or {}).items()
    }
    for item in (item for document in documents for item in document.get("nlu") or [] if "intent" in item):
        intent, examples = item["intent"], item.get("examples") or ""
        if isinstance(examples, str):
            texts = [line.strip()[1:] for line in examples.splitlines() if line.strip().startswith("-")]
        else:
            texts = [example if isinstance(example, str) else example["text"] for example in examples]
        if intent.partition("/")[0] in (OUT_OF_SCOPE, "nlu_fallback"):
            label, answer = OUT_OF_SCOPE, ""
        else:
            label, answer = joined(intent.split("+")), answers.get(intent, "")
        yield from ((ENTITY.sub(r"\1", text), label, answer) for text in texts)


def _yaml(path: Path) -> Any:
    import yaml

    try:
        return yaml.load(read_text(path), yaml.BaseLoader)  # all is text, so an intent may be called `yes`
    except (yaml.YAMLError, RecursionError) as error:
        line = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise InputError(f"{path}{line}: not valid YAML ({first_line(error)[:120]}).") from None


def _dialogflow_folder(path: Path) -> Path | None:
    """The folder that has the intents."""
    return next((own for own in (path / "intents", path) if own.is_dir() and any(own.glob("*_usersays_*.json"))), None)


def _json_files(path: Path) -> dict[str, Any]:
    """An export's agent and intents, by their files' names."""
    if folder := _dialogflow_folder(path):
        files = {own.name: own.read_bytes() for own in (*folder.parent.glob("agent.json"), *folder.glob("[!.]*.json"))}
    else:
        try:
            with zipfile.ZipFile(path) as archive:
                check_unpacked(path, sum(own.file_size for own in archive.infolist()), path.stat().st_size)
                files = {
                    own.name: archive.read(name)
                    for name in archive.namelist()
                    if (own := PurePosixPath(name)).match("intents/[!.]*.json") or own.name == "agent.json"
                }
        except (zipfile.BadZipFile, RuntimeError, zlib.error) as error:
            raise InputError(f"{path} cannot be unpacked: {first_line(error)}") from None
    parsed = {}
    for name, data in sorted(files.items()):
        try:
            parsed[name] = json.loads(decode(data, name))
        except (ValueError, RecursionError):
            raise InputError(f"{path}: {name} is not valid JSON.") from None
    return parsed


def _dialogflow(files: Mapping[str, Any]) -> Iterator[Example]:
    """In the agent's own language. An intent that needs a context answers an earlier turn, and is left out."""
    names = [name.removesuffix(".json").rpartition("_usersays_") for name in files if "_usersays_" in name]
    languages = [language for _, _, language in names]
    language = files.get("agent.json", {}).get("language", "").lower()
    language = language if language in languages else min(languages, key=len)
    for stem in (stem for stem, _, own in names if own == language):
        intent = files.get(f"{stem}.json", {"name": stem})
        if intent.get("contexts"):
            continue
        messages = [message for own in intent.get("responses", []) for message in own.get("messages", [])]
        speeches = [own["speech"] for own in messages if own.get("speech") and own.get("lang", language) == language]
        answer = next((speech if isinstance(speech, str) else speech[0] for speech in speeches), "")
        label, answer = (OUT_OF_SCOPE, "") if intent.get("fallbackIntent") else (intent["name"], answer)
        for example in files[f"{stem}_usersays_{language}.json"]:
            yield "".join(part["text"] for part in example["data"]), label, answer
