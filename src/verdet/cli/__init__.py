"""The command: options to calls."""

from verdet.cli.run import main

__all__ = ["main"]
