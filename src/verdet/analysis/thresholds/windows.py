"""Where precision meets its limit. Unlike an error rate, its bound rises with the threshold and then falls again."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np

from verdet.curve import Cut
from verdet.uncertainty.alarms import Alarms

_BETWEEN_STARTS, _BETWEEN_STEPS, _LEAST_STARTS = 3, 1.2, 4


def precise_window(
    alarms: Alarms, cuts: Callable[[int], Sequence[Cut]], among: range, limit: float, alpha: float | None
) -> range:
    """Of candidates from lenient to strict, some that meet the limit: by its bound, or with no ``alpha`` as seen.

    Of thousands of thresholds, one would pass by luck. So only a few are tried at first, which share half of alpha.
    From the most lenient that passes, the window grows for as long as the bound holds at the other half.
    """

    def holds(index: int, tail: float | None) -> bool:
        own = cuts(index)
        return alarms.value("precision", own) >= limit and (
            tail is None or alarms.ends("precision", own, tail)[0] >= limit
        )

    def flagged(index: int) -> int:
        return sum(alarms.counts(cuts(index)))

    def spaced(least: float, most: float, ratio: float) -> set[int]:
        """Those at which the alarms grow by this ratio."""
        counts = least * ratio ** np.arange(1 + max(math.ceil(math.log(max(most / least, 1), ratio)), 0))
        return {among[max(bisect_left(among, -count, key=lambda i: -flagged(i)) - 1, 0)] for count in counts}

    if not among:
        return among
    most, ends = flagged(among[0]), {among[0], among[-1]}
    if alpha is None:
        starts = steps = sorted({*among[-200:], *spaced(1, most, 1.01), *ends})
    else:
        # Fewer alarms than the least could prove nothing, and more than the most could not be true enough.
        least = max(_BETWEEN_STARTS * math.log(alpha) / math.log(limit), flagged(among[-1]), 1)
        likely = most if alarms.weighted else min(alarms.counts(None)[0] / limit, most)
        ratio = np.clip((likely / least) ** (1 / _LEAST_STARTS), _BETWEEN_STEPS, _BETWEEN_STARTS)
        starts = sorted(spaced(least, likely, ratio))
        steps = sorted({*spaced(1, most, _BETWEEN_STEPS), *ends})
    start = next((start for start in starts if holds(start, alpha and alpha / 2 / len(starts))), None)
    if start is None:
        return range(0)

    def reach(direction: int) -> int:
        """Step by step to the first that fails, and then back to the last that holds."""
        tail, last = alpha and alpha / 2, start
        for step in (step for step in steps[::direction] if (step - start) * direction > 0):
            if not holds(step, tail):
                between = range(last, step, direction)
                return between[bisect_left(between, True, 1, key=lambda index: not holds(index, tail)) - 1]
            last = step
        return last

    return range(reach(-1), reach(1) + 1)
