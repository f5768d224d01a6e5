# wandb sweep --project fieldmark experiments/_wandb_sweep.yaml, then `wandb agent ID` on each machine.
# This is W&B's format, not an experiment. It needs W&B's server; `make sweep-cells` does not.
name: memory-cells
method: grid
metric: {name: dev/map, goal: maximize}
parameters:
  model.cells: {values: [0, 2, 16, 32, 64]}
  seed: {values: [0, 1, 2]}
command: ["${env}", fieldmark, run, qa/wikiqa_quick, "${args_no_hyphens}"]
