"""Trials by their own ids: lists of them to look at, and lists to leave out."""
