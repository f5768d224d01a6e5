# The encoder is always fine-tuned first, and the vote's settings suit that.
base: [qa/_tuning, qa/_base]

model:
  encoder:  # fine-tuning gathers what matters in the last layer's first token, which is also the quickest to read
    layers: 1
    means: false
    tidy: true
  components: 128
  whitening: 1.0
  separation: 1.0

trainer:
  max_epochs: 1  # only the memory is left to train
