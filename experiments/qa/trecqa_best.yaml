# make run EXP=qa/trecqa_best DATA=path/to/data
base: [qa/_best, qa/_trecqa]
description: TrecQA at its most accurate, by a vote on the small encoder and a base-size reader, both fine-tuned.

data:
  keep: mixed
  max_candidates: 8  # a question has up to 761

reader:
  data: {max_candidates: 4}
