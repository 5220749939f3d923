"""Impostors from outside data, kept apart from the native ones."""

from __future__ import annotations

from collections.abc import Sequence

from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.scored.streamed import Streamed, exactly
from verdet.keywords.kinds import declared
from verdet.keywords.shared import Amounts, Binning
from verdet.messages import Finding, Text
from verdet.results.records import Record
from verdet.streaming.passes import Passes
from verdet.uncertainty import Point, Rate

_MUCH_EASIER = 3


class DistractorPoint(Record, frozen=True):
    threshold: float
    far: Rate


class Distractors(Record, frozen=True):
    """Their FAR at the native thresholds: each point's, and in ``evaluate`` then the EER's."""

    trials: int
    points: list[DistractorPoint]


def measure_distractors(scored: ScoredTrials, points: Sequence[Point], findings: list[Finding]) -> Distractors | None:
    """It adds to ``findings`` if they are much easier."""
    if (source := scored.distractors) is None:
        return None
    native = [point for point in points if point.threshold is not None]
    thresholds = [point.threshold for point in native if point.threshold is not None]
    # They are always streamed, which a bootstrap over subjects cannot be.
    options = scored.options.without("interval") if scored.estimator.method.is_bootstrap else scored.options
    options = options.without(*declared(Amounts), *declared(Binning))
    distractors = Streamed(Passes.whole(source, scored.rule, thresholds=thresholds), scored.steps, options)
    distractors.people = None  # That is the number of the native people.
    rates = exactly(
        lambda: [distractors.estimator.at_threshold(threshold).far for threshold in thresholds], [distractors]
    )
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
    return Distractors(distractors.curve.impostor.total, list(map(DistractorPoint, thresholds, rates)))
