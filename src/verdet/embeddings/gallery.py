"""1:N search among embeddings."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from verdet.arrays import Floats, Integers, Mask
from verdet.curve.searches import Searches
from verdet.embeddings.backend import require_width, unusable_vectors
from verdet.embeddings.embeddings import Embeddings
from verdet.embeddings.reading import Read, require_subjects, with_roles, without_pooled
from verdet.embeddings.samples import SampleSet
from verdet.io.table import Table
from verdet.io.vectors import StoredVectors
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import refuse
from verdet.streaming.running import run_tasks
from verdet.trials.assembly import hints_of
from verdet.trials.filters import nothing_left, parse_condition, rows_meeting
from verdet.trials.roles import usual_column
from verdet.trials.samples import load_descriptions

_SEARCHED_AT_ONCE, _PROBES_AT_ONCE = 1 << 25, 512
_DISTRACTORS_AT_ONCE, _PROBES_IN_TILE = 4096, 1024
_SIDES = ("reference", "probe")


def _listed(samples: SampleSet, given: Any, keyword: str, options: Options) -> tuple[SampleSet, Integers]:
    """The places of a list's samples or templates. They get the list's subjects, if they have none."""
    table = load_descriptions(given, replace(hints_of(options), columns=None, sheet=None), keyword)
    table = table.without_row_counters(1)
    named = (usual_column(table, role, set()) for role in (("reference", "probe") if samples.templates else ()))
    column = next(filter(None, named), None) or usual_column(table, "sample", set()) or table.columns[0]
    [codes], ids = table.ids(column)
    if keyword == "probes":
        samples.require_one_meaning(table, ids)
    samples, [places] = samples.including(table, [ids], options)
    if (places >= samples.templates).all():
        table.distinct_ids(column)  # A list of templates may have a row for each of their samples.
    samples = replace(samples, sources=(*samples.sources, *table.sources))
    subject = usual_column(table, "subject", {column})
    own = samples.subject_column
    if subject is not None and (own is None or samples.table.frame[own].gather(places).has_nulls()):
        cells = samples.table.text(own).clone() if own else pl.Series([None] * len(samples), dtype=pl.String)
        described = samples.table.with_columns({own or "subject": cells.scatter(places[codes], table.text(subject))})
        samples = replace(samples, table=described, subject_column=own or "subject")
    return samples, places


def _refuse_own_matches(samples: SampleSet, gallery: Integers, probes: Integers) -> None:
    ids = samples.table.text(samples.id_column or "")

    def held(places: Integers) -> pl.Series:
        if samples.members is None:
            return ids.gather(places)
        pooled = samples.members.filter(
            pl.col("template").is_in(ids.gather(places[places < samples.templates]).implode())
        )
        return pl.concat([pooled["sample"], ids.gather(places[places >= samples.templates])])

    if len(both := held(probes).filter(held(probes).is_in(held(gallery).implode())).unique().sort()):
        raise InputError(
            Text(
                "{n:sample is|samples are} both in the gallery and among the probes, such as {id:q}, and would find "
                "themselves. Keep each on one side.",
                n=len(both),
                id=both[0],
            )
        )


def _with_lists(samples: SampleSet, lists: dict[str, Any], options: Options) -> SampleSet:
    """Where one list is not given, it is all that the other leaves."""
    places = {}
    for keyword, given in lists.items():
        if given is not None:
            samples, places[keyword] = _listed(samples, given, keyword, options)
    if len(places) == 1:
        assert samples.id_column is not None
        rest = np.setdiff1d(
            samples.find(without_pooled(samples).table.frame[samples.id_column]), next(iter(places.values()))
        )
        places = dict.fromkeys(lists, rest) | places
        if not len(rest):
            raise InputError(Text("The list holds every sample, so none is left for the other side."))
    gallery, probes = places["gallery"], places["probes"]
    _refuse_own_matches(samples, gallery, probes)
    used = np.union1d(gallery, probes)
    samples = replace(samples.take(used), roles=np.isin(used, probes).astype(np.int64), left_out={})
    samples.require_vectors(options)
    require_subjects(samples, options)
    if (unnamed := samples.table.frame[samples.subject_column or ""].is_null()).any():
        problem = Text(
            "Nothing says whose {id:q} is. Give both --gallery and --probes, each with a column of subjects.",
            id=samples.table.text(samples.id_column or "").filter(unnamed)[0],
        )
        raise InputError(problem)
    return samples


def side_column(table: Table, name: str, keyword: str, known: dict[str, str | None]) -> tuple[list[str], str]:
    """The sides that a name such as ``probe_device`` is about, and its column among the samples."""
    side, _, rest = str(name).partition("_")
    side = "reference" if side == "gallery" else side
    if table.match(name) is None and side in _SIDES:
        return [side], table.find(known.get(rest) or rest, keyword)
    return [*_SIDES], table.find(name, keyword)


class Gallery:
    """Each probe against the gallery; with no roles or lists, each sample against all the others."""

    def __init__(self, read: Read, lists: dict[str, Any]) -> None:
        options = read.options
        refuse(
            options.given().keys() & {"key"},
            Text("each probe is searched in the whole gallery, so no pairs can be picked."),
        )
        has_lists = any(given is not None for given in lists.values())
        samples = _with_lists(read.samples, lists, options) if has_lists else with_roles(read.samples, options)
        self.embeddings = embeddings = Embeddings(read._replace(samples=samples))
        places, split = np.arange(len(embeddings.owners)), embeddings.references
        chosen = {"reference": places < (split or len(places)), "probe": places >= (split or 0)}
        if options.missing == "drop":
            chosen["probe"] &= ~embeddings.failed
        for condition in embeddings.pair_conditions:
            name, sign, value = parse_condition(condition)
            sides, column = self.column(name, "where")
            refuse(
                ["where"] if len(sides) > 1 else [],
                Text("each probe is searched in the whole gallery, so no pairs can be picked."),
            )
            chosen[sides[0]] &= rows_meeting(embeddings.table, (f"{column}{sign}{value}",))
        self.references, self.probes = (chosen[side].nonzero()[0] for side in _SIDES)
        if not len(self.references) or not len(self.probes):
            raise nothing_left(embeddings.table.name, options.where)
        embeddings.pair_conditions = ()
        self.gated: dict[str, Mask] = {side: np.zeros(len(places), bool) for side in _SIDES}
        """The samples that a quality gate fails, on each side."""

    def column(self, name: str, keyword: str) -> tuple[list[str], str]:
        embeddings = self.embeddings
        return side_column(
            embeddings.table, name, keyword, {"": embeddings.id_column, "subject": embeddings.subject_column}
        )

    @property
    def subjects(self) -> int:
        return len(np.unique(self.embeddings.owners[self.references]))

    def pairs(self) -> tuple[Floats, Integers, Integers]:
        """Every score, with its reference and its probe."""
        scores = self.embeddings.kernel.scores(self.probes, self.references).ravel()
        references, probes = np.tile(self.references, len(self.probes)), self.probes.repeat(len(self.references))
        others = references != probes
        return scores[others], references[others], probes[others]

    def _levels(self, scores: Floats, distance: bool) -> Floats:
        return np.negative(scores, out=scores) if distance else scores

    def searches(self, distance: bool) -> Searches:
        embeddings, kernel = self.embeddings, self.embeddings.kernel
        gallery, owners = kernel.samples.take(self.references), embeddings.owners[self.references]
        enrolled = np.bincount(owners, minlength=len(embeddings.subject_names))
        column_of = np.full(len(embeddings.owners), -1)
        column_of[self.references] = np.arange(len(owners))

        def search(rows: Integers) -> tuple[int, Searches]:
            levels = self._levels(kernel.tile(kernel.samples.take(rows), gallery), distance)
            in_gallery, mates = column_of[rows] >= 0, embeddings.owners[rows]
            levels[in_gallery, column_of[rows[in_gallery]]] = np.nan
            levels[self.gated["probe"][rows]] = np.nan
            levels[:, self.gated["reference"][self.references]] = np.nan
            return int(rows[0]), Searches.of_matrix(levels, owners, np.where(enrolled[mates] > in_gallery, mates, -1))

        at_once = (embeddings.options.block_size or _SEARCHED_AT_ONCE) // len(owners)
        tasks = np.array_split(self.probes, math.ceil(len(self.probes) / np.clip(at_once, 1, _PROBES_AT_ONCE)))
        return Searches.joined([part for _, part in sorted(run_tasks(search, tasks), key=lambda done: done[0])])

    def among(self, distractors: StoredVectors, searches: Searches, distance: bool) -> Searches:
        """The same searches in a gallery that holds these too, each as a subject of its own."""
        embeddings, kernel, scoring = self.embeddings, self.embeddings.kernel, self.embeddings.scoring
        require_width(distractors, embeddings.name, scoring.width)
        probes, mates = kernel.samples.take(self.probes), searches.mate.astype(np.float32)
        count, read = len(distractors.matrix), scoring.reader(distractors)

        def search(start: int) -> tuple[Floats, Integers]:
            block = scoring.block(read, np.arange(start, min(start + _DISTRACTORS_AT_ONCE, count)))
            if np.isnan(block.squares).any():
                raise unusable_vectors(distractors.name)
            best, ahead = np.empty(len(mates), np.float32), np.zeros(len(mates), np.int64)
            for at in range(0, len(mates), _PROBES_IN_TILE):
                some = slice(at, at + _PROBES_IN_TILE)
                levels = self._levels(kernel.tile(probes.take(some), block), distance)
                best[some] = levels.max(1)
                # Few mates are beaten at all, and only theirs need counting.
                beaten = np.flatnonzero(best[some] >= mates[some])
                ahead[at + beaten] = np.count_nonzero(levels[beaten] >= mates[at + beaten, None], 1)
            return best, ahead

        top, rank = searches.top.copy(), searches.rank.copy()
        for best, ahead in run_tasks(search, range(0, count, _DISTRACTORS_AT_ONCE)):
            top, rank = np.fmax(top, best), rank + ahead
            if scoring.cohort is None and scoring.are_copies(best):
                raise InputError(Text("{file} holds copies of the probes. Take them out.", file=distractors.name))
        top[searches.mated | self.gated["probe"][self.probes]] = np.nan
        return replace(searches, rank=rank, top=top)
