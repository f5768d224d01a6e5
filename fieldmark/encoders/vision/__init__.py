"""Frozen models that encode photos."""
