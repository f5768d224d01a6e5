# make run EXP=paper/cub DATA=path/to/data ARGS="trainer.devices=4 trainer.strategy=ddp"
base: cub/explain
description: The paper's explainer and critic on all 200 species of CUB. For GPUs.

data:
  root: ${oc.env:FIELDMARK_DATA,data}/cub

epochs: {reward: 10, explainer: 30, critic: 15}  # ours

model:
  vision:            # ours: the paper's grounder was trained on Visual Genome
    focus: 1.0
  classifier:
    voters: 0
  explainer:
    hidden: 1000     # ours, after a public reimplementation
    reward: 0.2      # the same
    reward_after: 0
    baseline: false
    lr: 0.001        # ours
  critic:
    hidden: 256      # ours
    locate: phrase
    negatives: 10
    claims: 0.0
  select:
    method: critic
    candidates: 100
    temperature: 1.0
    fluency: -5.0
