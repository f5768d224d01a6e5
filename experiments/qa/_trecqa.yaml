# TrecQA's files (TRAIN-ALL, clean dev and test), and the paper's figures on its test set.
data:
  train: ${oc.env:FIELDMARK_DATA,data}/trecqa/train-all.tsv
  dev: ${oc.env:FIELDMARK_DATA,data}/trecqa/dev-clean.tsv
  test: ${oc.env:FIELDMARK_DATA,data}/trecqa/test-clean.tsv
  keep: all

published:
  source: Paper, Table 1 (RoBERTa with ASNQ transfer)
  key: model.cells
  test_data: 2174ffee46ab9dc37c9bfa9299e385c6
  figures:
    0: {test/map: 0.943, test/mrr: 0.974}
    2: {test/map: 0.949, test/mrr: 0.982}
    16: {test/map: 0.954, test/mrr: 0.982}
    32: {test/map: 0.961, test/mrr: 0.993}
    64: {test/map: 0.949, test/mrr: 0.974}
