"""An editable install puts `.ci/editable` on the path, so that it exposes `fieldmark` and no other top folder."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

_spec = spec_from_file_location(__name__, Path(__file__).parents[3] / "fieldmark" / "__init__.py")
assert _spec and _spec.loader
sys.modules[__name__] = module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[__name__])
