"""Two thresholds, and the trials between them, which go to a person or to a second factor."""

from __future__ import annotations

from verdet.analysis.fixed import Measured
from verdet.results.records import Record
from verdet.uncertainty import Point, Rate


class Band(Record, frozen=True):
    scenario: str
    low: float
    high: float
    share: Rate


class Review(Record, frozen=True):
    """``low`` and ``high`` are the two thresholds, by their scores; ``None`` if each scenario has its own."""

    low: float | None
    high: float | None
    share: Rate
    """Of all the trials, those that go to review."""
    lenient: Point
    """The point of the threshold that keeps the limit on FRR."""
    scenarios: list[Band] | None = None


def measure_review(strict: Measured, lenient: Measured) -> Review:
    traffic, ends = strict.traffic, [sorted(both) for both in zip(strict.thresholds, lenient.thresholds, strict=True)]
    cuts = traffic.cuts(lenient.thresholds), traffic.cuts(strict.thresholds)
    share = traffic.alarms.between(*cuts)
    if all(own == ends[0] for own in ends):
        return Review(ends[0][0], ends[0][1], share, lenient.overall)
    bands = [
        Band(name, low, high, traffic.single(scored).alarms.between([wide], [narrow]))
        for (name, scored), (low, high), wide, narrow in zip(traffic.scenarios.items(), ends, *cuts, strict=True)
    ]
    return Review(None, None, share, lenient.overall, bands)
