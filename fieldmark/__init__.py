"""Fieldmark: models that show their evidence. The names here are the whole Python API; see docs/reference/python.md.

Each name is imported on first use, so that a command starts without the code of the other tasks.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fieldmark.api.audit import audit as audit
    from fieldmark.api.audit import write_corrected as write_corrected
    from fieldmark.api.captions import apply_decisions as apply_decisions
    from fieldmark.api.captions import check as check
    from fieldmark.api.captions import check_file as check_file
    from fieldmark.api.exporting import export as export
    from fieldmark.api.loading import load as load
    from fieldmark.api.loading import load_table as load_table
    from fieldmark.api.ratings import count_box_votes as count_box_votes
    from fieldmark.api.ratings import count_votes as count_votes
    from fieldmark.api.ratings import write_rating_sheet as write_rating_sheet
    from fieldmark.captions.checking import CaptionModel as CaptionModel
    from fieldmark.evidence.audit import audit_vectors as audit_vectors
    from fieldmark.explain.model import ExplanationModel as ExplanationModel
    from fieldmark.explain.region_model import RegionModel as RegionModel
    from fieldmark.faq.model import FAQModel as FAQModel
    from fieldmark.io.errors import InputError as InputError
    from fieldmark.io.errors import PhotoError as PhotoError
    from fieldmark.io.saved import Model as Model
    from fieldmark.photos.grounding import ground as ground
    from fieldmark.qa.model import QAModel as QAModel

_NAMES = {
    "api.audit": ("audit", "write_corrected"),
    "api.captions": ("apply_decisions", "check", "check_file"),
    "api.exporting": ("export",),
    "api.loading": ("load", "load_table"),
    "api.ratings": ("count_box_votes", "count_votes", "write_rating_sheet"),
    "captions.checking": ("CaptionModel",),
    "evidence.audit": ("audit_vectors",),
    "explain.model": ("ExplanationModel",),
    "explain.region_model": ("RegionModel",),
    "faq.model": ("FAQModel",),
    "io.errors": ("InputError", "PhotoError"),
    "io.saved": ("Model",),
    "photos.grounding": ("ground",),
    "qa.model": ("QAModel",),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_MODULES)

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'fieldmark' has no attribute '{name}'")
        globals()[name] = getattr(import_module(f"fieldmark.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
