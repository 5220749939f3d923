"""What ``--dcf`` and ``--cllr`` add: the least cost, and the cost of taking the scores as likelihood ratios."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from verdet.analysis.metrics.curves import Cllr, MinCllr, MinDcf
from verdet.curve import Curve
from verdet.messages import Finding, Text
from verdet.options.costs import Costs
from verdet.results.records import Record
from verdet.uncertainty import Estimate, Estimator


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


def _is_whole(estimator: Estimator) -> bool:
    return estimator.curve.has_both and estimator.evidence.tail is None


def _may_be_ratios(curve: Curve) -> bool:
    """Log-likelihood ratios have both signs, and rise with the evidence."""
    if curve.rule.distance or not (curve.genuine.rows and curve.impostor.rows):
        return False
    lowest, highest = min(curve.genuine.lowest, curve.impostor.lowest), curve.gap(curve.nothing)[0]
    return lowest < 0 < highest and (lowest < -1 or highest > 1)


def cheapest_level(curve: Curve, costs: Costs) -> float:
    far, frr = curve.staircase.corners()
    frr_weight, far_weight = costs.weights
    return float(np.append(curve.staircase.levels, np.inf)[(frr_weight * frr + far_weight * far).argmin()])


def _actual_cost(estimator: Estimator, costs: Costs) -> Estimate:
    """At the threshold that is best for true log-likelihood ratios: the log of the ratio of the two weights."""
    frr_weight, far_weight = costs.weights
    point = estimator.at_threshold(math.log(far_weight / frr_weight))
    value, low, high = (
        frr_weight * getattr(point.frr, end) + far_weight * getattr(point.far, end) for end in ("value", "low", "high")
    )
    return Estimate(value, low, high, point.far.method)


def detection_cost(estimator: Estimator, costs: Costs) -> Dcf:
    curve, numbers = estimator.curve, (costs.prior, costs.cost_miss, costs.cost_false_accept)
    least = MinDcf(",".join(map(repr, numbers))).estimate(estimator)
    threshold = actual = None
    if _is_whole(estimator):
        threshold = curve.threshold(curve.finite(curve.cut_at(cheapest_level(curve, costs))))
        actual = _actual_cost(estimator, costs) if _may_be_ratios(curve) else None
    return Dcf(*numbers, least.value, least.low, least.high, threshold, actual)


def calibration(estimator: Estimator) -> Calibration:
    actual = None if estimator.curve.rule.distance else Cllr().estimate(estimator)
    return Calibration(actual, MinCllr().estimate(estimator))


def uncalibrated(estimator: Estimator, *, cllr_is_given: bool) -> Iterator[Finding]:
    if _is_whole(estimator) and not _may_be_ratios(estimator.curve):
        yield Finding(
            "not-calibrated",
            "warning" if cllr_is_given else "note",
            Text(
                "These scores cannot be log-likelihood ratios, so their Cllr means little and they have no actual DCF."
            ),
            Text("The minimum figures hold for any scores. --calibrate turns scores into such ratios."),
        )
