"""Inputs and oracles that several test files share."""
