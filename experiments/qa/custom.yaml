# make run EXP=qa/custom ARGS="data.train=my.csv"
base: qa/_base
description: Evidence-memory QA on your own file.
