# make run EXP=demo/birds ARGS="seed=1"
base: explain/_base
description: Grounded explanations of four species of birds that are drawn by code.

source: explain.drawn

data:
  root: runs/drawn-birds
  tagger: lexicon
  hold_out: 0.2
  batch_size: 4

epochs: {reward: 5, explainer: 14, critic: 20}

model:
  cells: 12
  explainer:
    hidden: 128
    lr: 0.01
    reward_after: 11
  critic:
    claims: 0.5
