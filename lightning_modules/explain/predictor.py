"""An exported run, explaining photos. It needs no checkpoint, cache or training file."""

import base64
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from datamodules.explain.chunker import Chunker, Phrase, Phrases
from datamodules.io.errors import InputError, suggest
from datamodules.io.files import existing, read_json
from datamodules.io.photos import Photo
from datamodules.io.tables.read import plain_name
from datamodules.text.lexicon import Lexicon
from datamodules.text.tagger import check_tagger
from lightning_modules.backends.scene import Scene
from lightning_modules.backends.scene_encoder import SceneEncoder, pinned
from lightning_modules.explain import wording
from lightning_modules.explain.classifier import whole
from lightning_modules.explain.describer import Describer
from lightning_modules.explain.locator import Locator
from lightning_modules.explain.selection import Reading, Selector
from lightning_modules.sections import Mark, Panel
from lightning_modules.tensors import read_tensors

UNSURE = 0.5  # a class with less belief than this is doubtful


class Neighbour(NamedTuple):
    """A training photo, with its own explanation."""

    name: str
    label: int
    reason: str
    phrases: Phrases
    boxes: list[list[float]]

    @classmethod
    def from_json(cls, name: str, label: int, reason: str, phrases: list[Any], boxes: list[Any]) -> "Neighbour":
        return cls(name, label, reason, tuple(Phrase(text, part, tuple(said)) for text, part, said in phrases), boxes)


def describer_for(folder: Path, settings: dict[str, Any], encoder: SceneEncoder) -> Describer:
    check_tagger(settings["tagger"])
    lexicon = Lexicon(**settings["lexicon"])
    locator, chunker = Locator(encoder, lexicon, settings["locate"]), Chunker(lexicon, settings["tagger"])
    return Describer(folder, locator, chunker, settings["temperature"], settings["seed"])


