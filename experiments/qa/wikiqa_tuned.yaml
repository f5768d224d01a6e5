# make run EXP=qa/wikiqa_tuned DATA=path/to/data
base: qa/wikiqa
description: WikiQA by the paper's head, with the whole encoder fine-tuned, and the memory in the loop.

data:
  max_candidates: 8
  batch_size: 4

model:
  encoder:
    train_layers: all
  head: paper
  lr: 0.003
  encoder_lr: 3.0e-5

trainer:
  max_epochs: 1
  gradient_clip_val: 1.0
