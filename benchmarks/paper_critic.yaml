base: cub/explain
description: The phrase critic of paper/cub, and nothing else, on the photos and features of cub/explain.
main: critic
epochs: {critic: 15}
model:
  critic: {hidden: 256, locate: phrase, negatives: 10, claims: 0.0}
stages:
  regions: null
  describe: null
  classifier: null
  reward: null
  explainer: null
  select: null
