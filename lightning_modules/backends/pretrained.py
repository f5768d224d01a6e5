"""Pretrained Hugging Face models, pinned to a revision and loaded without running their code."""

from pathlib import Path
from typing import Any

import torch

from datamodules.io.errors import InputError, first_line
from datamodules.io.files import digest, existing, file_digest


def pin(name: str, revision: str | None = None) -> tuple[str, str]:
    """The model's lasting name and revision: a hub model's commit, or a folder's path and the hash of its files."""
    if Path(name).is_dir() or name.startswith(("/", ".", "~")):
        folder = existing(existing(name) / "config.json").parent.resolve()
        files = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
        content = digest({path.name: file_digest(path) for path in files if path.suffix != ".md"})
        if revision not in (None, content):
            raise InputError(f"The model in {folder} has changed since this run was trained. Restore it, or retrain.")
        return str(folder), content

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, "config.json", revision=revision)
        config = cached if isinstance(cached, str) else hf_hub_download(name, "config.json", revision=revision)
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        raise InputError(
            f"Cannot get the model '{name}': {first_line(error)}\nCheck the name and the network, or give a folder."
        ) from None
    return name, Path(config).parent.name


def load(kind: Any, name: str, revision: str, **options: Any) -> Any:
    """`kind.from_pretrained` for a pinned model."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    options |= {"trust_remote_code": False} | ({} if Path(name).is_dir() else {"revision": revision})
    try:
        return kind.from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the model '{name}': {first_line(error)}") from None


def pick_device(name: str | None = None) -> torch.device:
    """The device of that name, or by default the best one present."""
    try:
        device = torch.device(name or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Cannot use the device '{name}': {first_line(error)[:120]}. Try cpu.") from None
    return device
