"""LFW-style folds: each fold is decided at a threshold chosen on all the others."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from verdet.analysis.scored.base import ScoredTrials
from verdet.analysis.scored.in_memory import in_memory
from verdet.arrays import Integers
from verdet.curve import Curve
from verdet.messages import InputError, Text
from verdet.options import Target
from verdet.options.values import check_integer, flag
from verdet.results.records import Record

MAX_FOLDS = 100


class OverFolds(Record, frozen=True):
    """``std`` is the sample standard deviation (n - 1), and ``standard_error`` is std / √n."""

    mean: float
    std: float
    standard_error: float
    values: list[float]


class FoldPoint(Record, frozen=True):
    target: dict[str, float]
    tar: OverFolds
    far: OverFolds
    thresholds: list[float]


class Folds(Record, frozen=True):
    names: list[str]
    accuracy: OverFolds
    thresholds: list[float]
    points: list[FoldPoint]


def _over(values: Sequence[float]) -> OverFolds:
    std = float(np.std(values, ddof=1))
    return OverFolds(float(np.mean(values)), std, std / math.sqrt(len(values)), list(values))


def _most_accurate(curve: Curve) -> float:
    far, frr = curve.staircase.corners()
    errors = (curve.prevalence * frr + (1 - curve.prevalence) * far).round(13)
    return curve.threshold(curve.finite(curve.cut_at(np.append(curve.staircase.levels, np.inf)[errors.argmin()])))


def cross_validate(measured: ScoredTrials, folds: str | int, targets: Sequence[Target]) -> Folds:
    scored, fars = in_memory(measured, flag("folds")), [target.value for target in targets if target.kind == "far"]
    trials, rule = scored.trials, scored.rule
    codes: Integers
    if str(folds).isdecimal() and str(folds) not in trials.table.columns:
        count = check_integer(int(folds), "folds", 2, min(MAX_FOLDS, max(len(trials), 2)))
        codes = np.repeat(np.arange(count), [len(part) for part in np.array_split(trials.kinds, count)])
        names = [str(number + 1) for number in range(count)]
    else:
        codes, names = trials.table.groups([scored.column(str(folds), "folds")])
        check_integer(len(names), "folds", 2, MAX_FOLDS)
    accuracies, thresholds, points = [], [], []
    for code, name in enumerate(names):
        own, others = (Curve.of_trials(*trials.classes(rule, rows), rule) for rows in (codes == code, codes != code))
        if not (own.has_both and others.has_both):
            raise InputError(
                Text(
                    "Fold {name:q} lacks one of the classes. If the file is sorted by label, name a column of folds.",
                    name=name,
                )
            )
        thresholds.append(_most_accurate(others))
        cut = own.cut_at_threshold(thresholds[-1])
        accuracies.append(1 - own.prevalence * own.frr(cut) - (1 - own.prevalence) * own.far(cut))
        chosen = [others.threshold(others.finite(others.cut_at_far(far) or (0, 0))) for far in fars]
        points.append([(1 - own.frr(at), own.far(at), t) for t in chosen for at in [own.cut_at_threshold(t)]])
    by_target = (zip(*column, strict=True) for column in zip(*points, strict=True))
    summaries = [
        FoldPoint({"far": far}, _over(tars), _over(rates), list(ts))
        for far, (tars, rates, ts) in zip(fars, by_target, strict=True)
    ]
    return Folds(names, _over(accuracies), thresholds, summaries)
