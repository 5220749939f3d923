"""How good is 1:N search?"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from verdet.curve import ClassTrials, Integers, Mask, Rule, as_scores
from verdet.curve.searches import Searches
from verdet.findings import rows, subjects
from verdet.messages import Finding, InputError, Text
from verdet.options import Reading, Reporting, Vectors
from verdet.options.values import as_tuple, check_integer, parse_number, parse_rate, refuse_unknown
from verdet.studies.call import Call
from verdet.studies.inputs import in_memory, load, sources_of
from verdet.studies.prepare import record
from verdet.studies.result import Record, Result
from verdet.trials import ATTACK, GENUINE, Table
from verdet.trials.assembly import hints_of
from verdet.trials.coding import encode
from verdet.trials.formats import as_series
from verdet.trials.layouts import read_matrix
from verdet.uncertainty import Estimate, Estimator, Evidence, Rate

_EVERY_RANK = 100


class RankRate(Record, frozen=True):
    rank: int
    rate: Estimate


class SearchPoint(Record, frozen=True):
    threshold: float | None
    fpir: Rate
    fnir: Rate
    target: dict[str, float] | None


class SearchGroup(Record, frozen=True):
    column: str
    value: str
    cmc: list[RankRate]
    points: list[SearchPoint]


class Implied(Record, frozen=True):
    """FPIR = 1 - (1 - FAR)^N, if the N comparisons are independent."""

    far: float
    gallery_size: int
    fpir: float


class Identification(Result, frozen=True):
    rule: str
    rank: int
    mated: int
    non_mated: int
    gallery: int
    cmc: list[RankRate]
    points: list[SearchPoint]
    implied: list[Implied]
    groups: list[SearchGroup]


@dataclass
class _Probes:
    searches: Searches
    gallery: int
    owners: Integers | None
    table: Table | None
    """A row for each probe."""
    findings: list[Finding] = field(default_factory=list)


def _from_matrix(scores: Any, references: pl.Series, probes: pl.Series, rule: Rule, missing: str | None) -> _Probes:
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
    # A sum shows a NaN as surely as a search does, and a matrix product is the fastest sum.
    with np.errstate(invalid="ignore", over="ignore"):
        suspect = missing is None and np.isnan(scores @ np.ones(scores.shape[1], scores.dtype)).any()
    if suspect and np.isnan(scores.min()):
        raise InputError(
            Text(
                "{n:n} scores are missing. Give --missing reject, to count them as non-matches.",
                n=np.isnan(scores).sum(),
            ),
            "missing-scores",
        )
    # Strangers with no id are each a subject of their own.
    strangers = np.where(mates < 0, int(max(owners.max(), mates.max())) + 1 + np.arange(len(mates)), mates)
    return _Probes(Searches.of_matrix(rule.turn(scores.T), owners, mates), len(np.unique(owners)), strangers, None)


def _from_trials(call: Call, source: Any, rule: Rule) -> _Probes:
    trials = in_memory(load(source, call.keywords), "verdet identify")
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
    return _Probes(searches, len(enrolled), people, table.take(example), findings)


def _load(call: Call, source: Any, gallery: Any, probes: Any, rule: Rule) -> _Probes:
    keywords = call.keywords
    if gallery is not None or probes is not None:
        missing = keywords.pop("missing", None)
        refuse_unknown(keywords)
        return _from_matrix(
            as_scores(source, flat=False), as_series(as_tuple(gallery)), as_series(as_tuple(probes)), rule, missing
        )
    source = sources_of(source, keywords)
    source = source[0] if isinstance(source, list) and len(source) == 1 else source
    if keywords.get("samples") is not None:
        from verdet.blocks.embeddings import Embeddings

        vectors, reading = call.take(Vectors), call.take(Reading)
        refuse_unknown(keywords | dict.fromkeys(vectors.given().keys() - {"samples", "metric"}))
        embeddings = Embeddings(source, vectors, reading)
        call.sources += embeddings.sources
        return _Probes(*embeddings.searches())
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


class _Measure:
    """CMC and the open-set rates, each as the rates of a curve over probes."""

    def __init__(self, probes: _Probes, among: Mask, rank: int, rule: Rule, reporting: Reporting) -> None:
        searches, owners = probes.searches, probes.owners
        mated, strangers = among & searches.mated, among & ~searches.mated

        def trials(levels: Any, chosen: Mask) -> ClassTrials:
            return ClassTrials(levels[chosen], None if owners is None else owners[chosen])

        by_rank = trials(-searches.rank, mated)
        self.ranks = Estimator(Evidence.of_trials(by_rank, by_rank.take(slice(0)), Rule()), reporting)
        found = np.where(searches.rank <= rank, searches.mate, np.nan)
        self.rates = Estimator(
            Evidence.of_trials(trials(found, mated), trials(searches.top, strangers), rule), reporting
        )

    def cmc(self, ranks: list[int]) -> list[RankRate]:
        cuts = {rank: self.ranks.curve.cut_at(-rank) for rank in ranks if self.ranks.total("frr")}
        missed = {cut: self.ranks.rate("frr", cut) for cut in dict.fromkeys(cuts.values())}
        rates = {
            cut: Estimate(((m.total - (m.errors or 0)) / m.total), m.complement().low, m.complement().high, m.method)
            for cut, m in missed.items()
        }
        return [RankRate(rank, rates[cut]) for rank, cut in cuts.items()]

    def point(self, threshold: float | None, fpir: float | None) -> SearchPoint:
        point = self.rates.at_target("far", fpir or 0) if threshold is None else self.rates.at_threshold(threshold)
        return SearchPoint(point.threshold, point.far, point.frr, None if fpir is None else {"fpir": fpir})


def identify(
    scores: Any = None,
    *,
    gallery: Any = None,
    probes: Any = None,
    rank: int = 1,
    fpir: Any = (),
    threshold: Any = (),
    open_set: bool = False,
    far: Any = None,
    gallery_size: int | None = None,
    distance: bool = False,
    ties: str | None = None,
    **options: Any,
) -> Identification:
    """The CMC, and for open-set search FPIR and FNIR. Ties count against the mate.

    FPIR is the share of non-mated probes with any accepted score. FNIR is the share of mated probes whose
    mate is not accepted or is past ``rank``. ``scores`` is anything that ``read`` takes, or a
    gallery-by-probe array with the subjects of its rows in ``gallery`` and of its columns in ``probes``.

    >>> result = identify([[0.9, 0.8], [0.2, 0.7]], gallery=["A", "B"], probes=["A", "B"])
    >>> [(entry.rank, entry.rate.value) for entry in result.cmc]
    [(1, 0.5), (2, 1.0)]
    """
    with Call(
        "identify", options, scores, rank=rank, fpir=fpir, threshold=threshold, distance=distance, ties=ties
    ) as call:
        rank, rule = (check_integer(rank, "rank", 1), Rule.of(distance or options.get("metric") == "euclidean", ties))
        targets = [parse_rate(rate, "fpir") for rate in as_tuple(fpir)]
        thresholds = [parse_number(value, "threshold") for value in as_tuple(threshold)]
        fars = [1e-3, 1e-4, 1e-5, 1e-6] if far is None else [parse_rate(far, "far", ends=False)]
        # A trial with no score must stay long enough to show which probes have a mate.
        drop = call.keywords.get("missing") == "drop"
        call.keywords |= {"missing": "reject"} if drop else {}
        found = _load(call, scores, gallery, probes, rule)
        size = found.gallery if gallery_size is None else check_integer(gallery_size, "gallery_size", 1)
        mated, findings = found.searches.mated, found.findings
        unscored = np.isnan(np.where(mated, found.searches.mate, found.searches.top))
        kept = ~(unscored & drop)
        failures = [int((unscored & (mated == kind)).sum()) for kind in (True, False)]
        findings = [finding for finding in findings if finding.details.get("missing") is None]
        findings += (
            rows.missing_scores({"genuine": failures[0], "impostor": failures[1]}, 0, 0)
            if drop
            else rows.missing_scores({}, *failures)
        )
        ranked = found.searches.rank[mated & ~unscored]
        if len(ranked) and found.gallery > 2 and np.median(ranked) > 0.75 * found.gallery:
            message = Text(
                "The mate's median rank is {rank:n} of {n:n}: worse than chance.",
                rank=np.median(ranked),
                n=found.gallery,
            )
            findings.append(
                Finding(
                    "reversed-scores", "warning", message, Text("Check whether the scores are distances (--distance).")
                )
            )
        strangers = int((~mated & kept).sum())
        if not mated.any() and not (targets or thresholds):
            raise InputError(Text("No probe has a mate in the gallery. Check the ids or the labels."))
        if strangers and not (open_set or targets or thresholds):
            message = Text(
                "{n:n} probes have no mate in the gallery. They are left out of the CMC, and give FPIR.", n=strangers
            )
            findings.append(
                Finding(
                    "no-mate",
                    "warning",
                    message,
                    Text("If that is meant, give --open-set; if not, check their ids."),
                    details={"probes": strangers},
                )
            )
        if found.owners is None:
            findings += subjects.subject_source(None, 0)
        if targets and not strangers:
            raise InputError(Text("--fpir needs probes that have no mate in the gallery, and there are none."))
        if not targets and not thresholds:
            targets = [rate for rate in (0.1, 0.01, 0.001) if rate * strangers >= 1] or [0.0] * bool(strangers)
        whole = _Measure(found, kept, rank, rule, call.reporting)
        sparse = np.geomspace(1, found.gallery, 40).round().astype(int).tolist()
        ranks = sorted({*range(1, min(found.gallery, _EVERY_RANK) + 1), *sparse, rank})
        points = [*(whole.point(None, rate) for rate in targets), *(whole.point(value, None) for value in thresholds)]
        groups = []
        for wanted in call.reporting.by:
            if found.table is None:
                raise InputError(Text("A matrix has no columns to group by. Add them with --metadata."))
            column = found.table.find(wanted, "by")
            codes, names = found.table.groups([column])
            for code, name in enumerate(names):
                part = _Measure(found, kept & (codes == code), rank, rule, call.reporting)
                own = [part.point(point.threshold, None) for point in points if point.threshold is not None]
                groups.append(SearchGroup(column, name, part.cmc(sorted({1, 5, 10, rank})), own))
        implied = [Implied(rate, size, -math.expm1(size * math.log1p(-rate))) for rate in fars]
        result = Identification(
            rule.symbol,
            rank,
            int((mated & kept).sum()),
            strangers,
            found.gallery,
            whole.cmc(ranks),
            points,
            implied,
            groups,
            **call.common(findings),
        )
        call.attach(result)
        return result
