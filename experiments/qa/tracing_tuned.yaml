# make run EXP=qa/tracing_tuned DATA=path/to/data
base: qa/tracing
description: qa/tracing with the paper's head, and an encoder that is fine-tuned on the flipped labels.

data:
  test: ${data.dev}  # only dev errors are traced, so the test set is not encoded
  max_candidates: 4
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
    actions: [fit, test]
    monitor: null  # the last epoch is traced, which has learnt the most flips

trainer:
  max_epochs: 1
  limit_val_batches: 0
  gradient_clip_val: 1.0
