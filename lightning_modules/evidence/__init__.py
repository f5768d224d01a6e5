"""Decisions from training rows. It knows vectors and labels, and no task."""
