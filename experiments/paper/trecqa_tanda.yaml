# make run EXP=paper/trecqa_tanda DATA=path/to/data ARGS="encoder.name=path/to/folder"
base: [paper/trecqa, paper/_tanda]
description: paper/trecqa from TANDA's published RoBERTa, which has made the pass over ASNQ. For GPUs.
