"""Trials too many to hold, counted in passes."""
