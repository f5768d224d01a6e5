# make run EXP=qa/trecqa_best DATA=path/to/data
base: [qa/_tuning, qa/trecqa]
description: TrecQA by a vote on a reranker and a SQuAD reader, each fine-tuned first.

tuning:
  data: {max_candidates: 6}

data:
  keep: mixed
  max_candidates: 6  # an eighth of the training rows

model:
  encoder:
    partner: deepset/tinyroberta-squad2
    spans: true
    tidy: true
  components: 128
  listwise: 0.25
  l2: 1000.0
  lr: 0.01

trainer:
  max_epochs: 12
