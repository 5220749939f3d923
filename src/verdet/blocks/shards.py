"""Score files too large to hold. They are read once, and their impostors kept on disk in a compact form."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from verdet import progress
from verdet.blocks.running import connect
from verdet.blocks.source import Block, BlockSource
from verdet.curve import ClassTrials, Floats, Integers, Rule
from verdet.limits import needs_memory
from verdet.messages import InputError, Text
from verdet.options import Deciding, Reading, Vectors, build
from verdet.sources import Source
from verdet.trials import GENUINE, Table, Trials
from verdet.trials.assembly import hints_of
from verdet.trials.digests import digest_of, digest_sums
from verdet.trials.filters import nothing_left
from verdet.trials.formats import load_table, reading
from verdet.trials.labels import read_labels
from verdet.trials.roles import Roles, settle_roles
from verdet.trials.table import ROW, rows_by_code
from verdet.uncertainty.clusters import Design, cell_keys, count_cells, subject_sums

ROWS_IN_MEMORY = 10_000_000
_CHUNK_ROWS = 2_000_000
_PARTITION_BYTES = 12 << 20
_PILOT_ROWS = 2_000_000


def _tables(paths: list[str], options: Reading, sources: list[Source] | None = None) -> Iterator[Table]:
    """Each shard, a Parquet one in slices. All must have the first one's columns."""
    columns: list[str] = []
    for done, path in enumerate(paths):
        progress.report(Text("Reading shards"), done / len(paths))
        with reading(path), Path(path).open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
        for table in _slices(path) if is_parquet else [load_table(path, hints_of(options), allow_empty=True)]:
            columns = columns or table.columns
            if set(table.columns) != set(columns):
                raise InputError(
                    Text(
                        "{file} has the columns {own:list}, but {first} has {columns:list}.",
                        file=path,
                        own=table.columns,
                        first=paths[0],
                        columns=columns,
                    )
                )
            if len(table):
                yield replace(
                    table,
                    frame=table.frame.select(pl.nth([table.frame.get_column_index(c) for c in (*columns, ROW)])),
                    sources=(),
                )
        if sources is not None:
            sources.append(Source.of_file(path))


def _slices(path: str) -> Iterator[Table]:
    with reading(path):
        scan = pl.scan_parquet(path, glob=False)
        for start in range(0, max(scan.select(pl.len()).collect().item(), 1), _CHUNK_ROWS):
            yield Table.of_frame(scan.slice(start, _CHUNK_ROWS).collect(), path, start + 1)


