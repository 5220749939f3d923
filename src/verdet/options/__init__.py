"""Every option, declared once. A field is both a Python keyword and a command-line option."""

from verdet.options.reading import Reading, Vectors
from verdet.options.studies import Choosing, Deciding, Limits, Reporting, Targets
from verdet.options.values import build, parse_rate

__all__ = [
    "Choosing",
    "Deciding",
    "Limits",
    "Reading",
    "Reporting",
    "Targets",
    "Vectors",
    "build",
    "parse_rate",
]
