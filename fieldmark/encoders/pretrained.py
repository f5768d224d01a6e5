"""The one loader of Hugging Face models: pinned to a revision, with all their weights, and none of their code."""

import os
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn

from fieldmark.encoders.int8_layers import round_layers
from fieldmark.io.errors import InputError, first_line
from fieldmark.io.files import digest, existing, file_digest, read_json

T = TypeVar("T")
M = TypeVar("M", bound=nn.Module)

NAMED_WEIGHTS = 3  # that an error lists

_loading = threading.RLock()  # transformers patches torch for the whole process while it builds a model
_tokenizing = threading.Lock()  # a fast tokenizer keeps a call's truncation and padding as its own state


def pin(name: str, revision: str | None = None) -> tuple[str, str]:
    """The model's lasting name and revision: a hub model's commit, or a folder's path and the hash of its files."""
    config = _config_path(name, revision)
    if not _is_folder(name):
        return name, config.parent.name
    folder = config.parent.resolve()
    files = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    content = digest({path.name: file_digest(path) for path in files if path.suffix != ".md"})
    if revision not in (None, content):
        raise InputError(f"The model in {folder} has changed since this run was trained. Restore it, or retrain.")
    return str(folder), content


def read_config(name: str, revision: str | None) -> dict[str, Any]:
    """The model's config.json, without the seconds that importing transformers takes."""
    return read_json(_config_path(name, revision))


def read_image_processor(name: str, revision: str) -> dict[str, Any]:
    """The settings of a pinned model's image processor. Building the processor itself may need torchvision."""
    with _loading:
        from transformers import ImageProcessingMixin
    try:
        return ImageProcessingMixin.get_image_processor_dict(name, revision=revision)[0]
    except OSError as error:
        raise InputError(f"Cannot load the image processor of '{name}': {first_line(error)[:200]}") from None


def load(kind: Any, name: str, revision: str, *, may_lack: Sequence[str] = (), **options: Any) -> Any:
    """`kind.from_pretrained` for a pinned model, or for its config, tokenizer or processor.

    Args:
        kind: A class of transformers.
        name: A name on the hub, or a folder.
        revision: As `pin` gives it.
        may_lack: The modules whose weights the checkpoint may leave out: a head that will be trained, or a part that
            is never called. `AutoModel` is loaded for its hidden states, so its pooler is always among them.
        options: For `from_pretrained`. A model's `dtype` is float32 unless it is given. With int8, its large layers
            are rounded, and it takes and gives float32.
    """
    # transformers downloads compiled kernels and runs them unless this says no.
    os.environ.setdefault("USE_HUB_KERNELS", "NO")
    options["trust_remote_code"] = False
    if not _is_folder(name):
        options["revision"] = revision
    with _loading:
        from transformers import PreTrainedTokenizerBase
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        if issubclass(kind, nn.Module) or kind.__name__.startswith("AutoModel"):
            return _load_model(kind, name, may_lack, **options)
        loaded = _from_pretrained(kind, name, **options)
    # Without its files a tokenizer still loads, and takes every word for an unknown one.
    if isinstance(loaded, PreTrainedTokenizerBase) and len(loaded) <= len(loaded.all_special_ids):
        raise InputError(f"The model '{name}' has no vocabulary. Save its tokenizer beside it.")
    return loaded


def place(backend: M, device: torch.device) -> M:
    """Move a frozen backend to its device, and give it that device's hub kernels if the user has asked for them."""
    from transformers import PreTrainedModel
    from transformers.utils import ENV_VARS_TRUE_VALUES

    backend.to(device)
    if os.environ.get("USE_HUB_KERNELS", "").upper() in ENV_VARS_TRUE_VALUES:
        for model in backend.children():
            if isinstance(model, PreTrainedModel):
                model.set_use_kernels(True)
    return backend


def tokenize(tokenizer: Any, *texts: Any, **options: Any) -> Any:
    """Call a tokenizer that other threads may be calling too."""
    with _tokenizing:
        return tokenizer(*texts, **options)


class loaded_once(cached_property[T]):
    """A `cached_property` for a model. It is built once however many threads ask, and disturbs no seed."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        with _loading, torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.no_grad():
            return super().__get__(instance, owner)


def pick_device(name: str | None = None) -> torch.device:
    """The device of that name, or by default the best one present."""
    try:
        device = torch.device(name or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Cannot use the device '{name}': {first_line(error)[:120]}. Try cpu.") from None
    return device


def _is_folder(name: str) -> bool:
    return Path(name).is_dir() or Path(name).is_absolute() or name.startswith(("/", ".", "~"))


def _config_path(name: str, revision: str | None) -> Path:
    if _is_folder(name):
        return existing(existing(name) / "config.json")

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, "config.json", revision=revision)
        return Path(cached if isinstance(cached, str) else hf_hub_download(name, "config.json", revision=revision))
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        raise InputError(
            f"Cannot get the model '{name}': {first_line(error)}\nCheck the name and the network, or give a folder."
        ) from None


def _from_pretrained(kind: Any, name: str, **options: Any) -> Any:
    try:
        return kind.from_pretrained(name, **options)
    except Exception as error:  # each family and each file format has errors of its own
        raise InputError(f"Cannot load the model '{name}': {first_line(error)}") from None


def _load_model(
    kind: Any, name: str, may_lack: Sequence[str], dtype: torch.dtype = torch.float32, **options: Any
) -> nn.Module:
    options.setdefault("attn_implementation", None)  # a config.json can name a hub kernel here
    model, report = _from_pretrained(
        kind,
        name,
        dtype=torch.float32,  # any other would be torch's default for a moment, in every thread
        use_kernels=False,  # `place` adds them, since they depend on the device
        output_loading_info=True,
        ignore_mismatched_sizes=True,  # so that they are reported, and can be named
        **options,
    )
    optional = {*may_lack, "pooler"} if kind.__name__ == "AutoModel" else set(may_lack)
    faults = {
        "lacks": report["missing_keys"],
        "has the wrong shape for": [key for key, *_ in report["mismatched_keys"]],
    }
    for fault, keys in faults.items():
        if needed := sorted(key for key in keys if optional.isdisjoint(key.split("."))):
            raise InputError(
                f"The checkpoint of '{name}' {fault} {_some_of(needed)}, which would be left random.\n"
                f"Use a whole checkpoint of a {type(model).__name__}."
            )
    if dtype == torch.int8:
        round_layers(model)
        dtype = torch.float32
    # A weight that is not copied stays mapped from its file, and replacing that file would kill the process.
    for weight in model.state_dict(keep_vars=True).values():
        weight.data = weight.data.to(dtype if weight.is_floating_point() else weight.dtype, copy=True)
    return model


def _some_of(weights: Sequence[str]) -> str:
    named, others = ", ".join(weights[:NAMED_WEIGHTS]), len(weights) - NAMED_WEIGHTS
    return f"{named} and {others} more weights" if others > 0 else named
