"""Putting systems in order, and telling which of them the data cannot tell from the best."""

from __future__ import annotations

from collections.abc import Mapping

from verdet.analysis.metrics.base import Metric
from verdet.results.records import Record
from verdet.uncertainty import Estimate


class Ranking(Record, frozen=True):
    metric: str
    systems: list[str]
    """The best first. Those that lack the metric are left out."""
    tied: list[str]
    """Those that the data cannot tell from the best."""


def in_order_of_merit(metric: Metric, figures: Mapping[str, Estimate]) -> list[str]:
    values = {name: figure.value for name, figure in figures.items() if figure.value is not None}
    return sorted(values, key=lambda name: -values[name] if metric.higher_is_better else values[name])
