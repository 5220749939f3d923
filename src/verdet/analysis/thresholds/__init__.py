"""The search for a threshold, and the one verdict on it."""
