# make run EXP=paper/trecqa DATA=path/to/data ARGS="trainer.devices=4 trainer.strategy=ddp"
base: [paper/wikiqa, qa/_trecqa]
description: RoBERTa, transferred on ASNQ and then adapted to TrecQA with the equations as printed. For GPUs.

model:
  cells: 32
