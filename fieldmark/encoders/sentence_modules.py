"""Reading what a sentence-transformers model's files say about its use: its prompt, pooling and dense layers."""

from pathlib import Path
from typing import Any

from fieldmark.encoders.settings import DenseLayer, TextEncoderSettings
from fieldmark.encoders.text_features import ACTIVATIONS, POOLINGS
from fieldmark.io.arrays import Arrays
from fieldmark.io.errors import InputError
from fieldmark.io.files import file_digest, read_json
from fieldmark.io.tensors import as_arrays, read_tensors

OLDER_POOLING_NAMES = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
PLAIN = {"sentence-transformers/all-MiniLM-L6-v2"}  # known to need only the mean, so its other files are not fetched
WAY_OUT = "Choose another encoder, or set encoder.pooling=mean to use its transformer alone."


def own_use(name: str, revision: str) -> dict[str, Any]:
    """The settings that `pooling: auto` stands for. A model that has no such files gets the mean."""
    modules = None if name in PLAIN else _json(name, revision, "modules.json")
    if not modules:
        return {"pooling": "mean"}
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    steps = kinds[:-1] if kinds[-1] == "Normalize" else kinds  # the metric normalises too
    if steps[:2] != ["Transformer", "Pooling"] or set(steps[2:]) - {"Dense"}:
        raise InputError(f"{name} cannot be run as its files say, through {', '.join(kinds)}.\n{WAY_OUT}")
    pooling = _json(name, revision, f"{modules[1]['path']}/config.json")
    general = _json(name, revision, "config_sentence_transformers.json")
    prompt = (general.get("prompts") or {}).get(general.get("default_prompt_name") or "query")
    special = {
        "prompt": prompt,
        "skips_prompt": bool(prompt) and not pooling.get("include_prompt", True),
        "lowercase": _json(name, revision, "sentence_bert_config.json").get("do_lower_case"),
        "dense": [_dense_layer(name, revision, module["path"]) for module in modules[2 : len(steps)]],
    }
    return {"pooling": _pooling(name, pooling)} | {key: value for key, value in special.items() if value}


def dense_weights(settings: TextEncoderSettings) -> Arrays:
    """The `weight` and any `bias` of each dense layer, after the layer's number."""
    arrays: dict[str, Any] = {}
    for number, layer in enumerate(settings.get("dense", [])):
        path = _file(settings["name"], settings["revision"] or "main", layer["file"])
        if not path or file_digest(path) != layer["digest"]:
            raise InputError(f"{layer['file']} of {settings['name']} has changed since training. Restore it.")
        tensors = {name: tensor.float() for name, tensor in read_tensors(path).items()}
        arrays |= {f"{number}.{name.removeprefix('linear.')}": array for name, array in as_arrays(tensors).items()}
    return arrays


def _pooling(name: str, config: dict[str, Any]) -> str:
    flags = [key.removeprefix("pooling_mode_") for key, on in config.items() if "pooling_mode_" in key and on]
    modes = config.get("pooling_mode") or [OLDER_POOLING_NAMES.get(flag, flag) for flag in flags]
    mode = modes if isinstance(modes, str) else " and ".join(modes)
    if mode not in POOLINGS:
        raise InputError(f"{name} pools its tokens by '{mode}', which is none of {', '.join(POOLINGS)}.\n{WAY_OUT}")
    return mode


def _dense_layer(name: str, revision: str, folder: str) -> DenseLayer:
    config, file = _json(name, revision, f"{folder}/config.json"), f"{folder}/model.safetensors"
    activation, path = config.get("activation_function", "Tanh").rpartition(".")[2], _file(name, revision, file)
    if not path or activation not in ACTIVATIONS or config.get("use_residual"):
        needed = f"{file}, no residual, and one of {', '.join(ACTIVATIONS)}"
        raise InputError(f"The dense layer of {name} cannot be run: that needs {needed}.\n{WAY_OUT}")
    return {"file": file, "digest": file_digest(path), "activation": activation}


def _json(name: str, revision: str, file: str) -> Any:
    return read_json(path) if (path := _file(name, revision, file)) else {}


def _file(name: str, revision: str, file: str) -> Path | None:
    """None only if the model is known to lack it."""
    if Path(name).is_dir():
        return Path(name, file) if Path(name, file).exists() else None
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if cached := try_to_load_from_cache(name, file, revision=revision):  # which may also know that it is absent
        return Path(cached) if isinstance(cached, str) else None
    try:
        return Path(hf_hub_download(name, file, revision=revision)) if file in _listed(name, revision) else None
    except Exception:  # the hub client raises its HTTP library's errors as well as its own
        raise InputError(
            f"Cannot get {file} of '{name}', which says how to use the model.\n"
            "Run this once with the network, or set encoder.pooling."
        ) from None


def _listed(name: str, revision: str) -> list[str]:
    """A hub model's files. A failed download is no proof that one is absent: offline, all fail alike."""
    from huggingface_hub import get_cached_repo_tree, snapshot_download
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    try:
        files = get_cached_repo_tree(name, revision=revision)
    except CachedRepoTreeNotFoundError:
        snapshot_download(name, revision=revision, allow_patterns="config.json")  # which keeps the list in the cache
        files = get_cached_repo_tree(name, revision=revision)
    return [file.path for file in files]
