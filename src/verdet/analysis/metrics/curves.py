"""Figures that sum up a whole curve."""

from __future__ import annotations

from functools import partial

import numpy as np

from verdet.analysis.metrics.base import Gap, Measurable, Metric
from verdet.arrays import Floats
from verdet.curve import Curve, measures
from verdet.keywords.kinds import EerMethod
from verdet.limits import NeedsMemory
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.costs import Costs
from verdet.options.values import parse_rate
from verdet.uncertainty import Estimate, Estimator
from verdet.uncertainty.bounds import ERROR_TYPES, HIGH, LOW, Interval
from verdet.uncertainty.differences import Contrast
from verdet.uncertainty.estimates import Difference
from verdet.uncertainty.summaries import Summaries


class Auc(Metric):
    name, title, higher_is_better = "auc", "AUC", True

    def value(self, curve: Curve) -> float | None:
        return curve.auc()

    def estimate(self, estimator: Estimator) -> Estimate:
        return estimator.auc()

    def difference(self, contrast: Contrast, a: Estimate, b: Estimate) -> Difference:
        return contrast.auc(a, b)


class EqualErrorRate(Metric):
    name, title, higher_is_better, is_rate = "eer", "EER", False, True
    reads = ("eer_method",)

    def estimate(self, estimator: Estimator) -> Estimate:
        definition: EerMethod = self.options.eer_method
        eer = estimator.eer(definition)
        if eer.value is None and eer.point.reason is not None:
            raise Gap(eer.point.reason)
        return Estimate(eer.value, eer.low, eer.high, eer.method)

    def difference(self, contrast: Contrast, a: Estimate, b: Estimate) -> Difference:
        return contrast.eer(a, b)


class AveragePrecision(Metric):
    name, title, higher_is_better, method = "ap", "AP", True, "delta"
    reads = ("prevalence",)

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

    @property
    def identity(self) -> object:
        return self.costs

    def of_rates(self, far: Floats, frr: Floats) -> float:
        return measures.least_cost(far, frr, *self.costs.weights)


class Cllr(Metric):
    name, title, higher_is_better, method = "cllr", "Cllr", False, "delta"

    def value(self, curve: Curve) -> float | None:
        return None if curve.rule.distance else curve.cllr()

    def measure(self, trials: Measurable) -> Estimate:
        curve = trials.contest.curve
        if curve.rule.distance or curve.genuine.failed or curve.impostor.failed:
            raise Gap(Text("Cllr needs a log-likelihood ratio for every trial."))
        return super().measure(trials)

    def interval(self, estimator: Estimator, value: float) -> Interval:
        return Summaries.of(estimator).cllr(value)


class MinCllr(Metric):
    name, title, higher_is_better = "mincllr", "minCllr", False

    def of_rates(self, far: Floats, frr: Floats) -> float:
        return measures.min_cllr(far, frr)


class PartialAuc(Metric):
    """The area up to a FAR, scaled so that chance is 0.5 and the best is 1."""

    name, title, higher_is_better, example = "pauc", "pAUC", True, "0.1"

    def __init__(self, argument: str = "", options: Options | None = None) -> None:
        super().__init__(argument, options)
        if not (limit := parse_rate(argument, "show")):
            raise InputError(Text("A partial AUC needs a rate above 0."))
        self.limit = limit

    @property
    def identity(self) -> object:
        return self.name, self.limit

    def value(self, curve: Curve) -> float | None:
        return curve.partial_auc(self.limit, standardized=True)

    def of_rates(self, far: Floats, frr: Floats) -> float:
        far, tar = np.concatenate([[0], far[::-1], [1]]), np.concatenate([[1 - frr[-1]], 1 - frr[::-1], [1]])
        inside = np.minimum(far, self.limit)
        tar = np.where(far <= self.limit, tar, np.interp(self.limit, far, tar))
        return measures.standardized(float(np.sum(np.diff(inside) * (tar[1:] + tar[:-1]) / 2)), self.limit)


class BestF1(Metric):
    name, title, higher_is_better = "f1", "F1", True
    reads = ("prevalence",)

    def value(self, curve: Curve) -> float | None:
        return measures.best_f1(*curve.staircase.corners(), self.options.prevalence or curve.prevalence)

    def interval(self, estimator: Estimator, value: float) -> Interval:
        prevalence = self.options.prevalence or estimator.curve.prevalence
        return Summaries.of(estimator).band(value, partial(measures.best_f1, prevalence=prevalence))


class Accuracy(Metric):
    """The mean over folds, each decided at the threshold that is best on the others."""

    name, title, higher_is_better, is_rate = "accuracy", "Accuracy", True, True
    reads = ("folds",)

    def measure(self, trials: Measurable) -> Estimate:
        if self.options.folds is None:
            raise Gap(Text("Accuracy is measured over folds: give --folds."))
        try:
            folds = trials.folds()
        except NeedsMemory:
            raise
        except InputError as error:
            raise Gap(error.problem) from None
        # The folds share subjects and thresholds, so their own spread is too narrow.
        point = trials.contest.at_threshold(float(np.median(folds.thresholds)))
        share, value = trials.contest.curve.prevalence, folds.accuracy.mean
        # Adding the two errors, and not their squares, allows for the thresholds' being estimated too.
        down, up = (
            abs(share * (getattr(point.frr, end) - point.frr.value))
            + abs((1 - share) * (getattr(point.far, end) - point.far.value))
            for end in ("high", "low")
        )
        return Estimate(value, max(value - down, 0), min(value + up, 1), point.frr.method)
