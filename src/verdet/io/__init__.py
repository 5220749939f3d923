"""Bytes to a table or an array, and back. It knows nothing of scores."""
