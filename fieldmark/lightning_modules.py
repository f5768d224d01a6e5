"""In a checkout, this loads the top folder `lightning_modules/`. The wheel has that folder in this file's place."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lightning_modules import *  # noqa: F403
else:
    _spec = spec_from_file_location(__name__, Path(__file__).parents[1] / "lightning_modules" / "__init__.py")
    sys.modules[__name__] = module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules[__name__])
