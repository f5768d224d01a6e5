# make run EXP=qa/wikiqa_printed DATA=path/to/data
base: qa/wikiqa_quick
description: Equations 1 to 6 as printed, on the frozen features of qa/wikiqa_quick.

data:
  list_size: 1
  batch_size: 256

model:
  head: paper
  components: 0
  addressing: dot
  temperature: 1.0
  revive_after: 0
  shortcut: false
  listwise: 0.0
  # The paper states none of these, nor epsilon.
  l2: 0.0
  lr: 0.003
