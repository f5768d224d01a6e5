# make demo
base: qa/_base
description: Evidence-memory QA on a small built-in sample, with one wrong label planted.

data:
  train: ${packaged:samples/qa.csv}
  flip: 0.006  # one row
  batch_size: 4

model:
  cells: 4

trainer:
  log_every_n_steps: 1
