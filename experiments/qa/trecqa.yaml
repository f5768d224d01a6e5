# make run EXP=qa/trecqa DATA=path/to/data
base: [qa/_tuned, qa/_trecqa]
description: TrecQA in minutes. It fine-tunes the small encoder, and then votes.

data:
  keep: mixed
  max_candidates: 8  # a question has up to 761
