"""Joining scores to their keys and their metadata."""
