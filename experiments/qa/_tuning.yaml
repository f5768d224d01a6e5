# A stage that goes before an experiment's own. It fine-tunes the encoder, which the vote then finds frozen.
# lightning_modules/qa_stages.py describes its other arguments.
tuning:
  skip: false         # true leaves the encoder frozen
  train_layers: 6     # at most so many last layers: all of the default encoder but its embeddings
  lr: 7.0e-5
  min_questions: 0    # with fewer training questions, the encoder stays as it is
  data: {list_size: 32, batch_size: 4}
  trainer:
    max_epochs: 1
    limit_train_batches: 500  # bounds the time that a large file takes
    limit_val_batches: 0      # nothing is chosen on dev, so it is not encoded

stages:
  tune:
    when: ${neither:${tuning.skip},${model.start_from},${model.own_encoder},${model.encoder.train_layers}}
    module: qa.tuning
    datamodule: qa.pairs
    actions: [fit]
    data: ${tuning.data}
    trainer: ${tuning.trainer}
    model:
      encoder: ${model.encoder}
      train_layers: ${tuning.train_layers}
      lr: ${tuning.lr}
      min_questions: ${tuning.min_questions}
