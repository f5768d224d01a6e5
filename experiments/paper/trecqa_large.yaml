# make run EXP=paper/trecqa_large DATA=path/to/data ARGS="trainer.devices=4 trainer.strategy=ddp"
base: [paper/trecqa, paper/_large]
description: paper/trecqa with RoBERTa-large. The paper does not say which size it used. For GPUs.
