"""LFW-style folds: each fold is decided at a threshold chosen on all the others."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from verdet.arrays import Integers
from verdet.curve import Counts, Curve, Rule
from verdet.messages import InputError, Text
from verdet.options import Target
from verdet.options.values import check_integer, refuse
from verdet.results.records import Record
from verdet.trials import ATTACK, GENUINE, IMPOSTOR, Trials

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


def _fold_codes(trials: Trials, folds: str | int) -> tuple[list[Integers], list[str]]:
    """The fold of each trial, and the folds' names. Among all pairs, each side of a trial has its own fold."""
    table = trials.table
    are_all_pairs = trials.vector_digest is not None
    if str(folds).isdecimal() and str(folds) not in table.columns:
        count = check_integer(int(folds), "folds", 2, min(MAX_FOLDS, max(len(trials), 2)))
        names = [str(number + 1) for number in range(count)]
        if are_all_pairs and trials.subjects is not None:
            return [side % count for side in trials.subjects.sides], names
        refuse(["folds"] if trials.is_curve else [], Text("a Curve has sorted its scores."))
        return [np.repeat(np.arange(count), [len(part) for part in np.array_split(trials.kinds, count)])], names
    column = table.find(str(folds), "folds")
    if are_all_pairs and f"probe_{column}" in table.columns:
        sides, values = table.ids(f"reference_{column}", f"probe_{column}")
        names = values.to_list()
    else:
        codes, names = table.groups([column])
        sides = [codes]
    check_integer(len(names), "folds", 2, MAX_FOLDS)
    return sides, names


def _over_points(far: float, points: Sequence[Counts]) -> FoldPoint:
    tars, fars = [point.tar or 0.0 for point in points], [point.far or 0.0 for point in points]
    return FoldPoint({"far": far}, _over(tars), _over(fars), [point.threshold for point in points])


def cross_validate(trials: Trials, rule: Rule, folds: str | int, targets: Sequence[Target]) -> Folds:
    """With no impostors, attacks take their place."""
    fars = [target.value for target in targets if target.kind == "far"]
    sides, names = _fold_codes(trials, folds)
    masks = trials.kinds == GENUINE, trials.kinds == (IMPOSTOR if (trials.kinds == IMPOSTOR).any() else ATTACK)
    accuracies, thresholds = [], []
    points: dict[float, list[Counts]] = {far: [] for far in fars}
    for code, name in enumerate(names):
        inside, outside = (
            np.logical_and.reduce([(side == code) == wanted for side in sides]) for wanted in (True, False)
        )
        own, others = (
            Curve.of_trials(trials.of_class(rows & masks[0], rule), trials.of_class(rows & masks[1], rule), rule)
            for rows in (inside, outside)
        )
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
        for far, found in points.items():
            found.append(own.at_threshold(others.threshold(others.finite(others.cut_at_far(far) or (0, 0)))))
    return Folds(names, _over(accuracies), thresholds, [_over_points(far, points[far]) for far in fars])
