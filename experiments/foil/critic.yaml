# make run EXP=foil/critic DATA=path/to/data
description: Find and mend the wrong word in a caption, on FOIL-mini.

data:
  train: ${oc.env:FIELDMARK_DATA,data}/foil_mini/foil_train.json
  test: ${oc.env:FIELDMARK_DATA,data}/foil_mini/foil_test.json
  images: ${oc.env:FIELDMARK_DATA,data}/foil_mini/images
  sugarcrepe: ${oc.env:FIELDMARK_DATA,data}/foil_mini/sugarcrepe  # a folder of its parts, only tested on; or null
  hold_out: 0.15          # the share of the training photos that choose the thresholds
  max_photos: null        # take only this many from each file
  tagger: en_core_web_sm  # or lexicon, which knows only the listed objects
  batch_size: 16          # photos in a batch, on each device, with all their pairs
  seed: ${seed}

model:
  vision:                 # as in explain/_base.yaml; a caption can be about any part of a photo
    grounder: google/owlvit-base-patch32
    grounder_revision: null
    backbone: null
    backbone_revision: null
    focus: 1.0
    precision: auto
  method: critic          # whose figures go by their plain names; or paper, rivals, grounder, blind. `check` uses critic
  hidden: 64
  dropout: 0.5
  swaps: 1.0              # pairs made up by rule for each of FOIL's
  lr: 0.005               # of `paper` and `blind`, which start from nothing
  critic_lr: 0.001        # of `critic`, which only adjusts the scores of `rivals`
  decay: 0.3

stages:
  features:
    module: vision.features
    datamodule: captions.foil
    actions: [predict]
    model:
      vision: ${model.vision}
  critic:
    module: captions.critic
    datamodule: captions.foil
    actions: [fit, validate, test]
    model: ${model}
  held_out:               # the same again, tested on swap words that were never swapped in training, and are in no word list
    module: captions.critic
    datamodule: captions.foil
    actions: [fit, validate, test]
    model: ${model}
    data: {unseen_words: 0.33}

main: critic

trainer:
  max_epochs: 5
