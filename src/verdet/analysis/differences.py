"""How each pair of systems differs: in every figure of their summaries, and trial by trial."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from verdet import progress
from verdet.analysis.fixed import Measured
from verdet.analysis.metrics import asked_metrics
from verdet.analysis.metrics.curves import Auc, EqualErrorRate
from verdet.analysis.scored.base import ClassRows, ScoredTrials
from verdet.analysis.summary import System
from verdet.curve import Rule
from verdet.messages import Text
from verdet.policy import Policy
from verdet.results.records import Record
from verdet.uncertainty import Point
from verdet.uncertainty.differences import Contenders, Contrast
from verdet.uncertainty.estimates import Difference
from verdet.uncertainty.significance import holm


class Compared(NamedTuple):
    scored: ScoredTrials
    summary: System
    shipped: Measured | None
    """At the fixed thresholds, if there are any."""


class PointDifference(Record, frozen=True):
    """The rate that is held at its target has no difference."""

    target: dict[str, float] | None
    far: Difference | None
    frr: Difference | None


class Drift(Record, frozen=True):
    """Of one class: score b - score a, and the decisions that flip from a to b at the shipped threshold."""

    mean: float | None
    std: float | None
    largest: float | None
    newly_accepted: int
    newly_rejected: int


class Pair(Record, frozen=True):
    a: str
    b: str
    paired: bool
    differs: bool
    """Whether any figure differs, after allowing for the number of comparisons."""
    auc: Difference
    eer: Difference
    points: list[PointDifference]
    drift: dict[str, Drift] | None = None
    shipped: PointDifference | None = None
    """At the policy's thresholds, or with traffic; ``points`` has any other threshold."""
    metrics: dict[str, Difference] = {}
    """Those of ``--show``."""

    @property
    def differences(self) -> list[Difference]:
        points = [*self.points, *([self.shipped] if self.shipped else [])]
        rates = [rate for point in points for rate in (point.far, point.frr) if rate]
        return [self.auc, self.eer, *rates, *self.metrics.values()]


def _point_difference(contrast: Contrast, a: Point, b: Point) -> PointDifference:
    held = a.target or {}
    return PointDifference(
        a.target,
        None if "far" in held else contrast.rate("far", a, b),
        None if "frr" in held else contrast.rate("frr", a, b),
    )


def _shipped_difference(contrast: Contrast, a: Measured, b: Measured) -> PointDifference:
    if len(a.traffic.scenarios) == 1:
        return _point_difference(contrast, a.overall, b.overall)
    # A weighted sum over scenarios is no point on the curve that the bootstrap draws from, so the bounds are combined.
    return _point_difference(contrast, *(replace(at.overall, threshold=None) for at in (a, b)))


def _class_drift(a: ClassRows, b: ClassRows, rule: Rule) -> Drift:
    (first, amounts, thresholds), second = a, b.scores
    before, after = rule.accepts(first, thresholds), rule.accepts(second, thresholds)
    flips = round(amounts[after & ~before].sum()), round(amounts[before & ~after].sum())
    with np.errstate(invalid="ignore", over="ignore"):
        moves = second.astype(np.float64) - first
    moves, amounts = moves[np.isfinite(moves)], amounts[np.isfinite(moves)]
    if not len(moves):
        return Drift(None, None, None, flips[0], flips[1])
    mean = float(np.average(moves, weights=amounts))
    std = float(np.average((moves - mean) ** 2, weights=amounts)) ** 0.5
    # Ten digits do not depend on the order of the rows.
    return Drift(float(f"{mean:.10g}"), float(f"{std:.10g}"), float(moves[np.abs(moves).argmax()]), flips[0], flips[1])


def _pair(
    first: Compared, second: Compared, contrast: Contrast, contests: Contrast, fixed: Policy | float | None
) -> Pair:
    """``contests`` is the same contrast, but for attacks that stand in for impostors."""
    a, b, paired = first.summary, second.summary, contrast.paired
    points = [_point_difference(contrast, one, other) for one, other in zip(a.points, b.points, strict=True)]
    drift = shipped = None
    if paired and fixed is not None:
        before, after = first.scored.class_rows(fixed), second.scored.class_rows(fixed)
        drift = {kind: _class_drift(before[kind], after[kind], first.scored.rule) for kind in before} or None
    if first.shipped and second.shipped and (isinstance(fixed, Policy) or len(first.shipped.traffic.scenarios) > 1):
        shipped = _shipped_difference(contrast, first.shipped, second.shipped)
    auc, eer = contests.auc(a.auc, b.auc), contests.eer(a.eer, b.eer)
    # One that is shown under its name too is still one comparison.
    known: dict[type, Difference] = {Auc: auc, EqualErrorRate: eer}
    metrics = {
        typed: known.get(type(metric)) or metric.difference(contests, a.metrics[typed], b.metrics[typed])
        for typed, metric in asked_metrics(first.scored.options).items()
    }
    return Pair(a.name, b.name, paired, False, auc, eer, points, drift, shipped, metrics)


def _adjusted(pairs: list[Pair], alpha: float) -> list[Pair]:
    """With Holm's correction over every difference of every pair."""
    p_values = {id(one): one.p for pair in pairs for one in pair.differences if one.p is not None}
    corrected = dict(zip(p_values, holm(list(p_values.values())), strict=True))

    def adjust(one: Any) -> Any:
        return replace(one, p_adjusted=corrected[id(one)]) if id(one) in corrected else one

    def adjust_point(point: PointDifference) -> PointDifference:
        return replace(point, far=adjust(point.far), frr=adjust(point.frr))

    return [
        replace(
            pair,
            differs=any(corrected.get(id(one), 1) < alpha for one in pair.differences),
            auc=adjust(pair.auc),
            eer=adjust(pair.eer),
            points=[adjust_point(point) for point in pair.points],
            shipped=pair.shipped and adjust_point(pair.shipped),
            metrics={typed: adjust(one) for typed, one in pair.metrics.items()},
        )
        for pair in pairs
    ]


def differences(systems: Sequence[Compared], fixed: Policy | float | None, *, paired: bool) -> list[Pair]:
    """``paired`` systems scored the same trials, in the same order."""
    plain = Contenders([one.scored.estimator for one in systems], paired)
    contests = Contenders([one.scored.contest for one in systems], paired)
    contests = plain if contests.systems == plain.systems else contests
    pairs, both = list[Pair](), list(combinations(range(len(systems)), 2))
    for a, b in both:
        progress.report(Text("Comparing"), len(pairs) / len(both))
        pairs.append(_pair(systems[a], systems[b], Contrast(plain, a, b), Contrast(contests, a, b), fixed))
    return _adjusted(pairs, 1 - systems[0].scored.options.confidence)
