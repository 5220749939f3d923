"""Impostors from outside data, kept apart from the native ones."""

from __future__ import annotations

from collections.abc import Sequence

from verdet.analysis.scored import Streamed
from verdet.analysis.summary import Gauge
from verdet.messages import Finding, Text
from verdet.results.result import Record
from verdet.uncertainty import Point, Rate

_MUCH_EASIER = 3


class OutsidePoint(Record, frozen=True):
    threshold: float
    far: Rate


class Distractors(Record, frozen=True):
    """Their FAR at the native thresholds: each point's, and in ``evaluate`` then the EER's."""

    trials: int
    points: list[OutsidePoint]


def measure_distractors(gauge: Gauge, points: Sequence[Point], findings: list[Finding]) -> Distractors | None:
    scored = gauge.scored
    source = scored.data.distractors
    if source is None:
        return None
    from verdet.streaming.passes import Passes

    native = [point for point in points if point.threshold is not None]
    thresholds = [point.threshold for point in native if point.threshold is not None]
    outside = Streamed(Passes.whole(source, scored.rule, thresholds=thresholds), scored.steps)
    outside.people = None  # That is the number of the native people.
    rates = outside.settled(lambda: [gauge.like(outside).estimator.at_threshold(t).far for t in thresholds])
    if rates and rates[-1].high is not None and rates[-1].high * _MUCH_EASIER < (native[-1].far.value or 0):
        findings.append(
            Finding(
                "class-confound",
                "warning",
                Text(
                    "The distractors are much easier than the native {impostor} trials: {FAR} {outside:%} against "
                    "{native:%}.",
                    outside=rates[-1].value,
                    native=native[-1].far.value,
                ),
                Text("They likely come from other conditions. Do not count on them to prove a low {FAR}."),
                details={"distractors": rates[-1].value, "native": native[-1].far.value},
            )
        )
    return Distractors(outside.curve.impostor.total, list(map(OutsidePoint, thresholds, rates)))
