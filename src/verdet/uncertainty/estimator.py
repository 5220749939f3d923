"""Each figure of a curve, with the interval that was asked for."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from verdet.curve import Cut
from verdet.messages import InputError, Text
from verdet.options import Reporting
from verdet.uncertainty import auc, binomial, bootstrap
from verdet.uncertainty.bounds import SIDES, Bounds, Interval, Side
from verdet.uncertainty.estimates import UNDEFINED, Eer, Estimate, Point, Rate
from verdet.uncertainty.evidence import Evidence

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
    def __init__(self, evidence: Evidence, options: Reporting) -> None:
        self.evidence, self.curve, self.options = evidence, evidence.curve, options
        if options.interval == "bootstrap" and evidence.by_period is not None:
            raise InputError(
                Text("The bootstrap cannot allow for both subjects and likeness in time. Leave out --interval.")
            )
        self.bounds = Bounds(evidence, options.interval, float(options.confidence))

    @cached_property
    def _resampler(self) -> bootstrap.Resampler:
        return bootstrap.Resampler([self.evidence], self.options.seed, self.options.replicates)

    @cached_property
    def _scored(self) -> Estimator:
        return Estimator(self.evidence.scored_only(), self.options)

    def total(self, side: Side) -> int:
        return (self.curve.impostor if side == "far" else self.curve.genuine).total

    def _intervals(
        self,
        value: float,
        formula: Callable[[float], Interval],
        figure: Callable[[], bootstrap.Figure],
        divisor: float,
        sides: Sequence[Side] = (),
    ) -> Intervals:
        """By the formula, or by the bootstrap if that was asked for and its replicates differ at all.

        ``divisor`` is how much more the figure varies than its replicates do, for the people being few. ``sides`` are
        the rates whose bounds for no errors a bootstrap must not undercut.
        """
        method, one_sided = self.bounds.method, self.bounds.one_sided
        if self.options.interval == "bootstrap":
            [replicates] = self._resampler([figure()])
            replicates = replicates[~np.isnan(replicates)]
            if len(replicates) and np.ptp(np.quantile(replicates, [0.1, 0.9])) > 1e-12:
                method, one_sided, spread = "bootstrap", 2 * self.bounds.two_sided, math.sqrt(divisor)
                replicates = (value + spread * (replicates - value)).clip(0, 1) if spread > 1 else replicates
                cells = min((self.bounds.no_errors(side).cells for side in sides), default=math.inf)

                def formula(tail: float) -> Interval:
                    low, high = np.quantile(replicates, [tail, 1 - tail]).tolist()
                    return binomial.no_better_than_none((low, high), cells, min(tail, self.bounds.one_sided))

        def around_value(tail: float) -> Interval:
            low, high = formula(tail)
            return min(low, value), max(high, value)

        return Intervals(around_value, method, one_sided)

    def _rate(self, side: Side, cut: Cut, intervals: Intervals) -> Rate:
        two, one = self.bounds.two_sided, intervals.one_sided
        both = intervals.at(two)
        bounds = both if one == two else intervals.at(one)
        errors, total = self.curve.errors(cut)[side == "far"], self.total(side)
        return Rate(self.value(side, cut), *both, intervals.method, errors, total, *bounds, self.evidence.is_weighted)

    def value(self, side: Side, cut: Cut) -> float:
        return self.curve.far(cut) if side == "far" else self.curve.frr(cut)

    def rate_intervals(self, side: Side, cut: Cut) -> Intervals:
        return self._intervals(
            self.value(side, cut),
            lambda tail: self.bounds.at(side, cut, tail),
            lambda: bootstrap.rate_figure(self.curve, cut, side),
            self.evidence.divisors[side == "far"],
            [side],
        )

    def rate(self, side: Side, cut: Cut) -> Rate:
        """FAR or FRR at a threshold that is taken as given."""
        return self._rate(side, cut, self.rate_intervals(side, cut)) if self.total(side) else Rate.undefined(0)

    def _rate_at_target(self, side: Side, target: float, cut: Cut) -> Rate:
        """The other rate, allowing for the threshold's being estimated from ``side``."""
        other: Side = "frr" if side == "far" else "far"
        if not self.total(other):
            return Rate.undefined(0)
        intervals = self._intervals(
            self.value(other, cut),
            lambda tail: self.bounds.at_target(side, target, cut, tail),
            lambda: bootstrap.target_figure(self.bounds, cut, side, target),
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

    def cut_at_target(self, side: Side, target: float) -> Cut | None:
        """The cut for a FAR or FRR, among those that a finite threshold reaches."""
        cut = self.curve.cut_at_far(target) if side == "far" else self.curve.cut_at_frr(target)
        cut = cut and self.curve.finite(cut)
        return cut if cut is not None and self.value(side, cut) <= target else None

    def at_target(self, side: Side, target: float) -> Point:
        cut = self.cut_at_target(side, target)
        if cut is None:
            return self.unreachable(self._why_not(side, target), {side: target})
        if not self.evidence.covers(cut) or (side == "far" and target > (self.evidence.tail or 1)):
            return self.unreachable(past_tail(self.evidence.tail), {side: target})
        if side == "far":
            self.curve.impostor.require(*self.curve.gap(cut))
        own, other = self.rate(side, cut), self._rate_at_target(side, target, cut)
        return self._point(cut, None, *((own, other) if side == "far" else (other, own)), {side: target})

    def _why_not(self, side: Side, target: float) -> Text:
        if not self.total(side):
            return Text("There are no {impostor} trials.") if side == "far" else Text("There are no {genuine} trials.")
        return Text(
            "No threshold reaches {target:%}: trials that no threshold changes (failed, infinite, or settled by "
            "another factor) alone make {least:%}.",
            target=target,
            least=self.value(side, self.curve.strictest if side == "far" else self.curve.most_lenient),
        )

    def unreachable(self, reason: Text, target: dict[str, float] | None = None) -> Point:
        far, frr = Rate.undefined(self.total("far")), Rate.undefined(self.total("frr"))
        return Point(None, None, None, None, None, UNDEFINED, far, frr, target, reason)

    def eer(self, definition: str = "interpolated") -> Eer:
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
            lambda tail: self.bounds.eer(value, cut, tail),
            lambda: bootstrap.eer_figure(self.bounds, cut, value),
            self.evidence.joint_divisor,
            SIDES,
        )
        return Eer(value, *intervals.at(self.bounds.two_sided), intervals.method, definition, self.at_cut(cut))

    def auc(self) -> Estimate:
        value, cut, tail = self.curve.auc(), self.curve.cut_at_eer(), self.bounds.two_sided
        if value is None or cut is None or self.evidence.tail is not None:
            return UNDEFINED
        if self.options.interval == "bootstrap":
            intervals = self._intervals(
                value, lambda _: (0, 1), lambda: bootstrap.auc_figure(self.curve, value), self.evidence.joint_divisor
            )
            if intervals.method == "bootstrap":
                return Estimate(value, *intervals.at(tail), intervals.method)
        divisors = self.evidence.divisors if self.bounds.people else (1.0, 1.0)
        if self.bounds.clusters:
            found = [value, *auc.padded_auc(self.evidence, self.bounds.clusters, value, cut, tail, divisors)]
            if self.bounds.periods and self.evidence.by_period:
                found += auc.padded_auc(self.evidence.by_period, self.bounds.periods, value, cut, tail)
            return Estimate(value, min(found), max(found), "padded")
        ends, method = auc.delong(self.curve, value, tail, divisors)
        return Estimate(value, *ends, method)

    def band(self, cuts: list[Cut]) -> dict[str, list[float | None]]:
        """Pointwise two-sided bounds at each cut; ``None`` where they would take too long."""
        band: dict[str, list[float | None]] = {}
        for side in SIDES:
            known = [cut for cut in cuts if self.total(side) and self.bounds.is_cheap(side, cut)]
            # From the most errors down, so that the tail is built once.
            ends = {
                cut: self.bounds.at(side, cut, self.bounds.two_sided) for cut in sorted(known, reverse=side == "frr")
            }
            for end, name in enumerate(("low", "high")):
                band[f"{side}_{name}"] = [ends[cut][end] if cut in ends else None for cut in cuts]
        return band
