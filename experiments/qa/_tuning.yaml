# Two stages that go before an experiment's own: each fine-tunes one encoder, which the vote then finds frozen.
tuning:
  train_layers: 6  # all of either model but its embeddings
  defaults:        # of any `qa.tuning` stage; lightning_modules/qa_stages.py describes them
    train_layers: all
    lr: 3.0e-5
    listwise: 1.0
    dropout: false
    distillation: 1.0
  data: {max_candidates: 8, batch_size: 4}
  trainer: {max_epochs: 1, limit_val_batches: 0}  # nothing is chosen on dev, so it is not encoded

model:
  start_from: [tune, tune_reader]

stages:
  tune:
    module: qa.tuning
    datamodule: qa.pairs
    actions: [fit]
    data: ${tuning.data}
    trainer: ${tuning.trainer}
    model:
      encoder: ${model.encoder}
      train_layers: ${tuning.train_layers}
      lr: 5.0e-5
  tune_reader:
    module: qa.tuning
    datamodule: qa.pairs
    actions: [fit]
    data: ${tuning.data}
    trainer: ${tuning.trainer}
    model:
      encoder: ${model.encoder}
      member: 1
      train_layers: ${tuning.train_layers}
      lr: 3.0e-5
  features:
    model:
      start_from: ${model.start_from}
