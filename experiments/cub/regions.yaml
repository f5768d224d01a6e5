# make run EXP=cub/regions DATA=path/to/data
base: cub/explain
description: The first 50 species of CUB, decided by their parts, with no words.

words: false

data:
  words: ${words}  # so that it needs no captions
