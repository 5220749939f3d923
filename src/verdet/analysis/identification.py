"""The rates of 1:N search: the CMC, FPIR and FNIR."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from verdet.arrays import Integers, Mask
from verdet.curve import ClassTrials, Rule
from verdet.curve.searches import Searches
from verdet.findings import rows, subjects
from verdet.io.table import Table
from verdet.messages import Finding, InputError, Text
from verdet.options import Options
from verdet.policy import Steps
from verdet.results.records import Record
from verdet.uncertainty import Estimate, Estimator, Evidence, Method, Point, Rate

_EVERY_RANK, _SPARSE_RANKS = 100, 40
_WORSE_THAN_CHANCE = 0.75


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

    @staticmethod
    def of(far: float, gallery_size: int) -> Implied:
        return Implied(far, gallery_size, -math.expm1(gallery_size * math.log1p(-far)))


@dataclass
class Probes:
    searches: Searches
    gallery: int
    owners: Integers | None
    table: Table | None
    """A row for each probe."""
    rule: Rule
    findings: list[Finding] = field(default_factory=list)
    steps: Steps | None = None
    distractors: int = 0

    @property
    def unscored(self) -> Mask:
        return np.isnan(np.where(self.searches.mated, self.searches.mate, self.searches.top))

    def ranks(self, asked: int) -> list[int]:
        """Those at which the CMC is given."""
        sparse = np.geomspace(1, self.gallery, _SPARSE_RANKS).round().astype(int).tolist()
        return sorted({*range(1, min(self.gallery, _EVERY_RANK) + 1), *sparse, asked})


def _search_point(point: Point, target: dict[str, float] | None) -> SearchPoint:
    return SearchPoint(point.threshold, point.far, point.frr, target)


class SearchRates:
    """Of some probes. Each rate is one of a curve over probes, and so gets the same intervals as any other."""

    def __init__(self, probes: Probes, among: Mask, options: Options) -> None:
        searches, owners, method = probes.searches, probes.owners, Method.of(options)
        mated, strangers = among & searches.mated, among & ~searches.mated

        def trials(levels: Any, chosen: Mask) -> ClassTrials:
            return ClassTrials(levels[chosen], None if owners is None else owners[chosen])

        # With minus the rank for a score, "found by rank k" is "accepted at the threshold -k".
        by_rank = trials(-searches.rank, mated)
        self._ranks = Estimator(Evidence.of_trials(by_rank, by_rank.take(slice(0)), Rule()), method)
        found = np.where(searches.rank <= options.rank, searches.mate, np.nan)
        classes = trials(found, mated), trials(searches.top, strangers)
        self._rates = Estimator(Evidence.of_trials(*classes, probes.rule), method)

    def cmc(self, ranks: Iterable[int]) -> list[RankRate]:
        if not self._ranks.total("frr"):
            return []
        cuts = {rank: self._ranks.curve.cut_at(-rank) for rank in ranks}
        found = {}
        for cut in dict.fromkeys(cuts.values()):
            missed = self._ranks.rate("frr", cut)
            bounds, share = missed.complement(), (missed.total - (missed.errors or 0)) / missed.total
            found[cut] = Estimate(share, bounds.low, bounds.high, missed.method)
        return [RankRate(rank, found[cut]) for rank, cut in cuts.items()]

    def at_fpir(self, fpir: float) -> SearchPoint:
        return _search_point(self._rates.at_target("far", fpir), {"fpir": fpir})

    def at_threshold(self, threshold: float) -> SearchPoint:
        return _search_point(self._rates.at_threshold(threshold), None)


def search_groups(probes: Probes, among: Mask, points: list[SearchPoint], options: Options) -> Iterator[SearchGroup]:
    for wanted in options.by:
        if probes.table is None:
            raise InputError(Text("A matrix has no columns to group by. Add them with --metadata."))
        # Among embeddings, the table is the probes' own, and its columns have no side in their names.
        column = probes.table.match(wanted) or probes.table.match(re.sub("^probe_", "", str(wanted)))
        column = column or probes.table.match(f"probe_{wanted}") or probes.table.find(wanted, "by")
        codes, names = probes.table.groups([column])
        for code, name in enumerate(names):
            part = SearchRates(probes, among & (codes == code), options)
            own = [part.at_threshold(point.threshold) for point in points if point.threshold is not None]
            yield SearchGroup(column, name, part.cmc(sorted({1, 5, 10, options.rank})), own)


def search_findings(probes: Probes, kept: Mask, options: Options) -> Iterator[Finding]:
    mated, unscored = probes.searches.mated, probes.unscored
    genuine, impostor = int((unscored & mated).sum()), int((unscored & ~mated).sum())
    yield from (finding for finding in probes.findings if finding.details.get("missing") is None)
    if options.missing == "drop":
        yield from rows.missing_scores({"genuine": genuine, "impostor": impostor}, 0, 0)
    else:
        yield from rows.missing_scores({}, genuine, impostor)
    ranked = probes.searches.rank[mated & ~unscored]
    if len(ranked) and probes.gallery > 2 and (median := np.median(ranked)) > _WORSE_THAN_CHANCE * probes.gallery:
        message = Text("The mate's median rank is {rank:n} of {n:n}: worse than chance.", rank=median, n=probes.gallery)
        advice = Text("Check whether the scores are distances (--distance).")
        yield Finding("reversed-scores", "warning", message, advice)
    strangers = int((kept & ~mated).sum())
    if strangers and not (options.open_set or options.fpir or options.threshold):
        yield Finding(
            "no-mate",
            "warning",
            Text("{n:n} probes have no mate in the gallery. They are left out of the CMC, and give FPIR.", n=strangers),
            Text("If that is meant, give --open-set; if not, check their ids."),
            details={"probes": strangers},
        )
    if probes.owners is None and not options.independent:
        yield from subjects.subject_source(None, 0)
