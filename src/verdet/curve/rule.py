"""The comparison of a score with a threshold, and the threshold that is reported for a gap."""

from __future__ import annotations

import math
import operator
import sys
from typing import Any, NamedTuple

import numpy as np

from verdet.keywords.kinds import Ties
from verdet.options.values import check_choice

COMPARISONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_LARGEST = sys.float_info.max


class Rule(NamedTuple):
    """Direction and tie rule.

    A *level* is a score turned so that higher always means more alike. Negation is exact.
    """

    distance: bool = False
    accepts_ties: bool = True

    @staticmethod
    def of(distance: bool = False, ties: str | None = None) -> Rule:
        check_choice(ties or "accept", "ties", ("accept", "reject"))
        return Rule(bool(distance), ties != "reject")

    @property
    def symbol(self) -> str:
        direction = "<" if self.distance else ">"
        return f"{direction}=" if self.accepts_ties else direction

    @property
    def ties(self) -> Ties:
        return "accept" if self.accepts_ties else "reject"

    def turn(self, values: Any) -> Any:
        """Scores to levels, and back."""
        return 0 - values if self.distance else values

    def accepts(self, scores: Any, threshold: Any) -> Any:
        """The decision on each score, as if compared in float64. NaN is rejected."""
        rule = self
        if isinstance(threshold, float) and scores.dtype.kind == "f" and scores.dtype.itemsize < 8:
            # Rounding the threshold, and making up for it in the tie rule, spares widening the array.
            with np.errstate(over="ignore"):
                narrow = scores.dtype.type(threshold)
            if float(narrow) != threshold:
                rule = Rule(self.distance, (float(narrow) > threshold) != self.distance)
            threshold = narrow
        return COMPARISONS[rule.symbol](scores, threshold)

    def threshold_between(self, rejected: float, accepted: float, narrowest: type[np.floating], step: float) -> float:
        """A short number that separates two neighbouring levels, in the user's units.

        Where one of them is infinite, it lies within ``step`` of the other. It also separates them after
        being rounded to the ``narrowest`` type that may hold the scores.
        """
        low, high = rejected, accepted
        if low == -math.inf and high == math.inf:
            return 0.0
        if low == -math.inf:
            low = max(min(high - step, _next(high, -math.inf, narrowest, step)), -_LARGEST)
        elif high == math.inf:
            high = min(max(low + step, _next(low, math.inf, narrowest, step)), _LARGEST)
        level = _short_number(low, high)
        with np.errstate(over="ignore"):
            below, narrow, above = (float(narrowest(value)) for value in (low, level, high))
        # The end of the gap that the tie rule puts on the right side, as it was saved and as it may have been.
        end = high if self.accepts_ties else low
        if -math.inf < below < above < math.inf and not below < narrow < above:
            narrow_end = min(high, above) if self.accepts_ties else max(low, below)
            level = narrow_end if low < narrow_end < high else end
            # Any number that rounds to that end will do, and most have far fewer digits.
            halfway = below / 2 + above / 2
            start, stop = (max(low, halfway), narrow_end) if self.accepts_ties else (narrow_end, min(high, halfway))
            shorter = _short_number(start, stop) if start < stop else level
            level = shorter if len(repr(shorter)) < len(repr(level)) and low < shorter < high else level
        elif not low < level < high:
            level = end
        return float(self.turn(level)) + 0.0


def _next(level: float, toward: float, narrowest: type[np.floating], step: float) -> float:
    """The nearest other value of the narrowest type, if scores ``step`` apart can be of it; else of float64."""
    with np.errstate(over="ignore"):
        beside = float(np.nextafter(narrowest(level), narrowest(toward)))
    return beside if 0 < abs(beside - level) <= 4 * step else math.nextafter(level, toward)


def _short_number(low: float, high: float) -> float:
    """The number with the fewest digits in the middle half of a gap."""
    middle, reach = low / 2 + high / 2, high / 4 - low / 4
    if reach > 0:
        places = -math.floor(math.log10(reach)) - 2
        for digits in range(max(places, -307), places + 4):
            if abs(round(middle, digits) - middle) <= reach:
                return round(middle, digits)
    return middle
