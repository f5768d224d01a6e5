# Three stages that go after a `_best` recipe's: its vote teaches the small encoder, which then has a vote of its own.
student:  # what differs from `model`
  encoder: {partner: null, partner_revision: null}
  start_from: distil

stages:
  distil:
    module: qa.tuning
    datamodule: qa.pairs
    actions: [fit]
    data: ${tuning.data}
    trainer: ${tuning.trainer}
    model:
      encoder: ${model.encoder}
      train_layers: ${tuning.train_layers}
      start_from: tune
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
    actions: [fit, validate, test, predict]
    model: ${merged:${model},${student}}
    monitor: dev/map
    patience: 6

main: student
