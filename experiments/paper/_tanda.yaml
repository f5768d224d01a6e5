# In place of the pass over ASNQ, an encoder that has made it. See docs/reference/experiments.md.
model:
  encoder:
    name: ${oc.env:FIELDMARK_DATA,data}/tanda  # the folder that holds its config.json
  encoder_lr: 1.0e-6  # TANDA's own rate for adapting

stages:
  transfer: null
  adapt:
    model:
      start_from: null
