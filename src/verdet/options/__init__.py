"""Every option, declared once. A field is both a Python keyword and a command-line option."""

from verdet.options.reading import Reading, Sampled, Vectors
from verdet.options.studies import (
    Choosing,
    Deciding,
    Estimating,
    Limits,
    RateLimits,
    Recording,
    Reporting,
    Stating,
    Targets,
)
from verdet.options.values import build, parse_rate

__all__ = [
    "Choosing",
    "Deciding",
    "Estimating",
    "Limits",
    "RateLimits",
    "Reading",
    "Recording",
    "Reporting",
    "Sampled",
    "Stating",
    "Targets",
    "Vectors",
    "build",
    "parse_rate",
]
