"""A population's points, with attacks and precision, and the findings that every study has."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from verdet.analysis.scored import DECISION_THRESHOLD, InMemory, ScoredTrials
from verdet.curve import measures
from verdet.findings import rates, subjects
from verdet.messages import Finding, Text, Wording
from verdet.options import Reporting
from verdet.studies.shared.call import Call
from verdet.uncertainty import Estimate, Estimator, Point, Rate
from verdet.uncertainty.bounds import ErrorType
from verdet.uncertainty.estimates import UNDEFINED, AttackType, Eer


def _mean(first: Estimate, second: Estimate) -> Estimate | None:
    ends = [(getattr(first, name), getattr(second, name)) for name in ("value", "low", "high")]
    if first.value is None or second.value is None:
        return None
    value, low, high = ((one + other) / 2 for one, other in ends)
    return Estimate(value, low, high, first.method)


def with_precision(point: Point, prevalence: float, *, in_full: bool) -> Point:
    """Precision = π TAR / (π TAR + (1 - π) FAR), bounded by its values at the rates' bounds."""
    if point.far.value is None or point.frr.value is None:
        return point
    far, frr = (np.array([rate.value, rate.high, rate.low]) for rate in (point.far, point.frr))
    precision = measures.precision(far, frr, prevalence)
    if point.tp or point.fp:
        value, low, high = precision.tolist()
        point = replace(point, precision=value, precision_low=low, precision_high=high)
    if not in_full:
        return point
    f1 = 2 * prevalence * (1 - frr) / (prevalence * (2 - frr) + (1 - prevalence) * far)
    alarms = 10_000 * (prevalence * (1 - frr) + (1 - prevalence) * far[[0, 2, 1]])
    f1_estimate, alarms_estimate = (
        Estimate(value, low, high, point.far.method) for value, low, high in (f1.tolist(), alarms.tolist())
    )
    return replace(point, f1=f1_estimate, alarms_per_10000=alarms_estimate)


class Gauge:
    """Measures one population."""

    def __init__(
        self, scored: ScoredTrials, reporting: Reporting, prevalence: float | None = None, detection: bool = False
    ) -> None:
        self.scored, self.reporting = scored, reporting
        self.prevalence, self.detection = prevalence, detection or prevalence is not None
        self.estimator = Estimator(scored.evidence, reporting)

    @staticmethod
    def of_call(call: Call, scored: ScoredTrials, prevalence: float | None = None) -> Gauge:
        return Gauge(scored, call.reporting, prevalence, Wording.current().terms == "detection")

    def like(self, scored: ScoredTrials) -> Gauge:
        return Gauge(scored, self.reporting, self.prevalence, self.detection)

    @cached_property
    def attacks(self) -> dict[str | None, Estimator]:
        return {name: Estimator(evidence, self.reporting) for name, evidence in self.scored.attacks.items()}

    def complete(self, point: Point) -> Point:
        threshold, curve = point.threshold, self.estimator.curve
        if threshold is None:
            return point
        if self.attacks:
            rates = {name: e.rate("far", e.curve.cut_at_threshold(threshold)) for name, e in self.attacks.items()}
            point = with_attacks(point, rates)
        if curve.has_both:
            point = with_precision(point, self.prevalence or curve.prevalence, in_full=self.detection)
        return replace(point, threshold=None) if self.scored.is_decision_log else point

    def at(self, kind: str, value: float) -> Point:
        """The point at a ``"far"``, an ``"frr"`` or a ``"threshold"``."""
        error_type: ErrorType = "far" if kind == "far" else "frr"
        return self.complete(
            self.estimator.at_threshold(value) if kind == "threshold" else self.estimator.at_target(error_type, value)
        )

    def at_same_threshold(self, other: Point) -> Point:
        threshold = DECISION_THRESHOLD if self.scored.is_decision_log else other.threshold
        if threshold is None:
            return self.estimator.unreachable(other.reason or Text("There is no single threshold."), other.target)
        return self.complete(self.estimator.at_threshold(threshold, other.target))

    def eer(self, definition: str) -> Eer:
        if self.scored.is_decision_log:
            return Eer.undefined(definition, self.estimator.unreachable(Text("A log of decisions has no curve.")))
        eer = self.estimator.eer(definition)
        return replace(eer, point=self.complete(eer.point))

    def auc(self) -> Estimate:
        return UNDEFINED if self.scored.is_decision_log else self.estimator.auc()


def with_attacks(point: Point, rates: Mapping[str | None, Rate]) -> Point:
    types = [AttackType(name, rate) for name, rate in rates.items() if name is not None]
    worst = max(types, key=lambda kind: (kind.rate.value or 0, kind.rate.at_most or 0), default=None)
    acer = _mean(worst.rate if worst else rates[None], point.frr)
    return replace(point, attacks=rates[None], attack_types=types or None, worst_attack=worst, acer=acer)


def with_hter(point: Point) -> Point:
    return replace(point, hter=_mean(point.far, point.frr))


def general_findings(gauge: Gauge, auc: float | None, points: Sequence[Point]) -> Iterator[Finding]:
    """The checks that every study runs."""
    scored, curve = gauge.scored, gauge.estimator.curve
    other = scored.raw.negative if isinstance(scored, InMemory) else []
    yield from rates.reversed_scores(curve, auc, other[0] if other else None)
    yield from scored.findings()
    if not scored.is_decision_log:
        yield from rates.coarse_scores(curve, points)
    if not scored.has_periods_for_subjects:
        yield from subjects.dominant_trials(gauge.estimator)
    yield from rates.few_for_bootstrap(points)
