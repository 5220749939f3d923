"""The trials of many shards as a source of blocks, with the impostors kept on disk in a compact form."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from verdet import limits
from verdet.arrays import Floats, Integers
from verdet.curve import ClassTrials, Rule
from verdet.io.coding import rows_by_code
from verdet.limits import NeedsMemory, needs_memory
from verdet.options.values import flag
from verdet.streaming.libraries import HOST
from verdet.streaming.running import check_scheduler
from verdet.streaming.shards import Shards
from verdet.streaming.source import Block, StreamedSource
from verdet.trials import GENUINE, Trials
from verdet.trials.digests import digest_of
from verdet.trials.filters import nothing_left
from verdet.trials.remembered import StoredReading
from verdet.trials.review.listing import Chunks
from verdet.uncertainty.clusters import Design, cell_keys, count_cells, subject_sums

ROWS_IN_MEMORY = 10_000_000
_PARTITION_BYTES = 12 << 20
_MOST_PARTITIONS = 4096
_PILOT_ROWS = 2_000_000


class _Partition:
    """A file of impostor records that holds whole cells. Sent to a worker, it takes its records along."""

    def __init__(self, path: Path, dtype: np.dtype[Any]) -> None:
        self.path, self.dtype, self._records = path, dtype, None

    def records(self) -> Any:
        return np.fromfile(self.path, self.dtype) if self._records is None else self._records

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_records": self.records()}


class _Records:
    """Reads partitions. ``codes`` puts subjects, numbered as they were met, in order of name."""

    library = HOST

    def __init__(self, codes: Integers | None) -> None:
        self.codes = codes

    def sides(self, records: Any) -> tuple[Integers, Integers | None]:
        assert self.codes is not None
        return self.codes[records["first"]], self.codes[records["second"]] if "second" in records.dtype.names else None

    def blocks(
        self, task: _Partition, distance: bool, floor: float, selections: Sequence[Any], top: float | None = None
    ) -> Iterator[list[Block]]:
        records = task.records()
        levels = Rule(distance).turn(records["score"])
        rows = (levels >= floor).nonzero()[0]
        if self.codes is None:
            yield [Block(levels[rows], None, None, None)]
            return
        count, (first, second) = len(self.codes), self.sides(records)
        keys, sizes = count_cells(cell_keys(first, second, count), None)

        def cell_sizes(one: Integers, other: Integers | None) -> Floats:
            return sizes[keys.searchsorted(cell_keys(one, other, count).astype(keys.dtype))].astype(np.float64)

        yield [Block.of_rows(levels[rows], first[rows], None if second is None else second[rows], cell_sizes)]


class Spilled(StreamedSource):
    """All the shards' trials, or one group's."""

    passes_are_cheap = True
    reader: _Records

    def __init__(self, shards: Shards, partitions: int, within: tuple[tuple[tuple[str, ...], str], ...] = ()) -> None:
        self.shards, self.within, self.name = shards, within, shards.name
        self.scheduler, self.left_out, self.partitions = shards.given.scheduler, shards.left_out, partitions
        self._folder = tempfile.TemporaryDirectory(prefix="verdet-")
        self._genuine: list[Any] = []
        self._counts = np.zeros(2, np.int64)
        self._chunks = 0

    def add(self, records: Any, genuine: Any) -> None:
        self._genuine.append(records[genuine])
        records = records[~genuine]
        self._counts += [len(records), int(np.isnan(records["score"]).sum())]
        self._chunks += 1
        if "first" in records.dtype.names:
            # A cell's trials have the same sum of subjects, so each cell lies in one partition.
            mixed = records["first"].astype(np.int64) + (records["second"] if "second" in records.dtype.names else 0)
            parts = dict(enumerate(rows_by_code(mixed % self.partitions, self.partitions)))
        else:
            parts = {self._chunks: slice(None)}  # type: ignore[dict-item]
        for number, rows in parts.items():
            with Path(self._folder.name, str(number)).open("ab") as file:
                file.write(records.take(rows).data if isinstance(rows, np.ndarray) else records.data)

    def finish(self) -> None:
        shards = self.shards
        self.has_sample_ids = shards.first.samples is not None
        self.has_one_owner = shards.first.has_one_owner
        self.samples_per_trial = shards.first.samples_per_trial
        self.sources, self.terms, self.given = tuple(shards.sources), shards.first.terms, shards.options
        self.positive_is_bad, self.is_distance = shards.first.positive_is_bad, bool(shards.first.distances)
        self.subject_names = None if shards.names is None else shards.names.sort()
        self.reader = _Records(
            None if shards.names is None else (shards.names.rank("ordinal") - 1).cast(pl.Int32).to_numpy()
        )

    def genuine(self) -> ClassTrials:
        records = np.concatenate(self._genuine)
        first, second = (None, None) if self.subject_names is None else self.reader.sides(records)
        return ClassTrials(records["score"].copy(), first, None if np.array_equal(first, second) else second)  # type: ignore[arg-type]

    def impostors(self) -> tuple[int, int]:
        return int(self._counts[0]), int(self._counts[1])

    def tasks(self) -> list[Any]:
        return [
            _Partition(path, self._genuine[0].dtype)
            for path in sorted(Path(self._folder.name).iterdir())
            if path.stat().st_size
        ]

    @cached_property
    def _design(self) -> tuple[Design, Floats]:
        assert self.subject_names is not None
        count, parts, failed = len(self.subject_names), [], np.zeros(len(self.subject_names))
        sizes = np.zeros(count)
        for task in self.tasks():
            records = task.records()
            part = Design.of_trials(*self.reader.sides(records), None, count)
            parts.append((part.total, part.cells, part.cell_squares))
            sizes += part.subject_sizes
            failed += subject_sums(*self.reader.sides(records[np.isnan(records["score"])]), None, count)
        total, cells, squares = np.sum([(0, 0, 0), *parts], 0).tolist()
        return Design(total, int(cells), squares, sizes), failed

    def design(self) -> tuple[Design, Floats]:
        return self._design

    def pilot(self) -> Floats:
        step = 1 + self.impostors()[0] // _PILOT_ROWS
        return np.concatenate([np.zeros(0), *(task.records()["score"][::step].copy() for task in self.tasks())])

    def column(self, wanted: str, keyword: str) -> str:
        return self.shards.first.table.find(wanted, keyword)

    def split(self, columns: Sequence[str]) -> dict[str, StreamedSource]:
        parts: dict[str, Spilled] = {}
        for chunk, records in self.shards.chunks(first_time=False):
            for outer, value in self.within:
                codes, names = chunk.table.groups(outer)
                rows = np.array([name == value for name in names], bool)[codes].nonzero()[0]
                chunk, records = chunk.take(rows), records[rows]
            codes, names = chunk.table.groups(columns) if len(chunk) else (np.zeros(0, int), [])
            for name, own in zip(names, rows_by_code(codes, len(names)), strict=True):
                if name not in parts:
                    limits.check_block_groups(columns, len(parts) + 1)
                    parts[name] = Spilled(self.shards, self.partitions, (*self.within, (tuple(columns), name)))
                parts[name].add(records[own], chunk.kinds[own] == GENUINE)
        for part in parts.values():
            part.finish()
        return {name: parts[name] for name in sorted(parts)}

    def digest(self) -> str:
        return digest_of([self.shards.digest_sums])

    def in_memory(self, need: NeedsMemory) -> Trials:
        return self.shards.in_memory(need)

    def lister(self, rule: Rule) -> Chunks:
        subjects = 0 if self.subject_names is None else len(self.subject_names)
        return Chunks(
            lambda: (own for own, _ in self.shards.chunks(first_time=False)), rule, self.impostors()[0], subjects
        )

    def reading(self) -> StoredReading:
        return self.shards.first.reading()

    def ids_recur(self) -> bool:
        return super().ids_recur() or (self.has_sample_ids and self.shards.samples_recur())

    def described(self) -> dict[str, Any]:
        return self.shards.first.described() | {"filtered": self.left_out.get("filtered", 0)} | self.shards.labels


def _spill(shards: Shards) -> Spilled:
    if shards.given.key is not None or shards.given.matrix:
        raise needs_memory(flag("matrix" if shards.given.matrix else "key"))
    shards.name_both_labels()
    size = sum(Path(path).stat().st_size for path in shards.paths)
    whole = Spilled(shards, min(1 + size // _PARTITION_BYTES, _MOST_PARTITIONS))
    for chunk, records in shards.chunks(first_time=True):
        whole.add(records, chunk.kinds == GENUINE)
    if not shards.rows:
        raise nothing_left(shards.name, shards.given.where)
    if shards.mistyped is not None:
        raise shards.mistyped
    whole.finish()
    return whole


def read_shards(shards: Shards) -> Trials | Spilled:
    """A few rows become ordinary trials. More are counted in blocks, unless something in them cannot be."""
    options = shards.given
    check_scheduler(options.scheduler)
    most = 0 if options.scheduler is not None else options.block_size or ROWS_IN_MEMORY
    if (trials := shards.joined(lambda tables: sum(map(len, tables)) <= most)) is not None:
        return trials
    try:
        return _spill(shards)
    except NeedsMemory as need:
        return shards.in_memory(need)
