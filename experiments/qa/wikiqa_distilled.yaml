# make run EXP=qa/wikiqa_distilled DATA=path/to/data
base: [qa/wikiqa_best, qa/_distilling]
description: qa/wikiqa_best, distilled into the small encoder. It ranks as quickly as qa/wikiqa.

stages:
  distil:
    data:
      max_candidates: ${tuning.data.max_candidates}
    model:
      train_layers: ${tuning.train_layers}
      start_from: tune
