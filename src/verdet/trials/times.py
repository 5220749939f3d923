"""Rows in order of time. Neighbours in time are often alike, so blocks of them stand in for subjects."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from verdet.curve import Floats, Integers
from verdet.curve.ranks import reached
from verdet.curve.scores import run_starts
from verdet.messages import Text
from verdet.parallel import in_threads
from verdet.trials.table import Table

LEAST_BLOCKS = 20
UNRELATED = 0.1
"""Neighbouring blocks whose means correlate less than this count as independent."""
_RANK_STEPS = 256
_STANDARD_ERRORS = 3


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


@dataclass(frozen=True)
class _Blocks:
    """Blocks of rows in order of time. Rows with one time stay together, since nothing orders them."""

    starts: Integers
    sizes: Floats
    """The rows of each class (first axis) in each block."""
    sums: Floats
    """For each score and class, each block's sum of standardized ranks."""

    @staticmethod
    def of_rows(times: Any, kinds: Integers, columns: Iterable[Floats]) -> _Blocks:
        """All in order of time. Each distinct time is a block."""
        starts, classes = run_starts(times), [kinds == kind for kind in np.flatnonzero(np.bincount(kinds))]
        sizes, sums = np.array([np.add.reduceat(rows, starts, dtype=np.float64) for rows in classes]), []
        for scores in columns:
            for rows, size in zip(classes, sizes, strict=True):
                ranks = np.zeros(len(kinds))
                own = ranks[rows] = _ranks(scores[rows])
                mean = own.sum() / len(own)
                deviation = math.sqrt(max(np.sum(own**2) / len(own) - mean**2, 0)) or 1.0
                sums.append((np.add.reduceat(ranks, starts) - mean * size) / deviation)
        return _Blocks(starts, sizes, np.reshape(sums, (-1, *sizes.shape)))

    def joined(self, length: int) -> _Blocks:
        first = run_starts(self.starts // length)
        return _Blocks(self.starts[first], *(np.add.reduceat(part, first, axis=-1) for part in (self.sizes, self.sums)))

    def correlation(self) -> float:
        """Of the means of neighbouring blocks: of all rows, or of one class where that is plainly higher."""
        found = []
        for sums in self.sums:
            found.append(_neighbour_correlation(sums.sum(0) / self.sizes.sum(0)))
            for own, sizes in zip(sums, self.sizes, strict=True):
                means = own[sizes > 0] / sizes[sizes > 0]
                if (correlation := _neighbour_correlation(means)) > _STANDARD_ERRORS / math.sqrt(len(means)):
                    found.append(correlation)
        return max(found)

    def beyond_chance(self, standard_errors: float = _STANDARD_ERRORS) -> float:
        """A correlation that matters, and that so many unrelated blocks would hardly show."""
        return max(UNRELATED, standard_errors / math.sqrt(len(self.starts)))

    def doubled(self) -> Iterator[_Blocks]:
        """These, and then ever longer ones, for as long as enough are left."""
        blocks, length = self, 1
        yield self
        while len((longer := blocks.joined(length := 2 * length)).starts) >= LEAST_BLOCKS:
            if len(longer.starts) < len(blocks.starts):
                yield longer
            blocks = longer


@dataclass(frozen=True)
class TimeBlocks:
    count: int
    correlation: float
    """That of neighbouring blocks."""
    first_time: float
    last_time: float

    @property
    def are_independent(self) -> bool:
        return self.count >= LEAST_BLOCKS and self.correlation < UNRELATED


def block_rows(times: Any, kinds: Integers, columns: Iterable[Floats]) -> tuple[Integers, TimeBlocks]:
    """Each row's block. The blocks' length is doubled until neighbouring ones are no longer alike."""
    order = slice(None) if (times[1:] >= times[:-1]).all() else times.argsort()
    lengths = list(_Blocks.of_rows(times[order], kinds[order], [scores[order] for scores in columns]).doubled())
    found = list(zip(lengths, in_threads(_Blocks.correlation, lengths, len(times)), strict=True))
    # A slow drift hardly shows from one row to the next, so no blocks will do while longer ones are plainly alike.
    start = max((place for place, (blocks, r) in enumerate(found) if r > blocks.beyond_chance()), default=0)
    blocks, correlation = next((one for one in found[start:] if one[1] < UNRELATED), found[-1])
    codes = np.empty(len(times), np.int32)
    codes[order] = np.arange(len(blocks.starts)).repeat(np.diff(blocks.starts, append=len(times)))
    return codes, TimeBlocks(len(blocks.starts), correlation, times.min().item(), times.max().item())


def likeness_in_time(times: Any, kinds: Integers, scores: Floats) -> float | None:
    """The correlation of the scores at neighbouring times, if it is well past chance and enough to matter."""
    order = times.argsort()
    blocks = _Blocks.of_rows(times[order], kinds[order], [scores[order]])
    for longer in blocks.doubled():
        correlation = longer.correlation()
        if correlation > longer.beyond_chance(_STANDARD_ERRORS + 1):
            return correlation
    return None
