# make run EXP=qa/tracing_tuned DATA=path/to/data
base: qa/tracing
description: qa/tracing as the paper had it, with its head, and the encoder fine-tuned on the flipped labels.

data:
  max_candidates: 6
  batch_size: 4

model:
  encoder:
    layers: 1
    means: false
    train_layers: 6
  head: paper
  components: 0
  cells: 32
  lr: 0.003
  encoder_lr: 5.0e-5

stages:
  qa:
    monitor: null  # the last epoch is traced, which has learnt the most flips

trainer:
  max_epochs: 2
  gradient_clip_val: 1.0
