"""Reading score files that are too large to hold, chunk by chunk."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from verdet import progress
from verdet.io.formats import checked_parquet, load_table, naming_faults
from verdet.io.header import Hints
from verdet.io.sources import Source
from verdet.io.table import ROW, Table
from verdet.limits import needs_memory
from verdet.messages import InputError, Text
from verdet.options import Deciding, Reading, Vectors, build
from verdet.streaming.running import check_scheduler
from verdet.streaming.spilled import Spilled
from verdet.trials import GENUINE, Trials
from verdet.trials.assembly import hints_of
from verdet.trials.digests import digest_sums
from verdet.trials.filters import nothing_left
from verdet.trials.identity import Samples
from verdet.trials.labels import read_labels
from verdet.trials.remembered import Remembered
from verdet.trials.roles import Roles, settle_roles
from verdet.trials.trials import Uninferred

ROWS_IN_MEMORY = 10_000_000
_CHUNK_ROWS = 2_000_000
_PARTITION_BYTES = 12 << 20


def _tables(paths: list[str], hints: Hints, sources: list[Source] | None = None) -> Iterator[Table]:
    """Each shard, a Parquet one in slices. All must have the first one's columns."""
    columns: list[str] = []
    for done, path in enumerate(paths):
        progress.report(Text("Reading shards"), done / len(paths))
        with naming_faults(path), Path(path).open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
        for table in _slices(path) if is_parquet else [load_table(path, hints, allow_empty=True)]:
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
    with naming_faults(path):
        scan = checked_parquet(pl.scan_parquet(path, glob=False), path, Path(path).stat().st_size)
        for start in range(0, max(scan.select(pl.len()).collect().item(), 1), _CHUNK_ROWS):
            yield Table.of_frame(scan.slice(start, _CHUNK_ROWS).collect(), path, start + 1)


class Shards:
    """Reads the shards chunk by chunk, with one reading of the labels and one numbering of the subjects."""

    first: Trials

    def __init__(
        self, name: str, paths: list[str], keywords: dict[str, Any], remembered: Remembered | None, scheduler: Any
    ) -> None:
        self.name, self.paths, self.remembered, self.scheduler = name, paths, remembered, scheduler
        self.deciding, self.keywords = build(Deciding, dict(keywords)).given(), dict(keywords)
        self.options = build(Reading, dict(keywords))
        self.hints = hints_of(self.options, remembered)
        self.sources: list[Source] = []
        self.names: pl.Series | None = None
        self.left_out: dict[str, int] = {}
        self.labels: dict[str, list[str]] = {}
        self.digest_sums, self.rows = np.zeros(4, np.uint64), 0
        if bool(self.options.positive) != bool(self.options.negative):
            # One chunk may hold a single label, so the other must be named for it.
            seen = [
                table.text(settle_roles(table, self.options).label or ROW).unique()
                for table in _tables(paths, self.hints)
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
        for table in _tables(self.paths, self.hints, self.sources if first_time else None):
            try:
                # Components of the genuine pairs would end at the chunk's edge.
                chunk = Uninferred(table, self.remembered, **self.keywords)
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

    def samples_recur(self) -> bool:
        """Whether a sample is in two trials of a class. Only hashes of the ids are held, and only until one recurs."""
        parts: list[list[Samples]] = [[], []]
        for chunk, _ in self.chunks(first_time=False):
            if chunk.recurring_id() is not None:
                return True
            for kind, seen in enumerate(parts if chunk.samples else ()):
                assert chunk.samples is not None
                seen.append(chunk.samples.take(chunk.kinds == kind))
        return any(Samples.joined(seen).recur() for seen in parts if seen)

    def _note(self, chunk: Trials) -> None:
        self.digest_sums, self.rows = (self.digest_sums + digest_sums(chunk.score, chunk.kinds), self.rows + len(chunk))
        self.left_out |= {cause: self.left_out.get(cause, 0) + rows for cause, rows in chunk.left_out.items()}
        if chunk.roles.label is not None:
            self.options = replace(self.options, positive=chunk.options.positive, negative=chunk.options.negative)
            self.labels = self._read_labels(
                pl.Series(sorted({*chunk.positive, *chunk.negative, *(v for vs in self.labels.values() for v in vs)}))
            )


def read_shards(
    name: str, paths: list[str], options: Vectors, keywords: dict[str, Any], remembered: Remembered | None
) -> Trials | Spilled:
    """Shards that fit in memory become ordinary trials; the rest are counted in blocks."""
    reading = build(Reading, dict(keywords))
    check_scheduler(options.scheduler)
    tables: list[Table] = []
    sources: list[Source] = []
    most = 0 if options.scheduler is not None else options.block_size or ROWS_IN_MEMORY
    for table in _tables(paths, hints_of(reading, remembered), sources):
        tables.append(table)
        if sum(map(len, tables)) > most:
            break
    else:
        if not tables:
            raise InputError(Text("{file} has no rows of data.", file=name))
        with naming_faults(name):
            joined = replace(Table.joined(tables, name), sources=tuple(sources))
        return Trials(joined, remembered, **keywords)
    del tables, table
    if reading.key is not None or reading.matrix:
        raise needs_memory("--key")
    if reading.time is not None or (remembered is not None and "time" in remembered.stored.columns):
        raise needs_memory("--time")
    shards = Shards(name, paths, keywords, remembered, options.scheduler)
    whole = Spilled(shards, min(1 + sum(Path(path).stat().st_size for path in paths) // _PARTITION_BYTES, 4096))
    for chunk, records in shards.chunks(first_time=True):
        whole.add(records, chunk.kinds == GENUINE)
    if not shards.rows:
        raise nothing_left(name, reading.where)
    whole.finish()
    return whole
