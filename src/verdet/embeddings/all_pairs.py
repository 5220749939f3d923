"""The pairs of embeddings as trials: in memory if they fit, else as a source of blocks."""

from __future__ import annotations

import copy
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from verdet import limits
from verdet.arrays import Floats, Integers, Mask
from verdet.curve import ClassTrials
from verdet.embeddings.backend import require_width, unusable_vectors
from verdet.embeddings.devices import device_name, fastest_kernel, lacks_an_extra
from verdet.embeddings.embeddings import MAX_CLASSES, Embeddings
from verdet.embeddings.kernels import Side
from verdet.embeddings.listed import listed_trials
from verdet.embeddings.reading import read_samples, with_roles
from verdet.embeddings.tiles import Selection, Tiles, joined_pairs
from verdet.io.coding import encode
from verdet.io.sources import Source
from verdet.io.table import ROW, Table
from verdet.io.vectors import load_vectors
from verdet.limits import NeedsMemory, needs_memory, refuse_unless_it_fits
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import refuse
from verdet.streaming.running import check_scheduler
from verdet.streaming.source import StreamedSource
from verdet.trials import Trials
from verdet.trials.filters import nothing_left, parse_condition, rows_meeting
from verdet.trials.remembered import Remembered, StoredReading
from verdet.trials.review.exclusion import Exclusion
from verdet.uncertainty.clusters import Design

_LEAST_SIDE = 16
PAIRS_IN_MEMORY = 3_000_000
MAX_SAMPLES_OF_SUBJECT = 10_000
# What a study with steps or a bootstrap takes at its peak, and what each column of the sample table adds.
_STUDY_BYTES_PER_PAIR, _BYTES_PER_COLUMN = 150, 16

Pairs = TypeVar("Pairs", Trials, "AllPairs")


