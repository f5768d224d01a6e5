# make run EXP=qa/wikiqa_best DATA=path/to/data
base: [qa/_best, qa/_wikiqa]
description: WikiQA at its most accurate, by a vote on the small encoder and a base-size reader, both fine-tuned.
