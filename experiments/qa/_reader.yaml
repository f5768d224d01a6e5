# A stage that fine-tunes the encoder's partner: a reader, which has learnt whether a sentence *answers*.
reader:
  train_layers: 8
  lr: 4.0e-5
  data: {max_candidates: 12}

stages:
  tune_reader:
    module: qa.tuning
    datamodule: qa.pairs
    actions: [fit]
    data: ${merged:${tuning.data},${reader.data}}
    trainer: ${tuning.trainer}
    model:
      encoder: ${model.encoder}
      member: 1
      train_layers: ${reader.train_layers}
      lr: ${reader.lr}
