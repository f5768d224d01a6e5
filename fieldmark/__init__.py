"""Fieldmark: models that show their evidence. The names here are the whole Python API; see docs/python.md."""

from datamodules.errors import InputError
from fieldmark.qa import QAModel, audit, load

__all__ = ["InputError", "QAModel", "audit", "load"]