class AllPairs(StreamedSource):
    selection: Selection
    reader: Tiles
    subject_names: pl.Series
    has_light_tasks = True

    def __init__(self, embeddings: Embeddings, tiles: Tiles, subject_names: pl.Series) -> None:
        options = embeddings.options
        self.embeddings, self.reader, self.subject_names = embeddings, tiles, subject_names
        self.name, self.sources, self.scheduler = embeddings.name, embeddings.sources, options.scheduler
        self.tail, self.uses_threads = (None if options.tail is None else float(options.tail), options.device is None)
        self.usable: Mask = ~np.isnan(tiles.kernel.samples.squares)
        roles = (np.arange(len(tiles.owners)) >= (tiles.references or len(tiles.owners))).astype(np.int32)
        self.selection = Selection(
            roles, np.array([[True]] if tiles.one_set else [[False, True], [False, False]]), tiles.owners, tiles.one_set
        )
        self.left_out, self.given, self.metric = dict(embeddings.left_out), embeddings.given, options.metric

    @property
    def lacks_an_extra(self) -> bool:
        return self.scheduler is None and lacks_an_extra(self.reader.kernel, self.tail, self.embeddings.pair_count)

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
            raise NeedsMemory(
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
        columns = embeddings.pair_columns(none, none, sided=not self.reader.one_set, among=among)
        pairs = Table.of_frame(pl.DataFrame(columns), embeddings.table.name)
        if not pairs.match(wanted) and (own := embeddings.table.match(wanted)):
            raise InputError(
                Text(
                    "Column {column:q} is an id, a measurement, or has over {limit} values, so it cannot describe "
                    "pairs in blocks.",
                    column=own,
                    limit=MAX_CLASSES,
                )
            )
        if not pairs.match(wanted) and embeddings.table.match(re.sub("^(reference|probe)_", "", str(wanted))):
            # Only in a table does each pair of one set have a first and a second side.
            raise needs_memory(Text("Column {column:q}", column=wanted))
        return pairs.find(wanted, keyword)

    def filtered(self, conditions: tuple[str, ...]) -> AllPairs:
        selection, kinds = self._kinds(
            [self.column(parse_condition(condition)[0], "where") for condition in conditions]
        )
        allowed = selection.allowed & rows_meeting(kinds, conditions).reshape(selection.allowed.shape)
        if not allowed.any():
            raise nothing_left(self.name, conditions)
        return self.narrowed(replace(selection, allowed=allowed))

    def _among(self, samples: Mask) -> AllPairs:
        selection, _ = self._kinds([], samples)
        kept = np.bincount(selection.classes, samples) > 0
        return self.narrowed(replace(selection, allowed=selection.allowed & kept & kept[:, None]))

    def shrink_blocks(self) -> bool:
        self.reader.kernel.side //= 2
        vars(self.reader).pop("spans", None)
        return self.reader.kernel.side >= _LEAST_SIDE

    def sample_ids(self) -> list[pl.Series]:
        return [self.embeddings.table.frame[column] for column in filter(None, [self.embeddings.id_column])]

    def without(self, exclusion: Exclusion) -> AllPairs:
        table, columns = self.embeddings.table, (self.embeddings.id_column, self.embeddings.subject_column)
        return self._among(~exclusion.names(*(None if column is None else table.frame[column] for column in columns)))

    def without_failed(self) -> AllPairs:
        other = self._among(self.usable)
        other.left_out = self.left_out | {
            "genuine": int(np.isnan(self.genuine().levels).sum()),
            "impostor": self.impostors()[1],
        }
        return other

    def split(self, columns: Sequence[str]) -> dict[str, StreamedSource]:
        selection, kinds = self._kinds(columns)
        codes, names = kinds.groups(columns)
        limits.check_block_groups(columns, len(names))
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
        return self.embeddings.described()

    def in_memory(self, need: NeedsMemory) -> Trials:
        return _if_they_fit(self.embeddings, need)

    def has_the_pairs_of(self, other: StreamedSource) -> bool:
        if not isinstance(other, AllPairs) or "genuine" in self.left_out | other.left_out:
            return False
        ours, theirs = self.embeddings, other.embeddings
        return ours.references == theirs.references and ours.table.frame.drop(ROW).equals(theirs.table.frame.drop(ROW))

    def reading(self) -> StoredReading:
        return self.embeddings.stored_reading()


def _tiles(embeddings: Embeddings, samples: Side, owners: Integers, references: int | None) -> Tiles:
    options, euclidean = embeddings.options, embeddings.kernel.euclidean
    if np.bincount(owners).max() > MAX_SAMPLES_OF_SUBJECT:
        raise InputError(
            Text(
                "A subject has over {limit:n} samples, the limit. Check the subject column.",
                limit=MAX_SAMPLES_OF_SUBJECT,
            )
        )
    return Tiles(fastest_kernel(samples, euclidean, options, options.tail, embeddings.pair_count), owners, references)


def _distractors(embeddings: Embeddings) -> tuple[AllPairs, tuple[Source, ...]]:
    """Every probe against every outside vector, each of which counts as a subject of its own."""
    stored, scoring = load_vectors(embeddings.options.distractors, "distractors"), embeddings.scoring
    require_width(stored, embeddings.name, scoring.width)
    count, people = len(stored.matrix), len(embeddings.subject_names)
    outside = scoring.side(scoring.reader(stored), np.arange(count))
    if np.isnan(outside.squares).any():
        raise unusable_vectors(stored.name)
    probes = np.arange(embeddings.references or 0, len(embeddings.owners))
    probes = probes[~embeddings.failed[probes] | (embeddings.options.missing != "drop")]
    owners = np.concatenate([people + np.arange(count, dtype=np.int32), embeddings.owners[probes]])
    tiles = _tiles(embeddings, outside.followed_by(embeddings.kernel.samples.take(probes)), owners, count)
    pairs = AllPairs(embeddings, tiles, embeddings.subject_names.extend_constant("", count))
    pairs.tail = None
    return pairs, stored.sources


def _all_tiles(embeddings: Embeddings) -> Tiles:
    return _tiles(embeddings, embeddings.kernel.samples, embeddings.owners, embeddings.references)


def _all_in_memory(embeddings: Embeddings) -> Trials:
    tiles = _all_tiles(embeddings)
    trials = embeddings.as_trials(embeddings.pair_table(*joined_pairs([tiles.genuine, tiles.impostors()])))
    trials.vector_digest = embeddings.digest(len(trials))
    return trials


def _streamed(embeddings: Embeddings) -> AllPairs:
    pairs = AllPairs(embeddings, _all_tiles(embeddings), embeddings.subject_names)
    if embeddings.pair_conditions:
        pairs = pairs.filtered(embeddings.pair_conditions)
    return pairs.without_failed() if embeddings.options.missing == "drop" and embeddings.failed.any() else pairs


def _with_distractors(data: Pairs, embeddings: Embeddings) -> Pairs:
    if embeddings.options.distractors is not None:
        data.distractors, sources = _distractors(embeddings)
        for source in sources:
            data.add_source(source)
    return data


def refuse_too_many(embeddings: Embeddings, pairs: int, need: NeedsMemory) -> None:
    per_pair = _STUDY_BYTES_PER_PAIR + _BYTES_PER_COLUMN * len(embeddings.table.columns)
    refuse_unless_it_fits(need, embeddings.options, per_pair * pairs)


def _if_they_fit(embeddings: Embeddings, need: NeedsMemory) -> Trials:
    refuse_too_many(embeddings, embeddings.pair_count, need)
    return _with_distractors(_all_in_memory(embeddings), embeddings)


def read_embeddings(given: Any, options: Options, remembered: Remembered | None) -> Trials | AllPairs:
    """A few pairs become ordinary trials, and more are counted in blocks."""
    asks_for_blocks = options.given().keys() & {"tail", "device", "scheduler"}
    if options.key is not None:
        refuse(asks_for_blocks, Text("the trials of a --key are all scored in memory."))
    if options.device is not None:
        device_name(options.device, is_remote=options.scheduler is not None)
    check_scheduler(options.scheduler)
    read = read_samples(given, options, remembered)
    if options.key is not None:
        return _with_distractors(*listed_trials(read))
    embeddings = Embeddings(read._replace(samples=with_roles(read.samples, read.options)))
    if not asks_for_blocks and embeddings.pair_count <= (options.block_size or PAIRS_IN_MEMORY):
        return _with_distractors(_all_in_memory(embeddings), embeddings)
    try:
        return _with_distractors(_streamed(embeddings), embeddings)
    except NeedsMemory as need:
        return _if_they_fit(embeddings, need)