class _Chunk(Trials):
    # Components of the genuine pairs would end at the chunk's edge.
    infers_subjects = False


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

    def __init__(self, codes: Integers | None) -> None:
        self.codes = codes

    def sides(self, records: Any) -> tuple[Integers, Integers | None]:
        assert self.codes is not None
        return self.codes[records["first"]], self.codes[records["second"]] if "second" in records.dtype.names else None

    def blocks(
        self, task: _Partition, distance: bool, floor: float, selections: Sequence[Any]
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


class Spilled(BlockSource):
    """All the shards' trials, or one group's."""

    passes_are_cheap = True
    reader: _Records

    def __init__(self, shards: Shards, partitions: int, within: tuple[tuple[tuple[str, ...], str], ...] = ()) -> None:
        self.shards, self.within, self.name, self.deciding = shards, within, shards.name, shards.deciding
        self.scheduler, self.left_out, self.partitions = shards.scheduler, shards.left_out, partitions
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
        self.sources, self.terms = tuple(shards.sources), shards.first.terms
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

    def split(self, columns: Sequence[str]) -> dict[str, BlockSource]:
        parts: dict[str, Spilled] = {}
        for chunk, records in self.shards.chunks(first_time=False):
            for outer, value in self.within:
                codes, names = chunk.table.groups(outer)
                rows = np.array([name == value for name in names], bool)[codes].nonzero()[0]
                chunk, records = chunk.take(rows), records[rows]
            codes, names = chunk.table.groups(columns) if len(chunk) else (np.zeros(0, int), [])
            for name, own in zip(names, rows_by_code(codes, len(names)), strict=True):
                if name not in parts:
                    parts[name] = Spilled(self.shards, self.partitions, (*self.within, (tuple(columns), name)))
                parts[name].add(records[own], chunk.kinds[own] == GENUINE)
        for part in parts.values():
            part.finish()
        return {name: parts[name] for name in sorted(parts)}

    def digest(self) -> str:
        return digest_of([self.shards.digest_sums])

    def described(self) -> dict[str, Any]:
        return self.shards.first.described() | {"filtered": self.left_out.get("filtered", 0)} | self.shards.labels


class Shards:
    """Reads the shards chunk by chunk, with one reading of the labels and one numbering of the subjects."""

    first: Trials

    def __init__(
        self, name: str, paths: list[str], keywords: dict[str, Any], remembered: Reading | None, scheduler: Any
    ) -> None:
        self.name, self.paths, self.remembered, self.scheduler = name, paths, remembered, scheduler
        self.deciding, self.keywords = build(Deciding, dict(keywords)).given(), dict(keywords)
        self.options = build(Reading, dict(keywords))
        self.sources: list[Source] = []
        self.names: pl.Series | None = None
        self.left_out: dict[str, int] = {}
        self.labels: dict[str, list[str]] = {}
        self.digest_sums, self.rows = np.zeros(4, np.uint64), 0
        if bool(self.options.positive) != bool(self.options.negative):
            # One chunk may hold a single label, so the other must be named for it.
            seen = [
                table.text(settle_roles(table, self.options).label or ROW).unique()
                for table in _tables(paths, self.options)
            ]
            self.keywords |= self._read_labels(pl.concat(seen).unique().drop_nulls())

    def _read_labels(self, values: pl.Series) -> dict[str, list[str]]:
        labels = read_labels(
            Table.of_frame(values.to_frame("label"), self.name),
            Roles(label="label"),
            replace(self.options, attack=(), attack_type=None),
            None,
        )
        return {"positive": labels.positive, "negative": labels.negative}

    def _records(self, chunk: Trials) -> Any:
        if (
            chunk.has_attacks
            or chunk.weights is not None
            or chunk.counts is not None
            or len(chunk.scores) > 1
            or chunk.roles.decision
        ):
            raise needs_memory("--attack, --weight, --count, --decision, --fuse")
        if (chunk.subjects is None) != (self.first.subjects is None):
            raise InputError(
                Text(
                    "It is not clear whether the ids in {file} are subjects. Name the subject columns.", file=chunk.name
                )
            )
        fields: dict[str, Any] = {"score": chunk.score.astype(np.float64, copy=False)}
        if chunk.subjects is not None and chunk.subjects.names is not None:
            own = chunk.subjects.names.rename("name")
            self.names = (
                own if self.names is None else pl.concat([self.names, own.filter(~own.is_in(self.names.implode()))])
            )
            known = self.names.to_frame().with_row_index()
            codes = own.to_frame().join(known, "name", maintain_order="left")["index"].cast(pl.Int32).to_numpy()
            fields |= {name: codes[side] for name, side in zip(("first", "second"), chunk.subjects.sides, strict=False)}
        records = np.empty(len(chunk), [(name, values.dtype) for name, values in fields.items()])
        for name, values in fields.items():
            records[name] = values
        return records

    def chunks(self, *, first_time: bool) -> Iterator[tuple[Trials, Any]]:
        for table in _tables(self.paths, self.options, self.sources if first_time else None):
            try:
                chunk = _Chunk(table, self.remembered, **self.keywords)
            except InputError as error:
                if error.code != "no-rows":
                    raise
                self.left_out["filtered"] = self.left_out.get("filtered", 0) + len(table) * first_time
                continue
            if not hasattr(self, "first"):
                self.first = chunk.take(np.arange(1))
            records = self._records(chunk)
            if first_time:
                self._note(chunk)
            yield chunk, records

    def _note(self, chunk: Trials) -> None:
        self.digest_sums, self.rows = (self.digest_sums + digest_sums(chunk.score, chunk.kinds), self.rows + len(chunk))
        self.left_out |= {cause: self.left_out.get(cause, 0) + rows for cause, rows in chunk.left_out.items()}
        if chunk.roles.label is not None:
            self.options = replace(self.options, positive=chunk.options.positive, negative=chunk.options.negative)
            self.labels = self._read_labels(
                pl.Series(sorted({*chunk.positive, *chunk.negative, *(v for vs in self.labels.values() for v in vs)}))
            )


def read_shards(
    name: str, paths: list[str], options: Vectors, keywords: dict[str, Any], remembered: Reading | None
) -> Trials | Spilled:
    """Shards that fit in memory become ordinary trials; the rest are counted in blocks."""
    reading_options = build(Reading, dict(keywords))
    if options.scheduler is not None:
        with ExitStack() as cleanup:
            connect(options.scheduler, cleanup)
    tables: list[Table] = []
    sources: list[Source] = []
    most = 0 if options.scheduler is not None else options.block_size or ROWS_IN_MEMORY
    for table in _tables(paths, reading_options, sources):
        tables.append(table)
        if sum(map(len, tables)) > most:
            break
    else:
        if not tables:
            raise InputError(Text("{file} has no rows of data.", file=name))
        with reading(name):
            joined = replace(Table.joined(tables, name), sources=tuple(sources))
        return Trials(joined, remembered, **keywords)
    del tables, table
    if reading_options.key is not None or reading_options.matrix:
        raise needs_memory("--key")
    shards = Shards(name, paths, keywords, remembered, options.scheduler)
    whole = Spilled(shards, min(1 + sum(Path(path).stat().st_size for path in paths) // _PARTITION_BYTES, 4096))
    for chunk, records in shards.chunks(first_time=True):
        whole.add(records, chunk.kinds == GENUINE)
    if not shards.rows:
        raise nothing_left(name, reading_options.where)
    whole.finish()
    return whole
