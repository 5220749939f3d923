"""``--by``: every figure for each group, and whether the groups differ."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from verdet import progress
from verdet.analysis.scored import DECISION_THRESHOLD, InMemory, TrialCounts, held
from verdet.analysis.summary import Gauge
from verdet.analysis.traffic import Traffic
from verdet.messages import InputError, Text
from verdet.options import Reporting
from verdet.results.result import Record
from verdet.trials import GENUINE
from verdet.uncertainty import Estimate, Point
from verdet.uncertainty.bounds import ERROR_TYPES, ErrorType
from verdet.uncertainty.estimates import Eer
from verdet.uncertainty.significance import holm, rates_differ


class Group(Record, frozen=True):
    """``points`` and ``at_overall_eer`` use the overall thresholds, since those ship; ``eer`` is the group's own."""

    column: str
    value: str
    trials: TrialCounts
    auc: Estimate
    eer: Eer
    points: list[Point]
    at_overall_eer: Point | None = None


class RateTest(Record, frozen=True):
    p: float | None
    method: str
    worst: str | None
    p_adjusted: float | None = None
    """Holm's, over the thresholds at which this rate was tested for this column."""


class GroupTest(Record, frozen=True):
    column: str
    threshold: float | None
    target: dict[str, float] | None
    far: RateTest
    frr: RateTest


def split_gauges(gauge: Gauge, columns: Sequence[str]) -> dict[str, Gauge]:
    return {name: gauge.like(part) for name, part in gauge.scored.split(columns).items()}


def by_columns(gauge: Gauge) -> dict[str, dict[str, Gauge]]:
    columns = [gauge.scored.column(column, "by") for column in gauge.reporting.by]
    return {column: split_gauges(gauge, [column]) for column in columns}


def measure_groups(
    split: dict[str, dict[str, Gauge]], points: Sequence[Point], definition: str, eer: Point | None
) -> list[Group]:
    groups = []
    for column, gauges in split.items():
        for done, (name, gauge) in enumerate(gauges.items()):
            progress.report(Text("Groups"), done / len(gauges))
            at_eer = gauge.at_same_threshold(eer) if eer and eer.threshold is not None else None
            own = [gauge.at_same_threshold(point) for point in points]
            groups.append(Group(column, name, gauge.scored.counts(), gauge.auc(), gauge.eer(definition), own, at_eer))
    return groups


def _test(
    gauges: dict[str, Gauge], error_type: ErrorType, threshold: float, subjects: float | None, seed: int
) -> RateTest:
    clustered = {
        name: estimator.bounds.clustered(error_type, estimator.curve.cut_at_threshold(threshold))
        for name, gauge in gauges.items()
        if (estimator := gauge.estimator).total(error_type)
    }
    worst = max(clustered, key=lambda name: clustered[name].errors / clustered[name].total, default=None)
    p, method = rates_differ(list(clustered.values()), subjects, seed)
    return RateTest(p, method, worst if worst is not None and clustered[worst].errors else None)


def compare_groups(whole: Gauge, split: dict[str, dict[str, Gauge]], points: Sequence[Point]) -> list[GroupTest]:
    """Do the groups' FARs, and their FRRs, differ at each overall threshold?"""
    clusters = whole.estimator.bounds.clusters
    subjects: float | None = clusters and max(c.design.subjects for c in clusters)
    if people := whole.estimator.bounds.people:
        subjects = min(subjects or math.inf, max(crowd.people for crowd in people))
    is_log = whole.scored.is_decision_log
    points = [point for point in points if is_log or point.threshold is not None]
    thresholds = [DECISION_THRESHOLD if point.threshold is None else point.threshold for point in points]
    tests = []
    for column, gauges in split.items():
        far, frr = (
            _adjusted({t: _test(gauges, error_type, t, subjects, whole.reporting.seed) for t in thresholds})
            for error_type in ERROR_TYPES
        )
        tests += [
            GroupTest(column, p.threshold, p.target, far[t], frr[t]) for p, t in zip(points, thresholds, strict=True)
        ]
    return tests


def _adjusted(tests: dict[float, RateTest]) -> dict[float, RateTest]:
    p_values = {threshold: test.p for threshold, test in tests.items() if test.p is not None}
    adjusted = dict(zip(p_values, holm(list(p_values.values())), strict=True))
    return {threshold: replace(test, p_adjusted=adjusted.get(threshold)) for threshold, test in tests.items()}


def has_traffic(reporting: Reporting, *, scenarios: bool) -> bool:
    given = reporting.traffic is not None or reporting.impostor_traffic is not None
    if given and not scenarios:
        raise InputError(Text("--traffic needs scenarios: give --by or --threshold-by."))
    return given


def traffic_mix(gauge: Gauge, split: dict[str, dict[str, Gauge]]) -> Traffic | None:
    """The first ``--by`` column, weighted by traffic."""
    reporting = gauge.reporting
    if not has_traffic(reporting, scenarios=bool(split)):
        return None
    return Traffic.of(next(iter(split.values())), reporting.shares("traffic"), reporting.shares("impostor_traffic"))


def weighted_by_traffic(gauge: Gauge, column: str, mix: Traffic) -> InMemory:
    """The same trials, weighted so that each class has the traffic's mix of scenarios."""
    scored = held(gauge.scored, "--traffic")
    trials, as_found = scored.trials, Traffic.of(mix.gauges, None, None)
    trials.refuse_too_many(weighted=True)
    codes, _ = trials.table.groups([column])
    impostor, genuine = (
        np.array(mix.shares[error_type]) / np.maximum(as_found.shares[error_type], 1e-300) for error_type in ERROR_TYPES
    )
    weighted = trials.with_scores(trials.scores)
    weighted.weights = np.where(trials.kinds == GENUINE, genuine[codes], impostor[codes]) * (
        1 if trials.weights is None else trials.weights
    )
    return scored.changed(weighted)
