"""The trials that a key lists, scored from embeddings."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from verdet.arrays import Floats, Integers
from verdet.embeddings.embeddings import Embeddings
from verdet.embeddings.kernels import Kernel
from verdet.embeddings.reading import OF_A_KEY, Read
from verdet.embeddings.samples import SampleSet
from verdet.io.coding import WHOLE_ID, recoded, rows_by_code
from verdet.io.table import ROW, Table
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.parallel import WORTH_THREADS, in_threads
from verdet.streaming.running import run_tasks
from verdet.trials import Trials
from verdet.trials.assembly import hints_of
from verdet.trials.joins.columns import id_columns, require_one_label
from verdet.trials.joins.keys import load_key
from verdet.trials.protocols import lfw
from verdet.trials.roles import Roles
from verdet.trials.samples import describe_samples
from verdet.trials.trials import Listed

# A pair costs about as much by itself as this many do in a matrix product.
_PAIRS_IN_A_PRODUCT = 24
_BAND_SCORES, _LEAST_BAND, _MOST_BANDS = 1 << 22, 128, 2**16 - 1
_PAIRS_IN_TASK = 1 << 16


class Pairs(NamedTuple):
    samples: SampleSet
    references: Integers
    probes: Integers
    columns: list[str]
    """Those of the key that name them."""


def _distinct(rows: Integers, count: int) -> tuple[Integers, Integers]:
    """The rows that occur, and for each of all ``count`` its place among those."""
    used = np.zeros(count, bool)
    used[rows] = True
    return used.nonzero()[0], used.cumsum(dtype=np.int32) - 1


def listed_scores(kernel: Kernel, references: Integers, probes: Integers) -> Floats:
    """Pair by pair; or where they fill much of a reference-by-probe block, by matrix products."""
    if len(references) < WORTH_THREADS:
        return kernel.pair_scores(references, probes)
    scores, count = np.empty(len(references), np.float32), len(kernel.samples.squares)
    (rows, row_of), (columns, column_of) = in_threads(
        lambda side: _distinct(side, count), (references, probes), len(scores)
    )
    if len(rows) * len(columns) > _PAIRS_IN_A_PRODUCT * len(scores):

        def one_by_one(some: slice) -> None:
            scores[some] = kernel.pair_scores(references[some], probes[some])

        list(run_tasks(one_by_one, [slice(at, at + _PAIRS_IN_TASK) for at in range(0, len(scores), _PAIRS_IN_TASK)]))
        return scores
    height = max(_BAND_SCORES // len(columns), _LEAST_BAND, 1 + len(rows) // _MOST_BANDS)
    across, offsets = kernel.samples.take(columns), (row_of % height).astype(np.int64) * len(columns)
    bands = rows_by_code(recoded((row_of // height).astype(np.uint16), references), -(-len(rows) // height))

    def by_product(band: int) -> None:
        tile, own = kernel.tile(kernel.samples.take(rows[band * height : (band + 1) * height]), across), bands[band]
        scores[own] = tile.take(offsets.take(references.take(own)) + column_of.take(probes.take(own)))

    list(run_tasks(by_product, range(len(bands))))
    return scores


def _interleaved(samples: SampleSet, key: Table, roles: Roles, options: Options) -> Pairs:
    if len(samples) != 2 * len(key):
        raise InputError(
            Text(
                "--interleaved needs two vectors for each trial, but {file} has {n:n} and {key} has {m:n} trials.",
                file=samples.name,
                n=len(samples),
                key=key.name,
                m=len(key),
            )
        )
    references, named = np.arange(0, len(samples), 2), id_columns(key, roles)
    named = named if len(named) == 2 and named != roles.subjects else []
    if named:
        ids = pl.concat([key.text(column) for column in named]).gather(np.arange(len(samples)).reshape(2, -1).T.ravel())
        column = samples.id_column or "sample"
        samples = replace(samples, table=samples.table.with_columns({column: ids}), id_column=column)
    if options.subject_pattern is not None:
        table, _, subject = describe_samples(samples.table, options, samples.id_column)
        samples = replace(samples, table=table, subject_column=subject)
    return Pairs(samples, references, references + 1, named)


def _id_columns(samples: SampleSet, key: Table, roles: Roles) -> list[str]:
    columns = id_columns(key, roles)
    if len(columns) > 2 and samples.id_column is not None:
        found = [np.unique(samples.find(key.frame[column].head(1000))) for column in columns]
        columns = [column for column, places in zip(columns, found, strict=True) if places.max() >= 0]
    if len(columns) != 2:
        problem = Text(
            "{file} needs two columns of sample ids. Name them with --key-columns; or if vectors 2k and 2k + 1 are "
            "its trial k, give --interleaved.",
            file=key.name,
        )
        raise InputError(problem)
    return columns


def _named(samples: SampleSet, key: Table, roles: Roles, options: Options) -> Pairs:
    """The samples that the key names, and no others."""
    columns = _id_columns(samples, key, roles)
    if roles.label is not None:
        require_one_label(key, columns, roles.label)
    if lfw.is_pairs_file(key) and samples.id_column is not None:
        table = samples.table.with_columns({samples.id_column: lfw.as_listed(samples.table.text(samples.id_column))})
        table.distinct_ids(samples.id_column)
        samples = replace(samples, table=table)
    sides = in_threads(key.ids, columns, len(key))
    samples, places = samples.including(key, [ids for _, ids in sides], options)
    used, place_of = _distinct(np.concatenate(places), len(samples))
    references, probes = (recoded(place_of[own], codes) for own, ([codes], _) in zip(places, sides, strict=True))
    return Pairs(replace(samples.take(used), left_out={}), references, probes, columns)


def _own_members(pairs: Pairs) -> int:
    """How many trials set a template against one of its own samples."""
    samples = pairs.samples
    if samples.members is None or samples.templates in (0, len(samples)):
        return 0
    templates, own = (
        samples.take(np.arange(samples.templates)),
        samples.take(np.arange(samples.templates, len(samples))),
    )
    first, second = templates.find(samples.members["template"]), own.find(samples.members["sample"])
    members = (first * len(samples) + second + samples.templates)[(first >= 0) & (second >= 0)]
    low, high = np.minimum(pairs.references, pairs.probes), np.maximum(pairs.references, pairs.probes)
    return int(np.isin(low.astype(np.int64) * len(samples) + high, members).sum()) if len(members) else 0


def listed_trials(read: Read) -> tuple[Trials, Embeddings]:
    samples, options = read.samples, read.options
    ids = samples.table.text(samples.id_column) if samples.id_column else None
    hints = replace(hints_of(options), has_whole_ids=ids is not None and bool(ids.str.contains(WHOLE_ID).all()))
    key, roles = load_key(options, hints)
    if roles.label is None and len(roles.subjects) < 2:
        raise InputError(Text("With embeddings, a --key needs labels."))
    pairs = (_interleaved if options.interleaved else _named)(samples, key, roles, options)
    embeddings = Embeddings(read._replace(samples=replace(pairs.samples, sources=(*samples.sources, *key.sources))))
    place_of = embeddings.order.argsort().astype(np.int32)
    references, probes = recoded(place_of, pairs.references), recoded(place_of, pairs.probes)
    table = embeddings.pair_table(listed_scores(embeddings.kernel, references, probes), references, probes)
    # The key is the protocol: where both have a column, the key's counts.
    names = {column: f"key_{column}" for column in key.columns if key.header is None or column == "score"}
    names |= {roles.label: "label"} if roles.label and key.header is None else {}
    dropped = [column for column in pairs.columns if column not in roles.subjects]
    lent = replace(key, frame=key.frame.drop(dropped)).renamed(
        {old: new for old, new in names.items() if old not in dropped}
    )
    frame = table.frame.drop(*lent.frame.columns, strict=False).hstack(lent.frame)
    table = replace(table, frame=frame, header=frame.columns, key=(lent, frame[ROW]))
    reading = {keyword: value for keyword, value in options.given().items() if keyword in OF_A_KEY[2:]}
    trials = embeddings.as_trials(table, Listed, **reading | {"label": names.get(roles.label or "", roles.label)})
    trials.options, trials.folds = trials.options.replace(key=options.key), lfw.fold_column(key)
    if selves := _own_members(pairs):
        trials.left_out["selves_kept"] = trials.left_out.get("selves_kept", 0) + selves
    return trials, embeddings
