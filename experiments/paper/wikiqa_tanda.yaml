# make run EXP=paper/wikiqa_tanda DATA=path/to/data ARGS="encoder.name=path/to/folder"
base: [paper/wikiqa, paper/_tanda]
description: paper/wikiqa from TANDA's published RoBERTa, which has made the pass over ASNQ. For GPUs.
