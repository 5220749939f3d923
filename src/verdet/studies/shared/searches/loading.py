"""The searches of a 1:N study, from a table of scores, a matrix or embeddings."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from verdet.analysis.identification import Probes
from verdet.arrays import Floats, as_scores
from verdet.curve import Rule
from verdet.curve.searches import Searches
from verdet.io.coding import encode
from verdet.io.formats import is_path, load_table
from verdet.io.ndarrays import as_series
from verdet.keywords.shared import Deciding, Direction, Reading, Vectors
from verdet.limits import needs_memory
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.cells import is_list_of_rows
from verdet.options.values import as_tuple, refuse
from verdet.studies.shared.call import Call
from verdet.studies.shared.inputs import are_embeddings, sources_of
from verdet.studies.shared.prepare import loader
from verdet.studies.shared.searches.tables import probes_of_trials
from verdet.trials.assembly import hints_of
from verdet.trials.layouts import read_matrix
from verdet.trials.roles import usual_column
from verdet.trials.samples import load_descriptions
from verdet.trials.trials import Uninferred

_OF_A_PLAIN_MATRIX = {"matrix", "missing", "missing_value", "encoding", "separator", "sheet"}


def _rule(options: Options) -> Rule:
    return Rule.of(options.distance, options.ties)


def _from_matrix(scores: Any, references: pl.Series, probes: pl.Series, rule: Rule, missing: str | None) -> Probes:
    if scores.shape != (len(references), len(probes)) or not scores.size:
        raise InputError(
            Text(
                "The scores have the shape {shape}, but there are {n:n} gallery ids and {m:n} probe ids.",
                shape=scores.shape,
                n=len(references),
                m=len(probes),
            )
        )
    (owners, mates), _ = encode(references, probes)
    if owners.min() < 0:
        raise InputError(Text("A gallery id is blank."))

    def check(block: Floats) -> None:
        if missing is None and np.isnan(block.max()):
            raise InputError(
                Text(
                    "{n:n} scores are missing. Give --missing reject, to count them as non-matches.",
                    n=np.isnan(scores).sum(),
                ),
                "missing-scores",
            )

    # Strangers with no id are each a subject of their own.
    strangers = np.where(mates < 0, int(max(owners.max(), mates.max())) + 1 + np.arange(len(mates)), mates)
    searches = Searches.of_matrix(rule.turn(scores.T), owners, mates, check)
    return Probes(searches, len(np.unique(owners)), strangers, None, rule)


def _ids(given: Any, keyword: str, call: Call) -> pl.Series:
    if not is_path(given):
        return as_series(given if len(getattr(given, "shape", ())) == 1 else as_tuple(given))
    table = load_descriptions(given, hints_of(Options()), keyword).without_row_counters(1)
    call.sources += table.sources
    column = table.columns[0] if len(table.columns) == 1 else usual_column(table, "subject", set())
    if column is None:
        raise InputError(Text("{file} must be one list of subjects, or have a column 'subject'.", file=table.name))
    return table.frame[column]


def _from_array(call: Call, source: Any, reading: Options) -> Probes:
    options, sources = call.options, sources_of(source, reading) if not is_list_of_rows(source) else [source]
    refuse(reading.without("missing").given(), Text("an array of scores is not read from a table."))
    refuse(options.given(Deciding).keys() - options.given(Direction), Text("an array of scores has no other columns."))
    scores = sources[0] if len(sources) == 1 else source
    if is_path(scores):
        table = load_table(scores, replace(hints_of(Options()), kind="matrix"))
        if table.shape is None:
            raise InputError(
                Text(
                    "--gallery and --probes go with embeddings or an array. In a table of scores, choose with --where."
                )
            )
        call.sources += table.sources
        scores = table.frame[table.columns[0]].to_numpy().reshape(table.shape)
    references, probes = (_ids(getattr(options, keyword), keyword, call) for keyword in ("gallery", "probes"))
    return _from_matrix(as_scores(scores, flat=False), references, probes, _rule(options), reading.missing)


def load_probes(call: Call, source: Any) -> Probes:
    # It is said of the probes, not of the trials, that they are independent.
    options, rule = call.options, _rule(call.options)
    reading = options.only(Reading, Vectors).without("independent")
    if reading.missing == "drop":
        # A trial with no score must stay long enough to show which probes have a mate.
        reading = reading.replace(missing="reject")
    if are_embeddings(reading):
        from verdet.studies.shared.searches.galleries import probes_of_embeddings

        return probes_of_embeddings(call, source, reading)
    if options.gallery is not None or options.probes is not None:
        return _from_array(call, source, reading)
    sources, has_steps = sources_of(source, reading), bool(options.given(Deciding).keys() - options.given(Direction))
    is_plain = reading.given().keys() <= _OF_A_PLAIN_MATRIX and len(sources) == 1 and not has_steps
    if not (is_plain and reading.matrix):
        need = needs_memory("verdet identify")
        trials = (
            replace(loader(call, None, independent=None, missing=reading.missing), need=need, kind=Uninferred)
            .load(source)
            .in_memory(need)
        )
        if not (is_plain and trials.options.matrix and trials is not source):
            return probes_of_trials(call, trials)
    table, references, probe_ids, scores = read_matrix(sources[0], reading, hints_of(reading))
    call.sources += table.sources
    return _from_matrix(scores, references, probe_ids, rule, reading.missing)
