# make run EXP=qa/wikiqa_best DATA=path/to/data
base: [qa/_tuning, qa/wikiqa]
description: WikiQA by a vote on a reranker and a SQuAD reader, each fine-tuned first.

model:
  encoder:
    partner: deepset/tinyroberta-squad2
    spans: true
    tidy: true
  # Fine-tuned encoders already order the rows well, so the vote follows their coordinate more closely.
  power: 2.0
  separation: 0.7
  listwise: 1.0
  l2: 3000.0

trainer:
  max_epochs: 4
