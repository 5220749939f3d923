"""How good is 1:N search?"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from verdet.arrays import Mask
from verdet.curve import ClassTrials, Rule
from verdet.findings import rows, subjects
from verdet.messages import Finding, InputError, Text
from verdet.options import Reporting
from verdet.options.values import as_tuple, check_integer, parse_number, parse_rate, refuse_unknown
from verdet.results.result import Record, Result
from verdet.studies.shared.call import Call
from verdet.studies.shared.probes import Probes, load_probes
from verdet.trials.identity import recurs
from verdet.trials.trials import not_independent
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


class _Measure:
    """CMC and the open-set rates, each as the rates of a curve over probes."""

    def __init__(self, probes: Probes, among: Mask, rank: int, rule: Rule, reporting: Reporting) -> None:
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


def _findings(
    found: Probes, unscored: Mask, drop: bool, *, expects_strangers: bool, independent: bool
) -> Iterator[Finding]:
    mated = found.searches.mated
    genuine, impostor = (int((unscored & (mated == kind)).sum()) for kind in (True, False))
    yield from (finding for finding in found.findings if finding.details.get("missing") is None)
    if drop:
        yield from rows.missing_scores({"genuine": genuine, "impostor": impostor}, 0, 0)
    else:
        yield from rows.missing_scores({}, genuine, impostor)
    ranked = found.searches.rank[mated & ~unscored]
    if len(ranked) and found.gallery > 2 and (median := np.median(ranked)) > 0.75 * found.gallery:
        message = Text("The mate's median rank is {rank:n} of {n:n}: worse than chance.", rank=median, n=found.gallery)
        advice = Text("Check whether the scores are distances (--distance).")
        yield Finding("reversed-scores", "warning", message, advice)
    if (strangers := int((~mated).sum()) - drop * impostor) and not expects_strangers:
        yield Finding(
            "no-mate",
            "warning",
            Text("{n:n} probes have no mate in the gallery. They are left out of the CMC, and give FPIR.", n=strangers),
            Text("If that is meant, give --open-set; if not, check their ids."),
            details={"probes": strangers},
        )
    if found.owners is None and not independent:
        yield from subjects.subject_source(None, 0)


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
        refuse_unknown({name: None for name in ("people", "time") if call.keywords.get(name) is not None})
        independent = bool(call.keywords.pop("independent", False))
        found = load_probes(call, scores, gallery, probes, rule)
        if independent and found.owners is not None:
            if any(recurs(found.owners[found.searches.mated == kind]) for kind in (True, False)):
                raise not_independent(Text("the probes"), Text("a subject"))
            found.owners = None
        size = found.gallery if gallery_size is None else check_integer(gallery_size, "gallery_size", 1)
        mated = found.searches.mated
        unscored = np.isnan(np.where(mated, found.searches.mate, found.searches.top))
        kept = ~(unscored & drop)
        strangers = int((~mated & kept).sum())
        if not mated.any() and not (targets or thresholds):
            raise InputError(Text("No probe has a mate in the gallery. Check the ids or the labels."))
        expected = bool(open_set or targets or thresholds)
        findings = list(_findings(found, unscored, drop, expects_strangers=expected, independent=independent))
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
