# make run EXP=paper/foil DATA=path/to/data ARGS="trainer.devices=4 trainer.strategy=ddp"
base: foil/official
description: The paper's phrase critic on all of FOIL-COCO. For GPUs.

data:
  max_photos: null
  hold_out: 0.02   # ours
  batch_size: 64   # ours

model:
  method: paper
  # Ours: the paper states none of these, and its grounder was trained on Visual Genome.
  hidden: 512
  dropout: 0.2
  lr: 0.001
  decay: 0.01

stages:
  held_out: null
