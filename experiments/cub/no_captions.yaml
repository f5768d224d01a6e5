# make run EXP=cub/no_captions DATA=path/to/data
base: cub/explain
description: CUB with no captions in training. People's captions only judge the test photos.

data:
  captions: false

epochs: {reward: 15, explainer: 30, critic: 15}  # as in explain/custom

model:
  explainer:
    reward_after: 20
