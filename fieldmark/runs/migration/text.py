"""Upgrading QA and FAQ runs of formats 1 and 2, and exports of format 1."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from fieldmark.evidence.neighbours import unit
from fieldmark.evidence.stored import EVIDENCE, TRAIN, Stored
from fieldmark.io.arrays import read_arrays, under, write_arrays
from fieldmark.io.errors import InputError
from fieldmark.io.files import file_digest, read_json
from fieldmark.io.saved import SavedModel

Json = dict[str, Any]

# What an absent key meant.
PAIR_ENCODER = {"partner": None, "partner_revision": None, "spans": False, "tidy": False}
ROWS, WEIGHTS = "rows.json", "weights.safetensors"
OLD_ARRAYS = ("features.safetensors", "arrays.safetensors")  # of QA and of an FAQ


def upgrade_config(config: Json) -> None:
    stages, references = config["stages"].values(), config.get("origin", {}).get("references") or {}
    if any(stage["datamodule"] in ("qa.pairs", "faq.rows") and not stage.get("own_data") for stage in stages):
        config["data"].pop("negatives", None)
        config["data"].setdefault("lessons", None)
        config["data"].setdefault("dev", None)
    for name, stage in config["stages"].items():
        if stage["datamodule"] == "qa.pairs":
            stage["data"].pop("negatives", None)
        if stage["module"] != "qa.ranker":
            continue
        is_shared = references.get(f"stages.{name}.model") == "@{model}"
        for model in (stage["model"], *([config["model"]] if is_shared else [])):
            model["head"] = model.get("head") or ("vote" if model.get("shortcut") is None else "paper")
            if model["head"] == "vote" or model.get("shortcut") is None:
                model["shortcut"] = True
            if model.get("start_from"):
                model.setdefault("coordinate", "learnt")
        stage["actions"] = [action for action in stage["actions"] if action != "predict"]  # it only collected vectors
    for model in (config.get("model"), *(stage["model"] for stage in stages)):
        if isinstance(model, dict) and isinstance(model.get("encoder"), dict) and "means" in model["encoder"]:
            model["encoder"] = PAIR_ENCODER | model["encoder"]


def upgrade_settings(settings: Json, config: Json) -> None:
    if settings["kind"] not in ("qa", "faq"):
        return
    data = config.get("data", {})
    settings |= {"own_encoder": None, "tuned": "", "columns": data.get("columns")}
    if settings["kind"] == "faq":
        settings["rule"].pop("balanced", None)
        settings["descriptions_vote"] = True
        return
    settings["encoder"] = PAIR_ENCODER | settings["encoder"] | {"correct_label": 1}  # whatever its name was
    settings["head"]["votes"] = settings["head"].setdefault("name", "paper") == "vote"
    settings["label_format"] = data.get("format", "auto")
    settings["cut_from_train"] = [split for split in ("dev", "test") if split in data and not data[split]]


def fill_settings(settings: Json) -> None:
    """An FAQ that lacks these keys took each message as it was written, for one label."""
    if settings.get("kind") == "faq":
        settings |= {"reads_clauses": False, "votes_for_each_label": False, "answer_weight": 1.0} | settings


def read_stored(saved: SavedModel) -> Stored:
    """A QA or FAQ model's rows and arrays, in whichever files it has them."""
    if (saved.folder / EVIDENCE).exists() or not (saved.folder / ROWS).exists():
        return Stored.read(saved)
    try:
        stored = _read_qa(saved) if saved.kind == "qa" else _read_faq(saved)
    except (KeyError, TypeError, ValueError):
        stored = None
    if not stored or not _is_whole(stored):
        raise InputError(f"{saved.folder} is damaged: its rows and its arrays are not as they were written.")
    return stored


def _is_whole(stored: Stored) -> bool:
    """These formats have no checksum. A copy that was cut short leaves zeros, where training never does."""
    arrays, vectors = stored.arrays, under("vectors.", stored.arrays).values()
    trained = ("weights.matrix", "weights.projection.matrix", "weights.weight", "addresses")
    return (
        all(own.any(axis=1).all() for own in vectors)
        and all(arrays[name].any() for name in trained if name in arrays)
        and all(np.isfinite(array).all() for array in arrays.values())
    )


def remove_old_files(folder: Path) -> None:
    """Once the evidence has been written in today's form. Fine-tuned weights are all that stays."""
    if not any((folder / name).exists() for name in OLD_ARRAYS):  # then a rows.json is the user's own
        return
    if (folder / WEIGHTS).exists():
        tuned = {name: array for name, array in read_arrays(folder / WEIGHTS).items() if name.startswith("encoder.")}
        write_arrays(folder / WEIGHTS, tuned) if tuned else (folder / WEIGHTS).unlink()
    for name in (ROWS, *OLD_ARRAYS):
        (folder / name).unlink(missing_ok=True)


def forgotten_without_trace(manifest: Json) -> int:
    """How many rows an older `teach --forget` removed. It kept no hash by which training could leave them out."""
    origins = manifest.get("taught", [])
    return sum(
        len(step["forgotten"]) for origin in origins for step in origin.get("steps", [origin]) if "forgotten" in step
    )


def _read_qa(saved: SavedModel) -> Stored:
    rows, head = read_json(saved.folder / ROWS), saved.settings["head"]
    features, weights = read_arrays(saved.folder / "features.safetensors"), read_arrays(saved.folder / WEIGHTS)
    arrays = {f"weights.{name}": array for name, array in under("head.", weights).items()}
    arrays |= {f"vectors.{s}": np.column_stack([features[f"{s}.features"], features[f"{s}.logit"]]) for s in rows}
    if head["cells"]:
        cells = arrays.pop("weights.memory.cells") if head["votes"] else arrays["weights.memory.cells"]
        cells = unit(cells) if head["addressing"] == "cosine" else cells
        arrays["addresses"] = np.pad(cells, [(0, 0), (0, 1)]) if head["votes"] else cells
    tuned = file_digest(saved.folder / WEIGHTS) if under("encoder.", weights) else ""
    return Stored(saved.settings | {"tuned": tuned}, rows, arrays)


def _read_faq(saved: SavedModel) -> Stored:
    texts, old = read_json(saved.folder / ROWS), read_arrays(saved.folder / "arrays.safetensors")
    rows, count = texts["rows"] + [row | {"answer": row["label"]} for row in texts["out_of_scope"]], len(texts["rows"])
    arrays = {f"cross_validation.{name}": array for name, array in under("held_out.", old).items()}
    arrays |= {"weights.centre": old["centre"], "weights.matrix": old["matrix"]}
    arrays[f"vectors.{TRAIN}"] = np.vstack([old["keys"][:count], old["out_of_scope.keys"]])
    arrays["descriptions.keys"] = old["keys"][count:].reshape(len(texts["answer_texts"]), old["keys"].shape[1])
    arrays["descriptions.texts"] = np.frombuffer(json.dumps(texts["answer_texts"]).encode(), np.uint8)
    if "addresses" in old:
        arrays["addresses"] = old["addresses"]
    return Stored(saved.settings, {TRAIN: rows}, arrays)
