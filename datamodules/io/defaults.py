"""The one source of defaults: the built-in YAML, which constructors read too."""

from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

ROOT = Path(__file__).parents[2]
_IN_WHEEL = ROOT / "fieldmark" / "experiments"
EXPERIMENTS = _IN_WHEEL if _IN_WHEEL.is_dir() else ROOT / "experiments"


def defaults(experiment: str, section: str) -> Any:
    """One section of an experiment that has no `base`, resolved: `defaults("qa/_base", "model")["cells"]`."""
    files = [OmegaConf.load(EXPERIMENTS / f"{name}.yaml") for name in ("_base", experiment)]
    return OmegaConf.to_container(OmegaConf.select(OmegaConf.merge(*files), section), resolve=True)
