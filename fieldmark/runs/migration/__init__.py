"""Everything that is known of older formats. Each is upgraded in memory as it is read; no other code tells them apart.

A run has format 1, 2 or 3, and an export 1 or 2. `text.py` upgrades QA and FAQs, and `photos.py` explanations and
captions. An upgraded model decides as it did: whatever it left to a default gets the default of its time.
"""

from pathlib import Path
from typing import Any

from fieldmark.io.defaults import PACKAGE
from fieldmark.io.saved import FORMAT
from fieldmark.runs.migration import photos, text

Json = dict[str, Any]

MOVED_SAMPLES = {"qa/sample.csv": "qa.csv", "faq/sample.csv": "faq.csv", "faq/sample_test.csv": "faq_test.csv"}
MOVED_CLASSES = {
    "lightning_modules.MemoryQA": "qa.ranker",
    "lightning_modules.MemoryFAQ": "faq.vote",
    "lightning_modules.Explainer": "explain.explainer",
    "lightning_modules.PhraseCritic": "captions.critic",
    "datamodules.QADataModule": "qa.pairs",
    "datamodules.FAQDataModule": "faq.rows",
    "datamodules.ExplainDataModule": "explain.table",
    "datamodules.CubDataModule": "explain.cub",
    "datamodules.FoilDataModule": "captions.foil",
}

STAGE_FILES = (
    *("history.json", "per_example.json", "precision.json", "predictions.jsonl", "sections.json"),
    *("export/*.json", "export/*.safetensors", "export/neighbours/[0-9]*.jpg"),
)


def upgrade_config(config: Json, run_format: int) -> None:
    """Change a run's config in place, so that today's classes take it and train as that run did."""
    if run_format >= FORMAT:
        return
    config.pop("implies", None)
    if run_format == 1:  # it did not record which keys are copies of others
        config.setdefault("origin", {"references": None, "changed": []})
    for stage in config["stages"].values():
        for role in ("module", "datamodule"):
            stage[role] = MOVED_CLASSES.get(stage[role], stage[role])
    for key, path in config["data"].items():
        sample = MOVED_SAMPLES.get(str(path).replace("\\", "/").rpartition("/datamodules/")[2])
        if sample and "datamodules" in path and not Path(path).exists():
            config["data"][key] = str(PACKAGE / "samples" / sample)
    text.upgrade_config(config)
    photos.upgrade_config(config)


def upgrade_loose_config(config: Json) -> None:
    """The same for a YAML file outside a run, if an older `run` or `show` wrote it. Any other file is left alone."""
    stages = config.get("stages")
    if "base" in config or "name" not in config or not isinstance(stages, dict) or "${" in str(config):
        return
    is_resolved = isinstance(config.get("data"), dict) and all(
        isinstance(s, dict) and "from" in s for s in stages.values()
    )
    if is_resolved and ("origin" not in config or "implies" in config):
        upgrade_config(config, 2 if "origin" in config else 1)


def upgrade_settings(settings: Json, config: Json) -> None:
    """Change a model.json in place. `config` is its run's, or as much of that as an export kept."""
    if settings.get("format", 2) < FORMAT:
        text.upgrade_settings(settings, config)
        photos.upgrade_settings(settings, config)
        settings["format"] = FORMAT
    text.fill_settings(settings)


def upgrade_checkpoint(checkpoint: Json, module: str, run_format: int) -> None:
    """Change a checkpoint in place. `module` is the name that its stage gives its class."""
    if run_format < FORMAT:
        photos.upgrade_checkpoint(checkpoint, module)


def unrecorded_files(stage: Path) -> list[Path]:
    """What a stage wrote, if it has no record of that, as in format 1."""
    return sorted(path for pattern in STAGE_FILES for path in stage.glob(pattern))


def upgrade_export(manifest: Json) -> None:
    """Change an export.json in place. A QA export of format 1 also has a text encoder, which nothing uses now."""
    if manifest["format"] == 1:
        pair_encoders = [f"pair_encoder_{number}" for number, _ in enumerate(manifest.pop("pair_encoders", []), 1)]
        manifest.pop("text_encoder", None)
        manifest |= {"format": 2, "encoders": pair_encoders or ["text_encoder"]}
