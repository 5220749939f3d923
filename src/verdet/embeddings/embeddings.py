"""Vectors together with their sample table."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from verdet.arrays import Floats, Integers, Mask
from verdet.curve.searches import Searches
from verdet.embeddings.kernels import Kernel
from verdet.io.coding import encode
from verdet.io.spelling import plain_label
from verdet.io.table import BLANK, Table
from verdet.io.vectors import load_vectors
from verdet.keywords.kinds import declared
from verdet.keywords.shared import Deciding, Reading, Sampled
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import refuse
from verdet.streaming.running import run_tasks
from verdet.trials import Trials
from verdet.trials.assembly import hints_of
from verdet.trials.filters import nothing_left, parse_condition, rows_meeting
from verdet.trials.joins.columns import id_columns
from verdet.trials.joins.keys import load_key
from verdet.trials.remembered import Remembered, StoredReading
from verdet.trials.samples import describe_samples, for_rows, load_descriptions
from verdet.trials.trials import Generated

MAX_CLASSES = 300
_FEW_NUMBERS = 12
_SEARCHED_AT_ONCE, _PROBES_AT_ONCE = 1 << 25, 512
_ROLES = {
    "reference": 0,
    "gallery": 0,
    "enroll": 0,
    "enrol": 0,
    "注册": 0,
    "probe": 1,
    "query": 1,
    "test": 1,
    "测试": 1,
}
_OF_A_KEY = ("key", "key_columns", "positive", "negative", "others", "label")
_APPLY = {*declared(Sampled), "missing", "independent", "people", *_OF_A_KEY}


def prepared_vectors(vectors: Any, order: Integers, metric: str, centre: Any = None) -> Floats:
    """Float32 rows in this order; of length 1 for cosines, and NaN where a sample has no score."""
    prepared = np.empty((len(order), vectors.shape[1]), np.float32)
    for at in range(0, len(order), 2048):
        block = vectors[order[at : at + 2048]].astype(np.float64)
        with np.errstate(invalid="ignore", over="ignore"):
            lengths = np.sqrt(np.einsum("ij,ij->i", block, block))
            block[~((lengths > 0) & (lengths < (np.inf if metric == "cosine" else 1e18)))] = np.nan
            prepared[at : at + 2048] = (
                block / lengths[:, None] if metric == "cosine" else block if centre is None else block - centre
            )
    return prepared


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

    def __init__(self, given: Any, options: Options, remembered: Remembered | None = None) -> None:
        unusable = [keyword for keyword in options.given(Reading) if keyword not in _APPLY]
        refuse(unusable, Text("embeddings have no table of scores to read that way."))
        vectors, source = load_vectors(given, "embeddings")
        table = load_descriptions(options.samples, hints_of(options), "samples")
        if len(table) != len(vectors):
            raise InputError(
                Text(
                    "{file} has {n:n} vectors, but {other} has {m:n} rows.",
                    file=source.name,
                    n=len(vectors),
                    other=table.name,
                    m=len(table),
                )
            )
        if options.metric == "euclidean":
            options = options.replace(distance=True)
        self.given = options
        if remembered is not None:
            options = remembered.with_sample_table(table, remembered.with_missing(options))
        self.options, self.name, self.sources = options, source.name, (source, *table.sources)
        table, self.id_column, self.subject_column = describe_samples(
            table, options, None, needs_subjects=options.key is None
        )
        ids = np.arange(len(table)) if self.id_column is None else table.distinct_ids(self.id_column)
        rows, wanted = np.arange(len(table)), self._meet_conditions(table)
        if options.key is None:
            refuse(options.given().keys() & _OF_A_KEY, Text("without --key, the subjects give the labels."))
        self.pairs_left_out = 0
        if options.key is None and not wanted.all():
            self.pairs_left_out = _pair_count(len(table), _references(self._roles(table)))
            rows = wanted.nonzero()[0]
            table, ids, wanted = table.take(rows), ids[rows], wanted[rows]
        ([owners], self.subject_names) = (
            table.ids(self.subject_column)
            if self.subject_column
            else ([np.zeros(len(table), np.int32)], pl.Series([""]))
        )
        roles = self._roles(table)
        order = np.lexsort((ids, owners, np.zeros(len(table)) if roles is None else roles))
        self.table, self.owners = table.take(order), owners[order]
        self.references = _references(roles)
        self.pairs_left_out = max(self.pairs_left_out - self.pair_count, 0)
        wanted, order = wanted[order], rows[order]
        # Distances are worked out from products, which lose digits far from the origin.
        head = np.nan_to_num(np.asarray(vectors[order[:: 1 + len(order) // 1000]], np.float64), posinf=0, neginf=0)
        self.centre = np.median(head, 0) if options.metric == "euclidean" else None
        self.vectors = prepared_vectors(vectors, order, options.metric, self.centre)
        self.failed = np.isnan(self.vectors[:, 0]) & wanted
        if self.failed.any() and options.missing is None:
            problem = Text(
                "its vector is zero or not finite, as for {n:sample|samples} in all. Say what that means: --missing "
                "reject counts their trials as {rejected}; --missing drop leaves them out.",
                n=self.failed.sum(),
            )
            raise self.table.error(int(self.failed.argmax()), self.table.columns[0], problem, "missing-scores")
        self.kernel = Kernel(self.vectors, options.metric == "euclidean")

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
                suffix = self._suffix(table.find(name, "where"))
                self.pair_conditions += (f"reference{suffix}{sign}{value}", f"probe{suffix}{sign}{value}")
        return wanted

    def _suffix(self, name: str) -> str:
        """What follows ``reference`` and ``probe`` in the names that a sample column has among pairs."""
        return {self.id_column: "", self.subject_column: "_subject"}.get(name, f"_{name}")

    def stored_reading(self) -> StoredReading:
        options = self.options
        named = self.subject_column if options.subject_pattern is None else None
        return StoredReading(False, {}, named, options.subject_pattern, options.independent, options.missing, [])

    def _roles(self, table: Table) -> Integers | None:
        """0 for a reference and 1 for a probe, if a column named role says so."""
        if (column := table.match("role") or table.match("角色")) is None:
            return None
        codes, names = table.groups([column], any_case=True)
        sides = [_ROLES.get(plain_label(name)) for name in names]
        if set(sides) != {0, 1}:
            raise InputError(
                Text(
                    "Column {column:q} must hold both 'reference' and 'probe', and nothing else; it holds "
                    "{values:list}.",
                    column=column,
                    values=names,
                )
            )
        return np.array(sides)[codes]

    @property
    def pair_count(self) -> int:
        return _pair_count(len(self.owners), self.references)

    def digest(self, pairs: int) -> str:
        lengths = np.sort(np.nan_to_num(self.vectors[:, :8]).sum(1))
        return hashlib.sha256(lengths.tobytes() + str(pairs).encode()).hexdigest()

    def pair_columns(
        self, references: Integers, probes: Integers, *, sided: bool, among: Sequence[str] | None = None
    ) -> dict[str, pl.Series]:
        """Each sample column for each side, and under its own name for the pair: ``f``, ``m`` or ``f+m``."""
        columns: dict[str, pl.Series] = {}
        for name in self.table.columns if among is None else among:
            cells = self.table.frame[name]
            own = self._suffix(name)
            if own == "_subject" and name != self.subject_column:
                continue  # It would take the place of the column that the user named as the subjects.
            if sided:
                columns |= {f"reference{own}": for_rows(cells, references), f"probe{own}": for_rows(cells, probes)}
            [codes], values = encode(cells)
            measured = len(values) > _FEW_NUMBERS and self.table.is_numeric(name)
            if own == f"_{name}" and len(values) <= MAX_CLASSES and not measured and name not in ("score", "label"):
                names, codes = [*values, BLANK], codes % (len(values) + 1)
                both = pl.Series([a if a == b else "+".join(sorted((a, b))) for a in names for b in names])
                columns[name] = both.cast(pl.Enum(both.unique().sort())).gather(
                    codes[references] * len(names) + codes[probes]
                )
        return columns

    def as_trials(self, scores: Floats, references: Integers, probes: Integers) -> Trials:
        """These pairs as a table, joined to the key if there is one."""
        columns = self.pair_columns(references, probes, sided=True) | {"score": pl.Series(scores)}
        table = replace(Table.of_frame(pl.DataFrame(columns), self.name), sources=self.sources)
        carried = {"independent", "people", "missing", *(_OF_A_KEY if self.options.key is not None else ())}
        given = {keyword: value for keyword, value in self.options.given().items() if keyword in carried}
        roles = ["reference_subject", "probe_subject"] if self.subject_column else []
        roles += ["reference", "probe"] if self.id_column else []
        given |= {role: role for role in roles} | self.options.given(Deciding)
        trials = Generated.read(table, Options(score=("score",), where=self.pair_conditions, **given))
        trials.has_columns, trials.metric = False, self.options.metric
        trials.subject_pattern = self.options.subject_pattern
        trials.sample_subjects = self.stored_reading().sample_subjects
        trials.left_out["filtered"] += self.pairs_left_out
        return trials

    def listed_pairs(self) -> tuple[Integers, Integers] | None:
        """The samples of each trial of the key; ``None`` if it only lists the genuine ones."""
        key, roles = load_key(self.options, hints_of(self.options))
        columns = id_columns(key, roles)
        if self.id_column is None or len(columns) != 2:
            raise InputError(Text("With --key, the sample table needs a column of sample ids, and the key two."))
        if roles.label is None and len(roles.subjects) < 2:
            return None
        (own, *sides), names = encode(self.table.frame[self.id_column], *(key.frame[column] for column in columns))
        row_of = np.full(len(names) + 1, -1)
        row_of[own] = np.arange(len(own))
        for column, codes in zip(columns, sides, strict=True):
            if (absent := row_of[codes] < 0).any():
                at = int(absent.argmax())
                raise key.error(
                    at, column, Text("{id:q} is not in {other}.", id=key.text(column)[at], other=self.table.name)
                )
        return row_of[sides[0]], row_of[sides[1]]

    def searches(self) -> tuple[Searches, int, Integers, Table]:
        """Each probe against the gallery; with no roles, each sample against all the others."""
        whole_gallery = Text("each probe is searched in the whole gallery, so no pairs can be picked.")
        refuse(self.options.given().keys() & {"key"}, whole_gallery)
        refuse(["where"] if self.pair_conditions else [], whole_gallery)
        split, euclidean = self.references, self.kernel.euclidean
        gallery, start = slice(0, split), split or 0
        probes = np.arange(start, len(self.owners))[~self.failed[start:] | (self.options.missing != "drop")]

        def search(rows: Integers) -> tuple[int, Searches]:
            levels = self.kernel.scores(rows, gallery)
            mates = self.owners[rows]
            if split is None:
                levels[np.arange(len(rows)), rows] = np.nan
                mates = np.where(np.bincount(self.owners)[mates] > 1, mates, -1)
            return int(rows[0]), Searches.of_matrix(0 - levels if euclidean else levels, self.owners[gallery], mates)

        at_once = (self.options.block_size or _SEARCHED_AT_ONCE) // len(self.owners[gallery])
        tasks = np.array_split(probes, math.ceil(len(probes) / np.clip(at_once, 1, _PROBES_AT_ONCE)))
        parts = [part for _, part in sorted(run_tasks(search, tasks), key=lambda done: done[0])]
        return (
            Searches.joined(parts),
            len(np.unique(self.owners[gallery])),
            self.owners[probes],
            self.table.take(probes),
        )
