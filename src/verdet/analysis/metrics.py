"""The figures of particular fields: detection cost, Cllr, average precision and KS."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from verdet.analysis.summary import Gauge
from verdet.arrays import Floats
from verdet.curve import measures
from verdet.messages import Finding, Text
from verdet.options import Targets
from verdet.options.studies import Costs
from verdet.results.result import Record
from verdet.uncertainty import Estimate, Estimator
from verdet.uncertainty.bounds import Interval
from verdet.uncertainty.estimates import UNDEFINED
from verdet.uncertainty.summaries import Summaries


class Dcf(Record, frozen=True):
    """The normalized detection cost: its minimum with an interval, and its value at the Bayes threshold."""

    prior: float
    cost_miss: float
    cost_false_accept: float
    min: float | None
    low: float | None
    high: float | None
    threshold: float | None
    actual: Estimate | None


class Calibration(Record, frozen=True):
    cllr: Estimate | None
    min_cllr: Estimate


class FieldFigures:
    def __init__(self, estimator: Estimator) -> None:
        self.estimator, self.curve = estimator, estimator.curve
        self.is_defined = self.curve.has_both and estimator.evidence.tail is None

    @cached_property
    def _summaries(self) -> Summaries:
        return Summaries(self.estimator)

    def _estimate(self, value: float | None, interval: Callable[[float], Interval], method: str) -> Estimate:
        if value is None or not self.is_defined or not math.isfinite(value):
            return UNDEFINED
        low, high = interval(value) if self.curve.most_lenient < self.curve.strictest else (value, value)
        if low == high:  # As when every trial failed: there is no curve to move.
            return Estimate(value, None, None, None)
        return Estimate(value, min(low, value), max(high, value), method)

    def _within_band(self, value: float | None, figure: Callable[[Floats, Floats], float]) -> Estimate:
        return self._estimate(value, lambda value: self._summaries.band(value, figure), "band")

    def average_precision(self, prevalence: float | None) -> Estimate:
        value = self.curve.average_precision(prevalence)
        return self._estimate(value, lambda value: self._summaries.average_precision(value, prevalence), "delta")

    def ks(self) -> Estimate:
        sign = 1 if (self.curve.auc() or 0) < 0.5 else -1
        return self._within_band(self.curve.ks(), lambda far, frr: float(((far + frr - 1) * sign).max()))

    @property
    def may_be_ratios(self) -> bool:
        """Log-likelihood ratios have both signs, and rise with the evidence."""
        curve = self.curve
        if curve.rule.distance or not (curve.genuine.rows and curve.impostor.rows):
            return False
        lowest, highest = min(curve.genuine.lowest, curve.impostor.lowest), curve.gap(curve.nothing)[0]
        return lowest < 0 < highest and (lowest < -1 or highest > 1)

    def dcf(self, costs: Costs) -> Dcf:
        curve, (frr_weight, far_weight) = self.curve, costs.weights
        least = curve.min_dcf(costs.prior, costs.cost_miss, costs.cost_false_accept)
        estimate = self._within_band(least, lambda far, frr: measures.least_cost(far, frr, frr_weight, far_weight))
        threshold = actual = None
        if self.is_defined:
            threshold = curve.threshold(curve.finite(curve.cut_at(cheapest_level(self.estimator, costs))))
        if self.is_defined and self.may_be_ratios:
            point = self.estimator.at_threshold(math.log(far_weight / frr_weight))
            ends = (
                frr_weight * getattr(point.frr, end) + far_weight * getattr(point.far, end)
                for end in ("value", "low", "high")
            )
            actual = Estimate(next(ends), next(ends), next(ends), point.far.method)
        return Dcf(
            costs.prior,
            costs.cost_miss,
            costs.cost_false_accept,
            estimate.value,
            estimate.low,
            estimate.high,
            threshold,
            actual,
        )

    def calibration(self) -> Calibration:
        actual = None
        if not self.curve.rule.distance:
            cllr = self.curve.cllr() if self.is_defined else None
            actual = self._estimate(cllr, lambda value: self._summaries.cllr(value), "delta")
        return Calibration(actual, self._within_band(self.curve.min_cllr(), measures.min_cllr))

    def findings(self, *, asked: bool) -> Iterator[Finding]:
        if self.is_defined and not self.may_be_ratios:
            yield Finding(
                "not-calibrated",
                "warning" if asked else "note",
                Text(
                    "These scores cannot be log-likelihood ratios, so their Cllr means little and they have no actual "
                    "DCF."
                ),
                Text("The minimum figures hold for any scores. --calibrate turns scores into such ratios."),
            )


def cheapest_level(estimator: Estimator, costs: Costs) -> float:
    stairs = estimator.curve.staircase
    far, frr = stairs.corners()
    return float(np.append(stairs.levels, np.inf)[(costs.weights[0] * frr + costs.weights[1] * far).argmin()])


def field_figures(gauge: Gauge, targets: Targets, findings: list[Finding]) -> dict[str, Any]:
    figures, fields = FieldFigures(gauge.estimator), dict[str, Any]()
    wants_cllr = targets.cllr or gauge.scored.steps.calibrate is not None
    if targets.dcf:
        fields["dcf"] = [figures.dcf(costs) for costs in targets.costs]
    if wants_cllr:
        fields["calibration"] = figures.calibration()
    if fields:
        findings += figures.findings(asked=wants_cllr)
    if gauge.detection and figures.is_defined:
        fields["prevalence"] = gauge.prevalence or figures.curve.prevalence
        if not gauge.scored.is_decision_log:
            fields |= {"average_precision": figures.average_precision(gauge.prevalence), "ks": figures.ks()}
    return fields
