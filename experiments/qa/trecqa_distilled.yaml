# make run EXP=qa/trecqa_distilled DATA=path/to/data
base: [qa/trecqa_best, qa/_distilling]
description: qa/trecqa_best, distilled into the small encoder. It ranks as quickly as qa/trecqa.
