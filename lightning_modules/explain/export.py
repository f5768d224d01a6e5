"""Turning a run's trained stages into one folder that can explain photos."""

import base64
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import normalize

from datamodules.explain.datamodule import ExplainData
from datamodules.io.files import write_json
from datamodules.io.photos import read_photo
from lightning_modules.backends.scene_cache import CachedEncoder
from lightning_modules.explain import calibration
from lightning_modules.explain.classifier import whole
from lightning_modules.explain.describer import PARTS, Describer
from lightning_modules.explain.judge import Judge
from lightning_modules.explain.predictor import ExplanationPredictor, Neighbour, presence
from lightning_modules.explain.selection import Reading, Selector
from lightning_modules.tensors import write_tensors

ODD = 0.01  # the share of the training photos that each test of doubt would flag


def collect_parts(run: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for part, stage in PARTS.items():
        for suffix in (".json", ".safetensors"):
            shutil.copy(run / stage / "export" / f"{part}{suffix}", folder)


def export(
    folder: Path,
    describer: Describer,
    encoder: CachedEncoder,
    settings: dict[str, Any],
    data: ExplainData,
    train: Sequence[Reading],
    dev: Sequence[Reading],
) -> None:
    """Choose the thresholds on dev, explain every training photo, and write it all beside the collected parts."""
    lexicon, method = data.lexicon, settings["method"]
    judged = [(reading, Judge(lexicon, said, {})) for reading, said in zip(dev, data.chunked(data.dev), strict=True)]
    selector = Selector(lexicon, describer.prior, settings["min_colours"], -torch.inf, 0)
    fluency, telling = settings["fluency"], settings["telling"]
    selector.fluency = calibration.choose_fluency(selector, method, judged) if fluency == "auto" else fluency
    reader = describer.reader
    selector.telling = calibration.choose_telling(selector, method, judged, reader) if telling == "auto" else telling
    settings = settings | {"fluency": selector.fluency, "telling": selector.telling}

    neighbours, wholes, presences = [], [], []
    (folder / "neighbours").mkdir(exist_ok=True)
    for number, (example, reading) in enumerate(zip(data.train, train, strict=True)):
        scene, chosen = encoder.scene(example.photo), selector.choose(method, reading)
        phrases = selector.fuller(chosen.phrases, reading.chances, settings["more_phrases"])
        boxes = describer.locator.boxes(scene, phrases, settings["ties"], settings["margin"])
        neighbours.append(Neighbour(example.photo.name, reading.label, chosen.text, phrases, boxes))
        wholes.append(normalize(whole(scene), dim=0))
        presences.append(presence(encoder, scene, lexicon.subject))
        (folder / "neighbours" / f"{number}.jpg").write_bytes(base64.b64decode(read_photo(example.photo).thumbnail()))

    model = ExplanationPredictor(describer, settings, neighbours, torch.stack(wholes))
    scenes = (encoder.scene(example.photo) for example in data.dev)
    others = [neighbours[model.nearest(scene, describer.belief(scene))].phrases for scene in scenes]
    likeness = torch.cat([(rows @ model.wholes.T).topk(2).values[:, 1] for rows in model.wholes.split(256)])
    queries = list(dict.fromkeys([lexicon.subject, *describer.locator.queries(describer.prior.phrases)]))
    settings |= {
        "deny_below": calibration.choose_denial(selector, judged, others),
        # A small set does not show how odd a good photo can be, so both limits get some slack.
        "least_presence": float(torch.tensor(presences).quantile(ODD)) - 0.5,
        "least_likeness": float(likeness.quantile(ODD)) - 0.02,
        "queries": queries,
    }
    write_tensors(folder / "index.safetensors", {"wholes": model.wholes, "queries": encoder.embed(queries)})
    write_json(folder / "neighbours.json", neighbours)
    write_json(folder / "model.json", {"kind": "explain"} | settings)
