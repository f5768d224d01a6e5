# make run EXP=qa/trecqa_best DATA=path/to/data
base: qa/trecqa
description: TrecQA by a vote on a reranker and a SQuAD reader, both frozen.

data:
  keep: mixed
  max_candidates: 4  # a twelfth of the training rows

model:
  encoder:
    partner: deepset/tinyroberta-squad2
    spans: true
    tidy: true
  components: 256
  power: 2.0
  separation: 0.7

trainer:
  max_epochs: 4
