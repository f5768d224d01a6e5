"""The one source of defaults: the built-in YAML, which constructors read too."""

from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

PACKAGE = Path(__file__).parents[1]
# The folder that holds experiments/, lightning_modules/ and datamodules/: the package in a wheel, else the checkout.
TOP = PACKAGE if (PACKAGE / "experiments").is_dir() else PACKAGE.parent
EXPERIMENTS = TOP / "experiments"


def defaults(experiment: str, section: str) -> Any:
    """One section of an experiment that has no `base`, resolved: `defaults("qa/_base", "model")["cells"]`."""
    files = [OmegaConf.load(EXPERIMENTS / f"{name}.yaml") for name in ("_base", experiment)]
    return OmegaConf.to_container(OmegaConf.select(OmegaConf.merge(*files), section), resolve=True)
