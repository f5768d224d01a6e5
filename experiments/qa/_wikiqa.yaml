# WikiQA's files, and the paper's figures on its test set.
data:
  train: ${oc.env:FIELDMARK_DATA,data}/wikiqa/WikiQA-train.tsv
  dev: ${oc.env:FIELDMARK_DATA,data}/wikiqa/WikiQA-dev.tsv
  test: ${oc.env:FIELDMARK_DATA,data}/wikiqa/WikiQA-test.tsv
  keep: answered

published:
  source: Paper, Table 1 (RoBERTa with ASNQ transfer)
  key: model.cells
  test_data: 16ce9759277265a5013535ba65455056
  figures:
    0: {test/map: 0.920, test/mrr: 0.933}
    2: {test/map: 0.925, test/mrr: 0.940}
    16: {test/map: 0.936, test/mrr: 0.952}
    32: {test/map: 0.933, test/mrr: 0.945}
    64: {test/map: 0.929, test/mrr: 0.941}
