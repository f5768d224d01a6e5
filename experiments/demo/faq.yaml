# make run EXP=demo/faq ARGS="seed=1"
base: qa/faq
description: The FAQ of a made-up nature reserve, asked in other words and about other things.

data:
  train: ${packaged:datamodules/faq/sample.csv}
  test: ${packaged:datamodules/faq/sample_test.csv}
