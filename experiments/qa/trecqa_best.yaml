# make run EXP=qa/trecqa_best DATA=path/to/data
base: [qa/_tuning, qa/trecqa]
description: TrecQA by a vote on a fine-tuned reranker and a SQuAD reader.

tuning:
  data: {max_candidates: 4}

data:
  keep: mixed
  max_candidates: 4  # a twelfth of the training rows

model:
  start_from: [tune]
  encoder:
    partner: deepset/tinyroberta-squad2
    spans: true
    tidy: true
  components: 256
  power: 2.0
  separation: 0.7

stages:
  tune_reader: null

trainer:
  max_epochs: 4
