"""The searches of a 1:N study, from a table of scores, a matrix or embeddings."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from verdet.analysis.identification import Probes
from verdet.arrays import Floats, as_scores
from verdet.curve import Rule
from verdet.curve.searches import Searches
from verdet.findings import rows
from verdet.io.coding import encode
from verdet.io.ndarrays import as_series
from verdet.keywords.shared import Deciding, Direction, Embedded, Reading
from verdet.limits import needs_memory
from verdet.messages import Finding, InputError, Text
from verdet.options import Options
from verdet.options.values import as_tuple, refuse
from verdet.studies.shared.call import Call
from verdet.studies.shared.inputs import Loader, sources_of
from verdet.studies.shared.prepare import record
from verdet.trials import ATTACK, GENUINE, Trials
from verdet.trials.assembly import hints_of
from verdet.trials.layouts import read_matrix
from verdet.trials.trials import Uninferred

_OF_A_PLAIN_MATRIX = {"matrix", "missing", "missing_value", "encoding", "separator", "sheet"}
_NEARLY_ALL_PAIRS = 0.9


def _rule(options: Options) -> Rule:
    return Rule.of(options.distance or options.metric == "euclidean", options.ties)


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


def _from_trials(call: Call, trials: Trials) -> Probes:
    record(call, trials)
    refuse(trials.given.given(Deciding).keys() - trials.given.given(Direction), Text("1:N search has no steps."))
    rule = _rule(trials.deciding.replace(**call.options.given(Direction)))
    roles, table = trials.roles, trials.table
    gallery = roles.reference_subject or roles.reference
    if (
        gallery is None
        or roles.probe is None
        or len(trials.scores) > 1
        or trials.kinds.max() == ATTACK
        or roles.weight
        or roles.count
    ):
        raise InputError(
            Text(
                "1:N search needs one score, a --probe and a --reference or --reference-subject for each row, and no "
                "attacks or weights."
            )
        )
    ([probes], names), ([owners], enrolled) = table.ids(roles.probe), table.ids(gallery)
    if len(names) == 1 and len(trials) > len(enrolled):
        raise InputError(
            Text("Column {column:q} holds one placeholder, so the probes cannot be told apart.", column=roles.probe)
        )
    example = np.zeros(len(names), np.intp)
    example[probes] = np.arange(len(probes))
    named = trials.subjects is not None and trials.subjects.names is not None
    people = trials.subjects.sides[-1][example] if trials.subjects and named else None
    searches = Searches.of_trials(rule.turn(trials.score), trials.kinds == GENUINE, probes, owners)
    findings = list(rows.row_findings(trials, frames=False))
    if len(trials) < _NEARLY_ALL_PAIRS * len(names) * len(enrolled):
        message = Text(
            "Only {share:~} of the probe-gallery pairs have a score.", share=len(trials) / (len(names) * len(enrolled))
        )
        findings.append(
            Finding("missing-scores", "warning", message, Text("Ranks count only those, and may be too good."))
        )
    return Probes(searches, len(enrolled), people, table.take(example), rule, findings)


def _ids(given: Any) -> pl.Series:
    return as_series(given if len(getattr(given, "shape", ())) == 1 else as_tuple(given))


def _from_embeddings(call: Call, source: Any, reading: Options) -> Probes:
    from verdet.embeddings.embeddings import Embeddings

    sources = sources_of(source, reading)
    if len(sources) > 1:
        raise InputError(Text("1:N search takes the embeddings of one system."))
    embeddings = Embeddings(sources[0], reading)
    call.sources += embeddings.sources
    return Probes(*embeddings.searches(), _rule(call.options))


def load_probes(call: Call, source: Any, gallery: Any, probes: Any) -> Probes:
    # It is said of the probes, not of the trials, that they are independent.
    reading, rule = call.options.only(Reading, Embedded).without("independent"), _rule(call.options)
    if reading.missing == "drop":
        # A trial with no score must stay long enough to show which probes have a mate.
        reading = reading.replace(missing="reject")
    if gallery is not None or probes is not None:
        refuse(reading.without("missing").given(), Text("an array of scores is not read from a table."))
        return _from_matrix(as_scores(source, flat=False), _ids(gallery), _ids(probes), rule, reading.missing)
    if reading.samples is not None:
        return _from_embeddings(call, source, reading)
    sources = sources_of(source, reading)
    is_plain = reading.given().keys() <= _OF_A_PLAIN_MATRIX and len(sources) == 1
    if not (is_plain and reading.matrix):
        need = needs_memory("verdet identify")
        trials = (
            Loader(reading, need=need, kind=Uninferred, context={"distance": call.options.distance})
            .load(source)
            .in_memory(need)
        )
        if not (is_plain and trials.options.matrix and trials is not source):
            return _from_trials(call, trials)
    table, references, probe_ids, scores = read_matrix(sources[0], reading, hints_of(reading))
    call.sources += table.sources
    return _from_matrix(scores, references, probe_ids, rule, reading.missing)
