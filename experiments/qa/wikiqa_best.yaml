# make run EXP=qa/wikiqa_best DATA=path/to/data
base: qa/wikiqa
description: The best recipe on WikiQA dev that trains in half an hour on two cores.

model:
  encoder:
    partner: cross-encoder/qnli-electra-base
  components: 128
  listwise: 1.0
  l2: 3000.0
