# make run EXP=qa/custom ARGS="data.train=my.csv"
base: qa/_base
description: Evidence-memory QA on your own labelled pairs. For an FAQ or a list of intents, use qa/faq.
