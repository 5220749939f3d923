"""Pooling samples into templates, or speaker models."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from verdet.arrays import Floats, Integers, cumulative, run_starts
from verdet.embeddings.ids import KnownIds, other_row_count
from verdet.embeddings.samples import SampleSet
from verdet.io.coding import as_text, encode, hashed
from verdet.io.formats import load_table
from verdet.io.header import Hints
from verdet.io.spelling import plain_name
from verdet.io.table import ROW, Table
from verdet.io.text.words import first_words, words_by_line
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.trials.reading import read_amounts
from verdet.trials.roles import usual_column

_TEMPLATE_NAMES = frozenset(["template", "templateid", "tid", "model", "modelid", "enrollid", "模板", "模板id"])
_MEDIA_NAMES = frozenset(["media", "mediaid", "medium", "mid", "sightingid", "媒体", "媒体id"])
_SAMPLES_AT_ONCE = 1024
_MIXED = "(mixed)"


class Membership(NamedTuple):
    """A table with a row for each sample of each template."""

    table: Table
    sample: str | None
    template: str
    media: str | None


def _empty_template(name: str, row: int, template: str) -> InputError:
    problem = Text("{file}, row {row}: the template {id:q} is empty.", file=name, row=row, id=template)
    return InputError(problem)


def _by_template(known: KnownIds, hints: Hints, data: bytes, name: str) -> Table | None:
    """Kaldi's spk2utt: a template, and then its samples. ``None`` if the first words are the samples."""
    head = first_words(data)
    if not head or all(hints.knows(word) for word in head[0][:2]):
        return None
    firsts, others = (
        pl.Series([word for words in head for word in words[part]], dtype=pl.String)
        for part in (slice(1), slice(1, None))
    )
    as_first, as_others = (len(np.unique((rows := known.find(ids))[rows >= 0])) for ids in (firsts, others))
    are_ragged = len(set(map(len, head))) > 1 and b"," not in data[:4096]
    if as_first == firsts.n_unique() and as_others == others.n_unique() and not are_ragged and len(head[0]) <= 3:
        if (len(firsts) == as_first) == (len(others) == as_others) and as_others > 1:
            problem = Text(
                "Either column of {file} could be the samples. Give it a header, such as 'sample template'.", file=name
            )
            raise InputError(problem)
        return None if len(firsts) == as_first else _exploded(data, name)
    return _exploded(data, name) if as_others > as_first or (are_ragged and not as_first) else None


def _exploded(data: bytes, name: str) -> Table:
    lines = words_by_line(data)
    for row, words in lines.filter(pl.col("words").list.len() == 1).iter_rows():
        raise _empty_template(name, row, words[0])
    frame = lines.select(ROW, sample=pl.col("words").list.slice(1), template=pl.col("words").list.first())
    return Table(frame.explode("sample").select("sample", "template", ROW), name, ["sample", "template"])


def _of_lists(given: dict[object, object]) -> dict[str, list[object]]:
    """A dict of each template's samples, as two columns."""
    pairs = []
    for place, (template, samples) in enumerate(given.items(), 1):
        own = list(samples) if isinstance(samples, Iterable) and not isinstance(samples, str) else [samples]
        if not own:
            raise _empty_template("templates", place, str(template))
        pairs += [(sample, template) for sample in own]
    return {"sample": [sample for sample, _ in pairs], "template": [template for _, template in pairs]}


def read_membership(options: Options, hints: Hints, known: KnownIds | None) -> Membership:
    """``known`` are the ids of the samples, if they have any."""
    hints = replace(hints, columns=None, sheet=None, names=hints.names | _TEMPLATE_NAMES | _MEDIA_NAMES)
    given = options.templates
    if isinstance(given, dict) and not _TEMPLATE_NAMES & {plain_name(str(key)) for key in given}:
        given = _of_lists(given)
    layout = None if known is None else partial(_by_template, known, hints)
    table = load_table(given, replace(hints, own_layout=layout), "templates").without_row_counters(2)
    weight = None if options.template_weight is None else table.match(options.template_weight)

    def named(names: frozenset[str]) -> str | None:
        return next((column for column in table.columns if plain_name(column) in names), None)

    if (template := named(_TEMPLATE_NAMES)) is not None:
        media = named(_MEDIA_NAMES)
        others = [column for column in table.columns if column not in (template, media, weight)]
        sample = usual_column(table, "sample", set()) or (others[0] if others and known is not None else None)
        return Membership(table, sample, template, media)
    if len(table.columns) < 2:
        problem = Text(
            "{file} must have the rows 'sample template [media]', or 'template sample sample ...'.", file=table.name
        )
        raise InputError(problem)
    sample, template, *others = table.columns
    if (
        known is not None
        and (known.find(table.frame[sample]) < 0).all()
        and (known.find(table.frame[template]) >= 0).any()
    ):
        sample, template = template, sample
    by_place = others[0] if others and table.header is None and others[0] != weight else None
    return Membership(table, sample, template, named(_MEDIA_NAMES) or by_place)


