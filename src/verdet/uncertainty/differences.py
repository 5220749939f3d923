"""Differences between two systems, with intervals and p-values."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cache, cached_property, partial
from operator import attrgetter

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from verdet.arrays import Floats
from verdet.curve import Cut
from verdet.uncertainty import auc
from verdet.uncertainty.bounds import CLASS_OF, ErrorType
from verdet.uncertainty.estimates import Difference, Estimate, Point
from verdet.uncertainty.estimator import Estimator
from verdet.uncertainty.evidence import Evidence
from verdet.uncertainty.resampling import bootstrap

# With fewer errors behind a threshold, the bootstrap misses how far it could move.
LEAST_ERRORS = 10
_UNKNOWN = Difference(None, None, None, None, None, None)

Maker = Callable[[Estimator], bootstrap.Statistic | None]
Divisor = Callable[[Evidence], float]
_JOINT: Divisor = attrgetter("joint_divisor")


class Contenders:
    """Systems to compare. Each one's replicates are drawn once, and serve all its pairs.

    ``paired`` means that they scored the same trials, in the same order.
    """

    def __init__(self, systems: Sequence[Estimator], paired: bool) -> None:
        self.systems, self.paired = systems, paired
        self._replicates: dict[Hashable, list[Floats | None]] = {}
        self.placements = cache(lambda index: systems[index].evidence.placements())

    @cached_property
    def _together(self) -> bootstrap.Resampler:
        method = self.systems[0].method
        return bootstrap.Resampler([system.evidence for system in self.systems], method.seed, method.replicates)

    def _alone(self, index: int, statistic: bootstrap.Statistic) -> Floats:
        system = self.systems[index]
        return bootstrap.Resampler([system.evidence], [system.method.seed, index], system.method.replicates)(
            [statistic]
        )[0]

    def replicates(self, key: Hashable, maker: Maker) -> list[Floats | None]:
        """``None`` for a system that lacks the figure."""
        if key not in self._replicates:
            made = [maker(system) if system.evidence.trials is not None else None for system in self.systems]
            if self.paired:
                drawn = self._together([one or bootstrap.NO_STATISTIC for one in made])
                self._replicates[key] = [own if one else None for one, own in zip(made, drawn, strict=True)]
            else:
                self._replicates[key] = [self._alone(index, one) if one else None for index, one in enumerate(made)]
        return self._replicates[key]


def _auc_statistic(system: Estimator) -> bootstrap.Statistic | None:
    value = system.curve.auc()
    return None if value is None else bootstrap.auc_statistic(system.curve, value)


def _eer_statistic(system: Estimator) -> bootstrap.Statistic | None:
    value, cut = system.curve.eer(), system.curve.cut_at_eer()
    return None if value is None or cut is None else bootstrap.eer_statistic(system.bounds, cut, value)


def _rate_statistic(error_type: ErrorType, point: Point, system: Estimator) -> bootstrap.Statistic | None:
    """At the point's target; or if it has none, at its threshold."""
    if not system.total(error_type) or point.threshold is None:
        return None
    if point.target is None:
        return bootstrap.rate_statistic(system.curve, system.curve.cut_at_threshold(point.threshold), error_type)
    other: ErrorType = "frr" if error_type == "far" else "far"
    cut = system.cut_at_target(other, point.target[other])
    return None if cut is None else bootstrap.target_statistic(system.bounds, cut, other, point.target[other])


def from_bounds(a: Estimate, b: Estimate, alpha: float, correlation: float = 0.0) -> Difference:
    """Newcombe's combination of the two intervals. With no correlation it errs on the wide side."""
    if None in (a.value, a.low, b.value, b.low):
        return _UNKNOWN
    (a_value, a_low, a_high), (b_value, b_low, b_high) = (np.array([e.value, e.low, e.high], float) for e in (a, b))
    reaches = (a_value - a_low, b_high - b_value), (a_high - a_value, b_value - b_low)
    value = float(a_value - b_value)
    down, up = (math.sqrt(x * x + y * y - 2 * correlation * x * y) for x, y in reaches)
    p = 2 * float(ndtr(ndtri(alpha) * abs(value) / max(down if value > 0 else up, 1e-300))) if value else 1.0
    return Difference(value, value - down, value + up, "bounds", p, p)


