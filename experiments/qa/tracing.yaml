# make run EXP=qa/tracing DATA=path/to/data
base: qa/wikiqa_quick
description: Flip 10% of WikiQA's training labels, train, and trace each dev error back.

data:
  flip: 0.1

stages:
  tracing:
    module: qa.tracing
    datamodule: qa.pairs
    actions: [test]
    model: {ranker: qa, seed: "${seed}"}

published: {key: null}
