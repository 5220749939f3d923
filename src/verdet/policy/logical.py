"""Searching the thresholds of ``and`` and ``or`` fusion."""

from __future__ import annotations

from typing import Literal

import numpy as np

from verdet.arrays import Floats, Mask
from verdet.curve import Curve, Rule
from verdet.curve.ranks import reached
from verdet.policy.steps import Logical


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


def fit_logical(
    method: Literal["and", "or"],
    scores: list[Floats],
    rules: list[Rule],
    classes: list[Mask],
    amounts: Floats,
    max_far: float | None,
) -> Logical:
    """Each further factor's threshold in turn, jointly with the first's, on a grid. With no FAR, for the EER."""
    factors = [_Factor(s, rule, classes) for s, rule in zip(scores, rules, strict=True)]
    both = method == "and"
    chosen = [0 if both else len(factor.cuts) - 1 for factor in factors]
    for index in list(range(1, len(factors))) * min(len(factors) - 1, 2):
        shape = len(factors[0].cuts) + 1, len(factors[index].cuts) + 1
        accepted = []
        for kind, members in enumerate(classes):
            shares = amounts[members] / amounts[members].sum()
            open_ = np.ones(len(shares), bool)
            for other in set(range(1, len(factors))) - {index}:
                open_ &= (factors[other].reached[kind] > chosen[other]) == both
            keys = factors[0].reached[kind] * shape[1] + factors[index].reached[kind]
            table = np.bincount(keys, shares * open_, shape[0] * shape[1]).reshape(shape)
            if both:
                accepted.append(table[::-1, ::-1].cumsum(0).cumsum(1)[::-1, ::-1][1:, 1:])
            else:
                accepted.append(1 - table.cumsum(0).cumsum(1)[:-1, :-1])
        frr, far = (1 - accepted[0]).round(12), accepted[1].round(12)
        cost = np.maximum(far, frr) if max_far is None else np.where(far <= max_far, frr, 1 + far)
        chosen[index] = int(np.lexsort(((far + frr).ravel(), cost.ravel()))[0]) % (shape[1] - 1)
    return Logical(method, [f.curve.threshold(f.cuts[at]) for f, at in zip(factors[1:], chosen[1:], strict=True)])
