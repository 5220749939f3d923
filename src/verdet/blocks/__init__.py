"""Trials too many to hold, block by block: all pairs of embeddings, and shards of scores."""
