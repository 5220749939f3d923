"""1:N search, reduced to three numbers for each probe.

A mate's rank is 1 plus the number of other subjects whose best score is at least the mate's.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from verdet.arrays import Floats, Integers, Mask, run_starts
from verdet.parallel import in_threads

_BLOCK = 1 << 19


@dataclass(frozen=True)
class Searches:
    """Levels are NaN, and ranks infinite, where there is no score."""

    mated: Mask
    mate: Floats
    rank: Floats
    top: Floats
    """The best level of all; needed, and so given, only for probes with no mate."""

    @staticmethod
    def of_trials(levels: Floats, genuine: Mask, probes: Integers, owners: Integers) -> Searches:
        """From a row for each comparison: its probe, and the gallery subject that it is compared with."""
        count = int(probes.max()) + 1
        mate, top = np.full((2, count), np.nan)
        np.fmax.at(mate, probes[genuine], levels[genuine])
        mated = np.bincount(probes[genuine], minlength=count) > 0
        if not mated.all():
            np.fmax.at(top, probes, levels.astype(np.float64, copy=False))
        ahead = ((levels >= mate[probes]) & ~genuine).nonzero()[0]
        width = int(owners.max()) + 1
        rivals = np.sort(probes[ahead].astype(np.int64) * width + owners[ahead])
        rank = 1.0 + np.bincount(rivals[run_starts(rivals)] // width, minlength=count)
        return Searches(mated, mate, np.where(np.isnan(mate), np.inf, rank), top)

    @staticmethod
    def of_matrix(
        levels: Floats, owners: Integers, mates: Integers, check: Callable[[Floats], object] = len
    ) -> Searches:
        """From a probe-by-gallery matrix, each column's subject, and each probe's subject (-1 for none).

        ``check`` sees every score, a block at a time, while that block is in the cache.
        """
        order = owners.argsort(kind="stable")
        starts = run_starts(owners[order])
        column = np.full(max(int(owners.max()), int(mates.max())) + 2, -1)
        if len(starts) < len(owners):
            check(levels)
            levels = np.fmax.reduceat(levels if (order[1:] > order[:-1]).all() else levels[:, order], starts, axis=1)
            column[owners[order[starts]]] = np.arange(len(starts))
        else:
            column[owners] = np.arange(len(owners))
        mated = column[mates] >= 0
        mate = np.where(mated, levels[np.arange(len(mates)), column[mates]], np.nan).astype(levels.dtype)
        # Along whichever way the matrix lies in memory. The mate counts itself, which gives the 1.
        if levels.flags.c_contiguous:
            step = max(_BLOCK // levels.shape[1], 1)

            def count(at: int) -> Integers:
                check(block := levels[at : at + step])
                ahead = (block >= mate[at : at + step, None]).view(np.uint8)
                # The narrower the sum, the more of them the processor makes at once.
                return ahead.sum(1, np.min_scalar_type(block.shape[1])).astype(np.int64)

            rank = np.concatenate(in_threads(count, range(0, len(levels), step), levels.size))
        else:
            step = min(max(_BLOCK // len(levels), 1), 255)

            def count(at: int) -> Integers:
                check(block := levels[:, at : at + step].T)
                return (mate <= block).view(np.uint8).sum(0, dtype=np.uint8)

            rank = np.sum(in_threads(count, range(0, levels.shape[1], step), levels.size), axis=0)
        top = np.full(len(mates), np.nan)
        top[~mated] = np.fmax.reduce(levels[~mated], axis=1)
        return Searches(mated, mate.astype(np.float64), np.where(np.isnan(mate), np.inf, rank), top)

    @staticmethod
    def joined(parts: list[Searches]) -> Searches:
        return Searches(*(np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])))
