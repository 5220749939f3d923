"""The curve of streamed trials, as users see it: each answer is exact, or refused."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from verdet.arrays import Floats
from verdet.curve import Counts, Curve
from verdet.keywords.kinds import EerMethod, RateLike
from verdet.messages import InputError, Text


class StreamedCurve(Curve):
    """Most impostors are known only as counts between the genuine scores, which is all that the summaries read.

    A point that falls among such impostors goes to ``exactly``, which makes another pass to fetch them one by one.
    """

    def __init__(self, binned: Curve, exactly: Callable[[Callable[[Curve], Any]], Any]) -> None:
        self.genuine, self.impostor, self.rule, self._exactly = binned.genuine, binned.impostor, binned.rule, exactly

    def at_threshold(self, threshold: float) -> Counts:
        return self._exactly(lambda curve: curve.at_threshold(threshold))

    def at_far(self, far: RateLike) -> Counts | None:
        return self._exactly(lambda curve: curve.at_far(far))

    def at_frr(self, frr: RateLike) -> Counts | None:
        return self._exactly(lambda curve: curve.at_frr(frr))

    def at_eer(self) -> Counts | None:
        return self._exactly(Curve.at_eer)

    def eer(self, method: EerMethod = "interpolated") -> float | None:
        return self._exactly(lambda curve: curve.eer(method))

    def points(self) -> NoReturn:
        raise _only_in_memory("points()")

    def at_thresholds(self, thresholds: Floats) -> NoReturn:
        raise _only_in_memory("at_thresholds()")

    def scored_only(self) -> NoReturn:
        raise _only_in_memory("scored_only()")

    def classes(self) -> NoReturn:
        raise _only_in_memory(Text("A study or a plot of it"))

    def __reduce__(self) -> NoReturn:
        raise _only_in_memory(Text("Pickling it"))


def _only_in_memory(what: str) -> InputError:
    return InputError(
        Text(
            "This curve was counted in blocks. {what} needs every score: use its result, or raise --block-size.",
            what=what,
        )
    )
