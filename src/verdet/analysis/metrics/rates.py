"""One rate where the other is held at a target."""

from __future__ import annotations

from typing import ClassVar

from verdet.analysis.metrics.base import Gap, Metric
from verdet.curve import Curve, Cut
from verdet.curve.nearest import nearest_corner
from verdet.messages import Text
from verdet.messages.names import class_name
from verdet.options import Options
from verdet.options.values import complement, parse_rate
from verdet.uncertainty import Estimate, Estimator, Point
from verdet.uncertainty.bounds import ErrorType
from verdet.uncertainty.differences import Contrast
from verdet.uncertainty.estimates import Difference, Figure


def require_one_error(rate: float, trials: int, kind: str) -> None:
    if 0 < rate * trials < 1 - 1e-9:
        raise Gap(Text("{rate:%} is less than one error in {n:n} {kind} trials.", rate=rate, n=trials, kind=kind))


class RateAtTarget(Metric):
    is_rate = True
    held: ClassVar[ErrorType] = "far"
    reads: ClassVar[tuple[str, ...]] = ("point_method",)

    def __init__(self, argument: str = "", options: Options | None = None) -> None:
        super().__init__(argument, options)
        rate = parse_rate(argument, "show")
        self.target = rate if self.held == "far" else complement(rate)
        self.is_nearest = self.held == "far" and self.options.point_method == "nearest"

    @property
    def identity(self) -> object:
        return self.held, self.target, self.higher_is_better

    def _at_cut(self, curve: Curve, cut: Cut) -> float:
        error = curve.frr(cut) if self.held == "far" else curve.far(cut)
        return 1 - error if self.higher_is_better else error

    def value(self, curve: Curve) -> float | None:
        exact = curve.cut_at_far(self.target) if self.held == "far" else curve.cut_at_frr(self.target)
        cut = nearest_corner(curve, self.target) if self.is_nearest else exact
        return None if cut is None else self._at_cut(curve, cut)

    def of_point(self, point: Point) -> Estimate:
        """Its figure at a point that has its target."""
        if point.threshold is None and point.reason is not None:
            raise Gap(point.reason)
        if self.held == "frr":
            require_one_error(self.target, point.frr.total, class_name("frr"))
            return point.far
        require_one_error(self.target, point.far.total, class_name("far"))
        return point.tar if self.higher_is_better else point.frr

    def estimate(self, estimator: Estimator) -> Estimate:
        found = self.of_point(estimator.at_target(self.held, self.target))
        if not self.is_nearest or found.low is None or found.high is None:
            return found
        cut = nearest_corner(estimator.curve, self.target)
        # The interval stays that of the rate at the target, which is what the nearest corner stands for.
        value = self._at_cut(estimator.curve, cut)
        low, high = min(found.low, value), max(found.high, value)
        return Figure(value, low, high, found.method, far=estimator.curve.far(cut))

    def difference(self, contrast: Contrast, a: Estimate, b: Estimate) -> Difference:
        if a.value is None or b.value is None:
            return contrast.from_bounds(a, b)
        points = (system.at_target(self.held, self.target) for system in contrast.systems)
        found = contrast.rate("frr" if self.held == "far" else "far", *points)
        found = found.negated() if self.higher_is_better else found
        # The test is of the exact rates. A nearest corner is luck in where the steps fall.
        return found.around(a.value - b.value) if self.is_nearest else found


class TarAtFar(RateAtTarget):
    name, title, higher_is_better, example = "tar", "TAR", True, "1e-4"


class TprAtFpr(RateAtTarget):
    name, title, higher_is_better, example = "tpr", "TPR", True, "0.01"


class FrrAtFar(RateAtTarget):
    name, title, higher_is_better, example = "frr", "FRR", False, "1e-4"


class FprAtTpr(RateAtTarget):
    name, title, higher_is_better, example = "fpr", "FPR", False, "0.95"
    held = "frr"
    reads = ()
