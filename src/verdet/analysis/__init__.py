"""Scored trials, and all that is measured on them."""
