"""Vectors together with their sample table."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from verdet.arrays import Floats, Integers, Mask
from verdet.embeddings.kernels import Kernel
from verdet.embeddings.reading import Read
from verdet.io.coding import encode
from verdet.io.table import BLANK, Table
from verdet.keywords.shared import Deciding
from verdet.options import Options
from verdet.trials import Trials
from verdet.trials.filters import nothing_left, parse_condition, rows_meeting
from verdet.trials.remembered import StoredReading, described_backends
from verdet.trials.samples import as_enum, for_rows
from verdet.trials.trials import Generated

MAX_CLASSES = 300
_FEW_NUMBERS = 12


def _references(roles: Integers | None) -> int | None:
    return None if roles is None else int(np.count_nonzero(roles == 0))


def _pair_count(samples: int, references: int | None) -> int:
    return samples * (samples - 1) // 2 if references is None else references * (samples - references)


def _is_about_samples(table: Table, condition: str) -> bool:
    """Not so for ``probe_device=ir`` or ``sex=f+m``, which describe a pair."""
    name, sign, value = parse_condition(condition)
    if (column := table.match(name)) is None:
        return False
    if "+" not in value or sign not in ("=", "==", "!=") or table.is_numeric(column):
        return True
    return bool(rows_meeting(table, (f"{name}={value}",)).any())


class Embeddings:
    """Samples in the order of their tiles."""

    def __init__(self, read: Read) -> None:
        samples, self.scoring, self.options, self.given = read
        self.name, self.sources, self.left_out = samples.name, samples.sources, samples.left_out
        self.id_column, self.subject_column = samples.id_column, samples.subject_column
        wanted, pairs = self._meet_conditions(samples.table), _pair_count(len(samples), _references(samples.roles))
        if self.options.key is None and not wanted.all():
            samples, wanted = samples.take(wanted.nonzero()[0]), wanted[wanted]
        table, roles = samples.table, samples.roles
        self.references = _references(roles)
        if self.references in (0, len(samples)):
            raise nothing_left(table.name, self.options.where)
        ([owners], self.subject_names) = (
            table.ids(self.subject_column)
            if self.subject_column
            else ([np.zeros(len(table), np.int32)], pl.Series([""]))
        )
        self.scoring.refuse_cohort_of(self.subject_names)
        ids = np.arange(len(table)) if self.id_column is None else table.ids(self.id_column)[0][0]
        self.order = np.lexsort((ids, owners, np.zeros(len(table)) if roles is None else roles))
        """The place that each had in the set that was read."""
        self.table, self.owners = table.take(self.order), owners[self.order]
        self.pairs_left_out = pairs - self.pair_count
        self.kernel = Kernel(
            self.scoring.side(samples.read, samples.rows[self.order]), self.options.metric == "euclidean"
        )
        self.failed = np.isnan(self.kernel.samples.squares) & wanted[self.order]
        if self.failed.any() and self.options.missing is None:
            raise samples.failure_error(self.order[self.failed])

    def _meet_conditions(self, table: Table) -> Mask:
        """The samples that meet each ``--where`` on a column of theirs. The other conditions are left for pairs."""
        own = tuple(condition for condition in self.options.where if _is_about_samples(table, condition))
        self.pair_conditions = tuple(condition for condition in self.options.where if condition not in own)
        wanted = rows_meeting(table, own)
        if own and np.count_nonzero(wanted) < 2:
            raise nothing_left(table.name, own)
        if self.options.key is not None:
            # A key's trials must all be scored, so there the condition goes to both sides of each pair.
            for name, sign, value in map(parse_condition, own):
                suffix = self.suffix(table.find(name, "where"))
                self.pair_conditions += (f"reference{suffix}{sign}{value}", f"probe{suffix}{sign}{value}")
        return wanted

    def suffix(self, name: str) -> str:
        """What follows ``reference`` and ``probe`` in the names that a sample column has among pairs."""
        return {self.id_column: "", self.subject_column: "_subject"}.get(name, f"_{name}")

    def stored_reading(self) -> StoredReading:
        options = self.options
        named = self.subject_column if options.subject_pattern is None else None
        pattern, backends = options.subject_pattern, self.scoring.backends
        return StoredReading(False, {}, named, pattern, options.independent, options.missing, [], backends=backends)

    def described(self) -> dict[str, Any]:
        columns = {"score": [self.options.metric], "subject": self.subject_column, "filtered": self.pairs_left_out}
        return columns | described_backends(self.scoring.backends)

    @property
    def pair_count(self) -> int:
        return _pair_count(len(self.owners), self.references)

    def digest(self, pairs: int) -> str:
        lengths = np.sort(np.nan_to_num(self.kernel.samples.vectors[:, :8]).sum(1))
        return hashlib.sha256(lengths.tobytes() + str(pairs).encode()).hexdigest()

    def pair_columns(
        self, references: Integers, probes: Integers, *, sided: bool, among: Sequence[str] | None = None
    ) -> dict[str, pl.Series]:
        """Each sample column for each side, and under its own name for the pair: ``f``, ``m`` or ``f+m``."""
        columns: dict[str, pl.Series] = {}
        for name in self.table.columns if among is None else among:
            cells = self.table.frame[name]
            own = self.suffix(name)
            if own == "_subject" and name != self.subject_column:
                continue  # It would take the place of the column that the user named as the subjects.
            if sided:
                cells = as_enum(cells) if name == self.id_column else cells
                columns |= {f"reference{own}": for_rows(cells, references), f"probe{own}": for_rows(cells, probes)}
            if own != f"_{name}" or name in ("score", "label"):
                continue
            [codes], values = encode(cells)
            measured = len(values) > _FEW_NUMBERS and self.table.is_numeric(name)
            if len(values) <= MAX_CLASSES and not measured:
                names, codes = [*values, BLANK], codes % (len(values) + 1)
                both = pl.Series([a if a == b else "+".join(sorted((a, b))) for a in names for b in names])
                columns[name] = both.cast(pl.Enum(both.unique().sort())).gather(
                    codes[references] * len(names) + codes[probes]
                )
        return columns

    def pair_table(self, scores: Floats, references: Integers, probes: Integers) -> Table:
        columns = self.pair_columns(references, probes, sided=True) | {"score": pl.Series(scores)}
        return replace(Table.of_frame(pl.DataFrame(columns), self.name), sources=self.sources)

    def as_trials(self, table: Table, kind: type[Generated] = Generated, **reading: Any) -> Trials:
        """Of a table of pairs. ``reading`` are the options of any columns that a key added."""
        given = {
            key: value for key, value in self.options.given().items() if key in ("independent", "people", "missing")
        }
        roles = ["reference_subject", "probe_subject"] if self.subject_column else []
        roles += ["reference", "probe"] if self.id_column else []
        given |= {role: role for role in roles} | self.options.given(Deciding) | reading
        trials = kind.read(table, Options(score=("score",), where=self.pair_conditions, **given))
        trials.has_columns, trials.metric, stored = False, self.options.metric, self.stored_reading()
        trials.subject_pattern, trials.sample_subjects = stored.subject_pattern, stored.sample_subjects
        trials.backends = stored.backends
        trials.left_out["filtered"] += self.pairs_left_out
        trials.left_out |= self.left_out
        return trials
