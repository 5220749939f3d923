"""The curve of trials in blocks, as users see it: each answer is exact, or refused."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from verdet.arrays import Floats
from verdet.curve import Counts, Curve
from verdet.limits import needs_memory
from verdet.parallel import Outcome

if TYPE_CHECKING:
    from verdet.streaming.passes import Passes


class StreamedCurve(Curve):
    """Most impostors are known only as counts between the genuine scores, which is all that the summaries read.

    A point that falls among such impostors makes another pass over the blocks, to fetch them one by one.
    """

    def __init__(self, passes: Passes) -> None:
        binned = passes.evidence.curve
        self.genuine, self.impostor, self.rule, self._passes = binned.genuine, binned.impostor, binned.rule, passes

    def _exactly(self, ask: Callable[[Curve], Outcome]) -> Outcome:
        self._passes.begin_question()
        answer = ask(self._passes.evidence.curve)
        while self._passes.refine(thorough=True):
            answer = ask(self._passes.evidence.curve)
        return answer

    def at_threshold(self, threshold: float) -> Counts:
        return self._exactly(lambda curve: curve.at_threshold(threshold))

    def at_far(self, far: float | str) -> Counts | None:
        return self._exactly(lambda curve: curve.at_far(far))

    def at_frr(self, frr: float | str) -> Counts | None:
        return self._exactly(lambda curve: curve.at_frr(frr))

    def at_eer(self) -> Counts | None:
        return self._exactly(Curve.at_eer)

    def eer(self, method: str = "interpolated") -> float | None:
        return self._exactly(lambda curve: curve.eer(method))

    def points(self) -> NoReturn:
        raise needs_memory("points()")

    def at_thresholds(self, thresholds: Floats) -> NoReturn:
        raise needs_memory("at_thresholds()")

    def scored_only(self) -> NoReturn:
        raise needs_memory("scored_only()")
