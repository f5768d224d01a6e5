"""Ranking a question's candidate answers."""
