"""Checking a caption against its photo."""
