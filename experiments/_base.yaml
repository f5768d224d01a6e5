# What every experiment starts from. Files whose names begin with _ are bases, not experiments.
description: ""
seed: 0
main: null  # the stage whose metrics go by their plain names; by default the last one

# Lightning's own Trainer arguments, for all stages. Any that is not listed may be added.
trainer:
  accelerator: auto
  devices: 1
  strategy: auto
  precision: 32-true
  log_every_n_steps: 10
  # callbacks: [{class_path: lightning.pytorch.callbacks.Timer, init_args: {duration: "00:01:00:00"}}]

# Arguments of every stage's DataModule.
data: {}

wandb:
  mode: auto  # online when logged in, else offline; or online, offline, disabled
  project: ${oc.env:WANDB_PROJECT,fieldmark}
  entity: null
  group: null
  tags: []
  upload_data: false  # also upload tables that quote your own rows

# Figures to show beside ours when runs differ in `key`: {a value of that key: {metric: figure}}.
published:
  source: null
  key: null
  test_data: null  # they are shown only beside this test set, which is `data` in a run's per_example.json
  figures: {}

# Further metrics that `sweep` and `compare` show in their table, and plot beside the main one.
plots: []

stages: {}
