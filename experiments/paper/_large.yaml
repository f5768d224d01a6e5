# The paper's baseline is TANDA's best figure, which is RoBERTa-large's. The settings here are ours.
model:
  encoder:
    name: FacebookAI/roberta-large
  encoder_lr: 5.0e-6

asnq:
  batch_size: 64
