# make run EXP=paper/wikiqa DATA=path/to/data ARGS="trainer.devices=4 trainer.strategy=ddp"
base: qa/wikiqa_printed
description: RoBERTa, transferred on ASNQ and then adapted to WikiQA with the equations as printed. For GPUs.

# The paper states RoBERTa, the transfer and K. Every other setting here is ours.
asnq:
  train: ${oc.env:FIELDMARK_DATA,data}/asnq/train.tsv
  dev: ${oc.env:FIELDMARK_DATA,data}/asnq/dev.tsv
  format: asnq
  batch_size: 128
  seed: ${seed}

data:
  batch_size: 32

model:
  encoder:
    name: FacebookAI/roberta-base
    max_length: 128
    whole: false
    layers: 1
    means: false
    train_layers: all
  cells: 16
  lr: 1.0e-3
  encoder_lr: 1.0e-5

trainer:
  max_epochs: 5

stages:
  features: null
  qa: null
  transfer:
    module: qa.ranker
    datamodule: qa.stream
    own_data: true
    data: ${asnq}
    actions: [fit, validate, test]
    model: ${model}
    trainer: {max_epochs: 1}
  adapt:
    module: qa.ranker
    datamodule: qa.pairs
    actions: [fit, validate, test]
    model:
      start_from: transfer
      encoder: ${model.encoder}
      head: ${model.head}
      components: ${model.components}
      cells: ${model.cells}
      epsilon: ${model.epsilon}
      addressing: ${model.addressing}
      temperature: ${model.temperature}
      revive_after: ${model.revive_after}
      shortcut: ${model.shortcut}
      listwise: ${model.listwise}
      l2: ${model.l2}
      lr: ${model.lr}
      encoder_lr: ${model.encoder_lr}
    monitor: dev/map

main: adapt
