# make run EXP=qa/banking77 DATA=path/to/data
base: qa/faq
description: BANKING77's 77 intents, by a vote of its training rows.

data:
  train: ${oc.env:FIELDMARK_DATA,data}/intents/banking77_train.csv
  test: ${oc.env:FIELDMARK_DATA,data}/intents/banking77_test.csv
