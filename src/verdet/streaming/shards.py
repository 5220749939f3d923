"""Reading score files that are too large to hold, chunk by chunk."""

from __future__ import annotations

import glob
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from verdet import progress
from verdet.io.coding import as_text
from verdet.io.formats import checked_parquet, load_table, naming_faults
from verdet.io.header import Hints
from verdet.io.sources import Source
from verdet.io.table import ROW, Table
from verdet.limits import NeedsMemory, needs_memory, refuse_unless_it_fits
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import flag
from verdet.trials import GENUINE, IMPOSTOR, Trials
from verdet.trials.assembly import hints_of
from verdet.trials.classes.labels import label_cells, read_labels
from verdet.trials.digests import digest_sums
from verdet.trials.identity import Samples
from verdet.trials.remembered import Remembered
from verdet.trials.roles import Roles, settle_roles
from verdet.trials.trials import Chunk

_CHUNK_ROWS = 2_000_000
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# What a study with steps or a bootstrap adds at its peak.
_STUDY_BYTES_PER_ROW = 150


def shard_tables(
    root: str, paths: list[str], hints: Hints, sources: list[Source] | None = None, *, alike: bool = True
) -> Iterator[Table]:
    """Each shard, a Parquet one in slices. Those that are ``alike`` must have the first one's columns."""
    columns: list[str] = []
    for done, path in enumerate(paths):
        progress.report(Text("Reading shards"), done / len(paths))
        with naming_faults(path), Path(path).open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
        for table in _slices(path) if is_parquet else [load_table(path, hints, allow_empty=True)]:
            table = _with_partition(table, path, root)
            guess = table.sources[0].guess if table.sources else None
            columns = (alike and columns) or table.columns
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
                    sources=table.sources if guess else (),
                )
        if sources is not None:
            sources.append(Source.of_file(path))
            sources[-1].guess = guess


def _with_partition(table: Table, path: str, root: str) -> Table:
    """Hive and Spark keep a column in the names of folders, such as month=2025-01."""
    fixed = len(list(takewhile(lambda part: not glob.has_magic(part), Path(root).parts)))
    folders = (part.partition("=") for part in Path(path).parent.parts[fixed:] if "=" in part[1:])
    values = {unquote(name): None if value == _HIVE_NULL else unquote(value) for name, _, value in folders}
    added = {name: pl.lit(value, pl.String) for name, value in values.items() if name not in table.columns}
    return replace(table, frame=table.frame.with_columns(**added)) if added else table


def _slices(path: str) -> Iterator[Table]:
    with naming_faults(path):
        scan = checked_parquet(pl.scan_parquet(path, glob=False), path, Path(path).stat().st_size)
        for start in range(0, max(scan.select(pl.len()).collect().item(), 1), _CHUNK_ROWS):
            yield Table.of_frame(scan.slice(start, _CHUNK_ROWS).collect(), path, start + 1)


class Shards:
    """Reads the shards chunk by chunk, with one reading of the labels and one numbering of the subjects."""

    first: Trials

    def __init__(self, name: str, paths: list[str], options: Options, remembered: Remembered | None) -> None:
        self.name, self.paths, self.remembered = name, paths, remembered
        self.given = self.options = options
        self.hints = hints_of(options, remembered)
        self.sources: list[Source] = []
        self.names: pl.Series | None = None
        self.left_out: dict[str, int] = {}
        self.labels: dict[str, list[str]] = {}
        self.digest_sums, self.rows = np.zeros(4, np.uint64), 0
        self._chunk_options = options
        self._roles: dict[str, Any] = {}
        self.mistyped: InputError | None = None
        self._has_named_label = False

    def _tables(self, sources: list[Source] | None = None) -> Iterator[Table]:
        return shard_tables(self.name, self.paths, self.hints, sources)

    def name_both_labels(self) -> None:
        """One chunk may hold a single label, so the other must be named for it."""
        if bool(self.options.positive) != bool(self.options.negative) and self.options.others is None:
            seen = [
                as_text(label_cells(table, settle_roles(table, self.options).label or ROW, self.options).unique())
                for table in self._tables()
            ]
            labels = self._read_labels(pl.concat(seen).unique().drop_nulls())
            self._chunk_options = self.given.replace(**{kind: tuple(values) for kind, values in labels.items()})

    def joined(self, check: Callable[[list[Table]], bool]) -> Trials | None:
        """All the shards as one table; ``None`` as soon as ``check`` says that those read so far are too many."""
        tables: list[Table] = []
        sources: list[Source] = []
        for table in self._tables(sources):
            tables.append(table)
            if not check(tables):
                return None
        if not tables:
            raise InputError(Text("{file} has no rows of data.", file=self.name))
        with naming_faults(self.name):
            whole = replace(Table.joined(tables, self.name), sources=tuple(sources))
        del tables, table
        return Trials.read(whole, self.given, self.remembered)

    def in_memory(self, need: NeedsMemory) -> Trials:
        def fits(tables: list[Table]) -> bool:
            size = sum(table.frame.estimated_size() + _STUDY_BYTES_PER_ROW * len(table) for table in tables)
            refuse_unless_it_fits(need, self.given, size)
            return True

        trials = self.joined(fits)
        assert trials is not None
        return trials

    def _read_labels(self, values: pl.Series) -> dict[str, list[str]]:
        labels = read_labels(
            Table.of_frame(values.to_frame("label"), self.name),
            Roles(label="label"),
            self.options.without("attack", "attack_type", "label_pattern"),
            None,
        )
        return {"positive": labels.positive, "negative": labels.negative}

    def _records(self, chunk: Trials) -> Any:
        roles = chunk.roles
        uses = {"attack": chunk.has_attacks, "weight": roles.weight, "count": roles.count, "decision": roles.decision}
        uses |= {"time": roles.time, "max_alarm_rate": not chunk.has_labels}
        if len(chunk.scores) > 1:
            raise needs_memory(Text("More than one score"))
        if unstreamed := [keyword for keyword, is_used in uses.items() if is_used]:
            raise needs_memory(flag(unstreamed[0]))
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
        for table in self._tables(self.sources if first_time else None):
            try:
                chunk = Chunk.read(table, self._chunk_options.replace(**self._roles), self.remembered)
            except InputError as error:
                if error.code != "no-rows":
                    raise
                self.left_out["filtered"] = self.left_out.get("filtered", 0) + len(table) * first_time
                continue
            if not hasattr(self, "first"):
                self.first = chunk.take(np.arange(1))
                # A later chunk, seen alone, might give the roles to other columns.
                self._roles = (
                    {"label": chunk.roles.label, "score": chunk.roles.score} if self.remembered is None else {}
                )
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
        named = GENUINE if chunk.options.others == "negative" else IMPOSTOR
        self._has_named_label = self._has_named_label or bool((chunk.kinds == named).any())
        self.mistyped = None if self._has_named_label else self.mistyped or chunk.mistyped
        self.left_out |= {cause: self.left_out.get(cause, 0) + rows for cause, rows in chunk.left_out.items()}
        if chunk.roles.label is not None:
            named_labels = {key: getattr(chunk.options, key) for key in ("positive", "negative", "others")}
            self.options = self.options.replace(**named_labels)
            self.labels = self._read_labels(
                pl.Series(sorted({*chunk.positive, *chunk.negative, *(v for vs in self.labels.values() for v in vs)}))
            )
