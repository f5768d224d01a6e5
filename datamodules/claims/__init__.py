"""Captions as sentences and claims, and pairs of a true and a false caption."""
