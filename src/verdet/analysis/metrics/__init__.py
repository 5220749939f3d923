"""The metrics, by the names that users type."""

from __future__ import annotations

from verdet.analysis.metrics import curves, rates, spoofing
from verdet.analysis.metrics.base import METRICS, Metric
from verdet.messages import InputError, Text
from verdet.options import Options

__all__ = ["METRICS", "Metric", "asked_metrics", "curves", "metric_named", "rates", "spoofing"]


def metric_named(typed: str, options: Options | None = None) -> Metric:
    """The metric that a user typed, such as ``ks`` or ``mindcf@0.01``."""
    name, _, argument = str(typed).partition("@")
    kind = METRICS.get(name.strip().lower())
    if kind is None or bool(argument) != (kind.example is not None):
        known = [name if own.example is None else f"{name}@{own.example}" for name, own in METRICS.items()]
        raise InputError(Text("--show takes one of {known:join}; got {value:q}.", known=known, value=typed))
    return kind(argument.strip(), options)


def asked_metrics(options: Options) -> dict[str, Metric]:
    return {typed: metric_named(typed, options) for typed in options.show}
