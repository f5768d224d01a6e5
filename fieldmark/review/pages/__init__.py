"""Offline pages of photos: their templates, and what renders them."""
