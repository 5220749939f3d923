"""Each figure of a curve, with the interval that was asked for."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from verdet.curve import Cut
from verdet.keywords.kinds import EerMethod
from verdet.messages import InputError, Text
from verdet.parallel import Outcome
from verdet.uncertainty import auc, binomial
from verdet.uncertainty.bounds import CLASS_OF, ERROR_TYPES, Bounds, ErrorType, Interval, Method
from verdet.uncertainty.estimates import UNDEFINED, Eer, Estimate, Point, Rate
from verdet.uncertainty.evidence import Evidence
from verdet.uncertainty.resampling import bootstrap

# With fewer errors a bootstrap covers too seldom, and a rate is a rough figure.
FEW_ERRORS = 30


class Intervals(NamedTuple):
    at: Callable[[float], Interval]
    """The interval that leaves this much out on each side."""
    method: str
    one_sided: float
    """What the bound that a verdict uses leaves out."""


def past_tail(tail: float | None) -> Text:
    return Text("This lies beyond --tail {tail:%}, where nothing was counted.", tail=tail)


class Estimator:
    def __init__(self, evidence: Evidence, method: Method) -> None:
        self.evidence, self.curve, self.method = evidence, evidence.curve, method
        if method.is_bootstrap and evidence.by_period is not None:
            raise InputError(
                Text("The bootstrap cannot allow for both subjects and likeness in time. Leave out --interval.")
            )
        self.bounds = Bounds(evidence, method)
        self.shared: dict[type, Any] = {}
        """Work that several figures use, by its class."""
        self._known: dict[tuple[Any, ...], Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Estimator, (self.evidence, self.method)  # All else can be worked out again.

    @cached_property
    def _resampler(self) -> bootstrap.Resampler:
        return bootstrap.Resampler([self.evidence], self.method.seed, self.method.replicates)

    @cached_property
    def _scored(self) -> Estimator:
        return Estimator(self.evidence.scored_only(), self.method)

    def total(self, error_type: ErrorType) -> int:
        return (self.curve.impostor if error_type == "far" else self.curve.genuine).total

    def _intervals(
        self,
        value: float,
        formula: Callable[[float], Interval],
        statistic: Callable[[], bootstrap.Statistic],
        divisor: float,
        error_types: Sequence[ErrorType] = (),
    ) -> Intervals:
        """By the formula, or by the bootstrap if that was asked for and its replicates differ at all.

        ``divisor`` is how much more the figure varies than its replicates do, for the people being few.
        ``error_types`` are the rates whose bounds for no errors a bootstrap must not undercut.
        """
        method, one_sided = self.bounds.method, self.bounds.one_sided
        if self.method.is_bootstrap:
            [replicates] = self._resampler([statistic()])
            replicates = replicates[~np.isnan(replicates)]
            if len(replicates) and np.ptp(np.quantile(replicates, [0.1, 0.9])) > 1e-12:
                method, one_sided, widening = "bootstrap", 2 * self.bounds.two_sided, math.sqrt(divisor)
                replicates = (value + widening * (replicates - value)).clip(0, 1) if widening > 1 else replicates
                cells = min((self.bounds.no_errors(error_type).cells for error_type in error_types), default=math.inf)

                def formula(alpha: float) -> Interval:
                    low, high = np.quantile(replicates, [alpha, 1 - alpha]).tolist()
                    return binomial.no_better_than_none((low, high), cells, min(alpha, self.bounds.one_sided))

        def around_value(alpha: float) -> Interval:
            low, high = formula(alpha)
            return min(low, value), max(high, value)

        return Intervals(around_value, method, one_sided)

    def _rate(self, error_type: ErrorType, cut: Cut, intervals: Intervals) -> Rate:
        two, one = self.bounds.two_sided, intervals.one_sided
        both = intervals.at(two)
        bounds = both if one == two else intervals.at(one)
        errors, total = self.curve.errors(cut)[CLASS_OF[error_type]], self.total(error_type)
        return Rate(
            self.value(error_type, cut), *both, intervals.method, errors, total, *bounds, self.evidence.is_weighted
        )

    def value(self, error_type: ErrorType, cut: Cut) -> float:
        return self.curve.far(cut) if error_type == "far" else self.curve.frr(cut)

    def rate_intervals(self, error_type: ErrorType, cut: Cut) -> Intervals:
        return self._intervals(
            self.value(error_type, cut),
            lambda alpha: self.bounds.at(error_type, cut, alpha),
            lambda: bootstrap.rate_statistic(self.curve, cut, error_type),
            self.evidence.divisors[CLASS_OF[error_type]],
            [error_type],
        )

    def rate(self, error_type: ErrorType, cut: Cut) -> Rate:
        """FAR or FRR at a threshold that is taken as given."""
        return (
            self._rate(error_type, cut, self.rate_intervals(error_type, cut))
            if self.total(error_type)
            else Rate.undefined(0)
        )

    def _rate_at_target(self, error_type: ErrorType, target: float, cut: Cut) -> Rate:
        """The other rate, allowing for the threshold's being estimated from ``error_type``."""
        other: ErrorType = "frr" if error_type == "far" else "far"
        if not self.total(other):
            return Rate.undefined(0)
        intervals = self._intervals(
            self.value(other, cut),
            lambda alpha: self.bounds.at_target(error_type, target, cut, alpha),
            lambda: bootstrap.target_statistic(self.bounds, cut, error_type, target),
            max(self.evidence.divisors),
            [other],
        )
        return self._rate(other, cut, intervals)

    def _point(self, cut: Cut, threshold: float | None, far: Rate, frr: Rate, target: dict[str, float] | None) -> Point:
        counts = self.curve.counts(cut, threshold)
        tar = replace(frr.complement(), value=counts.tar)
        point = Point(counts.threshold, counts.tp, counts.fn, counts.fp, counts.tn, tar, far, frr, target)
        if self.curve.genuine.failed or self.curve.impostor.failed:
            point = replace(point, fmr=self._scored.rate("far", cut), fnmr=self._scored.rate("frr", cut))
        return point

    def at_cut(self, cut: Cut, threshold: float | None = None, target: dict[str, float] | None = None) -> Point:
        if not self.evidence.covers(cut):
            return self.unreachable(past_tail(self.evidence.tail), target)
        return self._point(cut, threshold, self.rate("far", cut), self.rate("frr", cut), target)

    def at_threshold(self, threshold: float, target: dict[str, float] | None = None) -> Point:
        return self.at_cut(self.curve.cut_at_threshold(threshold), threshold, target)

    def cut_at_target(self, error_type: ErrorType, target: float) -> Cut | None:
        """The cut for a FAR or FRR, among those that a finite threshold reaches."""
        cut = self.curve.cut_at_far(target) if error_type == "far" else self.curve.cut_at_frr(target)
        cut = cut and self.curve.finite(cut)
        return cut if cut is not None and self.value(error_type, cut) <= target else None

    def _once(self, figure: Callable[..., Outcome], *arguments: Any) -> Outcome:
        """A metric, a point and a difference often ask for the same thing."""
        if (key := (figure.__name__, *arguments)) not in self._known:
            self._known[key] = figure(*arguments)
        return self._known[key]

    def at_target(self, error_type: ErrorType, target: float) -> Point:
        return self._once(self._at_target, error_type, target)

    def _at_target(self, error_type: ErrorType, target: float) -> Point:
        cut = self.cut_at_target(error_type, target)
        if cut is None:
            return self.unreachable(self._why_not(error_type, target), {error_type: target})
        if not self.evidence.covers(cut) or (error_type == "far" and target > (self.evidence.tail or 1)):
            return self.unreachable(past_tail(self.evidence.tail), {error_type: target})
        if error_type == "far":
            self.curve.impostor.require(*self.curve.gap(cut))
        own, other = self.rate(error_type, cut), self._rate_at_target(error_type, target, cut)
        return self._point(cut, None, *((own, other) if error_type == "far" else (other, own)), {error_type: target})

    def _why_not(self, error_type: ErrorType, target: float) -> Text:
        if not self.total(error_type):
            return (
                Text("There are no {impostor} trials.")
                if error_type == "far"
                else Text("There are no {genuine} trials.")
            )
        return Text(
            "No threshold reaches {target:%}: trials that no threshold changes (failed, infinite, or settled by "
            "another factor) alone make {least:%}.",
            target=target,
            least=self.value(error_type, self.curve.strictest if error_type == "far" else self.curve.most_lenient),
        )

    def unreachable(self, reason: Text, target: dict[str, float] | None = None) -> Point:
        far, frr = Rate.undefined(self.total("far")), Rate.undefined(self.total("frr"))
        return Point(None, None, None, None, None, UNDEFINED, far, frr, target, reason)

    def why_undefined(self) -> Text:
        """Of a figure that sums up the whole curve."""
        if self.curve.has_both and self.evidence.tail is not None:
            return past_tail(self.evidence.tail)
        if self.curve.has_both:
            return Text("Some scores are infinite.")
        return self._why_not("frr" if self.total("far") else "far", 0)

    def eer(self, definition: EerMethod = "interpolated") -> Eer:
        return self._once(self._eer, definition)

    def _eer(self, definition: EerMethod) -> Eer:
        value, cut = self.curve.eer(definition), self.curve.cut_at_eer()
        if cut is None:
            return Eer.undefined(
                definition,
                self.unreachable(self._why_not("frr" if self.total("far") else "far", 0)),
            )
        if not self.evidence.covers(cut) or (value or 0) > (self.evidence.tail or 1):
            return Eer.undefined(definition, self.unreachable(past_tail(self.evidence.tail)))
        if value is None:
            reason = Text("So many trials failed that {FAR} never reaches {FRR}.")
            return Eer.undefined(definition, replace(self.at_cut(cut), reason=reason))
        intervals = self._intervals(
            value,
            lambda alpha: self.bounds.eer(value, cut, alpha),
            lambda: bootstrap.eer_statistic(self.bounds, cut, value),
            self.evidence.joint_divisor,
            ERROR_TYPES,
        )
        return Eer(value, *intervals.at(self.bounds.two_sided), intervals.method, definition, self.at_cut(cut))

    def auc(self) -> Estimate:
        return self._once(self._auc)

    def _auc(self) -> Estimate:
        value, cut, alpha = self.curve.auc(), self.curve.cut_at_eer(), self.bounds.two_sided
        if value is None or cut is None or self.evidence.tail is not None:
            return UNDEFINED
        if self.method.is_bootstrap:
            intervals = self._intervals(
                value, lambda _: (0, 1), lambda: bootstrap.auc_statistic(self.curve, value), self.evidence.joint_divisor
            )
            if intervals.method == "bootstrap":
                return Estimate(value, *intervals.at(alpha), intervals.method)
        divisors = self.evidence.divisors if self.bounds.people else (1.0, 1.0)
        if self.bounds.clusters:
            found = [value, *auc.padded_auc(self.evidence, self.bounds.clusters, value, cut, alpha, divisors)]
            if self.bounds.periods and self.evidence.by_period:
                found += auc.padded_auc(self.evidence.by_period, self.bounds.periods, value, cut, alpha)
            return Estimate(value, min(found), max(found), "padded")
        ends, method = auc.delong(self.curve, value, alpha, divisors)
        return Estimate(value, *ends, method)

    def band(self, cuts: list[Cut]) -> dict[str, list[float | None]]:
        """Pointwise two-sided bounds at each cut; ``None`` where they would take too long."""
        band: dict[str, list[float | None]] = {}
        for error_type in ERROR_TYPES:
            known = [cut for cut in cuts if self.total(error_type) and self.bounds.is_cheap(error_type, cut)]
            # From the most errors down, so that the tail is built once.
            ends = {
                cut: self.bounds.at(error_type, cut, self.bounds.two_sided)
                for cut in sorted(known, reverse=error_type == "frr")
            }
            for end, name in enumerate(("low", "high")):
                band[f"{error_type}_{name}"] = [ends[cut][end] if cut in ends else None for cut in cuts]
        return band
