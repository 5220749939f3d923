"""Matplotlib figures. Each chart is written once, for Python, for files and for the report."""
