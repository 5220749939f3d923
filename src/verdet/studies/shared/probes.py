"""The searches of a 1:N study, from a table of scores, a matrix or embeddings."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from verdet.arrays import Floats, Integers, as_scores
from verdet.curve import Rule
from verdet.curve.searches import Searches
from verdet.findings import rows
from verdet.io.coding import encode
from verdet.io.formats import as_series
from verdet.io.table import Table
from verdet.messages import Finding, InputError, Text
from verdet.options import Reading, Vectors
from verdet.options.values import as_tuple, refuse_unknown
from verdet.studies.shared.call import Call
from verdet.studies.shared.inputs import in_memory, load, sources_of
from verdet.studies.shared.prepare import record
from verdet.trials import ATTACK, GENUINE
from verdet.trials.assembly import hints_of
from verdet.trials.layouts import read_matrix
from verdet.trials.trials import Uninferred


@dataclass
class Probes:
    searches: Searches
    gallery: int
    owners: Integers | None
    table: Table | None
    """A row for each probe."""
    findings: list[Finding] = field(default_factory=list)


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
    return Probes(
        Searches.of_matrix(rule.turn(scores.T), owners, mates, check), len(np.unique(owners)), strangers, None
    )


def _from_trials(call: Call, source: Any, rule: Rule) -> Probes:
    trials = in_memory(load(source, call.keywords, kind=Uninferred), "verdet identify")
    record(call, trials)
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
    if len(trials) < 0.9 * len(names) * len(enrolled):
        message = Text(
            "Only {share:~} of the probe-gallery pairs have a score.", share=len(trials) / (len(names) * len(enrolled))
        )
        findings.append(
            Finding("missing-scores", "warning", message, Text("Ranks count only those, and may be too good."))
        )
    return Probes(searches, len(enrolled), people, table.take(example), findings)


def _ids(given: Any) -> pl.Series:
    return as_series(given if len(getattr(given, "shape", ())) == 1 else as_tuple(given))


def load_probes(call: Call, source: Any, gallery: Any, probes: Any, rule: Rule) -> Probes:
    keywords = call.keywords
    if gallery is not None or probes is not None:
        missing = keywords.pop("missing", None)
        refuse_unknown(keywords)
        return _from_matrix(as_scores(source, flat=False), _ids(gallery), _ids(probes), rule, missing)
    source = sources_of(source, keywords)
    source = source[0] if isinstance(source, list) and len(source) == 1 else source
    if keywords.get("samples") is not None:
        from verdet.embeddings.embeddings import Embeddings

        vectors, reading = call.take(Vectors), call.take(Reading)
        refuse_unknown(keywords | dict.fromkeys(vectors.given().keys() - {"samples", "metric"}))
        embeddings = Embeddings(source, vectors, reading)
        call.sources += embeddings.sources
        return Probes(*embeddings.searches())
    if keywords.get("matrix") and not keywords.keys() - {
        "matrix",
        "missing",
        "missing_value",
        "encoding",
        "separator",
        "sheet",
    }:
        reading = call.take(Reading)
        table, references, probe_ids, scores = read_matrix(source, reading, hints_of(reading))
        call.sources += table.sources
        return _from_matrix(scores, references, probe_ids, rule, reading.missing)
    return _from_trials(call, source, rule)
