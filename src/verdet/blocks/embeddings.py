"""Vectors and their sample table, as trials."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from verdet.blocks.kernels import Kernel, TorchKernel, check_device
from verdet.blocks.running import connect, run_tasks
from verdet.blocks.source import BlockSource
from verdet.blocks.tiles import Selection, Tiles, joined_pairs
from verdet.blocks.vectors import load_vectors
from verdet.curve import ClassTrials, Floats, Integers, Mask
from verdet.curve.searches import Searches
from verdet.messages import InputError, Text
from verdet.options import Deciding, Reading, Vectors, build
from verdet.options.values import refuse_unknown
from verdet.sources import Source
from verdet.trials import Table, Trials
from verdet.trials.assembly import hints_of
from verdet.trials.coding import encode
from verdet.trials.filters import nothing_left, parse_condition, rows_meeting
from verdet.trials.keys import id_columns, load_key
from verdet.trials.metadata import describe_samples, load_descriptions, spread
from verdet.trials.table import BLANK, ROW
from verdet.trials.vocabulary import plain_label
from verdet.uncertainty.clusters import Design

PAIRS_IN_MEMORY = 3_000_000
MAX_SAMPLES_OF_SUBJECT = 10_000
MAX_CLASSES = 300
_FEW_NUMBERS = 12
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
_APPLY = {
    "subject",
    "subject_pattern",
    "columns",
    "where",
    "missing",
    "encoding",
    "separator",
    "sheet",
    "key",
    "key_columns",
    "positive",
    "negative",
    "label",
}


def _prepared(vectors: Any, order: Integers, metric: str, centre: Any = None) -> Floats:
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


class Embeddings:
    """Samples in the order of their tiles."""

    def __init__(self, given: Any, options: Vectors, reading: Reading) -> None:
        refuse_unknown(dict.fromkeys(reading.given().keys() - _APPLY))
        vectors, source = load_vectors(given, "embeddings")
        table = load_descriptions(options.samples, hints_of(reading), "samples")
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
        self.options, self.reading, self.name, self.sources = (options, reading, source.name, (source, *table.sources))
        table, self.id_column, self.subject_column = describe_samples(
            table, reading, None, needs_subjects=reading.key is None
        )
        ids = np.arange(len(table)) if self.id_column is None else table.distinct_ids(self.id_column)
        ([owners], self.subject_names) = (
            table.ids(self.subject_column)
            if self.subject_column
            else ([np.zeros(len(table), np.int32)], pl.Series([""]))
        )
        roles = self._roles(table)
        order = np.lexsort((ids, owners, np.zeros(len(table)) if roles is None else roles))
        self.table, self.owners = table.take(order), owners[order]
        self.references = None if roles is None else int(np.count_nonzero(roles == 0))
        # Distances are worked out from products, which lose digits far from the origin.
        head = np.nan_to_num(np.asarray(vectors[order[:: 1 + len(order) // 1000]], np.float64), posinf=0, neginf=0)
        self.centre = np.median(head, 0) if options.metric == "euclidean" else None
        self.vectors = _prepared(vectors, order, options.metric, self.centre)
        self.failed = np.isnan(self.vectors[:, 0])
        if self.failed.any() and reading.missing is None:
            problem = Text(
                "its vector is zero or not finite, as for {n:sample|samples} in all. Say what that means: --missing "
                "reject counts their trials as {rejected}; --missing drop leaves them out.",
                n=self.failed.sum(),
            )
            raise self.table.error(int(self.failed.argmax()), self.table.columns[0], problem, "missing-scores")
        self.kernel = Kernel(self.vectors, options.metric == "euclidean")

    def _roles(self, table: Table) -> Integers | None:
        """0 for a reference and 1 for a probe, if a column named role says so."""
        if (column := table.match("role") or table.match("角色")) is None:
            return None
        codes, names = table.groups([column])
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
        size = len(self.owners)
        return size * (size - 1) // 2 if self.references is None else self.references * (size - self.references)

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
            own = {self.id_column: "", self.subject_column: "_subject"}.get(name, f"_{name}")
            if sided:
                columns |= {f"reference{own}": spread(cells, references), f"probe{own}": spread(cells, probes)}
            [codes], values = encode(cells)
            measured = len(values) > _FEW_NUMBERS and self.table.is_numeric(name)
            if own == f"_{name}" and len(values) <= MAX_CLASSES and not measured and name not in ("score", "label"):
                names, codes = [*values, BLANK], codes % (len(values) + 1)
                both = pl.Series([a if a == b else "+".join(sorted((a, b))) for a in names for b in names])
                columns[name] = both.cast(pl.Enum(both.unique().sort())).gather(
                    codes[references] * len(names) + codes[probes]
                )
        return columns

    def as_trials(
        self, scores: Floats, references: Integers, probes: Integers, keywords: dict[str, Any], key: Any = None
    ) -> Trials:
        columns = self.pair_columns(references, probes, sided=True) | {"score": pl.Series(scores)}
        table = replace(Table.of_frame(pl.DataFrame(columns), self.name), sources=self.sources)
        own = {
            name: getattr(self.reading, name)
            for name in ("where", "missing", *(("key", "key_columns", "positive", "negative", "label") if key else ()))
        }
        sides = (
            {"reference_subject": "reference_subject", "probe_subject": "probe_subject"} if self.subject_column else {}
        )
        ids = {"reference": "reference", "probe": "probe"} if self.id_column else {}
        return Trials(table, score="score", **sides, **ids, **own, **keywords)

    def listed_pairs(self) -> tuple[Integers, Integers] | None:
        """The samples of each trial of the key; ``None`` if it only lists the genuine ones."""
        key, roles = load_key(self.reading, hints_of(self.reading))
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
        refuse_unknown(dict.fromkeys(self.reading.given().keys() & {"where", "key"}))
        split, euclidean = self.references, self.kernel.euclidean
        gallery, start = slice(0, split), split or 0
        probes = np.arange(start, len(self.owners))[~self.failed[start:] | (self.reading.missing != "drop")]

        def search(rows: Integers) -> tuple[int, Searches]:
            levels = self.kernel.scores(rows, gallery)
            mates = self.owners[rows]
            if split is None:
                levels[np.arange(len(rows)), rows] = np.nan
                mates = np.where(np.bincount(self.owners)[mates] > 1, mates, -1)
            return int(rows[0]), Searches.of_matrix(0 - levels if euclidean else levels, self.owners[gallery], mates)

        tasks = np.array_split(probes, -(-len(probes) // max(min(512, (1 << 25) // len(self.owners[gallery])), 1)))
        parts = [part for _, part in sorted(run_tasks(search, (), tasks), key=lambda done: done[0])]
        return (
            Searches.joined(parts),
            len(np.unique(self.owners[gallery])),
            self.owners[probes],
            self.table.take(probes),
        )


class AllPairs(BlockSource):
    selection: Selection
    reader: Tiles

    def __init__(
        self, embeddings: Embeddings, tiles: Tiles, deciding: dict[str, Any], subject_names: pl.Series
    ) -> None:
        options = embeddings.options
        self.embeddings, self.reader, self.deciding, self.subject_names = (embeddings, tiles, deciding, subject_names)
        self.name, self.sources, self.scheduler = embeddings.name, embeddings.sources, options.scheduler
        self.tail, self.uses_threads = (None if options.tail is None else float(options.tail), options.device is None)
        self.usable: Mask = ~np.isnan(tiles.kernel.vectors[:, 0])
        roles = (np.arange(len(tiles.owners)) >= (tiles.references or len(tiles.owners))).astype(np.int32)
        self.selection = Selection(
            roles, np.array([[True]] if tiles.one_set else [[False, True], [False, False]]), tiles.owners, tiles.one_set
        )
        self.left_out = {}

    def narrowed(self, selection: Selection) -> AllPairs:
        other = copy.copy(self)
        vars(other).pop("_design", None)
        other.selection = selection
        return other

    def _kinds(self, columns: Sequence[str], extra: Mask | None = None) -> tuple[Selection, Table]:
        """The same pairs with classes fine enough for these columns, and a row for each pair of classes."""
        table, old = self.embeddings.table, self.selection
        own = [name for name in table.columns if {name, f"reference_{name}", f"probe_{name}"} & set(columns)]
        keys = np.column_stack(
            [old.classes, *(encode(table.frame[name])[0][0] for name in own), *([] if extra is None else [extra])]
        )
        _, examples, classes = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        if len(examples) > MAX_CLASSES:
            raise InputError(
                Text(
                    "{columns:list} makes over {limit} kinds of sample, the limit for pairs in blocks.",
                    columns=own,
                    limit=MAX_CLASSES,
                )
            )
        references, probes = examples.repeat(len(examples)), np.tile(examples, len(examples))
        selection = Selection(
            classes.ravel(), old.admits(references, probes).reshape(len(examples), -1), old.owners, old.one_set
        )
        frame = pl.DataFrame(
            self.embeddings.pair_columns(references, probes, sided=not old.one_set, among=own) | {ROW: references}
        )
        return selection, Table(frame, table.name, frame.columns)

    def column(self, wanted: str, keyword: str) -> str:
        embeddings = self.embeddings
        among = [
            name for name in embeddings.table.columns if name not in (embeddings.id_column, embeddings.subject_column)
        ]
        none = np.zeros(0, np.int64)
        return Table.of_frame(
            pl.DataFrame(embeddings.pair_columns(none, none, sided=not self.reader.one_set, among=among)),
            embeddings.table.name,
        ).find(wanted, keyword)

    def filtered(self, conditions: tuple[str, ...]) -> AllPairs:
        selection, kinds = self._kinds(
            [self.column(parse_condition(condition)[0], "where") for condition in conditions]
        )
        allowed = selection.allowed & rows_meeting(kinds, conditions).reshape(selection.allowed.shape)
        if not allowed.any():
            raise nothing_left(self.name, conditions)
        return self.narrowed(replace(selection, allowed=allowed))

    def without_failed(self) -> AllPairs:
        selection, _ = self._kinds([], self.usable)
        sound = np.bincount(selection.classes, self.usable) > 0
        other = self.narrowed(replace(selection, allowed=selection.allowed & sound & sound[:, None]))
        other.left_out = {"genuine": int(np.isnan(self.genuine().levels).sum()), "impostor": self.impostors()[1]}
        return other

    def split(self, columns: Sequence[str]) -> dict[str, BlockSource]:
        selection, kinds = self._kinds(columns)
        codes, names = kinds.groups(columns)
        parts = {
            name: self.narrowed(
                replace(selection, allowed=selection.allowed & (codes == code).reshape(selection.allowed.shape))
            )
            for code, name in enumerate(names)
        }
        return {name: part for name, part in parts.items() if part.impostors()[0] or len(part.genuine().levels)}

    def genuine(self) -> ClassTrials:
        scores, references, probes = self.reader.genuine
        chosen = self.selection.admits(references, probes)
        return ClassTrials(scores[chosen], self.reader.owners[references[chosen]])

    @cached_property
    def _design(self) -> tuple[Design, Floats]:
        design = self.selection.design()
        return design, design.subject_sizes - (
            design if self.usable.all() else self.selection.design(self.usable)
        ).subject_sizes

    def design(self) -> tuple[Design, Floats]:
        return self._design

    def impostors(self) -> tuple[int, int]:
        return round(self._design[0].total), round(self._design[1].sum() / 2)

    def pilot(self) -> Floats:
        scores, references, probes = self.reader.pilot
        return scores[self.selection.admits(references, probes)]

    def tasks(self) -> list[Any]:
        return self.reader.tasks()

    def digest(self) -> str:
        return self.embeddings.digest(len(self.genuine().levels) + self.impostors()[0])

    def described(self) -> dict[str, Any]:
        return {"score": [self.embeddings.options.metric], "subject": self.embeddings.subject_column}


def _tiles(embeddings: Embeddings, vectors: Floats, owners: Integers, references: int | None) -> Tiles:
    options, euclidean = embeddings.options, embeddings.kernel.euclidean
    if np.bincount(owners).max() > MAX_SAMPLES_OF_SUBJECT:
        raise InputError(
            Text(
                "A subject has over {limit:n} samples, the limit. Check the subject column.",
                limit=MAX_SAMPLES_OF_SUBJECT,
            )
        )
    kernel = (
        Kernel(vectors, euclidean)
        if options.device is None
        else TorchKernel(vectors, euclidean, options.device, options.tail is not None)
    )
    return Tiles(kernel, owners, references)


def _distractors(embeddings: Embeddings) -> tuple[AllPairs, Source]:
    """Every probe against every outside vector, each of which counts as a subject of its own."""
    outside, source = load_vectors(embeddings.options.distractors, "distractors")
    if outside.shape[1] != embeddings.vectors.shape[1]:
        sizes = [embeddings.vectors.shape[1], outside.shape[1]]
        raise InputError(
            Text(
                "The vectors in {file} have mixed dimensions: {sizes:list}.",
                file=f"{embeddings.name}, {source.name}",
                sizes=sizes,
            )
        )
    outside = _prepared(outside, np.arange(len(outside)), embeddings.options.metric, embeddings.centre)
    if np.isnan(outside[:, 0]).any():
        raise InputError(Text("{file} has vectors that are zero or not finite. Remove them.", file=source.name))
    probes = np.arange(embeddings.references or 0, len(embeddings.owners))
    probes = probes[~embeddings.failed[probes] | (embeddings.reading.missing != "drop")]
    people = len(embeddings.subject_names)
    owners = np.concatenate([people + np.arange(len(outside), dtype=np.int32), embeddings.owners[probes]])
    tiles = _tiles(embeddings, np.concatenate([outside, embeddings.vectors[probes]]), owners, len(outside))
    pairs = AllPairs(embeddings, tiles, {}, embeddings.subject_names.extend_constant("", len(outside)))
    pairs.tail = None
    return pairs, source


def read_embeddings(given: Any, options: Vectors, keywords: dict[str, Any]) -> Trials | AllPairs:
    """Pairs that fit in memory become ordinary trials; the rest are counted in blocks."""
    keywords = dict(keywords)
    reading, deciding = build(Reading, keywords), build(Deciding, keywords).given()
    refuse_unknown(keywords)
    if options.device is not None:
        check_device(options.device)
    if options.scheduler is not None:
        with ExitStack() as cleanup:
            connect(options.scheduler, cleanup)
    embeddings = Embeddings(given, options, reading)
    deciding |= {"distance": True} if options.metric == "euclidean" else {}
    in_blocks = any(value is not None for value in (options.tail, options.device, options.scheduler))
    listed = embeddings.listed_pairs() if reading.key is not None else None
    data: Trials | AllPairs
    if reading.key is not None and (in_blocks or listed is None):
        raise InputError(Text("With embeddings, a --key needs labels, and takes no --tail, --device or --scheduler."))
    if listed is not None:
        data = embeddings.as_trials(embeddings.kernel.pair_scores(*listed), *listed, deciding, reading.key)
    elif not in_blocks and embeddings.pair_count <= (options.block_size or PAIRS_IN_MEMORY):
        tiles = _tiles(embeddings, embeddings.vectors, embeddings.owners, embeddings.references)
        data = embeddings.as_trials(*joined_pairs([tiles.genuine, tiles.impostors()]), deciding)
    else:
        data = AllPairs(
            embeddings,
            _tiles(embeddings, embeddings.vectors, embeddings.owners, embeddings.references),
            deciding,
            embeddings.subject_names,
        )
        data = data.filtered(reading.where) if reading.where else data
        data = data.without_failed() if reading.missing == "drop" and embeddings.failed.any() else data
    if isinstance(data, Trials) and listed is None:
        data.vector_digest = embeddings.digest(len(data))
    if options.distractors is not None:
        data.distractors, source = _distractors(embeddings)
        if isinstance(data, Trials):
            data.table = replace(data.table, sources=(*data.sources, source))
        else:
            data.sources = (*data.sources, source)
    return data
