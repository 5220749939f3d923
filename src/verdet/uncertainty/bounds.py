"""Bounds at any threshold, and their inversion for figures whose threshold is itself estimated."""

from __future__ import annotations

from typing import Literal

from verdet.curve import Cut
from verdet.uncertainty import binomial
from verdet.uncertainty.clusters import Clusters, Spread
from verdet.uncertainty.evidence import Evidence

Side = Literal["far", "frr"]
SIDES: tuple[Side, Side] = "far", "frr"
Interval = tuple[float, float]


class Bounds:
    """The closed-form bounds of one method. For ``bootstrap`` these are the default ones."""

    def __init__(self, evidence: Evidence, interval: str, confidence: float) -> None:
        self.curve, self._only_tail = evidence.curve, evidence.tail is not None
        by_subject = evidence.clusters if interval in ("auto", "wilson", "bootstrap") else None
        self.clusters = by_subject or evidence.singletons
        default = "padded" if self.clusters else "exact"
        self.method = interval if interval in ("wilson", "poisson") else default
        self.two_sided = (1 - confidence) / 2
        # The padded bounds rest on simulation at this tail, so they are not narrowed for one side.
        self.one_sided = self.two_sided if self.method == "padded" else 1 - confidence

    def _class(self, side: Side) -> Clusters | None:
        return self.clusters[side == "far"] if self.clusters else None

    def spread(self, side: Side, cut: Cut) -> Spread:
        errors, clusters = self.curve.errors(cut)[side == "far"], self._class(side)
        if clusters is not None:
            return clusters.spread(errors)
        return Spread(errors, (self.curve.impostor if side == "far" else self.curve.genuine).total, 1.0, (1.0, 1.0))

    def is_cheap(self, side: Side, cut: Cut) -> bool:
        clusters = self._class(side)
        return clusters is None or clusters.is_cheap(self.curve.errors(cut)[side == "far"])

    def of_spread(self, spread: Spread, tail: float) -> Interval:
        errors, total, effect, pads = spread
        if self.method == "padded":
            return binomial.padded(errors, total, effect, pads, tail)
        formula = {"exact": binomial.clopper_pearson, "wilson": binomial.wilson, "poisson": binomial.poisson}
        return formula[self.method](errors / effect, total / effect, tail)

    def at(self, side: Side, cut: Cut, tail: float) -> Interval:
        if self._only_tail and side == "far" and cut[1] == 0:
            return 0.0, 1.0  # The lowest lump is every impostor that was not looked at.
        return self.of_spread(self.spread(side, cut), tail)

    def eer(self, near: Cut, tail: float) -> Interval:
        """From max over t of min(L_FAR, L_FRR), to min over t of max(U_FAR, U_FRR)."""

        def at_crossing(end: int) -> list[tuple[float, float]]:
            def both(cut: Cut) -> tuple[float, float]:
                return self.at("far", cut, tail)[end], self.at("frr", cut, tail)[end]

            def crossed(cut: Cut) -> bool:
                far, frr = both(cut)
                return far <= frr

            return [both(cut) for cut in self.curve.gallop(crossed, near) if cut is not None]

        return max(map(min, at_crossing(0))), min(map(max, at_crossing(1)))

    def at_target(self, side: Side, target: float, near: Cut, tail: float) -> Interval:
        """The other rate where ``side`` truly equals the target.

        Its low end is where ``side`` is surely still above the target; its high end, where surely below.
        """
        falling = side == "far"
        other: Side = "frr" if falling else "far"
        above = self.curve.gallop(lambda cut: (self.at(side, cut, tail)[0] < max(target, 1e-300)) == falling, near)
        below = self.curve.gallop(lambda cut: (self.at(side, cut, tail)[1] <= target) == falling, near)
        surely_above, surely_below = above[not falling], below[falling]
        return (
            0.0 if surely_above is None else self.at(other, surely_above, tail)[0],
            1.0 if surely_below is None else self.at(other, surely_below, tail)[1],
        )
