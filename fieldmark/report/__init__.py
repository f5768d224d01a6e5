"""Sections to pages and plots."""
