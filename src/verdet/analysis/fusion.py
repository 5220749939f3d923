"""What stands beside a fused result: each factor alone, and how their errors go together."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from msgspec.structs import replace

from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.scored.in_memory import in_memory, replayed
from verdet.analysis.summary import System
from verdet.options import Target
from verdet.options.values import flag
from verdet.policy import Steps
from verdet.results.records import Record
from verdet.trials import GENUINE, IMPOSTOR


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


def summarize_fusion(scored: ScoredTrials, targets: Sequence[Target]) -> Fusion | None:
    steps = scored.steps
    if steps.fuse is None:
        return None
    fused = in_memory(scored, flag("fuse"))
    factors, wrong = [], {}
    for score, (name, values) in zip(steps.scores, fused.raw.scores.items(), strict=True):
        score = next((other for other in steps.scores if other.column == name), score)
        unfitted = {place: step for place, step in steps.present.items() if not step.learns}
        own = replace(Steps([score], steps.ties), **unfitted)
        alone = replayed(fused.raw, own, [values], fused.options)
        points = [alone.at(target) for target in targets if target.kind != "threshold"]
        factors.append(alone.summary(System, points, name=name))
        threshold = factors[-1].eer.point.threshold
        if threshold is not None:
            wrong[name] = own.rule.accepts(alone.trials.score, threshold) != (alone.trials.kinds == GENUINE)

    def overlap(a: str, b: str, kind: int) -> Overlap:
        rows = fused.trials.kinds == kind
        first, second = wrong[a][rows], wrong[b][rows]
        return Overlap(int(np.count_nonzero(first & second)), float(first.mean() * second.sum()))

    dependence = [Dependence(a, b, overlap(a, b, GENUINE), overlap(a, b, IMPOSTOR)) for a, b in combinations(wrong, 2)]
    return Fusion(steps.fuse.method, factors, dependence)
