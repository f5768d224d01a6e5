# make run EXP=qa/wikiqa_quick DATA=path/to/data
base: [qa/_base, qa/_wikiqa]
description: WikiQA in about a minute, by a vote on the frozen encoder.
