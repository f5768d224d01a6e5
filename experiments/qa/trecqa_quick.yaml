# make run EXP=qa/trecqa_quick DATA=path/to/data
base: [qa/_base, qa/_trecqa]
description: TrecQA by a vote on the frozen encoder.

model:
  components: 512
  listwise: 1.0
  l2: 3000.0
  lr: 0.002

trainer:
  max_epochs: 6
