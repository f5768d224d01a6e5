# Two fine-tuned encoders. Their features are joined, and the vote follows the mean of their scores.
base: [qa/_tuning, qa/_reader, qa/_tuned]

model:
  encoder:
    partner: deepset/roberta-base-squad2
    spans: true
  start_from: [tune, tune_reader]

stages:
  tune:
    when: true
