"""Answering from an FAQ or a list of intents."""
