"""Watching a shipped threshold: each period's scores against those of the dev data."""
