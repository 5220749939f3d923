"""The figures of particular fields: detection cost, Cllr, average precision and KS."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from verdet.curve import Floats, measures
from verdet.messages import Finding, Text
from verdet.options import Targets
from verdet.options.studies import Costs
from verdet.studies.measure import Gauge
from verdet.studies.result import Record
from verdet.uncertainty import Estimate, Estimator
from verdet.uncertainty.estimates import UNDEFINED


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
    """Each interval is the figure's range between the curves of the lower and the upper pointwise bounds."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator, self.curve = estimator, estimator.curve
        self.is_defined = self.curve.has_both and estimator.evidence.tail is None

    @cached_property
    def _band(self) -> tuple[Floats, list[tuple[Floats, Floats]]]:
        """Some levels, and at them FAR and FRR: as observed, at their lower bounds, and at their upper ones."""
        curve = self.curve
        cuts = [cut for cut, _ in self.estimator.evidence.sample_cuts(400)]
        band = self.estimator.band(cuts)
        observed = np.array([curve.far(cut) for cut in cuts]), np.array([curve.frr(cut) for cut in cuts])
        curves = [observed]
        for end in ("low", "high"):
            far, frr = (np.array(band[f"{side}_{end}"], float) for side in ("far", "frr"))
            far, frr = np.where(np.isnan(far), observed[0], far), np.where(np.isnan(frr), observed[1], frr)
            curves.append((np.maximum.accumulate(far[::-1])[::-1], np.maximum.accumulate(frr)))
        return np.array([curve.gap(cut) for cut in cuts]), curves

    def _estimate(self, value: float | None, figure: Callable[[Floats, Floats], float], most: float = 1.0) -> Estimate:
        if value is None or not self.is_defined or not math.isfinite(value):
            return UNDEFINED
        thinned, *ends = (figure(*rates) for rates in self._band[1])
        low, high = (min(max(value + end - thinned, 0.0), most) for end in (min(*ends, thinned), max(*ends, thinned)))
        if low == high:  # As when every trial failed: the band has no curve to move.
            return Estimate(value, None, None, None)
        return Estimate(value, min(low, value), max(high, value), "band")

    def average_precision(self, prevalence: float | None) -> Estimate:
        def figure(far: Floats, frr: Floats) -> float:
            return measures.average_precision(np.append(1, far), np.append(0, frr), prevalence or self.curve.prevalence)

        return self._estimate(self.curve.average_precision(prevalence), figure)

    def ks(self) -> Estimate:
        reversed_ = (self.curve.auc() or 0) < 0.5
        return self._estimate(
            self.curve.ks(), lambda far, frr: float(((far + frr - 1) * (1 if reversed_ else -1)).max())
        )

    @property
    def may_be_ratios(self) -> bool:
        """Log-likelihood ratios have both signs, and rise with the evidence."""
        curve = self.curve
        if curve.rule.distance or not (curve.genuine.rows and curve.impostor.rows):
            return False
        lowest, highest = curve.gap((0, 0))[1], curve.gap(curve.nothing)[0]
        return lowest < 0 < highest and (lowest < -1 or highest > 1)

    def dcf(self, costs: Costs) -> Dcf:
        curve, (frr_weight, far_weight) = self.curve, costs.weights
        least = curve.min_dcf(costs.prior, costs.cost_miss, costs.cost_false_accept)
        estimate = self._estimate(least, lambda far, frr: measures.least_cost(far, frr, frr_weight, far_weight))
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
        def cllr(far: Floats, frr: Floats) -> float:
            # What lies between two cuts is put at the level next to them; what lies beyond, at the last one.
            levels = self._band[0][np.isfinite(self._band[0])]
            levels = np.append(levels.min(), self._band[0][:, 1].clip(levels.min(), levels.max()))
            genuine, impostor = np.diff(frr, prepend=0, append=1), -np.diff(far, prepend=1, append=0)
            return float(np.sum(genuine * np.logaddexp(0, -levels) + impostor * np.logaddexp(0, levels)) / math.log(4))

        actual = self._estimate(self.curve.cllr(), cllr, math.inf) if not self.curve.rule.distance else None
        return Calibration(actual, self._estimate(self.curve.min_cllr(), measures.min_cllr))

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
    wants_cllr = targets.cllr or gauge.population.steps.calibrate is not None
    if targets.dcf:
        fields["dcf"] = [figures.dcf(costs) for costs in targets.costs]
    if wants_cllr:
        fields["calibration"] = figures.calibration()
    if fields:
        findings += figures.findings(asked=wants_cllr)
    if gauge.detection and figures.is_defined:
        fields["prevalence"] = gauge.prevalence or figures.curve.prevalence
        if not gauge.population.is_decision_log:
            fields |= {"average_precision": figures.average_precision(gauge.prevalence), "ks": figures.ks()}
    return fields
