"""Counting blocks of impostors on shared levels. Such counts add, in any order."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from verdet.arrays import Floats, Integers, Mask
from verdet.curve.ranks import RankTable
from verdet.streaming.libraries import HOST, Library
from verdet.streaming.source import Block, Bulk, Reader

_MOST_LOW_LEVELS, _SAMPLED_EVERY = 8192, 64
_SUMS = ("places", "beaten", "cell_sums", "subject_errors")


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
    sorts_bulk: bool = False

    @cached_property
    def lowest_seen_again(self) -> float:
        place = min(
            int(self.kept.argmax()) if self.kept.any() else self.worst_from, self.worst_from, *self.checkpoints[-1:]
        )
        return float(self.table.levels[max(min(place, len(self.kept) - 1) - 1, 0) // 2])

    @cached_property
    def low_levels(self) -> Floats:
        """Those below which impostors are only counted, and the first that is not."""
        return self.table.levels[: self.table.levels.searchsorted(self.lowest_seen_again) + 1]

    @property
    def bulk_below(self) -> float | None:
        """Where those levels are few, sorting a tile places its scores sooner than looking each up."""
        pays = self.sorts_bulk and self.beaten is not None and 1 < len(self.low_levels) <= _MOST_LOW_LEVELS
        return self.lowest_seen_again if pays else None


class Tally:
    """Its arrays stay with its library until it is ``fetched``."""

    def __init__(self, plan: Counting, library: Library = HOST) -> None:
        self.library, checkpoints = library, len(plan.checkpoints)
        self.places = library.zeros(len(plan.kept), "int64")
        self.beaten = library.zeros(plan.subjects, "float64")
        self.kept: list[tuple[Floats, Integers]] = []
        self._loose = 0
        """How many kept scores came since they were last made distinct."""
        self.worst: list[tuple[Any, ...]] = []
        self.cell_sums = library.zeros((2, checkpoints), "float64")
        """What each checkpoint adds to Σ k_c² and to Σ k_c n_c."""
        self.subject_errors = library.zeros((checkpoints, plan.subjects), "float64")

    def add(self, block: Block, plan: Counting) -> None:
        """Every score is counted in its place. Only those that may be kept, or be errors, are looked at again."""
        library, levels = self.library, block.levels
        places = library.places(plan.table, levels)
        library.add_at(self.places, places, 1)
        if plan.beaten is not None and block.add_by_subject is not None:
            block.add_by_subject(library.take(library.put(plan.beaten), places), self.beaten)
        rows = library.where(levels >= plan.lowest_seen_again)
        places = places[rows]
        self.kept.append(library.counted(levels[rows[library.put(plan.kept)[places]]]))
        if block.sides is None or block.cell_sizes is None:
            return
        worst = rows[places >= plan.worst_from]
        first, second = block.sides(worst)
        self.worst.append((levels[worst], first, second, block.cell_sizes(first, second)))
        if len(plan.checkpoints) and (wrong := places >= int(plan.checkpoints[-1])).any():
            places = places[wrong]
            checkpoint = library.zeros(len(places), "int8")
            for place in plan.checkpoints[:-1].tolist():
                checkpoint += places < place
            self._add_to_checkpoints(block, *block.sides(rows[wrong]), checkpoint)

    def add_bulk(self, bulk: Bulk, plan: Counting) -> None:
        """The counts are exact. Each subject's sum serves only the AUC's interval, and is that of a sample."""
        assert plan.beaten is not None
        for matrix, owners in ((bulk.levels, bulk.first), (bulk.levels.T, bulk.second)):
            some = np.ascontiguousarray(
                matrix[:, int(owners[0]) % min(_SAMPLED_EVERY, matrix.shape[1]) :: _SAMPLED_EVERY]
            )
            low = np.where(some < bulk.top, some, -np.inf)  # No genuine score lies below the grid.
            beaten = plan.beaten.take(plan.table.places(low.ravel())).reshape(some.shape) * (some < bulk.top)
            np.add.at(self.beaten, owners, beaten.mean(1) * matrix.shape[1])
        ordered, levels = bulk.levels.ravel(), plan.low_levels
        ordered.sort()
        ends = np.column_stack([ordered.searchsorted(levels), ordered.searchsorted(levels, "right")]).ravel()[:-1]
        self.places[1 : len(ends)] += np.diff(ends)

    def _add_to_checkpoints(self, block: Block, first: Integers, second: Integers | None, checkpoint: Integers) -> None:
        """Each error comes with the first checkpoint that it passes.

        A cell with k errors so far that gains e adds (k + e)² - k² = e (2k + e) to Σ k_c², and e n_c to Σ k_c n_c.
        """
        assert block.cell_sizes is not None
        library, checkpoints = self.library, len(self.subject_errors)
        low, high = first, library.zeros(1, "int64")
        if second is not None:
            low, high = library.module.minimum(first, second), library.module.maximum(first, second)
        origin, width = (int(low.min()), int(high.min())), int(high.max() - high.min()) + 1
        keys, counts = library.counted(
            (library.cast(low - origin[0], "int64") * width + (high - origin[1])) * checkpoints + checkpoint
        )
        cells, checkpoint, errors = keys // checkpoints, keys % checkpoints, library.cast(counts, "float64")
        (starts, runs), before = library.runs(cells), errors.cumsum(0) - errors
        earlier = before - before[starts][runs]
        low, high = cells // width + origin[0], cells % width + origin[1]
        library.add_at(self.cell_sums[0], checkpoint, errors * (2 * earlier + errors))
        library.add_at(self.cell_sums[1], checkpoint, errors * block.cell_sizes(low, None if second is None else high))
        flat, offsets = self.subject_errors.ravel(), checkpoint * self.subject_errors.shape[1]
        library.add_at(flat, offsets + low, errors)
        if second is not None:
            library.add_at(flat, offsets + high, errors * (low != high))

    def merge(self, other: Tally) -> None:
        for name in _SUMS:
            vars(self)[name] += vars(other)[name]
        self.worst += other.worst
        self.kept += other.kept
        self._loose += sum(len(values) for values, _ in other.kept)
        if self._loose > max(len(self.kept[0][0]) if self.kept else 0, 1 << 20):
            self.kept, self._loose = [self.kept_scores()], 0

    def kept_scores(self) -> tuple[Floats, Integers]:
        """The distinct kept levels and their counts. Float32 scores repeat, so this stays small."""
        library = self.library
        none = library.zeros(0, "float64"), library.zeros(0, "int64")
        levels, counts = map(library.module.concatenate, zip(*(self.kept or [none]), strict=True))
        order = library.order(levels)
        starts, runs = library.runs(levels[order])
        library.add_at(sums := library.zeros(len(starts), "int64"), runs, counts[order])
        return levels[order[starts]], sums

    def fetched(self) -> Tally:
        if self.library.is_host:
            return self
        fetch, home = self.library.fetch, copy.copy(self)
        vars(home).update({name: fetch(vars(self)[name]) for name in _SUMS}, library=HOST)
        levels, counts = map(fetch, self.kept_scores())
        home.kept, home.worst = [(levels, counts)], [tuple(map(fetch, part)) for part in self.worst]
        return home


def count_task(
    reader: Reader, plans: Sequence[tuple[Any, Counting]], distance: bool, is_remote: bool, task: Any
) -> list[Tally]:
    """One task, for each selection and its plan. This is what runs on a thread or a worker."""
    tallies = [Tally(plan, reader.library) for _, plan in plans]
    floor = min(plan.floor for _, plan in plans)
    top = plans[0][1].bulk_below if len(plans) == 1 else None
    for blocks in reader.blocks(task, distance, floor, [selection for selection, _ in plans], top):
        for tally, block, (_, plan) in zip(tallies, blocks, plans, strict=True):
            if block.bulk is not None:
                tally.add_bulk(block.bulk, plan)
            if len(block.levels):
                tally.add(block, plan)
    return [tally.fetched() for tally in tallies] if is_remote else tallies


def merged_tallies(tallies: list[Tally], others: list[Tally]) -> list[Tally]:
    for tally, other in zip(tallies, others, strict=True):
        tally.merge(other)
    return tallies


def sum_task(
    reader: Reader, selection: Any, distance: bool, function: Callable[[Floats], Floats], task: Any
) -> list[float]:
    """One task's sum of a function of the impostors' levels."""
    blocks = reader.blocks(task, distance, -math.inf, [selection])
    return [
        math.fsum(float(function(reader.library.fetch(block.levels).astype(np.float64)).sum()) for [block] in blocks)
    ]
