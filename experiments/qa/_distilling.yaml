# Three stages that go after a `_best` recipe's: its vote teaches the small encoder, which then has a vote of its own.
student:  # what differs from `model`
  encoder: {partner: null, partner_revision: null}
  start_from: distil

stages:
  distil:
    module: qa.tuning
    datamodule: qa.pairs
    actions: [fit]
    data: {batch_size: 4}
    trainer: {max_epochs: 1, limit_val_batches: 0}
    model:
      encoder: ${model.encoder}
      train_layers: 6
      start_from: null
      teacher: qa
      distillation: 1.0
      lr: 5.0e-5
  student_features:
    module: qa.features
    datamodule: qa.pairs
    actions: [predict]
    model:
      encoder: ${merged:${model.encoder},${student.encoder}}
      start_from: ${student.start_from}
  student:
    module: qa.ranker
    datamodule: qa.pairs
    actions: [fit, validate, test]
    model: ${merged:${model},${student}}
    monitor: dev/map
    patience: 6

main: student
