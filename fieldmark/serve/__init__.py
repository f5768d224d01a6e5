"""`fieldmark serve`: the HTTP API and its page. It parses and prints; the models decide and keep the lessons."""
