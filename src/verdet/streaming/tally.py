"""Counting blocks of impostors on shared levels. Such counts add, in any order."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from verdet.arrays import Floats, Integers, Mask, cumulative, run_starts
from verdet.curve.ranks import RankTable
from verdet.streaming.source import Block, Reader
from verdet.uncertainty.clusters import count_cells

_STEP = 1 << 15


@dataclass(frozen=True)
class Counting:
    """What to count and keep. All but ``table`` is by place, as ``RankTable`` numbers them."""

    table: RankTable
    floor: float
    """Impostors below this are only counted, by subtraction."""
    kept: Mask
    """Where the scores are kept one by one."""
    worst_from: int
    """From this place up, they are kept with their subjects."""
    checkpoints: Integers
    """Descending places at which errors are summed by cell and subject."""
    beaten: Floats | None
    """Twice the genuine scores below, for the AUC's interval."""
    subjects: int


class Tally:
    def __init__(self, plan: Counting) -> None:
        self.places = np.zeros(len(plan.kept), np.int64)
        self.beaten = np.zeros(plan.subjects)
        self.kept: list[tuple[Floats, Integers]] = []
        self.worst: list[tuple[Any, ...]] = []
        self.cell_sums = np.zeros((2, len(plan.checkpoints)))
        """What each checkpoint adds to Σ k_c² and to Σ k_c n_c."""
        self.subject_errors = np.zeros((len(plan.checkpoints), plan.subjects))

    def add(self, block: Block, plan: Counting) -> None:
        """Every score is counted in its place. Only those that may be kept, or be errors, are looked at again."""
        levels = block.levels
        places = np.empty(len(levels), np.intp)
        for at in range(0, len(levels), _STEP):
            places[at : at + _STEP] = plan.table.places(levels[at : at + _STEP])
        np.add.at(self.places, places, 1)
        if plan.beaten is not None and block.add_by_subject is not None:
            block.add_by_subject(plan.beaten.take(places, mode="clip"), self.beaten)
        lowest = min(
            int(plan.kept.argmax()) if plan.kept.any() else plan.worst_from, plan.worst_from, *plan.checkpoints[-1:]
        )
        rows = (levels >= plan.table.levels[max(min(lowest, len(plan.kept) - 1) - 1, 0) // 2]).nonzero()[0]
        places = places[rows]
        self.kept.append(_distinct(levels[rows[plan.kept[places]]]))
        if block.sides is None or block.cell_sizes is None:
            return
        worst = rows[places >= plan.worst_from]
        first, second = block.sides(worst)
        self.worst.append((levels[worst], first, second, block.cell_sizes(first, second)))
        if len(plan.checkpoints) and (wrong := places >= plan.checkpoints[-1]).any():
            checkpoint = np.zeros(np.count_nonzero(wrong), np.int8)
            places = places[wrong]
            for place in plan.checkpoints[:-1].tolist():
                checkpoint += places < place
            self._add_to_checkpoints(block, *block.sides(rows[wrong]), checkpoint)

    def _add_to_checkpoints(self, block: Block, first: Integers, second: Integers | None, checkpoint: Integers) -> None:
        """Each error comes with the first checkpoint that it passes.

        A cell with k errors so far that gains e adds (k + e)² - k² = e (2k + e) to Σ k_c², and e n_c to Σ k_c n_c.
        """
        assert block.cell_sizes is not None
        checkpoints = len(self.subject_errors)
        low, high = (
            (first, np.zeros(1, int)) if second is None else (np.minimum(first, second), np.maximum(first, second))
        )
        origin, width = (int(low.min()), int(high.min())), int(np.ptp(high)) + 1
        keys, errors = count_cells(
            ((low - origin[0]).astype(np.int64) * width + (high - origin[1])) * checkpoints + checkpoint, None
        )
        cells, checkpoint = np.divmod(keys, checkpoints)
        starts, summed = run_starts(cells), cumulative(errors)
        earlier = summed[:-1] - summed[starts].repeat(np.diff(starts, append=len(cells)))
        low, high = cells // width + origin[0], cells % width + origin[1]
        sizes = block.cell_sizes(low, None if second is None else high)
        self.cell_sums += (
            np.bincount(checkpoint, errors * (2 * earlier + errors), checkpoints),
            np.bincount(checkpoint, errors * sizes, checkpoints),
        )
        flat, offsets = self.subject_errors.ravel(), checkpoint * self.subject_errors.shape[1]
        np.add.at(flat, offsets + low, errors.astype(np.float64))
        if second is not None:
            np.add.at(flat, offsets + high, (errors * (low != high)).astype(np.float64))

    def merge(self, other: Tally) -> None:
        for name in ("places", "beaten", "cell_sums", "subject_errors"):
            vars(self)[name] += vars(other)[name]
        self.worst += other.worst
        self.kept += other.kept
        if sum(len(values) for values, _ in self.kept[1:]) > max(len(self.kept[0][0]) if self.kept else 0, 1 << 20):
            self.kept = [self.kept_scores()]

    def kept_scores(self) -> tuple[Floats, Integers]:
        """The distinct kept levels and their counts. Float32 scores repeat, so this stays small."""
        levels, counts = (
            np.concatenate(parts) for parts in zip(*(self.kept or [(np.zeros(0), np.zeros(0, np.int64))]), strict=True)
        )
        order = levels.argsort(kind="stable")
        starts = run_starts(levels[order])
        return levels[order[starts]], np.diff(cumulative(counts[order])[np.append(starts, len(order))])


def _distinct(levels: Floats) -> tuple[Floats, Integers]:
    levels.sort()
    starts = run_starts(levels)
    return levels[starts], np.diff(starts, append=len(levels))


def count_task(reader: Reader, plans: Sequence[tuple[Any, Counting]], distance: bool, task: Any) -> list[Tally]:
    """One task, for each selection and its plan. This is what runs on a thread or a worker."""
    tallies = [Tally(plan) for _, plan in plans]
    floor = min(plan.floor for _, plan in plans)
    for blocks in reader.blocks(task, distance, floor, [selection for selection, _ in plans]):
        for tally, block, (_, plan) in zip(tallies, blocks, plans, strict=True):
            if len(block.levels):
                tally.add(block, plan)
    return tallies


def merged_tallies(tallies: list[Tally], others: list[Tally]) -> list[Tally]:
    for tally, other in zip(tallies, others, strict=True):
        tally.merge(other)
    return tallies


def sum_task(
    reader: Reader, selection: Any, distance: bool, function: Callable[[Floats], Floats], task: Any
) -> list[float]:
    """One task's sum of a function of the impostors' levels."""
    blocks = reader.blocks(task, distance, -math.inf, [selection])
    return [math.fsum(float(function(block.levels.astype(np.float64)).sum()) for [block] in blocks)]
