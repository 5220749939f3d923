"""Vectors with ids, and the scores of their pairs."""
