"""What people type, or pass in Python, as checked values."""

from verdet.options.checked import Options, Target

__all__ = ["Options", "Target"]
