"""The point that many benchmark scripts report: the corner of the ROC whose FAR is nearest to a target."""

import math

import numpy as np

from verdet.curve.cuts import Cut, Cuts


def nearest_corner(curve: Cuts, far: float) -> Cut:
    """Of the points that scikit-learn's ``roc_curve`` keeps; and of two that are as near, the more lenient.

    It drops a point where the steps before and after it are the same. Only the strict end of the curve is looked at,
    as far as the first corner past the target.
    """
    reach = 2 * far + 8 / curve.impostor.total
    while True:
        lenient = curve.cut_at(curve.gap(curve.cut_at_far(min(reach, 1)) or (0, 0))[0])
        curve.impostor.require(max(curve.gap(lenient)[1], -np.finfo(float).max), math.inf)
        levels = curve.levels_between(lenient, curve.nothing)[::-1]
        genuine, impostor = (scores.levels.searchsorted(levels) for scores in (curve.genuine, curve.impostor))
        bends = np.diff(curve.genuine.masses_at(genuine), 2) != 0
        bends |= np.diff(curve.impostor.masses_at(impostor), 2) != 0
        is_whole = lenient == (0, 0)
        kept = np.concatenate([[True], bends, [is_whole]])[: len(levels)]
        rows = np.append(curve.genuine.rows, genuine[kept]), np.append(curve.impostor.rows, impostor[kept])
        rates = curve.rates_at(*rows)[0]
        if is_whole or rates[-1] - far > np.abs(rates - far).min():
            place = len(rates) - 1 - int(np.abs(rates - far)[::-1].argmin())
            return int(rows[0][place]), int(rows[1][place])
        reach *= 2
