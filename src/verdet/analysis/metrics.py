"""Figures that sum up a curve. Each is one class, which ``--show`` then gives for a set, its groups and systems."""

from __future__ import annotations

import math
from typing import ClassVar

from verdet.arrays import Floats
from verdet.curve import Curve, measures
from verdet.keywords.kinds import EerMethod
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.costs import Costs
from verdet.uncertainty import Estimate, Estimator
from verdet.uncertainty.bounds import ERROR_TYPES, HIGH, LOW, Interval
from verdet.uncertainty.differences import Contrast
from verdet.uncertainty.estimates import UNDEFINED, Difference
from verdet.uncertainty.summaries import Summaries

METRICS: dict[str, type[Metric]] = {}
"""By the name that a user types. Each subclass of ``Metric`` enters itself."""


class Metric:
    """A subclass needs a ``name``, a ``title``, a direction, and ``of_rates``; it then has an interval and differences.

    The default interval is the range of the figure between the curves of the pointwise bounds. That holds for any
    figure from 0 to 1 that only gets worse as an error rate rises.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    higher_is_better: ClassVar[bool]
    is_rate: ClassVar[bool] = False
    """Whether it is shown in percent."""
    example: ClassVar[str | None] = None
    """For a metric that is typed as ``name@argument``, such an argument."""
    method: ClassVar[str] = "band"

    def __init_subclass__(cls) -> None:
        METRICS[cls.name] = cls

    def __init__(self, argument: str = "", options: Options | None = None) -> None:
        self.argument, self.options = argument, options or Options()

    def of_rates(self, far: Floats, frr: Floats) -> float:
        """From FAR and FRR at the curve's corners, which run from lenient to strict."""
        raise NotImplementedError

    def value(self, curve: Curve) -> float | None:
        return self.of_rates(*curve.staircase.corners())

    def interval(self, estimator: Estimator, value: float) -> Interval:
        return Summaries.of(estimator).band(value, self.of_rates)

    def estimate(self, estimator: Estimator) -> Estimate:
        curve = estimator.curve
        value = self.value(curve) if curve.has_both and estimator.evidence.tail is None else None
        if value is None or not math.isfinite(value):
            return UNDEFINED
        low, high = self.interval(estimator, value) if curve.most_lenient < curve.strictest else (value, value)
        if low == high:  # As when every trial failed: there is no curve to move.
            return Estimate(value, None, None, None)
        return Estimate(value, min(low, value), max(high, value), self.method)

    def difference(self, contrast: Contrast, a: Estimate, b: Estimate) -> Difference:
        return contrast.from_bounds(a, b)

    @property
    def label(self) -> str:
        return f"{self.title}@{self.argument}" if self.argument else self.title


class Auc(Metric):
    name, title, higher_is_better = "auc", "AUC", True

    def estimate(self, estimator: Estimator) -> Estimate:
        return estimator.auc()

    def difference(self, contrast: Contrast, a: Estimate, b: Estimate) -> Difference:
        return contrast.auc(a, b)


class EqualErrorRate(Metric):
    name, title, higher_is_better, is_rate = "eer", "EER", False, True

    def estimate(self, estimator: Estimator) -> Estimate:
        definition: EerMethod = self.options.eer_method
        eer = estimator.eer(definition)
        return Estimate(eer.value, eer.low, eer.high, eer.method)

    def difference(self, contrast: Contrast, a: Estimate, b: Estimate) -> Difference:
        return contrast.eer(a, b)


class AveragePrecision(Metric):
    name, title, higher_is_better, method = "ap", "AP", True, "delta"

    def value(self, curve: Curve) -> float | None:
        return curve.average_precision(self.options.prevalence)

    def interval(self, estimator: Estimator, value: float) -> Interval:
        return Summaries.of(estimator).average_precision(value, self.options.prevalence)


class Ks(Metric):
    name, title, higher_is_better = "ks", "KS", True

    def value(self, curve: Curve) -> float | None:
        return curve.ks()

    def interval(self, estimator: Estimator, value: float) -> Interval:
        """|1 - FAR - FRR| where it is largest, with both rates at one bound and then at the other.

        Adding the two errors, and not their squares, makes up for the best threshold's flattering the estimate.
        """
        cut, bounds = Summaries.of(estimator).widest_cut(), estimator.bounds
        far, frr = (bounds.at(error_type, cut, bounds.two_sided) for error_type in ERROR_TYPES)
        observed = estimator.curve.far(cut) + estimator.curve.frr(cut)
        moves = [observed - far[end] - frr[end] for end in (HIGH, LOW)]
        down, up = moves if observed <= 1 else (-moves[1], -moves[0])
        return max(value + down, 0.0), min(value + up, 1.0)


class MinDcf(Metric):
    name, title, higher_is_better, example = "mindcf", "minDCF", False, "0.01"

    def __init__(self, argument: str = "", options: Options | None = None) -> None:
        super().__init__(argument, options)
        self.costs = Costs.parse(argument, "show")

    def of_rates(self, far: Floats, frr: Floats) -> float:
        return measures.least_cost(far, frr, *self.costs.weights)


class Cllr(Metric):
    name, title, higher_is_better, method = "cllr", "Cllr", False, "delta"

    def value(self, curve: Curve) -> float | None:
        return None if curve.rule.distance else curve.cllr()

    def interval(self, estimator: Estimator, value: float) -> Interval:
        return Summaries.of(estimator).cllr(value)


class MinCllr(Metric):
    name, title, higher_is_better = "mincllr", "minCllr", False

    def of_rates(self, far: Floats, frr: Floats) -> float:
        return measures.min_cllr(far, frr)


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
