"""Rows in order of time. Neighbours in time are often alike, so blocks of them stand in for subjects."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import chdtrc

from verdet.arrays import Floats, Integers, run_starts
from verdet.curve.ranks import reached
from verdet.io.table import Table
from verdet.messages import Text
from verdet.parallel import in_threads
from verdet.trials.classes.labels import GENUINE
from verdet.trials.identity import Subjects

LEAST_BLOCKS = 20
UNRELATED = 0.1
"""Neighbouring blocks whose means correlate less than this count as independent."""
_YEAR_LAST = r"^[0-3]?\d[0-3]\d(19|20)\d\d$"
_RANK_STEPS = 256
_STANDARD_ERRORS = 3
_CHANCE = 1e-4
# Runs are sought among so many of a class's worst trials. Ties may leave fewer.
_WORST, _LEAST_WORST = [30 * 4**power for power in range(6)], 10


def read_times(table: Table, column: str) -> Any:
    """Dates in microseconds, or numbers. Whole numbers stay whole: nanoseconds since 1970 do not fit a float."""
    cells = table.frame[column]
    if not table.is_numeric(column):
        times = table.times(column).to_numpy()
    else:
        is_whole = cells.dtype.is_integer() or (
            cells.dtype == pl.String and cells.head(100).str.contains(r"^\d+$").all()
        )
        whole = cells.cast(pl.Int64, strict=False) if is_whole else None
        times = table.numbers(column).astype(np.float64) if whole is None or whole.has_nulls() else whole.to_numpy()
    if times.dtype.kind == "f" and not np.isfinite(times).all():
        raise table.error(int((~np.isfinite(times)).argmax()), column, Text("the row has no number or time."))
    if times.dtype.kind == "i" and pl.Series(times[:1000]).cast(pl.String).str.contains(_YEAR_LAST).all():
        raise table.error(0, column, Text("these look like dates with the year last. Save dates like 2025-01-31."))
    return times


def _ranks(scores: Floats) -> Floats:
    """Whole-numbered, coarse ranks, which outliers cannot sway and whose sums do not depend on their order."""
    ordered = np.sort(scores[~np.isnan(scores)]).astype(np.float64, copy=False)
    grid = (
        np.unique(ordered[np.linspace(0, len(ordered) - 1, _RANK_STEPS).astype(int)]) if len(ordered) else np.zeros(1)
    )
    return reached(grid, scores).astype(np.float64)


def _neighbour_correlation(means: Floats) -> float:
    centred = means - means.mean()
    squares = float(np.einsum("i,i", centred, centred))
    return float(np.einsum("i,i", centred[1:], centred[:-1])) / squares if squares > 1e-18 * len(means) else 0.0


def _beyond_chance(blocks: int, standard_errors: float) -> float:
    """A correlation that matters, and that so many unrelated blocks would hardly show."""
    return max(UNRELATED, standard_errors / math.sqrt(blocks))


@dataclass(frozen=True)
class _Blocks:
    """Blocks of rows in order of time. Rows with one time stay together, since nothing orders them."""

    starts: Integers
    sizes: Floats
    """The rows of each class (first axis) in each block."""
    sums: Floats
    """For each class, each block's sum of standardized ranks."""

    @staticmethod
    def of_rows(times: Any, kinds: Integers, levels: Floats) -> _Blocks:
        """All in order of time. Each distinct time is a block."""
        starts, sizes, sums = run_starts(times), [], []
        for kind in np.flatnonzero(np.bincount(kinds)):
            rows, ranks = kinds == kind, np.zeros(len(kinds))
            own = ranks[rows] = _ranks(levels[rows])
            mean = own.sum() / len(own)
            deviation = math.sqrt(max(np.sum(own**2) / len(own) - mean**2, 0)) or 1.0
            sizes.append(np.add.reduceat(rows, starts, dtype=np.float64))
            sums.append((np.add.reduceat(ranks, starts) - mean * sizes[-1]) / deviation)
        return _Blocks(starts, np.array(sizes), np.array(sums))

    def __len__(self) -> int:
        return len(self.starts)

    def joined(self, length: int) -> _Blocks:
        first = run_starts(self.starts // length)
        return _Blocks(self.starts[first], *(np.add.reduceat(part, first, axis=-1) for part in (self.sizes, self.sums)))

    def correlation(self) -> float:
        """Of the means of neighbouring blocks: of all rows, or of one class where that is plainly higher."""
        found = [_neighbour_correlation(self.sums.sum(0) / self.sizes.sum(0))]
        for sums, sizes in zip(self.sums, self.sizes, strict=True):
            means = sums[sizes > 0] / sizes[sizes > 0]
            if (correlation := _neighbour_correlation(means)) > _STANDARD_ERRORS / math.sqrt(len(means)):
                found.append(correlation)
        return max(found)

    def likeness_within(self) -> float | None:
        """The correlation of the rows of one block, if the blocks' means vary twice as much as chance gives."""
        filled = self.sizes > 0
        squares, cells = float(np.sum(self.sums[filled] ** 2 / self.sizes[filled])), int(filled.sum())
        if squares < 2 * cells or chdtrc(cells, squares) > _CHANCE:
            return None
        return (squares - cells) / float(self.sizes.sum() - cells)

    def doubled(self) -> Iterator[_Blocks]:
        """These, and then ever longer ones, for as long as enough are left."""
        blocks, length = self, 1
        yield self
        while len(longer := blocks.joined(length := 2 * length)) >= LEAST_BLOCKS:
            if len(longer) < len(blocks):
                yield longer
            blocks = longer


@dataclass(frozen=True)
class TimeBlocks:
    count: int
    rows: int
    correlation: float
    """That of neighbouring blocks."""
    first_time: float
    last_time: float

    @property
    def are_independent(self) -> bool:
        return self.count >= LEAST_BLOCKS and self.correlation < UNRELATED


def _runs_of_errors(times: Any, kinds: Integers, levels: Floats, standard_errors: float) -> Iterator[tuple[int, float]]:
    """Each number of blocks at which a class's worst trials plainly come in runs, and the correlation there.

    The bulk of the scores may show nothing of that, though it is the worst that make the errors.
    """
    for kind in np.flatnonzero(np.bincount(kinds)):
        rows = kinds == kind
        own_times, badness = times[rows], np.nan_to_num(levels[rows], nan=-np.inf, neginf=-np.inf, posinf=np.inf)
        badness *= -1 if kind == GENUINE else 1
        sizes = [size for size in _WORST if size <= len(badness) / 4]
        for edge in (
            np.partition(badness, [-1 - size for size in sizes])[[-1 - size for size in sizes]] if sizes else ()
        ):
            places = own_times.searchsorted(own_times[badness > edge])
            blocks = len(badness)
            while blocks >= LEAST_BLOCKS and len(places) >= _LEAST_WORST:
                filled, counts = np.unique(places * blocks // len(badness), return_counts=True)
                neighbours = (counts[1:] * counts[:-1])[np.diff(filled) == 1].sum()
                by_chance = len(places) ** 2 / blocks
                correlation = (neighbours - by_chance) / max(np.sum(counts**2) - by_chance, 1)
                if neighbours >= _LEAST_WORST / 2 and correlation > _beyond_chance(blocks, standard_errors):
                    yield blocks, float(correlation)
                blocks //= 2


def block_rows(times: Any, kinds: Integers, levels: Floats) -> tuple[Integers, TimeBlocks]:
    """Each row's block. The blocks' length is doubled until neighbouring ones are no longer alike."""
    order = slice(None) if (times[1:] >= times[:-1]).all() else times.argsort()
    in_order = times[order], kinds[order], levels[order]
    lengths = list(_Blocks.of_rows(*in_order).doubled())
    found = list(zip(lengths, in_threads(_Blocks.correlation, lengths, len(times)), strict=True))
    # A slow drift hardly shows from one row to the next, so no blocks will do while longer ones are plainly alike.
    alike = [len(blocks) for blocks, r in found if r > _beyond_chance(len(blocks), _STANDARD_ERRORS)]
    alike += [count // 2 for count, _ in _runs_of_errors(*in_order, _STANDARD_ERRORS + 1)]
    most = min(alike, default=len(times))
    blocks, correlation = next(((blocks, r) for blocks, r in found if len(blocks) <= most and r < UNRELATED), found[-1])
    codes = np.empty(len(times), np.int32)
    codes[order] = np.arange(len(blocks)).repeat(np.diff(blocks.starts, append=len(times)))
    return codes, TimeBlocks(len(blocks), len(times), correlation, times.min().item(), times.max().item())


def likeness_in_time(times: Any, kinds: Integers, levels: Floats, subjects: Subjects | None) -> float | None:
    """The correlation of the scores at neighbouring times, if it is well past chance and enough to matter.

    Of one subject's successive rows only the first counts, since their likeness may be the subject's.
    """
    sides = subjects.sides if subjects else []
    keys = pl.DataFrame([times, *sides, kinds, levels] if sides else [times], orient="col")
    order = keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()
    for side in sides:
        order = order[run_starts(side[order])]
    in_order = times[order], kinds[order], levels[order]
    blocks, standard_errors = _Blocks.of_rows(*in_order), _STANDARD_ERRORS + 1
    for longer in blocks.doubled():
        if (correlation := longer.correlation()) > _beyond_chance(len(longer), standard_errors):
            return correlation
    in_runs = (correlation for _, correlation in _runs_of_errors(*in_order, standard_errors + 1))
    return blocks.likeness_within() or max(in_runs, default=None)
