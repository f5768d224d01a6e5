# make run EXP=cub/explain DATA=path/to/data
base: explain/_base
description: Grounded explanations of the first 50 species of CUB.

source: explain.cub

data:
  root: ${oc.env:FIELDMARK_DATA,data}/cub50
  species: null      # keep only the first so many
  test_photos: null  # test on a random sample of so many

model:
  regions:
    encoder: {side: 24}  # a bird is often a small part of its photo
