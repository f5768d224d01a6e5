"""What the two models of photos share: photos, and the words that describe them."""
