"""Checking a caption against its photo by grounding its noun phrases.

paper/       the phrase critic of Hendricks et al. 2018 as it is used on FOIL (section 4.2), and its baseline
extensions/  ours: scoring each word against the objects that compete for its region, and choosing corrections
evaluation/  FOIL's three tasks, for any of those scorers
checker.py   inference, as `fieldmark check --run` does it
batches.py   photos and captions to tensors
module.py    training
sharded.py   checking a file on several devices
"""