class Contrast:
    """a - b, for two of the contenders."""

    def __init__(self, contenders: Contenders, a: int, b: int) -> None:
        self.contenders, self.places, self.paired = contenders, (a, b), contenders.paired
        self.systems = contenders.systems[a], contenders.systems[b]
        self.alpha = self.systems[0].bounds.two_sided

    def _replicates(self, key: Hashable, maker: Maker) -> Floats:
        first, second = (self.contenders.replicates(key, maker)[place] for place in self.places)
        return np.zeros(0) if first is None or second is None else (first - second)[~np.isnan(first - second)]

    def _normal(self, value: float, error: float, freedom: float, method: str, divisor: Divisor = _JOINT) -> Difference:
        evidence = [system.evidence for system in self.systems]
        error *= math.sqrt(max(map(divisor, evidence)))
        if any(one.people for one in evidence):
            freedom = min(freedom, *(max(one.least_subjects - 1, 1) for one in evidence))
        reach = -float(stdtrit(freedom, self.alpha)) * error
        p = 2 * float(stdtr(freedom, -abs(value) / error))
        return Difference(value, max(value - reach, -1), min(value + reach, 1), method, p, p)

    def _correlation(self, error_type: ErrorType, cuts: Sequence[Cut]) -> float:
        """Of the two systems' errors across subjects, for paired trials in blocks; 0 where that is not known."""
        residuals = []
        for system, cut in zip(self.systems, cuts, strict=True):
            both, errors = system.evidence.clusters, system.curve.errors(cut)[CLASS_OF[error_type]]
            if (
                not self.paired
                or system.evidence.trials is not None
                or both is None
                or not both[CLASS_OF[error_type]].has_rows(errors)
            ):
                return 0.0
            clusters = both[CLASS_OF[error_type]]
            expected = errors / clusters.design.total * clusters.design.subject_sizes
            residuals.append(clusters.errors_by_subject(errors) - expected)
        scale = math.sqrt(np.sum(residuals[0] ** 2) * np.sum(residuals[1] ** 2))
        return min(float(np.sum(residuals[0] * residuals[1])) / scale, 0.999) if scale else 0.0

    def from_bounds(self, a: Estimate, b: Estimate, correlation: float = 0.0) -> Difference:
        return from_bounds(a, b, self.alpha, correlation)

    def _difference(
        self,
        a: Estimate,
        b: Estimate,
        statistic: tuple[Hashable, Maker] | None,
        correlation: float = 0.0,
        divisor: Divisor = _JOINT,
    ) -> Difference:
        if a.value is None or b.value is None:
            return _UNKNOWN
        can_resample = all(s.evidence.trials is not None and s.evidence.by_period is None for s in self.systems)
        if statistic is not None and can_resample:
            replicates = self._replicates(*statistic)
            # A spread from quantiles is not thrown by the few replicates that fall off the fine grid.
            error = float(np.ptp(np.quantile(replicates, [0.025, 0.975]))) / 3.92 if len(replicates) else 0
            if error > 1e-12:
                subjects = min(10**9, *(system.evidence.least_subjects for system in self.systems))
                if subjects > 1:
                    return self._normal(
                        a.value - b.value,
                        error * math.sqrt(subjects / (subjects - 1)),
                        subjects - 1,
                        "bootstrap",
                        divisor,
                    )
        return self.from_bounds(a, b, correlation)

    def auc(self, a: Estimate, b: Estimate) -> Difference:
        if a.value is None or b.value is None:
            return _UNKNOWN
        first, second = (system.evidence for system in self.systems)
        if self.paired and first.trials is None and first.clusters and second.clusters:
            # In blocks there is nothing to resample, but each subject's share of the AUC is known.
            genuine = first.clusters[0].design
            apart = auc.auc_residuals(first, first.clusters, a.value) - auc.auc_residuals(
                second, second.clusters, b.value
            )
            error = math.sqrt(np.sum(apart**2) * genuine.subjects / max(genuine.subjects - 1, 1)) / genuine.total
            if error > 1e-14 and genuine.subjects > 1:
                return self._normal(a.value - b.value, error, genuine.subjects - 1, "delong")
        if first.subjects or second.subjects or (first.is_weighted and not self.paired):
            return self._difference(a, b, ("auc", _auc_statistic))
        if self.paired:
            variance = auc.paired_delong_variance(first, *map(self.contenders.placements, self.places))
        else:
            variance = auc.delong_variance(first.curve, a.value) + auc.delong_variance(second.curve, b.value)
        return (
            self._normal(a.value - b.value, math.sqrt(variance), math.inf, "delong")
            if variance > 1e-28
            else self.from_bounds(a, b)
        )

    def eer(self, a: Estimate, b: Estimate) -> Difference:
        cuts = [system.curve.cut_at_eer() or (0, 0) for system in self.systems]
        enough = (
            max(min(system.curve.errors(cut)) for system, cut in zip(self.systems, cuts, strict=True)) >= LEAST_ERRORS
        )
        return self._difference(
            a,
            b,
            ("eer", _eer_statistic) if enough else None,
            self._correlation("frr", cuts),
        )

    def rate(self, error_type: ErrorType, a: Point, b: Point) -> Difference:
        """One rate at two points, which are at one threshold or at one target of the other rate."""
        if a.threshold is None or b.threshold is None:
            return self._difference(getattr(a, error_type), getattr(b, error_type), None)
        cuts = [s.curve.cut_at_threshold(t) for s, t in zip(self.systems, (a.threshold, b.threshold), strict=True)]
        other: ErrorType = "frr" if error_type == "far" else "far"
        enough = max(getattr(a, error_type).errors or 0, getattr(b, error_type).errors or 0) >= LEAST_ERRORS

        key = error_type, (a.target or {}).get(other), None if a.target else a.threshold
        statistic = key, partial(_rate_statistic, error_type, a)

        def divisor(evidence: Evidence) -> float:
            return evidence.divisors[CLASS_OF[error_type]] if a.target is None else max(evidence.divisors)

        if a.target is not None:
            enough = enough and a.target[other] * min(system.total(other) for system in self.systems) >= LEAST_ERRORS
        return self._difference(
            getattr(a, error_type),
            getattr(b, error_type),
            statistic if enough else None,
            self._correlation(error_type, cuts),
            divisor,
        )
