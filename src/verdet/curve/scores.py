"""The scores of one class: taken in, sorted once, and summed from below."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from verdet.messages import InputError, Text
from verdet.parallel import WORTH_THREADS, block_by_block, in_threads, thread_count

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
_BLOCK = 1 << 17


def as_array(values: Any) -> NDArray[Any]:
    """A list, array, series or CPU tensor as an array, without a copy where possible."""
    if type(values) is np.ndarray:
        return values
    if hasattr(values, "detach"):
        # NumPy has no bfloat16, and float32 holds every such value.
        values = values.detach().cpu()
        values = values.float() if str(values.dtype) == "torch.bfloat16" else values
        return values.numpy()
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(np.float64), np.nan)
    return np.asarray(values)


def as_scores(values: Any, *, flat: bool = True) -> Floats:
    """Real numbers as floats that hold them exactly. ``None`` becomes NaN."""
    try:
        given = as_array(values)
        if given.dtype.kind not in "fiubO":
            raise TypeError(given.dtype)
        scores = given if given.dtype.kind == "f" and given.itemsize <= 8 else given.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(Text("Scores must be real numbers ({cause}).", cause=error)) from None
    if scores is not given and given.itemsize >= 8 and given.dtype.kind != "O":
        with np.errstate(invalid="ignore"):
            exact = np.array_equal(scores.astype(given.dtype), given, equal_nan=True)
        if not exact:
            raise InputError(Text("Some scores would be rounded in float64. Shift or convert them first."))
    if flat and scores.ndim != 1:
        if scores.ndim == 0 or scores.size not in (0, max(scores.shape)):
            raise InputError(Text("Scores must be one list; got the shape {shape}.", shape=scores.shape))
        scores = scores.ravel()
    return scores


def select(values: NDArray[Any], mask: Mask) -> NDArray[Any]:
    """``values[mask]``, by whichever of NumPy's ways is faster for so long and so dense a mask."""
    if len(mask) < WORTH_THREADS:
        return values.compress(mask)
    count = np.count_nonzero(mask)
    if count > 0.9 * len(mask):
        return values[mask]
    chosen, filled = np.empty(count, values.dtype), 0
    for start in range(0, len(mask), _BLOCK):
        rows = mask[start : start + _BLOCK].nonzero()[0]
        values[start : start + _BLOCK].take(rows, out=chosen[filled : filled + len(rows)], mode="clip")
        filled += len(rows)
    return chosen


def sort_in_place(*arrays: NDArray[Any]) -> None:
    """Sort each array. One that is too long for a thread is first parted by value."""
    total = sum(map(len, arrays))
    pieces = list(arrays)
    if total >= WORTH_THREADS:
        fair_share = total / min(thread_count(), 8)
        pieces.sort(key=len)
        while len(pieces[-1]) > 1.3 * fair_share:
            longest = pieces.pop()
            longest.partition(len(longest) // 2)
            pieces = sorted([*pieces, *np.split(longest, [len(longest) // 2])], key=len)
    in_threads(np.ndarray.sort, pieces[::-1], total)


def _ascending(values: Floats) -> Integers:
    """An argsort, of the lower and the upper half on a thread each."""
    if len(values) < WORTH_THREADS:
        return values.argsort()
    sample = np.sort(values[:: len(values) // 1000])
    low = values < sample[len(sample) // 2]

    def half(mask: Mask) -> Integers:
        rows = mask.nonzero()[0]
        return rows.take(values.take(rows).argsort())

    return np.concatenate(in_threads(half, (low, ~low), len(values)))


def run_starts(ordered: NDArray[Any]) -> Integers:
    """Where each run of equal values starts."""
    first = np.ones(len(ordered), dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return first.nonzero()[0]


def cumulative(values: NDArray[Any], start: Any = 0) -> NDArray[Any]:
    """The sum before each position, and after the last."""
    sums = np.empty(len(values) + 1, np.result_type(values, np.int64))
    sums[0], sums[1:] = start, values
    return np.cumsum(sums, out=sums)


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
        order = _ascending(np.where(failed, -np.inf, trials.levels) if failed.any() else trials.levels)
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
        rare = np.geomspace(1, scored, count).round()
        ranks = np.concatenate([rare - 1, scored - rare, np.linspace(0, scored - 1, count).round()]).astype(np.int64)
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
        """Told of levels between which a figure needs the scores one by one. Only lumped scores listen."""

    def empty_stretch(self, low: float, high: float) -> tuple[float, float]:
        """The part of a gap between neighbouring levels that is known to hold no score."""
        return low, high


def _take(sums: Sequence[int], rows: Integers) -> Integers:
    if isinstance(sums, range):
        return rows + sums.start if sums.start else rows
    return np.asarray(sums)[rows]


def _restore(levels: Floats, unit: float, *sums: Any) -> ClassScores:
    counts, masses = (s if isinstance(s, range) else s.data for s in sums)
    return ClassScores(levels, counts, masses, unit)


def stable_order(keys: Integers) -> Integers:
    """A stable argsort, as one plain sort of key and position where both fit in 63 bits."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return keys.argsort(kind="stable")
    packed = keys.astype(np.int64) << bits | np.arange(len(keys))
    packed.sort()
    return packed & ((1 << bits) - 1)
