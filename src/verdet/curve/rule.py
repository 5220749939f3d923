"""The comparison of a score with a threshold, and the threshold that is reported for a gap."""

from __future__ import annotations

import math
import operator
import sys
from typing import Any, NamedTuple

import numpy as np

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
        return ("<" if self.distance else ">") + "=" * self.accepts_ties

    @property
    def ties(self) -> str:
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

    def threshold_between(self, rejected: float, accepted: float, narrowest: type[np.floating]) -> float:
        """A short number that separates two neighbouring levels, in the user's units.

        It also separates them after being rounded to the ``narrowest`` type that may hold the scores.
        """
        end = accepted if self.accepts_ties else rejected
        low, high = rejected, accepted
        if low == -math.inf:
            low = -1.0 if high == math.inf else max(high - max(1.0, abs(high)), -_LARGEST)
        if high == math.inf:
            high = min(low + max(1.0, abs(low)), _LARGEST)
        middle, reach = low / 2 + high / 2, high / 4 - low / 4
        level = end
        if reach > 0:
            places = -math.floor(math.log10(reach)) - 2
            for digits in range(max(places, -307), places + 4):
                if abs(round(middle, digits) - middle) <= reach:
                    level = round(middle, digits)
                    break
        if not rejected < level < accepted:
            level = end
        elif reach < abs(middle) * (1e-3 if narrowest is np.float16 else 2e-7) or reach < 1e-7:
            with np.errstate(over="ignore"):
                below, narrow, above = (float(narrowest(value)) for value in (rejected, level, accepted))
            if (below, above) == (rejected, accepted) and not below < narrow < above:
                level = end
        return float(self.turn(level)) + 0.0
