# Model-labelled, from the photos and before any score was seen. Every sentence of the two files was labelled: those
# here state something that the photo contradicts or plainly lacks, and the others are true.
# Each entry is `row: [sentences]`, both counted from 1.
generated_test: {
  3: [3], 4: [2], 5: [1, 4], 6: [2], 9: [2], 15: [2], 17: [1, 3], 21: [1, 3, 4, 5], 23: [4], 24: [1], 25: [1, 2, 3],
  28: [1, 2], 29: [1], 31: [1, 2], 32: [1], 35: [1], 36: [1], 37: [1],
}
generated_dev: {
  1: [4], 6: [2], 7: [3], 9: [1, 3], 10: [2, 4, 6, 7], 11: [3], 14: [1], 17: [1, 2, 3], 30: [2], 31: [1], 35: [1, 2],
  39: [1], 40: [1], 42: [1, 2], 47: [1], 51: [1], 54: [1], 55: [1],
}
