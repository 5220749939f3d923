"""The trials that a key lists, scored from embeddings."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from verdet.arrays import Floats, Integers, occurring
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


class Named(NamedTuple):
    """One side of the trials. Each trial has a code, and each code the place of a sample."""

    codes: Integers
    places: Integers


class Pairs(NamedTuple):
    samples: SampleSet
    sides: list[Named]
    columns: list[str]
    """Those of the key that name them."""


def _distinct(rows: Integers, count: int) -> tuple[Integers, Integers]:
    """The rows that occur, and for each of all ``count`` its place among those."""
    used = occurring(rows, count)
    return used.nonzero()[0], used.cumsum(dtype=np.int32) - 1


def _coded(key: Table, column: str) -> tuple[Integers, Integers, pl.Series]:
    """A code for each trial, the codes that occur, and their ids. Small whole numbers are their own codes."""
    cells = key.frame[column]
    if cells.dtype.is_integer() and not cells.has_nulls():
        codes = cells.to_numpy()
        if codes.min() >= 0 and (most := int(codes.max())) < len(codes):
            used = occurring(codes, most + 1).nonzero()[0]
            return codes, used, pl.Series(used).cast(pl.String)
    [codes], ids = key.ids(column)
    return codes, np.arange(len(ids)), ids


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
    named = id_columns(key, roles)
    named = named if len(named) == 2 and named != roles.subjects else []
    if named:
        ids = pl.concat([key.text(column) for column in named]).gather(np.arange(len(samples)).reshape(2, -1).T.ravel())
        column = samples.id_column or "sample"
        own = samples.table.text(column) if samples.id_column else ids
        if own.is_in(ids.implode()).any() and (differs := own != ids).any():
            problem = Text(
                "By --interleaved, vector {n:n} is {id:q}, but its own id is {own:q}. Leave the option out, and the "
                "ids join them.",
                n=(first := int(differs.arg_max() or 0)) + 1,
                id=ids[first],
                own=own[first],
            )
            raise InputError(problem)
        samples = replace(samples, table=samples.table.with_columns({column: ids}), id_column=column)
    if options.subject_pattern is not None:
        table, _, subject = describe_samples(samples.table, options, samples.id_column)
        samples = replace(samples, table=table, subject_column=subject)
    return Pairs(samples, [Named(np.arange(len(key)), np.arange(side, len(samples), 2)) for side in (0, 1)], named)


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
    coded = in_threads(lambda column: _coded(key, column), columns, len(key))
    samples, places = samples.including(key, [ids for *_, ids in coded], options)
    used, place_of = _distinct(np.concatenate(places), len(samples))
    sides = [Named(codes, np.zeros(occur[-1] + 1, np.int32)) for codes, occur, _ in coded]
    for side, (_, occur, _), own in zip(sides, coded, places, strict=True):
        side.places[occur] = place_of[own]
    return Pairs(replace(samples.take(used), left_out={}), sides, columns)


def _own_members(samples: SampleSet, sides: list[Named]) -> int:
    """How many trials set a template against one of its own samples."""
    if samples.members is None or samples.templates in (0, len(samples)):
        return 0
    templates, own = (
        samples.take(np.arange(samples.templates)),
        samples.take(np.arange(samples.templates, len(samples))),
    )
    first, second = templates.find(samples.members["template"]), own.find(samples.members["sample"])
    members = (first * len(samples) + second + samples.templates)[(first >= 0) & (second >= 0)]
    if not len(members):
        return 0
    low, high = np.sort([side.places[side.codes] for side in sides], 0)
    return int(np.isin(low.astype(np.int64) * len(samples) + high, members).sum())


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
    references, probes = (recoded(place_of[side.places], side.codes) for side in pairs.sides)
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
    if selves := _own_members(pairs.samples, pairs.sides):
        trials.left_out["selves_kept"] = trials.left_out.get("selves_kept", 0) + selves
    return trials, embeddings
