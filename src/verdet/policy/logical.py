"""Searching the thresholds of ``and`` and ``or`` fusion."""

from __future__ import annotations

import numpy as np

from verdet.arrays import Floats, Mask
from verdet.curve import Curve, Rule
from verdet.curve.ranks import reached
from verdet.policy.fitting import Fitting


class _Factor:
    """One score's candidate cuts, and how many of them each trial passes."""

    def __init__(self, scores: Floats, rule: Rule, classes: list[Mask]) -> None:
        genuine, impostor = (scores[members] for members in classes)
        self.curve = curve = Curve(
            genuine=genuine, impostor=impostor, distance=rule.distance, ties=rule.ties, missing="reject"
        )
        levels = np.concatenate([curve.genuine.spaced_levels(60), curve.impostor.spaced_levels(40), [np.inf]])
        self.cuts = sorted({curve.finite(curve.cut_at(level)) for level in levels.tolist()})
        grid = np.array([curve.gap(cut)[1] for cut in self.cuts])
        self.reached = [reached(grid, rule.turn(part)) for part in (genuine, impostor)]


def logical_thresholds(fitting: Fitting, *, needs_all: bool) -> list[float]:
    """The threshold of each factor after the first, where a trial needs all factors or else any.

    Each in turn is searched jointly with the first's, on a grid, while the others are held. A table counts the trials
    by how many cuts of the two factors they pass. Its sums toward a corner are then the share accepted at every pair
    of cuts: toward the strict corner for "and", and one minus those toward the lenient corner for "or".
    """
    classes, amounts, max_far = fitting.classes(), fitting.dev.amounts, fitting.dev.far
    factors = [_Factor(scores, rule, classes) for scores, rule in zip(fitting.scores, fitting.rules, strict=True)]
    # At first no factor has a say.
    chosen = [0 if needs_all else len(factor.cuts) - 1 for factor in factors]
    rounds = 1 if len(factors) == 2 else 2
    for index in list(range(1, len(factors))) * rounds:
        shape = len(factors[0].cuts) + 1, len(factors[index].cuts) + 1
        accepted = []
        for kind, members in enumerate(classes):
            shares = amounts[members] / amounts[members].sum()
            unsettled = np.ones(len(shares), bool)
            for other in set(range(1, len(factors))) - {index}:
                unsettled &= (factors[other].reached[kind] > chosen[other]) == needs_all
            keys = factors[0].reached[kind] * shape[1] + factors[index].reached[kind]
            table = np.bincount(keys, shares * unsettled, shape[0] * shape[1]).reshape(shape)
            if needs_all:
                accepted.append(table[::-1, ::-1].cumsum(0).cumsum(1)[::-1, ::-1][1:, 1:])
            else:
                accepted.append(1 - table.cumsum(0).cumsum(1)[:-1, :-1])
        frr, far = (1 - accepted[0]).round(12), accepted[1].round(12)
        cost = np.maximum(far, frr) if max_far is None else np.where(far <= max_far, frr, 1 + far)
        chosen[index] = int(np.lexsort(((far + frr).ravel(), cost.ravel()))[0]) % (shape[1] - 1)
    return [factor.curve.threshold(factor.cuts[at]) for factor, at in zip(factors[1:], chosen[1:], strict=True)]
