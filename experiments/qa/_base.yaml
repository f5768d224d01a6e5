# Evidence-memory QA. Every QA setting is here; the experiments beside this file say what differs.
data:
  train: ???          # a table, or a list of them; a row that a later one repeats is taken from that
  dev: null           # a split without a file is cut from train, by question
  test: null
  hold_out: 0.15      # the share of the questions in each split that is cut
  columns: {question: null, answer: null, label: null, question_id: null}  # where the names are not usual ones
  format: auto        # or asnq, where labels run from 1 to 4 and only 4 is a positive
  keep: all           # or answered: questions with a correct answer; or mixed: with both labels
  corrections: null   # a reviewed sheet from `fieldmark audit --out`
  lessons: null       # a taught run or export, whose lessons are trained with
  flip: 0.0           # the share of training labels to turn over
  max_candidates: null  # train on at most this many of each question's candidates
  list_size: 64       # a question's candidates are trained on in lists of at most this many; 1 shuffles rows
  batch_size: 32      # lists in a batch, on each device
  seed: ${seed}

model:
  encoder:
    name: cross-encoder/ms-marco-MiniLM-L6-v2  # a Hugging Face name, or a folder
    revision: null      # a commit, tag or branch
    max_length: 256     # tokens in a pair
    whole: true         # a longer pair is read window by window, and its best window stands for it; with false it is cut
    layers: 3           # features: the first token's state in this many last layers,
    means: true         # and the means over the question's and the answer's tokens
    precision: auto     # the device's fast path; float32 turns it off. Fine-tuning follows trainer.precision
    train_layers: 0     # under the paper's head: fine-tune this many last layers, or all
    partner: null       # a frozen encoder, or a list of them: their features join these, and the logits are averaged
    partner_revision: null
    spans: false        # ask a reader, such as one trained on SQuAD, where in the candidate the answer lies
    tidy: false         # put tokenised text (`-LRB-`, `<num>`) and bare queries back into prose first
  own_encoder: null     # the dotted path of a function, or of precomputed vectors, in place of `encoder`
  start_from: null      # the stages, or their folders, that fine-tuned the encoder; by default the run's last
  head: vote            # the score is the weighted labels of training rows; or paper, which is eq. 6; or your own
  components: 256       # x is the features on this many principal components; 0 leaves them as they are
  whitening: 0.5        # how far those are evened out: 0 keeps their spreads, and 1 makes them equal
  cells: 16             # K; with 0 there is no memory, and the vote reads every row
  epsilon: 0.02         # the largest share of a cell that one row can overwrite (eq. 3)
  addressing: cosine    # or dot: eq. 1 as printed
  temperature: 0.5      # divides eq. 1's similarities
  revive_after: 100     # move a cell that none of this many × K rows has picked; 0 never does
  voters: auto          # the vote: the most rows that vote, half of them correct and half wrong; auto is 8 after fine-tuning, and else 64
  probes: 3             # the vote: the cells that a query reads; more, if these cannot supply the voters
  power: 4.0            # the vote: a weight falls as the squared distance to this power
  separation: 0.35      # the vote: how far apart its metric puts likely and unlikely answers, beside their kind
  coordinate: auto      # the vote: what tells those apart is learnt, or fixed; auto is fixed after fine-tuning
  shortcut: true        # the paper's head: add a reranker's own logit to eq. 6
  loss: null            # the dotted path of your own
  listwise: 0.25        # the weight of a softmax loss over each question's candidates
  l2: 300.0             # the penalty on the head's weights, divided by the number of training rows
  lr: 0.01
  encoder_lr: 2.0e-5

plots: [memory/rows_read]

stages:
  features:
    module: qa.features
    datamodule: qa.pairs
    actions: [predict]
    model:
      encoder: ${model.encoder}
      own_encoder: ${model.own_encoder}
      start_from: ${model.start_from}
  qa:
    module: qa.ranker
    datamodule: qa.pairs
    actions: [fit, validate, test]
    model: ${model}
    monitor: dev/map
    patience: 6

main: qa

trainer:
  max_epochs: 12
