"""Finding many values in a sorted array, faster than one plain binary search."""

from typing import Any

import numpy as np

from verdet.arrays import Floats, Integers
from verdet.parallel import WORTH_THREADS, block_by_block, in_threads

_BLOCK = 8192


def sorted_ranks(levels: Floats, keys: Floats) -> tuple[Integers, Integers]:
    """How many ``levels`` are below, and at most, each of the ascending ``keys``."""
    if len(keys) <= _BLOCK or not len(levels):
        return levels.searchsorted(keys), levels.searchsorted(keys, "right")
    below = np.empty(len(keys), np.intp)
    starts = levels.searchsorted(keys[::_BLOCK])
    stops = np.append(levels.searchsorted(keys[_BLOCK::_BLOCK], "right"), len(levels))

    def search(blocks: Integers) -> list[tuple[slice, Integers]]:
        # Each block of keys is searched for in its own stretch of levels, which stays in the cache.
        tied = []
        for block in blocks.tolist():
            rows = slice(block * _BLOCK, (block + 1) * _BLOCK)
            near = levels[starts[block] : stops[block]]
            found = near.searchsorted(keys[rows])
            np.add(found, starts[block], out=below[rows])
            if len(near) and (near.take(found, mode="clip") == keys[rows]).any():
                tied.append((rows, near.searchsorted(keys[rows], "right") + starts[block]))
        return tied

    parts = in_threads(search, np.array_split(np.arange(len(starts)), 16), len(keys))
    through = below.copy() if any(parts) else below
    for part in parts:
        for rows, found in part:
            through[rows] = found
    return below, through


class RankTable:
    """Places unsorted values among distinct ascending levels.

    Place 2j is the gap below level j, and place 2j + 1 is that level itself. Values are looked up in a
    fine grid; only those whose bin holds a level need a search, so the answer is exact.
    """

    def __init__(self, levels: Floats, lookups: int, most_bins: int = 1 << 21) -> None:
        self.levels = levels
        self._table: Integers | None = None
        finite = levels[np.isfinite(levels)]
        if lookups < WORTH_THREADS or len(finite) < 2:
            return
        self._bins = int(np.clip(16 * len(levels), 1 << 14, min(most_bins, lookups)))
        self._origin = finite[0]
        with np.errstate(over="ignore"):
            self._scale = levels.dtype.type((self._bins - 4) / (finite[-1] - finite[0]))
        if 0 < self._scale < np.inf:
            held = np.bincount(self._bin(levels), minlength=self._bins)
            self._before = (held.cumsum() - held).astype(np.int32)
            self._table = np.where(held > 0, -1, 2 * self._before).astype(np.int32)

    def _bin(self, values: Floats) -> Integers:
        # Rounding keeps the order, which is all that exactness needs.
        with np.errstate(over="ignore"):
            position = values - self._origin
            position *= self._scale
        position += 2
        return np.clip(position, 0, self._bins - 1, out=position).astype(np.intp)

    def _search(self, values: Floats) -> Integers:
        below = self.levels.searchsorted(values)
        return 2 * below + (self.levels.take(below, mode="clip") == values) if len(self.levels) else below

    def places(self, values: Floats) -> Integers:
        """The place of each value. The values have the levels' type, and none is NaN."""
        if self._table is None:
            return self._search(values)
        bins = self._bin(values)
        places = self._table.take(bins, mode="clip")
        unsure = (places < 0).nonzero()[0]
        # Most such bins hold a single level, so one comparison settles most of the rest.
        values, row = values[unsure], self._before.take(bins[unsure], mode="clip")
        first = self.levels.take(row, mode="clip")
        found = 2 * row + (values >= first) + (values > first)
        crowded = ((values > first) & (values >= self.levels.take(row + 1, mode="clip"))).nonzero()[0]
        crowded = crowded[values[crowded].argsort()]
        found[crowded] = self._search(values[crowded])
        places[unsure] = found
        return places

    def look_up(self, values: Floats, by_place: Any) -> Any:
        """``by_place[1 + place]`` for each value, and ``by_place[0]`` for NaN."""

        def found(block: Floats) -> Any:
            block, failed = block.astype(self.levels.dtype, copy=False), np.isnan(block)
            if failed.any():
                return by_place[np.where(failed, 0, self.places(np.where(failed, 0, block)) + 1)]
            return by_place[1:].take(self.places(block), mode="clip")

        return block_by_block(found, by_place.dtype, values)


def reached(grid: Floats, values: Floats) -> Integers:
    """How many of the distinct ascending levels each value is at or above. NaN reaches none."""
    # A level of -inf would share the table's first bin with most values, and send them all to the search.
    always = int(grid[0] == -np.inf) if len(grid) else 0
    by_place = np.append(0, always + np.arange(1, 2 * (len(grid) - always) + 2) // 2).astype(np.int32)
    return RankTable(grid[always:], len(values)).look_up(values, by_place)