def with_ids_of(samples: SampleSet, membership: Membership) -> SampleSet:
    """A column that holds the names of the templates' samples is that of the ids, whatever it is called."""
    if membership.sample is not None and not membership.table.is_numeric(membership.sample):
        for column in samples.table.columns:
            ids = samples.table.text(column)
            if ids.n_unique() == len(ids) and membership.table.text(membership.sample).is_in(ids.implode()).all():
                return replace(samples, id_column=column)
    return samples


class _Pools:
    """A template is the sum over its media of each medium's mean; with no media, the mean of its samples."""

    def __init__(
        self, samples: SampleSet, places: Integers, templates: Integers, media: Integers, weights: Floats, lenient: bool
    ) -> None:
        """The members come in order of template and medium. A ``lenient`` pool does without those that failed."""
        self.samples, self.places, self.weights, self.lenient = samples, places, weights, lenient
        self.edges = cumulative(np.bincount(templates))
        self.media = np.cumsum(np.append(False, (np.diff(templates) != 0) | (np.diff(media) != 0)))

    def read(self, rows: Integers) -> Floats:
        """The templates' numbers come first, and then the samples' own rows."""
        count, block = len(self.edges) - 1, np.empty((len(rows), self.samples.width), np.float32)
        pooled = (rows >= 0) & (rows < count)
        block[~pooled] = self.samples.read(np.maximum(rows[~pooled] - count, -1))
        # A few at a time, so that their samples stay in the cache.
        sizes, targets = np.diff(self.edges)[rows[pooled]], pooled.nonzero()[0]
        for some in np.split(targets, run_starts(sizes.cumsum() // _SAMPLES_AT_ONCE)[1:]) if len(targets) else ():
            block[some] = self._pooled(rows[some])
        return block

    def _pooled(self, templates: Integers) -> Floats:
        from scipy.sparse import csr_array

        sizes = self.edges[templates + 1] - self.edges[templates]
        starts = cumulative(sizes)
        members = np.arange(starts[-1]) + (self.edges[templates] - starts[:-1]).repeat(sizes)
        vectors = self.samples.read(self.samples.rows[self.places[members]])
        usable = ~np.isnan(vectors[:, 0])
        if not usable.all() and not self.lenient:
            raise self.samples.failure_error(self._failed())
        vectors[~usable] = 0
        firsts = run_starts(self.media[members])
        in_medium = np.add.reduceat(usable, firsts, dtype=np.int64).repeat(np.diff(firsts, append=len(members)))
        shares = (self.weights[members] / np.maximum(in_medium, 1)).astype(vectors.dtype)
        sums = csr_array((shares, np.arange(len(members)), starts), (len(templates), len(members))) @ vectors
        sums[~np.logical_or.reduceat(usable, starts[:-1])] = np.nan
        return sums

    def _failed(self) -> Integers:
        places = np.unique(self.places)
        parts = np.array_split(places, 1 + len(places) // _SAMPLES_AT_ONCE)
        return places[np.concatenate([np.isnan(self.samples.read(self.samples.rows[part])[:, 0]) for part in parts])]


def _weights(samples: SampleSet, places: Integers, membership: Membership, wanted: str | None) -> Floats:
    """From the table of templates, if it has such a column, or else from that of the samples."""
    if wanted is None:
        return np.ones(len(places))
    table = membership.table
    column = table.match(wanted)
    if column is None or column in (membership.sample, membership.template):
        table, column = samples.table.take(places), samples.table.find(wanted, "template_weight")
    return read_amounts(table, column, whole=False)


def _described(members: Table, starts: Integers, subject: str | None, names: pl.Series) -> dict[str, pl.Series]:
    """A template has the value that its samples share; where they differ, their mean, or a word for that."""
    described, sizes = {}, np.diff(starts, append=len(members))
    for column in members.columns:
        if column.startswith("column_") and column != subject:
            continue
        cells, [codes] = members.frame[column], encode(members.frame[column])[0]
        differs = codes != codes[starts].repeat(sizes)
        own, mixed = cells.gather(starts), np.logical_or.reduceat(differs, starts)
        if mixed.any() and column == subject:
            problem = Text("the template {id:q} holds samples of several subjects.", id=names[int(mixed.argmax())])
            raise members.error(int(differs.argmax()), column, problem)
        if mixed.any() and members.is_numeric(column):
            own = pl.Series(np.add.reduceat(members.numbers(column), starts) / sizes)
        elif mixed.any():
            own = as_text(own).scatter(mixed.nonzero()[0], _MIXED)
        described[column] = own
    return described


def _members(samples: SampleSet, membership: Membership, options: Options, by_row: bool) -> tuple[SampleSet, Integers]:
    """The place of each row's sample."""
    table = membership.table
    if by_row or membership.sample is None:
        if len(table) != len(samples) or samples.left_out:
            raise other_row_count(samples.name, len(samples), table.name, len(table))
        return samples, np.arange(len(table))
    [codes], ids = table.ids(membership.sample)
    samples, [places] = samples.including(table, [ids], options)
    return samples, places[codes]


def with_templates(samples: SampleSet, membership: Membership, options: Options, *, by_row: bool) -> SampleSet:
    """The templates, and after them the samples."""
    samples, places = _members(samples, membership, options, by_row)
    table, id_column, subject = membership.table, samples.id_column or "sample", samples.subject_column
    [templates], names = table.ids(membership.template)
    media = np.zeros(len(table), np.int32) if membership.media is None else table.ids(membership.media)[0][0]
    weights = _weights(samples, places, membership, options.template_weight)
    if not (totals := np.bincount(templates, weights)).all():
        empty = int((totals[templates] == 0).argmax())
        raise _empty_template(table.name, table.row_number(empty), names[int(templates[empty])])
    # Sums of floats depend on their order, which must not be that of the rows.
    within = places if samples.id_column is None else hashed(samples.table.text(id_column))[places]
    order = np.lexsort((within, media, templates))
    table, places, templates, media = table.take(order), places[order], templates[order], media[order]
    if (twice := (np.diff(places) == 0) & (np.diff(templates) == 0)).any():
        problem = Text("this sample is in its template twice. Keep one row.")
        raise table.error(int(twice.argmax()) + 1, membership.sample or membership.template, problem)
    starts, taken = run_starts(templates), {*membership[1:], id_column}
    if subject is None:
        subject = usual_column(table, "subject", set())
    more = {
        name: table.frame[name] for name in table.columns if name not in taken and name not in samples.table.columns
    }
    members = samples.table.take(places).with_columns(more)
    members = replace(
        members, frame=members.frame.drop([name for name in taken if name and name != subject], strict=False)
    )
    frame = pl.DataFrame(
        {id_column: names} | _described(members, starts, subject, names) | {ROW: table.frame[ROW].gather(starts)}
    )
    rows, members_ids = np.arange(len(names)), None
    if samples.id_column is not None and not by_row:
        frame = pl.concat(
            [frame, samples.table.frame.select(pl.selectors.by_name(frame.columns, require_all=False))],
            how="diagonal_relaxed",
        )
        rows = np.append(rows, np.where(samples.rows < 0, -1, samples.rows + len(names)))
        members_ids = pl.DataFrame(
            {"template": names.gather(templates), "sample": samples.table.text(id_column).gather(places)}
        )
    return replace(
        samples,
        table=Table(
            frame,
            table.name if by_row else Text("{one} or {other}", one=table.name, other=samples.table.name),
            frame.columns,
        ),
        id_column=id_column,
        subject_column=subject,
        rows=rows,
        read=_Pools(samples, places, templates, media, weights[order], options.missing is not None).read,
        sources=tuple(dict.fromkeys((*samples.sources, *table.sources))),
        templates=len(names),
        members=members_ids,
    )
