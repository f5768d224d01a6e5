"""Loading the kind of verifier that a model's config names."""

import logging
from pathlib import Path
from typing import Any, TypeVar

import torch

from fieldmark.encoders import precision, pretrained
from fieldmark.encoders.verifiers.blip import Blip
from fieldmark.encoders.verifiers.chat import ChatVerifier
from fieldmark.encoders.verifiers.detector import Detector
from fieldmark.encoders.verifiers.matcher import Matcher
from fieldmark.encoders.verifiers.protocol import Verifier
from fieldmark.io.errors import InputError
from fieldmark.io.files import read_json

log = logging.getLogger(__name__)

Kind = TypeVar("Kind", Blip, Detector, ChatVerifier, Matcher)


def load_verifier(name: str, revision: str, device: torch.device, number_format: str = "auto") -> Verifier:
    """BLIP-VQA, an OWL-ViT or a chat vision-language model, as the pinned model's config says.

    int8 is taken only if it is named, and not by a chat model, whose answers it moves too far.
    """
    import transformers

    config = pretrained.load(transformers.AutoConfig, name, revision)
    kind: Any
    if "BlipForQuestionAnswering" in (config.architectures or ()):
        kind = Blip
    elif config.model_type == "owlvit":
        kind = Detector
    elif config.model_type != "blip" and type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        kind = ChatVerifier
    else:
        raise InputError(f"{name} cannot verify. Name a BLIP-VQA, a chat vision-language model or an OWL-ViT.")
    return load_as(kind, name, revision, device, number_format)


def load_as(kind: type[Kind], name: str, revision: str, device: torch.device, number_format: str) -> Kind:
    number_format = (precision.resolve_float if kind is ChatVerifier else precision.resolve)(number_format, device)
    announce_download(name, revision)
    precision.keep_freed_memory()
    verifier = kind(name, revision, device, precision.DTYPES.get(number_format, torch.int8))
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
