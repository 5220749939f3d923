"""Bounds at any threshold, and their inversion for figures whose threshold is itself estimated."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from verdet.curve import Cut
from verdet.options import Options
from verdet.uncertainty import binomial
from verdet.uncertainty.clusters import BAND_ERRORS, ClusteredErrors, Clusters
from verdet.uncertainty.evidence import Evidence

ErrorType = Literal["far", "frr"]
ERROR_TYPES: tuple[ErrorType, ErrorType] = "far", "frr"
CLASS_OF = {"frr": 0, "far": 1}
"""The place of each error's class in a cut, and in every other pair of (genuine, impostor)."""
Interval = tuple[float, float]
RateAt = Callable[[Cut], float]

_FORMULAS = {"exact": binomial.clopper_pearson, "wilson": binomial.wilson, "poisson": binomial.poisson}
LOW, HIGH = 0, 1
_LEAST_TIED = 5


class Method(NamedTuple):
    name: str = "auto"
    confidence: float = 0.95
    replicates: int = 1000
    seed: int = 0

    @staticmethod
    def of(options: Options) -> Method:
        return Method(options.interval, options.confidence, options.replicates, options.seed)

    @property
    def is_bootstrap(self) -> bool:
        return self.name == "bootstrap"

    @property
    def assumes_independence(self) -> bool:
        return self.name in ("exact", "poisson")


def _combined(value: float, end: int, one: float, other: float, both: float) -> float:
    """An end of an interval, from where it lies with one rate at its bound, with the other, and with both.

    Independent errors add in squares. The term x y / 2 allows for the two classes' sharing their subjects.
    """
    sign = 1 if end == HIGH else -1
    x, y, z = (max(sign * (moved - value), 0.0) for moved in (one, other, both))
    return value + sign * min(math.sqrt(x * x + y * y + x * y / 2), z)


def _wider(one: ClusteredErrors, other: ClusteredErrors) -> ClusteredErrors:
    """The one that is worth fewer independent trials, with the lower floor of the two."""
    wider = min(one, other, key=lambda clustered: clustered.total / clustered.trials_worth_one)
    return wider._replace(cells=min(one.cells, other.cells))


