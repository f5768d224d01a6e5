"""Pretrained models: loading them, their precision and fast paths, and their caches."""
