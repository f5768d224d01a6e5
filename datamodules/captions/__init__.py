"""Captions of anything: their noun phrases, and FOIL pairs of a true and a false one."""
