# make run EXP=qa/trecqa_best DATA=path/to/data
base: qa/trecqa
description: The best recipe on TrecQA dev that trains in half an hour on two cores.

data:
  keep: mixed
  max_candidates: 6  # an eighth of the training rows: what the partner can encode in that time

model:
  encoder:
    partner: cross-encoder/qnli-electra-base
  components: 128
  listwise: 0.25
  l2: 1000.0
  lr: 0.01

trainer:
  max_epochs: 12
