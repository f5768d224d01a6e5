# make run EXP=demo/faq ARGS="seed=1"
base: qa/faq
description: The FAQ of a made-up nature reserve, asked in other words and about other things.

data:
  train: ${packaged:samples/faq.csv}
  test: ${packaged:samples/faq_test.csv}
