"""The pairs of some samples, in tiles that end on subject boundaries."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import starmap
from typing import Any

import numpy as np

from verdet.arrays import Floats, Integers, Mask
from verdet.embeddings.kernels import Kernel
from verdet.streaming.libraries import HOST, Library
from verdet.streaming.source import Block, Bulk
from verdet.uncertainty.clusters import Design

_GENUINE_SIDE = 128
_TILES_IN_TASK = 24
_PILOT_TILES, _PILOT_SIDE = 120, 128


@dataclass(frozen=True)
class Selection:
    """Some of the pairs. Each sample has a class; ``allowed`` is by reference class and probe class."""

    classes: Integers
    allowed: Mask
    owners: Integers
    one_set: bool

    def admits(self, references: Integers, probes: Integers) -> Mask:
        return self.allowed[self.classes[references], self.classes[probes]]

    @cached_property
    def _factors(self) -> tuple[Floats, Floats]:
        return self._factors_of(np.ones(len(self.classes), bool))

    def _factors_of(self, samples: Mask) -> tuple[Floats, Floats]:
        """Two matrices whose product is the size of every cell."""
        shape = int(self.owners.max()) + 1, len(self.allowed)
        flat = np.bincount(
            (self.owners.astype(np.int64) * shape[1] + self.classes)[samples], minlength=shape[0] * shape[1]
        )
        counts = flat.reshape(shape).astype(np.float64)
        return counts, counts @ (self.allowed if self.one_set else self.allowed | self.allowed.T)

    def cell_sizes(self, first: Integers, second: Integers | None, library: Library = HOST) -> Floats:
        counts, partners = map(library.put, self._factors)
        products = (counts[first, k] * partners[second, k] for k in range(counts.shape[1]))
        return sum(products, library.zeros(len(first), "float64"))

    def design(self, samples: Mask | None = None) -> Design:
        """Of the impostor pairs, in closed form; ``samples`` leaves out the pairs of the others."""
        counts, partners = self._factors if samples is None else self._factors_of(samples)
        own = np.einsum("ij,ij->i", counts, partners)
        sizes = partners @ counts.sum(0) - own
        squares = float(np.sum((counts.T @ counts) * (partners.T @ partners)) - np.sum(own**2)) / 2
        subjects = int(np.count_nonzero(sizes))
        return Design(float(sizes.sum()) / 2, subjects * (subjects - 1) // 2, squares, sizes)


class Tiles:
    """Samples are in order of subject: the references, and then the probes where those are another set."""

    def __init__(self, kernel: Kernel, owners: Integers, references: int | None) -> None:
        self.kernel, self.owners, self.references = kernel, owners, references
        self.one_set, self.library = references is None, kernel.library

    def _spans(self, side: int) -> list[tuple[slice, slice]]:
        """Runs of subjects with about so many samples on a side, as their references and their probes."""
        split = len(self.owners) if self.references is None else self.references
        sets = [self.owners[:split], self.owners[split:]]
        everyone = np.sort(self.owners)
        edges = np.append(np.unique(np.append(0, everyone[side::side])), everyone[-1] + 1)
        rows, columns = sets[0].searchsorted(edges).tolist(), (split + sets[1].searchsorted(edges)).tolist()
        columns = rows if self.one_set else columns
        return [(slice(*rows[at : at + 2]), slice(*columns[at : at + 2])) for at in range(len(edges) - 1)]

    @cached_property
    def spans(self) -> list[tuple[slice, slice]]:
        """Fixed by the data alone, since a float32 product changes in its last bits with the tiling."""
        return self._spans(self.kernel.side)

    def tasks(self) -> list[tuple[int, range]]:
        count = len(self.spans)
        return [
            (row, range(start, min(start + _TILES_IN_TASK, count)))
            for row in range(count)
            for start in range(row, count, _TILES_IN_TASK)
        ]

    def _products(self, one: int, other: int) -> list[tuple[slice, slice]]:
        """A cell's trials go both ways between two sets, and must be counted together."""
        ways = [(one, other)] if self.one_set or one == other else [(one, other), (other, one)]
        tiles = [(self.spans[row][0], self.spans[column][1]) for row, column in ways]
        return [(rows, columns) for rows, columns in tiles if rows.stop > rows.start and columns.stop > columns.start]

    def _pairs(self, rows: slice, columns: slice, genuine: bool) -> tuple[Floats, Integers, Integers]:
        first, second = self.owners[rows][:, None], self.owners[columns]
        wanted = first == second if genuine else first < second if self.one_set else first != second
        references, probes = (np.triu(wanted, 1) if genuine and self.one_set else wanted).nonzero()
        return (self.kernel.scores(rows, columns)[references, probes], references + rows.start, probes + columns.start)

    @cached_property
    def genuine(self) -> tuple[Floats, Integers, Integers]:
        """Each genuine pair's score and its two samples."""
        return joined_pairs([self._pairs(rows, columns, True) for rows, columns in self._spans(_GENUINE_SIDE)])

    def impostors(self) -> tuple[Floats, Integers, Integers]:
        """The same for every impostor pair."""
        tiles = [tile for row, others in self.tasks() for other in others for tile in self._products(row, other)]
        return joined_pairs([self._pairs(rows, columns, False) for rows, columns in tiles])

    @cached_property
    def pilot(self) -> tuple[Floats, Integers, Integers]:
        """The same for a random sample of them."""
        generator, split, parts = np.random.default_rng(0), self.references or 0, []
        for _ in range(_PILOT_TILES):
            rows, columns = (
                generator.integers(split or len(self.owners), size=_PILOT_SIDE),
                generator.integers(split, len(self.owners), _PILOT_SIDE),
            )
            references, probes = (self.owners[rows][:, None] != self.owners[columns]).nonzero()
            parts.append(
                (
                    self.kernel.scores(rows, columns)[references, probes],
                    rows[references].astype(np.int32),
                    columns[probes].astype(np.int32),
                )
            )
        return joined_pairs(parts)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("genuine", "pilot")}

    def _impostors_of(self, found: list[tuple[slice, slice, Floats, Integers]]) -> tuple[Floats, Integers, Integers]:
        levels, references, probes = map(self.library.module.concatenate, zip(*starmap(_located, found), strict=True))
        owners = self.library.put(self.owners)
        first, second = owners[references], owners[probes]
        impostor = self.library.where(first < second if self.one_set else first != second)
        return levels[impostor], references[impostor], probes[impostor]

    def _found(self, one: int, other: int, distance: bool, floor: float) -> list[tuple[slice, slice, Floats, Integers]]:
        return [(*tile, *self.kernel.at_least(*tile, distance, floor)) for tile in self._products(one, other)]

    def reaching(self, one: int, other: int, distance: bool, floor: float) -> tuple[Floats, Integers, Integers]:
        """The impostor pairs between two spans whose levels reach the floor."""
        found = self._found(one, other, distance, floor)
        return joined_pairs([tuple(map(self.library.fetch, self._impostors_of(found)))] if found else [])

    def blocks(
        self,
        task: tuple[int, range],
        distance: bool,
        floor: float,
        selections: Sequence[Selection],
        top: float | None = None,
    ) -> Iterator[list[Block]]:
        """The selections are parts of one split: they have the same classes, and no pair in common."""
        one, others = task
        library = self.library
        owners, classes = library.put(self.owners), library.put(selections[0].classes)
        part_of: Any = sum(number * library.put(own.allowed) for number, own in enumerate(selections, 1))
        are_plain = library.is_host and all(len(selection.allowed) <= 2 - self.one_set for selection in selections)
        for other in others:
            tiles = self._products(one, other)
            if are_plain and len(tiles) == 1 and one != other:
                yield [self._whole_tile(*tiles[0], distance, floor, top, selection) for selection in selections]
            elif found := self._found(one, other, distance, floor):
                levels, references, probes = self._impostors_of(found)
                first, second = owners[references], owners[probes]
                parts = library.by_code(part_of[classes[references], classes[probes]], len(selections) + 1)
                yield [
                    Block.of_rows(
                        levels[rows], first[rows], second[rows], partial(own.cell_sizes, library=library), library
                    )
                    for rows, own in zip(parts[1:], selections, strict=True)
                ]

    def _whole_tile(
        self, rows: slice, columns: slice, distance: bool, floor: float, top: float | None, selection: Selection
    ) -> Block:
        """The usual case, where every pair is an impostor trial. Few of them need their subjects looked up."""
        first, second, width, bulk = self.owners[rows], self.owners[columns], columns.stop - columns.start, None
        if top is None:
            levels, positions = self.kernel.at_least(rows, columns, distance, floor)
        else:
            scores = self.kernel.scores(rows, columns)
            bulk = Bulk(np.subtract(0, scores, out=scores) if distance else scores, first, second, top)
            positions = np.flatnonzero(scores >= top)
            levels = scores.take(positions, mode="clip")
        offsets = np.arange(len(first)) * width
        starts = positions.searchsorted(offsets)
        lengths = np.diff(starts, append=len(positions))
        in_row = positions - offsets.repeat(lengths)

        def add_by_subject(values: Floats, sums: Floats) -> None:
            np.add.at(sums, first[lengths > 0], np.add.reduceat(values, starts[lengths > 0]))
            np.add.at(sums, second, np.bincount(in_row, values, width))

        def sides(some: Integers) -> tuple[Integers, Integers]:
            return first.repeat(np.diff(some.searchsorted(starts), append=len(some))), second[in_row[some]]

        return Block(levels, sides, add_by_subject, selection.cell_sizes, bulk)


def _located(rows: slice, columns: slice, levels: Floats, positions: Integers) -> tuple[Floats, Integers, Integers]:
    width = columns.stop - columns.start
    return levels, positions // width + rows.start, positions % width + columns.start


def joined_pairs(parts: list[tuple[Floats, Integers, Integers]]) -> tuple[Floats, Integers, Integers]:
    empty = np.zeros(0, np.float32), np.zeros(0, np.int32), np.zeros(0, np.int32)
    scores, references, probes = map(np.concatenate, zip(empty, *parts, strict=True))
    return scores, references, probes
