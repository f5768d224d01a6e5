# make run EXP=qa/wikiqa DATA=path/to/data
base: [qa/_tuned, qa/_wikiqa]
description: WikiQA in minutes. It fine-tunes the small encoder, and then votes.
