# make run EXP=claims/fit DATA=path/to/data
description: Fit the weights that turn the verifiers' answers into a caption's score, and test them by kind.

data:                     # tables of image, true, false and, if you like, kind
  train: ${oc.env:FIELDMARK_DATA,data}/claims/pairs_dev.csv
  test: ${oc.env:FIELDMARK_DATA,data}/claims/pairs_test.csv
  max_photos: null        # take only a random sample of this many from each table
  tagger: en_core_web_sm
  seed: ${seed}

model:
  verifier: Salesforce/blip-vqa-base    # or a chat vision-language model, or an OWL-ViT to judge by the detector alone
  verifier_revision: null
  grounder: google/owlvit-base-patch32  # finds the boxes, and can judge things and their number
  grounder_revision: null
  matcher: google/siglip-base-patch16-224  # a second opinion on the whole caption; null for none
  matcher_revision: null
  precision: auto
  # Whose answers make the score. The first is exported; all are tested, beside a control that sees only the text.
  # `unmatched` does without the matcher, and `both` adds the grounder. `one_question` asks the verifier about whole sentences and no claims.
  methods: [verifier, unmatched, both, grounder, one_question]
  l2: 0.0002              # the pull of each weight to 0

stages:
  claims:
    module: claims.weights
    datamodule: claims.pairs
    actions: [fit, test]
    model: ${model}

trainer:
  max_epochs: 1           # one pass collects the answers; the weights are then solved for
