# make run EXP=qa/faq ARGS="data.train=my.csv"
description: Answers from your own FAQ or list of intents, by a vote of its rows.

data:
  train: ???            # a question column, and an answer, a label or both; or a list of such tables
  dev: null             # real messages with their labels, which set the scores and the threshold
  test: null            # a row whose label is not in train should get no answer
  columns: {question: null, answer: null, label: null}  # where the names are not usual ones; question may be a list
  no_answer_labels: [out_of_scope, oos, no_answer, no_nodes_detected]  # training rows that should get no answer
  corrections: null     # a reviewed sheet from `fieldmark audit --out`
  lessons: null         # a taught run or export, whose lessons are trained with
  folds: 5              # of cross-validation
  batch_size: 512       # rows, on each device
  seed: ${seed}

model:
  encoder:
    name: sentence-transformers/all-MiniLM-L6-v2  # a Hugging Face name, or a folder
    revision: null      # a commit, tag or branch
    max_length: 128     # tokens in a window
    whole: true         # a longer text is read window by window; with false it is cut
    pooling: auto       # as a sentence-transformers model's files say, else mean; or mean, cls, max, lasttoken
    early_layers: [1, 3]  # the metric also sees these layers' means
    precision: auto     # the device's fast path; float32 turns it off
  other_languages: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2  # if the default encoder cannot read the file
  own_encoder: null     # the dotted path of a function, or of precomputed vectors, in place of `encoder`
  reads_clauses: true   # mend typos, and find each request among a message's clauses; with false it is read as written
  coordinates: auto     # learn one for each label: always, never, or (auto) where rows are long or often have several labels
  voters: 16            # the most rows that vote
  power: 5.0            # a weight falls as the squared distance to this power
  cells: 32             # K; with 0 there is no memory, and the vote reads every row
  probes: 6             # the cells that a question reads
  epsilon: 0.05         # the largest share of a cell that one row can overwrite (eq. 3)
  loss: null            # the dotted path of your own
  dropout: 0.2
  lr: 0.003
  unanswerable_share: 0.3  # of the real questions; the threshold is chosen for such traffic
  threshold: null       # no answer below this score; by default it is chosen by cross-validation
  min_precision: null   # or choose the lowest threshold at which this share of the answers are right

plots: [memory/rows_read]

stages:
  faq:
    module: faq.vote
    datamodule: faq.rows
    actions: [fit, validate, test]
    model: ${model}

trainer:
  max_epochs: 12
  check_val_every_n_epoch: 3
  log_every_n_steps: 1
