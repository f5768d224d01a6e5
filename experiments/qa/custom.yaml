# make run EXP=qa/custom ARGS="data.train=my.csv"
base: [qa/_tuning, qa/_base]
description: Evidence-memory QA on your own labelled pairs. For an FAQ or a list of intents, use qa/faq.

tuning:
  min_questions: 400  # on fewer, the vote does as well on the frozen encoder
  data: {list_size: 8}  # bounds the memory that long candidates take
