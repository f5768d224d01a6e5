# Grounded explanations. Every setting of the model is here; the experiments that use it name their data.
data:
  lessons: null           # a taught run or export, whose lessons are trained with
  lexicon: null           # a YAML file of parts and attributes; a table's is drafted from its captions
  tagger: en_core_web_sm  # for words that the lexicon lacks; or lexicon, which leaves them out
  parts: null             # those described in photos with no caption: [petals, centre]; by default they are proposed
  hold_out: 0.15          # the share of each class in a split that is cut from train
  batch_size: 8           # photos in a batch, on each device, with all their captions
  seed: ${seed}

source: explain.table     # the DataModule of every stage
words: true               # whether sentences are trained; without them, regions are the whole explanation

model:
  cells: 32               # K, the kinds of part that patches are filed under; with 0 a photo is one region
  vision:
    grounder: google/owlvit-base-patch32  # an OWL-ViT by its Hugging Face name, or a folder
    grounder_revision: null
    backbone: facebook/dinov2-small       # or any usual vision model
    backbone_revision: null
    focus: 0.25           # the share of a photo, round its subject, that the grounder looks at; 1 is all
    precision: auto       # of both, whatever trainer.precision is: the device's fast path; float32 turns it off
  regions:                # the vote that decides the class
    encoder:
      name: ${model.vision.backbone}
      revision: ${model.vision.backbone_revision}
      side: 16            # DINOv2's patches across a photo; more see finer detail, and the time grows as their square
      precision: ${model.vision.precision}  # for DINOv2 on an x86 CPU, auto is int8
    cells: ${model.cells}
    voters: 16            # the training regions that vote on each region
    power: 4.0            # a voter's weight falls as its squared distance to this power
    epsilon: 0.004        # the largest share of a cell that one patch can overwrite (eq. 3)
    classifier: ${model.select.classifier}
  describe:               # captions for the photos that have none
    vision: ${model.vision}
    verifier: Salesforce/blip-vqa-base
    detail: 0.58          # BLIP sees the crop round the subject at this share of its 384 pixels
    sure: 0.5             # beyond its two surest parts, a caption names those whose colour is this likely
  classifier:
    vision: ${model.vision}
    shrinkage: 0.4        # of the covariance within a class, towards a sphere
    voters: null          # a number lets the whole photo decide, in the regions' place: by a vote of so many
                          # training photos, or with 0 by a linear head
  reward:                 # the sentence classifier
    vision: ${model.vision}
    hidden: 128
    lr: 0.003
    decay: 0.1
  explainer:
    vision: ${model.vision}
    hidden: 256
    dropout: 0.2
    reward: 3.0           # λ in eq. 5, against a loss that is summed over a sentence's words
    reward_after: 3       # epochs of the relevance loss alone
    baseline: true        # subtract from a sentence's reward that of the photo's other samples
    lr: 0.006
    decay: 0.05
  critic:
    vision: ${model.vision}
    hidden: 96
    dropout: 0.3
    locate: part          # find "red beak" where "beak" is; or phrase: wherever the whole phrase scores best
    negatives: 10         # flipped captions of a photo
    claims: 0.2           # the weight of a loss on single claims, beside the priors; 0 leaves eq. 1 alone
    lr: 0.002
    decay: 0.3
  select:
    vision: ${model.vision}
    method: mended        # our selector; or critic, the paper's (eq. 2), which has no verifier and no effects
    locate: ${model.critic.locate}
    candidates: 100
    temperature: 0.8
    fluency: auto         # T in eq. 2; auto chooses it on dev
    telling: auto         # class specificity: the weight of pointing to the class, against being surely true;
                          # auto takes the least that is ahead of the baseline on dev
    verifier: auto        # checks each phrase against the photo: that of `check`, another by name, or null for none
    classifier: null      # a Hugging Face image classifier to explain, in place of the run's own
    importance: 0.3       # where the whole photo decides: how much a sentence gains by naming a part with a large effect
    deletion_photos: 200  # the test photos, at most, that get the deletion test

plots: [dev/heaviest/area]

epochs: {regions: 6, reward: 4, explainer: 6, critic: 4}  # trainer.max_epochs sets them all

stages:
  regions:
    when: ${unset:${model.classifier.voters}}
    module: explain.regions
    datamodule: ${source}
    actions: [fit, validate, test]
    model: ${model.regions}
    trainer:
      max_epochs: ${oc.select:trainer.max_epochs,${epochs.regions}}
  features:
    when: ${words}
    module: vision.features
    datamodule: ${source}
    actions: [predict]
    model:
      vision: ${model.vision}
  describe:
    when: ${words}
    module: explain.describe
    datamodule: ${source}
    actions: [predict]
    model: ${model.describe}
    trainer: {fast_dev_run: false, limit_predict_batches: null}  # it needs every photo
  classifier:
    when: ${words}
    module: explain.classifier
    datamodule: ${source}
    actions: [validate]
    model: ${model.classifier}
  reward:
    when: ${words}
    module: explain.reward
    datamodule: ${source}
    actions: [fit, validate]
    model: ${model.reward}
    trainer:
      max_epochs: ${oc.select:trainer.max_epochs,${epochs.reward}}
  explainer:
    when: ${words}
    module: explain.explainer
    datamodule: ${source}
    actions: [fit, validate]
    model: ${model.explainer}
    trainer:
      max_epochs: ${oc.select:trainer.max_epochs,${epochs.explainer}}
  critic:
    when: ${words}
    module: explain.critic
    datamodule: ${source}
    actions: [fit, validate]
    model: ${model.critic}
    trainer:
      max_epochs: ${oc.select:trainer.max_epochs,${epochs.critic}}
  select:
    when: ${words}
    module: explain.select
    datamodule: ${source}
    actions: [predict, test]
    model: ${model.select}
    trainer: {fast_dev_run: false, limit_predict_batches: null}  # it needs every photo

trainer:
  gradient_clip_val: 5.0
