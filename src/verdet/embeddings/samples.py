"""``SampleSet``: vectors joined to the table that describes them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np
import polars as pl

from verdet.arrays import Floats, Integers, Mask
from verdet.embeddings.ids import KnownIds, if_failed, may_be_subjects, other_row_count, own_id_columns, shared_numbers
from verdet.io.coding import as_text
from verdet.io.sources import Source
from verdet.io.table import ROW, Table
from verdet.io.vectors import StoredVectors
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.trials.reading import ways_with_missing_scores
from verdet.trials.remembered import Remembered
from verdet.trials.roles.cells import counts_up
from verdet.trials.samples import by_pattern, describe_samples

_MOST_COLUMNS_TRIED = 20


def read_rows(matrix: Any, center: Floats | None, rows: Integers) -> Floats:
    """A copy of these rows, less the centre. One that is -1, zero or not finite has no score, and is all NaN."""
    block = matrix[rows].astype(np.float64 if matrix.itemsize > 4 else np.float32, copy=False)
    with np.errstate(invalid="ignore", over="ignore"):
        squares = np.einsum("ij,ij->i", block, block)
        # A square can also overflow, or vanish.
        doubtful = np.flatnonzero(~((squares > 0) & (squares < np.inf)))
        block[doubtful[~(np.isfinite(block[doubtful]).all(1) & block[doubtful].any(1))]] = np.nan
        block[rows < 0] = np.nan
        if center is not None:
            block -= center.astype(block.dtype)
    return block


@dataclass(frozen=True)
class SampleSet:
    """Each row of ``table`` is a sample or a template. Vectors are read only when they are asked for."""

    name: str
    table: Table
    id_column: str | None
    subject_column: str | None
    rows: Integers
    """What ``read`` takes for each; -1 where there is no vector."""
    read: Callable[[Integers], Floats]
    width: int
    sources: tuple[Source, ...]
    stored_ids: KnownIds | None = None
    """Those of the file of vectors, if it has any."""
    roles: Integers | None = None
    """0 for a reference and 1 for a probe, where those are two sets."""
    templates: int = 0
    """How many of the first rows are templates."""
    members: pl.DataFrame | None = None
    """The ids of each ``template`` and of each ``sample`` in it."""
    left_out: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.table)

    def take(self, places: Integers) -> SampleSet:
        """``places`` ascend, so that templates stay first."""
        return replace(
            self,
            table=self.table.take(places),
            rows=self.rows[places],
            roles=None if self.roles is None else self.roles[places],
            templates=int(np.count_nonzero(places < self.templates)),
        )

    def _known(self, start: int = 0, stop: int | None = None) -> KnownIds:
        assert self.id_column is not None
        lack_suffixes = self.stored_ids is not None and self.stored_ids.lack_suffixes
        return KnownIds(self.table.frame[self.id_column][start:stop], self.table.name, lack_suffixes)

    def find(self, wanted: pl.Series) -> Integers:
        """The place of each id, or -1. One that is a template's and a sample's is whichever suits them all."""
        if not self.templates or self.templates == len(self):
            return self._known().find(wanted)
        as_templates = self._known(0, self.templates).find(wanted)
        if (as_templates >= 0).all():
            return as_templates
        as_samples = self._known(self.templates).find(wanted)
        as_samples = np.where(as_samples < 0, -1, as_samples + self.templates)
        return as_samples if (as_samples >= 0).all() else np.where(as_templates < 0, as_samples, as_templates)

    def _are_templates(self, ids: pl.Series) -> bool:
        return self.templates > 0 and bool((self._known(0, self.templates).find(ids) >= 0).all())

    def require_one_meaning(self, naming: Table, ids: pl.Series) -> None:
        """Where numbered templates and numbered samples would both fit."""
        if self.members is None or not self._are_templates(ids) or (self._known(self.templates).find(ids) < 0).any():
            return
        named = self.members.filter(pl.col("template").is_in(as_text(ids).implode()))
        if (as_text(named["template"]) != named["sample"]).any():
            problem = Text(
                "Ids in {file}, such as {id:q}, could be templates or samples. Give the templates names that no "
                "sample has.",
                file=naming.name,
                id=as_text(ids)[0],
            )
            raise InputError(problem)

    def with_absent(self, ids: pl.Series, options: Options) -> SampleSet:
        """With more samples, which have no vector."""
        assert self.id_column is not None
        more = Table.of_frame(ids.alias(self.id_column).to_frame(), self.table.name, 0)
        if options.subject_pattern is not None:
            [subjects] = by_pattern(more, [self.id_column], options.subject_pattern)
            more = more.with_columns({"subject": subjects})
        frame = pl.concat([self.table.frame, more.frame], how="diagonal_relaxed")
        return replace(self, table=replace(self.table, frame=frame), rows=np.append(self.rows, np.full(len(ids), -1)))

    def including(self, naming: Table, sides: list[pl.Series], options: Options) -> tuple[SampleSet, list[Integers]]:
        """The places of the distinct ids that a table names, on each of its sides. Those with no vector fail."""
        if self.id_column is None:
            raise InputError(
                Text(
                    "{file} names samples, but the vectors have no ids. Give --samples, with an id for each of them.",
                    file=naming.name,
                )
            )
        for ids, other in permutations(sides, 2):
            if self._are_templates(other):
                self.require_one_meaning(naming, ids)
        found = [self.find(ids) for ids in sides]

        def among(masks: list[Mask]) -> pl.Series:
            return (
                pl.concat([as_text(ids).filter(mask) for ids, mask in zip(sides, masks, strict=True)]).unique().sort()
            )

        has_vector = np.append(self.rows >= 0, False)
        absent, unknown = among([~has_vector[places] for places in found]), among([places < 0 for places in found])
        none_found = not any(has_vector[places].any() for places in found)
        # A sample that no file knows can stand as failed only if nothing else need be known of it.
        can_fail = not len(unknown) or {*self.table.columns} <= {
            self.id_column,
            *["subject"] * bool(options.subject_pattern),
        }
        if len(absent) and (options.missing is None or none_found or not can_fail):
            known = self._known() if len(unknown) or self.stored_ids is None else self.stored_ids
            fix = if_failed() if can_fail else Text("Add a row for each.")
            raise known.absent_error(naming, unknown if len(unknown) else absent, none_found=none_found, fix=fix)
        if not len(unknown):
            return self, found
        wider = self.with_absent(unknown, options)
        return wider, [wider.find(ids) for ids in sides]

    def require_vectors(self, options: Options) -> None:
        """For every sample."""
        absent = self.rows < 0
        if self.id_column and self.stored_ids and absent.any() and (options.missing is None or absent.all()):
            ids = self.table.frame[self.id_column].filter(absent)
            raise self.stored_ids.absent_error(self.table, ids, none_found=bool(absent.all()), fix=if_failed())

    def failure_error(self, failed: Integers) -> InputError:
        """``failed`` are the places of those whose vectors are of no use."""
        problem = Text(
            "its vector is zero or not finite, as for {n:sample|samples} in all. Say what that means: --missing "
            "reject counts their trials as {rejected}; --missing drop leaves them out.",
            n=len(failed),
        )
        first = int(failed[0])
        where = self.table.row_number(first) if self.id_column is None else self.table.text(self.id_column)[first]
        located = Text("row {row}", row=where) if self.id_column is None else Text("sample {id:q}", id=where)
        problem = Text("{file}, {place}: {problem}", file=self.name, place=located, problem=problem)
        return InputError(problem, "missing-scores", ways_with_missing_scores())


def _known_ids(stored: StoredVectors, column: str) -> KnownIds:
    assert stored.columns is not None
    return KnownIds(stored.columns.frame[column], stored.name, stored.ids_lack_suffixes)


def _join(stored: StoredVectors, table: Table, usual: str | None, subject: str | None) -> tuple[str, str] | None:
    """The column of the vectors' ids and the table's to join on; ``None`` to go by row."""
    own = own_id_columns(stored)
    if stored.columns is None:
        return None
    others = [column for column in table.columns[:_MOST_COLUMNS_TRIED] if column not in (usual, subject)]
    # Row numbers, or any other small numbers, would match numbered ids by chance.
    others = [c for c in others if 2 * table.frame[c].n_unique() > len(table) and (c in own or not table.is_numeric(c))]
    pairs = [(theirs, column) for column in [*filter(None, [usual]), *others] for theirs in own]
    best, most = None, 0
    for theirs, column in [*pairs, *shared_numbers(stored.columns, table)]:
        matched = len(np.unique((rows := _known_ids(stored, theirs).find(table.frame[column]))[rows >= 0]))
        if matched > most:
            best, most = (theirs, column), matched
        if most == len(table):
            break
    if best or not own or not usual or counts_up(stored.columns, own[0]) or may_be_subjects(stored.columns, own[0]):
        return best
    return own[0], usual


def described_samples(
    stored: StoredVectors, table: Table | None, center: Floats | None, options: Options, remembered: Remembered | None
) -> tuple[SampleSet, Options]:
    """The samples of the table, or else of the file itself; and the options, with a policy's subjects."""
    count, own = len(stored.matrix), own_id_columns(stored)
    given, ids = table, None if table is not None or not own else own[0]
    if table is None:
        numbers = pl.DataFrame({ROW: np.arange(1, count + 1, dtype=np.uint32)})
        table = Table(numbers, stored.name, []) if stored.columns is None else stored.columns
    if remembered is not None:
        options = remembered.with_sample_table(table, options)
    described, id_column, subject = table, None, None
    if table.columns or options.subject is not None:
        described, id_column, subject = describe_samples(table, options, ids, needs_subjects=False)
    rows: Integers = np.arange(count)
    known = None if ids is None else _known_ids(stored, ids)
    if given is None:
        id_column = ids
    elif not options.interleaved and (join := _join(stored, table, id_column, subject)) is not None:
        assert stored.columns is not None
        stored.columns.distinct_ids(join[0])
        known = _known_ids(stored, join[0])
        rows = known.find(table.frame[join[1]])
        if join[1] != id_column:
            described, id_column, subject = describe_samples(table, options, join[1], needs_subjects=False)
    elif not stored.has_order:
        problem = Text(
            "The vectors of {file} are in no order, so {other} needs a column of their ids.",
            file=stored.name,
            other=table.name,
        )
        raise InputError(problem)
    elif len(table) != count:
        raise other_row_count(stored.name, count, table.name, len(table))
    unlisted = count - np.count_nonzero(rows >= 0)
    samples = SampleSet(
        stored.name,
        described,
        id_column,
        subject,
        rows,
        partial(read_rows, stored.matrix, center),
        stored.matrix.shape[1],
        (*stored.sources, *(given.sources if given else ())),
        known,
        left_out={"unlisted": int(unlisted)} if unlisted else {},
    )
    return samples, options
