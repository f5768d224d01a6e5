# make run EXP=paper/wikiqa_large DATA=path/to/data ARGS="trainer.devices=4 trainer.strategy=ddp"
base: [paper/wikiqa, paper/_large]
description: paper/wikiqa with RoBERTa-large. The paper does not say which size it used. For GPUs.
