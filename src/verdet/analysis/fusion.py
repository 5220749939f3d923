"""What stands beside a fused result: each factor alone, and how their errors go together."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from msgspec.structs import replace

from verdet.analysis.groups import Group
from verdet.analysis.metrics import Calibration, Dcf
from verdet.analysis.scored import InMemory, TrialCounts
from verdet.analysis.summary import Gauge
from verdet.policy.steps import Steps
from verdet.results.result import Record
from verdet.studies.shared.prepare import replay
from verdet.trials import GENUINE, IMPOSTOR
from verdet.uncertainty import Estimate, Point
from verdet.uncertainty.estimates import Eer


class System(Record, frozen=True):
    name: str
    auc: Estimate
    eer: Eer
    points: list[Point]
    trials: TrialCounts | None = None
    groups: list[Group] | None = None
    dcf: list[Dcf] | None = None
    calibration: Calibration | None = None
    average_precision: Estimate | None = None
    ks: Estimate | None = None


class Overlap(Record, frozen=True):
    """Errors that both factors make, and how many they would share if they were independent."""

    both: int
    if_independent: float


class Dependence(Record, frozen=True):
    """At each factor's own EER threshold."""

    a: str
    b: str
    false_rejects: Overlap
    false_accepts: Overlap


class Fusion(Record, frozen=True):
    method: str
    factors: list[System]
    dependence: list[Dependence]


def measure_system(name: str, gauge: Gauge, wanted: Sequence[tuple[str, float]], definition: str) -> System:
    return System(name, gauge.auc(), gauge.eer(definition), [gauge.at(kind, value) for kind, value in wanted])


def summarize_fusion(
    gauge: Gauge, wanted: Sequence[tuple[str, float]], definition: str = "interpolated"
) -> Fusion | None:
    fused = gauge.scored
    if not isinstance(fused, InMemory) or fused.steps.fuse is None:
        return None
    steps, raw = fused.steps, fused.raw
    factors, wrong = [], {}
    for score, (name, values) in zip(steps.scores, raw.scores.items(), strict=True):
        score = next((other for other in steps.scores if other.column == name), score)
        own: Steps = replace(steps, scores=[score], normalize=None, fuse=None, calibrate=None)
        alone = replay(raw, own, [values])
        factors.append(measure_system(name, gauge.like(alone), [w for w in wanted if w[0] != "threshold"], definition))
        threshold = factors[-1].eer.point.threshold
        if threshold is not None:
            wrong[name] = own.rule.accepts(alone.trials.score, threshold) != (alone.trials.kinds == GENUINE)

    def overlap(a: str, b: str, kind: int) -> Overlap:
        rows = fused.trials.kinds == kind
        first, second = wrong[a][rows], wrong[b][rows]
        return Overlap(int(np.count_nonzero(first & second)), float(first.mean() * second.sum()))

    dependence = [Dependence(a, b, overlap(a, b, GENUINE), overlap(a, b, IMPOSTOR)) for a, b in combinations(wrong, 2)]
    return Fusion(fused.steps.fuse.method, factors, dependence)
