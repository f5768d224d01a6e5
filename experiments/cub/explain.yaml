# make run EXP=cub/explain DATA=path/to/data
base: explain/_base
description: Grounded explanations of the first 50 species of CUB.

source: explain.cub

data:
  root: ${oc.env:FIELDMARK_DATA,data}/cub50
