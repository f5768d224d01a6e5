"""Models that answer questions about a photo. `Verifier` is all that the rest of the project knows of them."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import torch
from PIL import Image
from torch import Tensor

from datamodules.io.errors import InputError
from datamodules.io.files import read_json
from lightning_modules.backends import precision, pretrained

log = logging.getLogger(__name__)

YES_NO = ("yes", "no")
COUNTS = (*"0123456789", "many")


class Question(NamedTuple):
    """A question with a choice of answers.

    Attributes:
        text: The question, in English.
        answers: One word each. They are told apart by their first token.
        thing: What it asks for or counts, as a noun phrase. A detector reads this in place of the text.
    """

    text: str
    answers: tuple[str, ...] = YES_NO
    thing: str = ""


class View(Protocol):
    """One photo as a verifier saw it. It takes any number of questions without looking again."""

    def choose(self, questions: Sequence[Question]) -> list[Tensor]:
        """The log-probability of each of a question's answers, on the CPU. Equal ones mean that it cannot tell."""

    def answer(self, question: str, count: int) -> dict[str, float]:
        """Up to `count` short answers in its own words, with their log-probabilities."""


class Verifier(Protocol):
    def look(self, image: Image.Image, detail: float = 1.0) -> View:
        """With less `detail`, a model that can do so sees the photo at that share of its usual side."""


def load_verifier(name: str, revision: str, device: torch.device, number_format: str = "auto") -> Verifier:
    """BLIP-VQA, an OWL-ViT or a chat vision-language model, as the pinned model's config says."""
    import transformers

    from lightning_modules.backends.blip import Blip
    from lightning_modules.backends.chat import ChatVerifier
    from lightning_modules.backends.detector import Detector

    number_format = precision.resolve(number_format, device)
    if number_format == "int8":
        raise InputError("The precision int8 is for QA encoders only. Use auto.")
    config = pretrained.load(transformers.AutoConfig, name, revision)
    kind: type[Blip | Detector | ChatVerifier]
    if "BlipForQuestionAnswering" in (config.architectures or ()):
        kind = Blip
    elif config.model_type == "owlvit":
        kind = Detector
    elif config.model_type != "blip" and type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        kind = ChatVerifier
    else:
        raise InputError(f"{name} cannot verify. Name a BLIP-VQA, a chat vision-language model or an OWL-ViT.")
    announce_download(name, revision)
    precision.keep_freed_memory()
    verifier = kind(name, revision, device, precision.DTYPES[number_format])
    precision.announce(name, device, number_format)
    return verifier


def announce_download(name: str, revision: str) -> None:
    """Say how large a hub model's weights are, unless they are here already."""
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    files = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")
    if Path(name).is_dir() or any(isinstance(try_to_load_from_cache(name, f, revision=revision), str) for f in files):
        return
    for file in files:
        try:
            if file.endswith(".json"):
                size = read_json(Path(hf_hub_download(name, file, revision=revision)))["metadata"]["total_size"]
            else:
                size = get_hf_file_metadata(hf_hub_url(name, file, revision=revision)).size
        except Exception:  # no such file, or no network; loading reports either
            continue
        log.warning(f"Downloading {name} ({size / 1e9:.1f} GB) into {constants.HF_HUB_CACHE}. This happens once.")
        return
