# make run EXP=qa/tracing_trecqa DATA=path/to/data
base: qa/trecqa_quick
description: Flip 10% of TrecQA's training labels, train, and trace each dev error back.

data:
  flip: 0.1

stages:
  tracing:
    module: qa.tracing
    datamodule: qa.pairs
    actions: [test]
    model: {ranker: qa, seed: "${seed}"}

published: {key: null}
