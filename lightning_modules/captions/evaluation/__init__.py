"""Measuring the caption scorers."""
