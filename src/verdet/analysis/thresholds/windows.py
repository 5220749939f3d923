"""Where precision meets its limit. Unlike an error rate, its bound rises with the threshold and then falls again."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence

from verdet.curve import Cut
from verdet.uncertainty.alarms import Alarms

_STEP = 3


def precise_window(
    alarms: Alarms, cuts: Callable[[int], Sequence[Cut]], size: int, limit: float, alpha: float | None
) -> range:
    """Of candidates from lenient to strict, those that meet the limit: by its bound, or with no ``alpha`` as seen.

    Of thousands of thresholds, one would pass by luck. So only a few are tried at first, which share half of alpha.
    From those that pass, the window grows for as long as the bound holds at the other half.
    """

    def holds(index: int, tail: float | None) -> bool:
        own = cuts(index)
        return alarms.value("precision", own) >= limit and (
            tail is None or alarms.ends("precision", own, tail)[0] >= limit
        )

    def flagged(index: int) -> int:
        return sum(alarms.counts(cuts(index)))

    if alpha is None:
        # The strictest one by one, and then at every 1% more.
        places = {*range(max(size - 200, 0), size), *(size - math.ceil(size * 0.99**n) for n in range(2000))}
        starts, first_tail = sorted(place for place in places if place >= 0), None
    else:
        # Fewer alarms than the least could prove nothing, and more than the most could not be true enough.
        least, most = (
            math.log(alpha) / math.log(limit),
            flagged(0) if alarms.weighted else alarms.counts(None)[0] / limit,
        )
        counts = [
            least * _STEP**step for step in range(1, 1 + max(math.ceil(math.log(max(most / least, 1), _STEP)), 1))
        ]
        starts = sorted({max(bisect_left(range(size), -count, key=lambda i: -flagged(i)) - 1, 0) for count in counts})
        first_tail = alpha / 2 / len(starts)
    passed = [start for start in starts if holds(start, first_tail)]
    if not passed:
        return range(0)
    tail = alpha and alpha / 2
    if alpha is None:
        failed = next((start for start in starts if start > passed[0] and start not in passed), size)
        passed = [start for start in passed if start < failed]
    lenient = max((start + 1 for start in starts if start < passed[0] and not holds(start, tail)), default=0)
    strict = min((start for start in starts if start > passed[-1] and not holds(start, tail)), default=size)
    first = bisect_left(range(size), True, lenient, passed[0], key=lambda index: holds(index, tail))
    return range(
        first, bisect_left(range(size), True, passed[-1] + 1, strict, key=lambda index: not holds(index, tail))
    )
