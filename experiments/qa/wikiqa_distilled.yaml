# make run EXP=qa/wikiqa_distilled DATA=path/to/data
base: [qa/wikiqa_best, qa/_distilling]
description: qa/wikiqa_best, distilled into the small encoder. It ranks as quickly as qa/wikiqa.
