"""The scores of one class: sorted once and summed from below."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from verdet.arrays import Floats, Integers, ascending_order, cumulative, run_starts
from verdet.parallel import block_by_block


@dataclass(frozen=True)
class ClassTrials:
    """One class in row order. A level of NaN is a failed trial.

    ``first`` and ``second`` are the subjects on its two sides, as codes; a row with one owner has no second.
    """

    levels: Floats
    first: Integers | None = None
    second: Integers | None = None
    weights: Floats | None = None
    counts: Integers | None = None

    def take(self, rows: Any) -> ClassTrials:
        columns: Any = (None if values is None else values[rows] for values in vars(self).values())
        return ClassTrials(*columns)

    def masses(self) -> Integers | None:
        """What each row adds to a rate. Whole numbers, so that sums do not depend on row order."""
        if self.weights is None:
            return self.counts
        return np.rint(self.weights / self.unit).astype(np.int64)

    @property
    def unit(self) -> float:
        """The weight of a mass of 1: the finest power of two at which the masses still add up in 64 bits."""
        if self.weights is None:
            return 1.0
        exponent = len(self.weights).bit_length() + math.frexp(self.weights.max(initial=0))[1] - 61
        return math.ldexp(1, max(exponent, -1074))


class ClassScores:
    """One class as every metric reads it: ascending levels, and what lies below each.

    ``counts[row]`` and ``masses[row]`` are the trials and their weight before ``row``, failed ones included.
    Both are plain sequences of Python integers, whose cross-products cannot overflow.
    """

    __slots__ = ("counts", "items", "levels", "mass", "masses", "rows", "total", "unit")

    def __init__(
        self, levels: Floats, counts: Sequence[int], masses: Sequence[int] | None = None, unit: float = 1.0
    ) -> None:
        self.levels = levels
        self.items: Sequence[float] = levels.data
        self.rows = len(levels)
        self.counts = counts
        self.masses = counts if masses is None else masses
        self.total = counts[-1]
        self.mass = self.masses[-1]
        self.unit = unit

    @staticmethod
    def of_sorted(levels: Floats) -> ClassScores:
        """From ascending float64 levels; NaN, which sorts last, marks the failed trials."""
        total = len(levels)
        if total and math.isnan(levels[-1]):
            levels = levels[: levels.searchsorted(math.nan)]
        return ClassScores(levels, range(total - len(levels), total + 1))

    @staticmethod
    def of_weighted(trials: ClassTrials) -> ClassScores:
        # NumPy's fast argsort gives up on an array that holds NaN.
        failed = np.isnan(trials.levels)
        order = ascending_order(np.where(failed, -np.inf, trials.levels) if failed.any() else trials.levels)
        order = order[~failed[order]] if failed.any() else order
        levels = block_by_block(trials.levels.take, np.float64, order)
        edges = np.append(run_starts(levels), len(levels))

        def below(amounts: Integers | None) -> Any:
            if amounts is None:
                return (edges + np.count_nonzero(failed)).data
            return cumulative(block_by_block(amounts.take, np.int64, order), amounts[failed].sum())[edges].data

        masses = None if trials.weights is None else below(trials.masses())
        return ClassScores(levels[edges[:-1]], below(trials.counts), masses, trials.unit)

    def __reduce__(self) -> tuple[Any, ...]:
        sums = (s if isinstance(s, range) else np.asarray(s) for s in (self.counts, self.masses))
        return _restore, (self.levels, self.unit, *sums)

    @property
    def failed(self) -> int:
        return self.counts[0]

    @property
    def is_plain(self) -> bool:
        """Whether each row is one trial of weight 1."""
        return isinstance(self.masses, range)

    def counts_at(self, rows: Integers) -> Integers:
        return _take(self.counts, rows)

    def masses_at(self, rows: Integers) -> Integers:
        return _take(self.masses, rows)

    def level_of(self, trial: int) -> float:
        """That of the trial with so many below it, the failed ones included; past an end, the level there."""
        row = trial - self.failed if isinstance(self.counts, range) else bisect_right(self.counts, trial) - 1
        return self.items[min(max(row, 0), self.rows - 1)]

    def spaced_levels(self, count: int) -> Floats:
        """Levels at evenly spaced ranks, and at geometrically spaced ones from each end."""
        scored = self.total - self.failed
        if not scored:
            return self.levels
        evenly = np.arange(count) / max(count - 1, 1)
        rare = np.rint(scored**evenly)
        ranks = np.concatenate([rare - 1, scored - rare, np.rint((scored - 1) * evenly)]).astype(np.int64)
        if not isinstance(self.counts, range):
            ranks = np.asarray(self.counts).searchsorted(ranks + self.failed, "right") - 1
        return np.unique(self.levels[ranks])

    def mean(self, function: Callable[[Floats], Floats]) -> float:
        """Of a function of the level, over the scored trials and by their weight."""
        weights = None if self.is_plain else np.diff(np.asarray(self.masses))
        return float(np.average(function(self.levels), weights=weights))

    @property
    def lowest(self) -> float:
        return self.items[0]

    def require(self, low: float, high: float) -> None:
        """Told of levels between which a figure needs the scores one by one. Only binned scores listen."""

    def empty_stretch(self, low: float, high: float) -> tuple[float, float]:
        """The part of a gap between neighbouring levels that is known to hold no score."""
        return low, high

    def level_ends(self, rows: Integers) -> tuple[Floats, Floats]:
        """The highest level below each of these rows, and the lowest that the row itself may hold."""
        if not self.rows:
            return np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
        below = np.where(rows > 0, self.levels.take(rows - 1, mode="clip"), -np.inf)
        return below, np.where(rows < self.rows, self.levels.take(rows, mode="clip"), np.inf)


def _take(sums: Sequence[int], rows: Integers) -> Integers:
    if isinstance(sums, range):
        return rows + sums.start if sums.start else rows
    return np.asarray(sums)[rows]


def _restore(levels: Floats, unit: float, *sums: Any) -> ClassScores:
    counts, masses = (s if isinstance(s, range) else s.data for s in sums)
    return ClassScores(levels, counts, masses, unit)