class ExplanationPredictor:
    def __init__(
        self, describer: Describer, settings: dict[str, Any], neighbours: list[Neighbour], wholes: Tensor
    ) -> None:
        """`wholes` has a unit vector for each of the `neighbours`."""
        self.describer, self.settings, self.neighbours, self.wholes = describer, settings, neighbours, wholes
        self.encoder, self.lexicon = describer.locator.encoder, describer.locator.lexicon
        self.classes = describer.classifier.classes
        self.labels = torch.tensor([neighbour.label for neighbour in neighbours], device=wholes.device)
        choices = (settings[name] for name in ("min_colours", "fluency", "telling"))
        self.selector = Selector(self.lexicon, describer.prior, *choices)

    @classmethod
    def load(
        cls, folder: Path, device: torch.device, precision: str | None = None, encoder: SceneEncoder | None = None
    ) -> "ExplanationPredictor":
        settings = read_json(folder / "model.json")
        settings["vision"]["precision"] = precision or settings["vision"]["precision"]
        encoder = encoder or SceneEncoder(pinned(settings["vision"]), device)
        describer = describer_for(folder, settings, encoder)
        tensors = {name: value.to(device) for name, value in read_tensors(folder / "index.safetensors").items()}
        encoder.kept.update(zip(settings["queries"], tensors["queries"], strict=True))
        neighbours = [Neighbour.from_json(*fields) for fields in read_json(folder / "neighbours.json")]
        return cls(describer, settings | {"folder": folder}, neighbours, tensors["wholes"])

    def find_class(self, name: str) -> int:
        """Case, spaces and punctuation do not matter, nor does CUB's number before the name."""
        plain = [plain_name(known) for known in self.classes]
        if name in self.classes:
            return self.classes.index(name)
        for wanted in (plain_name(name), plain_name(name).lstrip("0123456789")):
            if wanted in plain:
                return plain.index(wanted)
        containing = [known for known in self.classes if plain_name(name) in plain_name(known)]
        hint = suggest(name, self.classes if len(containing) in (0, len(plain)) else containing)
        raise InputError(f"This run has no class '{name}'. {hint}")

    def read(self, scene: Scene, *, scored: bool = False) -> tuple[Tensor, Reading]:
        belief, settings = self.describer.belief(scene), self.settings
        reading = self.describer.read(scene, belief, settings["candidates"], settings["floor"])
        if scored or settings["method"] in ("grounder", "critic"):
            reading = reading._replace(
                candidates=self.describer.score(scene, self.selector.passing(reading.candidates))
            )
        return belief, reading

    def explain(self, photo: Photo, why_not: str | None = None) -> dict[str, Any]:
        other = None if why_not is None else self.find_class(why_not)
        with torch.no_grad():
            (scene,) = self.encoder.see([photo.image])
            return self.record(photo, scene, *self.read(scene), other)

    def record(self, photo: Photo, scene: Scene, belief: Tensor, reading: Reading, other: int | None = None) -> Any:
        chosen, doubts = self.selector.choose(self.settings["method"], reading), self.doubts(scene, belief)
        name = self.classes[reading.label]
        return {
            "class": name,
            "probability": float(belief.max()),
            "doubtful": bool(doubts),
            "doubts": doubts,
            "sentence": wording.because(name, chosen.text, bool(doubts)),
            "mended": chosen not in reading.candidates,
            "phrases": [
                {
                    "text": phrase.text,
                    "box": photo.pixels(box),
                    "score": self.selector.chance(phrase.claims, reading.chances),
                }
                for phrase, box in zip(chosen.phrases, self.boxes(scene, chosen.phrases), strict=True)
            ],
            "counterfactual": self.counterfactual(photo, scene, belief, reading, other),
        }

    def boxes(self, scene: Scene, phrases: Phrases) -> list[list[float]]:
        return self.describer.locator.boxes(scene, phrases, self.settings["ties"], self.settings["margin"])

    def likeness(self, scene: Scene) -> Tensor:
        return self.wholes @ normalize(whole(scene), dim=0)  # (neighbours,)

    def doubts(self, scene: Scene, belief: Tensor) -> list[str]:
        subject = self.lexicon.subject
        checks = {
            f"no {subject} was found": presence(self.encoder, scene, subject) < self.settings["least_presence"],
            "it is unlike every training photo": self.likeness(scene).max() < self.settings["least_likeness"],
            "no class is clearly the likeliest": belief.max() < UNSURE,
        }
        return [doubt for doubt, holds in checks.items() if holds]

    def nearest(self, scene: Scene, belief: Tensor, other: int | None = None) -> int:
        """The most similar training photo of the `other` class, by default the runner-up."""
        other = int(belief.topk(2).indices[1]) if other is None else other
        return int(self.likeness(scene).masked_fill(self.labels != other, -2).argmax())

    def counterfactual(self, photo: Photo, scene: Scene, belief: Tensor, reading: Reading, other: int | None) -> Any:
        neighbour = self.neighbours[number := self.nearest(scene, belief, other)]
        name = self.classes[neighbour.label]
        nearest = {"number": number, "name": neighbour.name}
        found = {"class": name, "phrase": None, "box": None, "conditional": None, "nearest": nearest}
        if other == reading.label:
            return found | {"sentence": f"{name} is the predicted class, so there is nothing to deny."}
        if not (phrase := self.selector.absent(neighbour.phrases, reading.chances, self.settings["deny_below"])):
            return found | {"sentence": wording.nothing_to_deny(name, neighbour.phrases)}
        sentence, conditional = wording.why_not(name, phrase, self.lexicon.subject)
        box = photo.pixels(self.boxes(scene, (phrase,))[0])
        return found | {"phrase": phrase.text, "box": box, "sentence": sentence, "conditional": conditional}

    def neighbour_panel(self, counterfactual: dict[str, Any]) -> Panel:
        """The other class's nearest photo, with the phrase that is denied, or else with its first phrases."""
        neighbour = self.neighbours[number := counterfactual["nearest"]["number"]]
        marks = [
            Mark(text=phrase.text, box=box, note="", wrong=False)
            for phrase, box in zip(neighbour.phrases, neighbour.boxes, strict=True)
            if counterfactual["phrase"] in (None, phrase.text)
        ][:3]
        image = base64.b64encode(existing(self.settings["folder"] / f"neighbours/{number}.jpg").read_bytes()).decode()
        heading = f"Why not {counterfactual['class']}?"
        return Panel(image=image, heading=heading, text=counterfactual["sentence"], marks=marks)


def presence(encoder: SceneEncoder, scene: Scene, subject: str) -> float:
    return float(scene.regions.match(encoder.embed([subject])).max())