class Bounds:
    """The closed-form bounds of one method. For ``bootstrap`` these are the default ones."""

    def __init__(self, evidence: Evidence, method: Method) -> None:
        interval, confidence = method.name, method.confidence
        self.curve, self._only_tail = evidence.curve, evidence.tail is not None
        allows_for_people = not method.assumes_independence
        self.clusters = (evidence.clusters if allows_for_people else None) or evidence.singletons
        self.periods = evidence.by_period.clusters if allows_for_people and evidence.by_period else None
        self.people = evidence.people if allows_for_people else None
        self.method = interval if interval in _FORMULAS else "padded" if self.clusters or self.people else "exact"
        self.two_sided = (1 - confidence) / 2
        # The padded bounds rest on simulation at this tail, so they are not narrowed for one side.
        self.one_sided = self.two_sided if self.method == "padded" else 1 - confidence

    def _class(self, error_type: ErrorType) -> Clusters | None:
        return self.clusters[CLASS_OF[error_type]] if self.clusters else None

    def clustered(self, error_type: ErrorType, cut: Cut, *, fading: bool = False) -> ClusteredErrors:
        errors, clusters = self.curve.errors(cut)[CLASS_OF[error_type]], self._class(error_type)
        if clusters is not None:
            clustered = clusters.clustered(errors, fading)
        else:
            clustered = ClusteredErrors(errors, self._total(error_type), 1.0, (1.0, 1.0))
        clustered = self._of_people(error_type, clustered)
        return (
            _wider(clustered, self.periods[CLASS_OF[error_type]].clustered(errors, fading))
            if self.periods
            else clustered
        )

    def no_errors(self, error_type: ErrorType) -> ClusteredErrors:
        """The same class, had it made no error."""
        clusters, total = self._class(error_type), self._total(error_type)
        alone = ClusteredErrors(0, total, 1.0, (1.0, 1.0), total)
        clustered = self._of_people(error_type, alone if clusters is None else clusters.design.all_alike(0))
        return _wider(clustered, self.periods[CLASS_OF[error_type]].design.all_alike(0)) if self.periods else clustered

    def _total(self, error_type: ErrorType) -> int:
        return (self.curve.impostor if error_type == "far" else self.curve.genuine).total

    def _of_people(self, error_type: ErrorType, clustered: ClusteredErrors) -> ClusteredErrors:
        return clustered if self.people is None else self.people[CLASS_OF[error_type]].discounted(clustered)

    def is_cheap(self, error_type: ErrorType, cut: Cut) -> bool:
        clusters = self._class(error_type)
        return clusters is None or clusters.is_cheap(self.curve.errors(cut)[CLASS_OF[error_type]])

    def of_errors(self, clustered: ClusteredErrors, alpha: float, only: int | None = None) -> Interval:
        errors, total, effect, pads, cells = clustered
        if self.method == "padded":
            ends = binomial.padded(errors, total, effect, pads, alpha, only)
        else:
            ends = _FORMULAS[self.method](errors / effect, total / effect, alpha)
        return binomial.no_better_than_none(ends, cells, alpha)

    def at(
        self, error_type: ErrorType, cut: Cut, alpha: float, *, fading: bool = False, only: int | None = None
    ) -> Interval:
        if self._only_tail and error_type == "far" and cut[1] == 0:
            return 0.0, 1.0  # The lowest bin is every impostor that was not looked at.
        ends = self.of_errors(self.clustered(error_type, cut, fading=fading), alpha, only)
        if self.method == "padded" or not (self.clusters or self.people):
            return ends
        # Another formula knows nothing of subjects where no error shows them.
        return binomial.no_better_than_none(ends, self.no_errors(error_type).cells, alpha)

    def _bound(self, error_type: ErrorType, end: int, alpha: float, *, fading: bool = False) -> RateAt:
        """One bound as a function of the cut. It steps only where its own class's errors do."""
        known: dict[int, float] = {}

        def bound(cut: Cut) -> float:
            row = cut[CLASS_OF[error_type]]
            if row not in known:
                known[row] = self.at(error_type, cut, alpha, fading=fading, only=end)[end]
            return known[row]

        return bound

    def eer(self, value: float, near: Cut, alpha: float) -> Interval:
        """Each end lies where FAR and FRR cross when one of them, the other, or both are at their bounds."""
        curve = self.curve

        def crossing(end: int, far: RateAt, frr: RateAt) -> float:
            cuts = filter(None, curve.gallop(lambda cut: far(cut) <= frr(cut), near))
            rates = [(far(cut), frr(cut)) for cut in cuts]
            return min(map(max, rates)) if end == HIGH else max(map(min, rates))

        def moved(end: int) -> float:
            far, frr = (self._bound(error_type, end, alpha, fading=True) for error_type in ERROR_TYPES)
            by_frr, by_far = crossing(end, curve.far, frr), crossing(end, far, curve.frr)
            # Both at once only narrows the interval, and little where one rate moves it so much further. To go
            # through all the false accepts out there would take longer than the rest of the study.
            is_far_out = by_frr > 2 * by_far and by_frr * curve.impostor.total > BAND_ERRORS
            return _combined(value, end, by_frr, by_far, 1.0 if end == HIGH and is_far_out else crossing(end, far, frr))

        return moved(LOW), moved(HIGH)

    def at_target(self, error_type: ErrorType, target: float, near: Cut, alpha: float) -> Interval:
        """The other rate where ``error_type`` truly equals the target.

        Toward its low end the threshold moves to where ``error_type`` is surely still above the target; toward its high
        end, to where it is surely below.
        """
        curve, falling = self.curve, error_type == "far"
        other: ErrorType = "frr" if falling else "far"
        observed = curve.frr if falling else curve.far
        low, high = (self._bound(error_type, end, alpha) for end in (LOW, HIGH))
        least = max(target, 1e-300)
        if falling:
            surely_above, _ = curve.gallop(lambda cut: low(cut) < least, near)
            _, surely_below = curve.gallop(lambda cut: high(cut) <= target, near)
        else:
            _, surely_above = curve.gallop(lambda cut: low(cut) >= least, near)
            surely_below, _ = curve.gallop(lambda cut: high(cut) > target, near)

        def moved(end: int, cut: Cut | None) -> float:
            if cut is None:
                return float(end)
            bound = self._bound(other, end, alpha)
            if self._jumps(other, near, cut):
                return bound(cut)
            return _combined(observed(near), end, bound(near), observed(cut), bound(cut))

        return moved(LOW, surely_above), moved(HIGH, surely_below)

    def _jumps(self, error_type: ErrorType, near: Cut, far_off: Cut) -> bool:
        """Whether tied scores make a large part of the way between two cuts one step.

        The threshold is then either there or not, so its error and the rate's own do not average out.
        """
        rejected, accepted = self.curve.gap(far_off)
        before = self.curve.cut_at(rejected) if far_off > near else self.curve.cut_above(accepted)
        start, last, end = (self.curve.errors(cut)[CLASS_OF[error_type]] for cut in (near, before, far_off))
        return far_off != near and abs(end - last) >= max(_LEAST_TIED, abs(end - start) / 4)
