"""Both classes of a curve as one population: its quantiles, and its shares between scores."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from verdet.arrays import Floats
from verdet.curve.curve import Curve
from verdet.curve.cuts import Cut

_ROUNDING = 1e-12


class Mixture(NamedTuple):
    """Of the scored trials. ``worths`` are what one unit of each class's mass counts for."""

    curve: Curve
    worths: tuple[float, float]

    @staticmethod
    def of(curve: Curve, shares: Sequence[float] | None = None) -> Mixture:
        """``shares`` are those of the two classes, where they are not the data's own."""
        genuine, impostor = curve.genuine, curve.impostor
        if shares is None:
            return Mixture(curve, (genuine.unit, impostor.unit))
        return Mixture(curve, (shares[0] / (genuine.mass or 1), shares[1] / (impostor.mass or 1)))

    def above(self, cut: Cut) -> float:
        genuine, impostor = self.curve.genuine, self.curve.impostor
        return (genuine.mass - genuine.masses[cut[0]]) * self.worths[0] + (
            impostor.mass - impostor.masses[cut[1]]
        ) * self.worths[1]

    @property
    def failed(self) -> float:
        return self.curve.genuine.masses[0] * self.worths[0] + self.curve.impostor.masses[0] * self.worths[1]

    def cut_for_top(self, share: float) -> Cut:
        """The strictest cut that accepts at least this share, which is above 0."""
        curve, wanted = self.curve, share * self.above((0, 0)) * (1 - _ROUNDING)
        return curve.bisect(lambda cut: self.above(cut) < wanted, (0, 0), curve.nothing)[0] if wanted else (0, 0)

    def quantiles(self, bins: int) -> list[float]:
        """The distinct, finite scores that part it into so many bins. Plain trials are interpolated as NumPy does."""
        curve, total = self.curve, self.above((0, 0))

        def level(top: float) -> float:
            return curve.gap(self.cut_for_top(top))[1]

        levels = []
        for share in np.arange(1, bins) / bins if total else ():
            if self.worths == (1, 1):
                rank, part = divmod(round(share * (total - 1), 9), 1)
                upper, lower = level((rank + 1) / total), level(min(rank + 2, total) / total)
                levels.append(upper + (lower - upper) * part if part else upper)
            else:
                levels.append(level(share))
        if total:
            # A score that most trials have would share its bin with all those above it, and hide any move among them.
            tied = level(0.5)
            if self.above(curve.cut_at(tied)) - self.above(curve.cut_above(tied)) > total / 2:
                levels.append(math.nextafter(tied, curve.rule.turn(math.inf)))
        return sorted({curve.rule.turn(float(level)) for level in levels if math.isfinite(level)})

    def between(self, edges: Sequence[float]) -> Floats:
        """What lies in each bin, by rising score. A bin holds its left edge."""
        curve = self.curve
        place = curve.cut_above if curve.rule.distance else curve.cut_at
        cuts = sorted([(0, 0), *(place(curve.rule.turn(edge)) for edge in edges), curve.nothing])
        amounts = -np.diff([self.above(cut) for cut in cuts])
        return amounts[::-1] if curve.rule.distance else amounts
