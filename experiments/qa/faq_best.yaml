# make run EXP=qa/faq_best ARGS="data.train=my.csv"
base: qa/faq
description: As qa/faq, with an encoder of five times the size. It is more accurate, and slower.

model:
  encoder:
    name: sentence-transformers/all-mpnet-base-v2
    early_layers: [2, 6]
