"""Differences between two systems, with intervals and p-values."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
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

Maker = Callable[[Estimator, int], bootstrap.Statistic]
Divisor = Callable[[Evidence], float]
_JOINT: Divisor = attrgetter("joint_divisor")


class Contrast:
    """a - b. ``paired`` means that they scored the same trials, in the same order."""

    def __init__(self, a: Estimator, b: Estimator, paired: bool) -> None:
        self.systems, self.paired, self.alpha = (a, b), paired, a.bounds.two_sided

    @cached_property
    def _resamplers(self) -> list[bootstrap.Resampler]:
        method, evidence = self.systems[0].method, [system.evidence for system in self.systems]
        if self.paired:
            return [bootstrap.Resampler(evidence, method.seed, method.replicates)]
        return [
            bootstrap.Resampler([one], [method.seed, index], method.replicates) for index, one in enumerate(evidence)
        ]

    def _replicates(self, statistic: Maker) -> Floats:
        statistics = [statistic(system, index) for index, system in enumerate(self.systems)]
        if self.paired:
            first, second = self._resamplers[0](statistics)
        else:
            first, second = (resample([one])[0] for resample, one in zip(self._resamplers, statistics, strict=True))
        return (first - second)[~np.isnan(first - second)]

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
        """Newcombe's combination of the two intervals. With no correlation it errs on the wide side."""
        if None in (a.value, a.low, b.value, b.low):
            return _UNKNOWN
        (a_value, a_low, a_high), (b_value, b_low, b_high) = (np.array([e.value, e.low, e.high], float) for e in (a, b))
        reaches = (a_value - a_low, b_high - b_value), (a_high - a_value, b_value - b_low)
        value, (down, up) = (
            float(a_value - b_value),
            (math.sqrt(x * x + y * y - 2 * correlation * x * y) for x, y in reaches),
        )
        p = 2 * float(ndtr(ndtri(self.alpha) * abs(value) / (down if value > 0 else up))) if value else 1.0
        return Difference(value, value - down, value + up, "bounds", p, p)

    def _difference(
        self, a: Estimate, b: Estimate, statistic: Maker | None, correlation: float = 0.0, divisor: Divisor = _JOINT
    ) -> Difference:
        if a.value is None or b.value is None:
            return _UNKNOWN
        can_resample = all(s.evidence.trials is not None and s.evidence.by_period is None for s in self.systems)
        if statistic is not None and can_resample:
            replicates = self._replicates(statistic)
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
        values, (first, second) = (a.value, b.value), (system.evidence for system in self.systems)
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
            return self._difference(a, b, lambda system, index: bootstrap.auc_statistic(system.curve, values[index]))
        if self.paired:
            variance = auc.paired_delong_variance(first, second)
        else:
            variance = auc.delong_variance(first.curve, a.value) + auc.delong_variance(second.curve, b.value)
        return (
            self._normal(a.value - b.value, math.sqrt(variance), math.inf, "delong")
            if variance > 1e-28
            else self.from_bounds(a, b)
        )

    def eer(self, a: Estimate, b: Estimate) -> Difference:
        values, cuts = (
            (a.value or 0.0, b.value or 0.0),
            [system.curve.cut_at_eer() or (0, 0) for system in self.systems],
        )
        enough = (
            max(min(system.curve.errors(cut)) for system, cut in zip(self.systems, cuts, strict=True)) >= LEAST_ERRORS
        )
        return self._difference(
            a,
            b,
            (lambda s, i: bootstrap.eer_statistic(s.bounds, cuts[i], values[i])) if enough else None,
            self._correlation("frr", cuts),
        )

    def rate(self, error_type: ErrorType, a: Point, b: Point) -> Difference:
        """One rate at two points, which are at one threshold or at one target of the other rate."""
        if a.threshold is None or b.threshold is None:
            return self._difference(getattr(a, error_type), getattr(b, error_type), None)
        cuts = [s.curve.cut_at_threshold(t) for s, t in zip(self.systems, (a.threshold, b.threshold), strict=True)]
        other: ErrorType = "frr" if error_type == "far" else "far"
        enough = max(getattr(a, error_type).errors or 0, getattr(b, error_type).errors or 0) >= LEAST_ERRORS

        def statistic(system: Estimator, index: int) -> bootstrap.Statistic:
            if a.target is None:
                return bootstrap.rate_statistic(system.curve, cuts[index], error_type)
            return bootstrap.target_statistic(system.bounds, cuts[index], other, a.target[other])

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
