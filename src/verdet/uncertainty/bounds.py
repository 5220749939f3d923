"""Bounds at any threshold, and their inversion for figures whose threshold is itself estimated."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal

from verdet.curve import Cut
from verdet.uncertainty import binomial
from verdet.uncertainty.clusters import Clusters, Spread
from verdet.uncertainty.evidence import Evidence

Side = Literal["far", "frr"]
SIDES: tuple[Side, Side] = "far", "frr"
Interval = tuple[float, float]
RateAt = Callable[[Cut], float]

ASSUME_INDEPENDENCE = ("exact", "poisson")
_FORMULAS = {"exact": binomial.clopper_pearson, "wilson": binomial.wilson, "poisson": binomial.poisson}
LOW, HIGH = 0, 1
_LEAST_TIED = 5


def _combined(value: float, end: int, one: float, other: float, both: float) -> float:
    """An end of an interval, from where it lies with one rate at its bound, with the other, and with both.

    Independent errors add in squares. The term x y / 2 allows for the two classes' sharing their subjects.
    """
    sign = 1 if end == HIGH else -1
    x, y, z = (max(sign * (moved - value), 0.0) for moved in (one, other, both))
    return value + sign * min(math.sqrt(x * x + y * y + x * y / 2), z)


def _wider(one: Spread, other: Spread) -> Spread:
    """The one that is worth fewer independent trials, with the lower floor of the two."""
    wider = min(one, other, key=lambda spread: spread.total / spread.trials_worth_one)
    return wider._replace(cells=min(one.cells, other.cells))


class Bounds:
    """The closed-form bounds of one method. For ``bootstrap`` these are the default ones."""

    def __init__(self, evidence: Evidence, interval: str, confidence: float) -> None:
        self.curve, self._only_tail = evidence.curve, evidence.tail is not None
        allows_for_people = interval not in ASSUME_INDEPENDENCE
        self.clusters = (evidence.clusters if allows_for_people else None) or evidence.singletons
        self.periods = evidence.by_period.clusters if allows_for_people and evidence.by_period else None
        self.people = evidence.people if allows_for_people else None
        self.method = interval if interval in _FORMULAS else "padded" if self.clusters or self.people else "exact"
        self.two_sided = (1 - confidence) / 2
        # The padded bounds rest on simulation at this tail, so they are not narrowed for one side.
        self.one_sided = self.two_sided if self.method == "padded" else 1 - confidence

    def _class(self, side: Side) -> Clusters | None:
        return self.clusters[side == "far"] if self.clusters else None

    def spread(self, side: Side, cut: Cut, *, fading: bool = False) -> Spread:
        errors, clusters = self.curve.errors(cut)[side == "far"], self._class(side)
        if clusters is not None:
            spread = clusters.spread(errors, fading)
        else:
            spread = Spread(errors, self._total(side), 1.0, (1.0, 1.0))
        spread = self._of_people(side, spread)
        return _wider(spread, self.periods[side == "far"].spread(errors, fading)) if self.periods else spread

    def no_errors(self, side: Side) -> Spread:
        """The same class, had it made no error."""
        clusters, total = self._class(side), self._total(side)
        alone = Spread(0, total, 1.0, (1.0, 1.0), total)
        spread = self._of_people(side, alone if clusters is None else clusters.design.all_alike(0))
        return _wider(spread, self.periods[side == "far"].design.all_alike(0)) if self.periods else spread

    def _total(self, side: Side) -> int:
        return (self.curve.impostor if side == "far" else self.curve.genuine).total

    def _of_people(self, side: Side, spread: Spread) -> Spread:
        if self.people is None:
            return spread
        crowd = self.people[side == "far"]
        errors, total, cells = (amount / crowd.divisor for amount in (spread.errors, spread.total, spread.cells))
        return spread._replace(errors=errors, total=total, cells=min(cells, crowd.cells))

    def is_cheap(self, side: Side, cut: Cut) -> bool:
        clusters = self._class(side)
        return clusters is None or clusters.is_cheap(self.curve.errors(cut)[side == "far"])

    def of_spread(self, spread: Spread, tail: float) -> Interval:
        errors, total, effect, pads, cells = spread
        if self.method == "padded":
            ends = binomial.padded(errors, total, effect, pads, tail)
        else:
            ends = _FORMULAS[self.method](errors / effect, total / effect, tail)
        return binomial.no_better_than_none(ends, cells, tail)

    def at(self, side: Side, cut: Cut, tail: float, *, fading: bool = False) -> Interval:
        if self._only_tail and side == "far" and cut[1] == 0:
            return 0.0, 1.0  # The lowest lump is every impostor that was not looked at.
        ends = self.of_spread(self.spread(side, cut, fading=fading), tail)
        if self.method == "padded" or not (self.clusters or self.people):
            return ends
        # Another formula knows nothing of subjects where no error shows them.
        return binomial.no_better_than_none(ends, self.no_errors(side).cells, tail)

    def _bound(self, side: Side, end: int, tail: float, *, fading: bool = False) -> RateAt:
        """One bound as a function of the cut. It steps only where its own class's errors do."""
        known: dict[int, float] = {}

        def bound(cut: Cut) -> float:
            row = cut[side == "far"]
            if row not in known:
                known[row] = self.at(side, cut, tail, fading=fading)[end]
            return known[row]

        return bound

    def eer(self, value: float, near: Cut, tail: float) -> Interval:
        """Each end lies where FAR and FRR cross when one of them, the other, or both are at their bounds."""
        curve = self.curve

        def crossing(end: int, far: RateAt, frr: RateAt) -> float:
            cuts = filter(None, curve.gallop(lambda cut: far(cut) <= frr(cut), near))
            rates = [(far(cut), frr(cut)) for cut in cuts]
            return min(map(max, rates)) if end == HIGH else max(map(min, rates))

        def moved(end: int) -> float:
            far, frr = (self._bound(side, end, tail, fading=True) for side in SIDES)
            return _combined(
                value, end, crossing(end, curve.far, frr), crossing(end, far, curve.frr), crossing(end, far, frr)
            )

        return moved(LOW), moved(HIGH)

    def at_target(self, side: Side, target: float, near: Cut, tail: float) -> Interval:
        """The other rate where ``side`` truly equals the target.

        Toward its low end the threshold moves to where ``side`` is surely still above the target; toward its high
        end, to where it is surely below.
        """
        curve, falling = self.curve, side == "far"
        other: Side = "frr" if falling else "far"
        observed = curve.frr if falling else curve.far
        low, high = (self._bound(side, end, tail) for end in (LOW, HIGH))
        surely_above = curve.gallop(lambda cut: (low(cut) < max(target, 1e-300)) == falling, near)[not falling]
        surely_below = curve.gallop(lambda cut: (high(cut) <= target) == falling, near)[falling]

        def moved(end: int, cut: Cut | None) -> float:
            if cut is None:
                return float(end)
            bound = self._bound(other, end, tail)
            if self._jumps(other, near, cut):
                return bound(cut)
            return _combined(observed(near), end, bound(near), observed(cut), bound(cut))

        return moved(LOW, surely_above), moved(HIGH, surely_below)

    def _jumps(self, side: Side, near: Cut, far_off: Cut) -> bool:
        """Whether tied scores make a large part of the way between two cuts one step.

        The threshold is then either there or not, so its error and the rate's own do not average out.
        """
        rejected, accepted = self.curve.gap(far_off)
        before = self.curve.cut_at(rejected) if far_off > near else self.curve.cut_above(accepted)
        start, last, end = (self.curve.errors(cut)[side == "far"] for cut in (near, before, far_off))
        return far_off != near and abs(end - last) >= max(_LEAST_TIED, abs(end - start) / 4)
