# make run EXP=explain/custom ARGS="data.train=leaves"
base: explain/_base
description: Your own classes, from class folders or a table, decided by their parts. With data.subject, in words too.

words: ${data.subject}

data:
  train: ???    # a folder with a folder of photos for each class, or a table of image, class and any captions
  subject: null # what the photos show, as one word: flower. With one, sentences are trained
  dev: null     # for sentences, a split without a file is cut from train, by class
  test: null
  columns: {image: null, class: null, caption: null}  # where the names are not usual ones

# More than for CUB: a table tends to have fewer photos, and fewer captions of each.
epochs: {reward: 15, explainer: 30, critic: 15}

model:
  explainer:
    reward_after: 20
