"""``--by``: every figure for each group, and whether the groups differ."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from verdet import progress
from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.scored.in_memory import in_memory
from verdet.analysis.summary import Group
from verdet.analysis.traffic import Traffic
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import flag
from verdet.results.records import Record
from verdet.trials import GENUINE
from verdet.uncertainty import Point
from verdet.uncertainty.bounds import ERROR_TYPES, ErrorType
from verdet.uncertainty.significance import holm, rates_differ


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


Groups: TypeAlias = dict[str, dict[str, ScoredTrials]]
"""By column, and then by value."""


def by_columns(scored: ScoredTrials) -> Groups:
    columns = [scored.column(column, "by") for column in scored.options.by]
    return {column: scored.by([column]) for column in columns}


def measure_groups(split: Groups, points: Sequence[Point], eer: Point | None = None) -> list[Group]:
    """Each group at the thresholds of these overall points."""
    groups = []
    for column, parts in split.items():
        for done, (value, part) in enumerate(parts.items()):
            progress.report(Text("Groups"), done / len(parts))
            at_eer = part.at_same_threshold(eer) if eer and eer.threshold is not None else None
            own = [part.at_same_threshold(point) for point in points]
            groups.append(part.summary(Group, own, column=column, value=value, at_overall_eer=at_eer))
    return groups


def _test(
    parts: dict[str, ScoredTrials], error_type: ErrorType, threshold: float, subjects: float | None, seed: int
) -> RateTest:
    clustered = {
        name: estimator.bounds.clustered(error_type, estimator.curve.cut_at_threshold(threshold))
        for name, scored in parts.items()
        if (estimator := scored.estimator).total(error_type)
    }
    worst = max(clustered, key=lambda name: clustered[name].errors / clustered[name].total, default=None)
    p, method = rates_differ(list(clustered.values()), subjects, seed)
    return RateTest(p, method, worst if worst is not None and clustered[worst].errors else None)


def compare_groups(whole: ScoredTrials, split: Groups, points: Sequence[Point]) -> list[GroupTest]:
    """Do the groups' FARs, and their FRRs, differ at each overall threshold?"""
    clusters = whole.estimator.bounds.clusters
    subjects: float | None = clusters and max(c.design.subjects for c in clusters)
    if people := whole.estimator.bounds.people:
        subjects = min(subjects or math.inf, max(crowd.people for crowd in people))
    measured = [(point, at) for point in points if (at := whole.threshold_of(point)) is not None]
    points, thresholds = [point for point, _ in measured], [threshold for _, threshold in measured]
    tests = []
    for column, parts in split.items():
        far, frr = (
            _adjusted({t: _test(parts, error_type, t, subjects, whole.options.seed) for t in thresholds})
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


def has_traffic(options: Options, *, scenarios: bool) -> bool:
    given = options.traffic is not None or options.impostor_traffic is not None
    if given and not scenarios:
        raise InputError(Text("--traffic needs scenarios: give --by or --threshold-by."))
    return given


def given_traffic(options: Options, split: Groups) -> Traffic | None:
    """The groups of the first ``--by`` column, with their shares."""
    if not has_traffic(options, scenarios=bool(split)):
        return None
    return Traffic.of(next(iter(split.values())), options.traffic, options.impostor_traffic)


def weighted_by_traffic(measured: ScoredTrials, column: str, traffic: Traffic) -> ScoredTrials:
    """The same trials, weighted so that each class has the traffic's mix of scenarios."""
    scored = in_memory(measured, flag("traffic"))
    trials, as_found = scored.trials, Traffic.of(traffic.scenarios, None, None)
    trials.refuse_too_many(weighted=True)
    codes, _ = trials.table.groups([column])
    impostor, genuine = (
        np.array(traffic.shares[error_type]) / np.maximum(as_found.shares[error_type], 1e-300)
        for error_type in ERROR_TYPES
    )
    weighted = trials.with_scores(trials.scores)
    weighted.weights = np.where(trials.kinds == GENUINE, genuine[codes], impostor[codes])
    if trials.weights is not None:
        weighted.weights *= trials.weights
    return scored.changed(weighted)
