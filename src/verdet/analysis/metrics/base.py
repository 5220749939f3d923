"""``Metric``: one class for a figure, which ``--show`` then gives for a set, its groups and its systems."""

from __future__ import annotations

import math
from typing import ClassVar, Protocol

from verdet.analysis.folds import Folds
from verdet.arrays import Floats
from verdet.curve import Curve
from verdet.messages import Text
from verdet.options import Options
from verdet.uncertainty import Estimate, Estimator
from verdet.uncertainty.bounds import Interval
from verdet.uncertainty.differences import Contrast
from verdet.uncertainty.estimates import UNDEFINED, Difference, Figure
from verdet.uncertainty.summaries import Summaries

METRICS: dict[str, type[Metric]] = {}
"""By the name that a user types. Each subclass of ``Metric`` that has a name enters itself."""


def weighting(is_weighted: bool) -> dict[str, str]:
    return {"weighted": "true"} if is_weighted else {}


class Gap(Exception):
    """These trials cannot give the metric."""

    def __init__(self, reason: Text) -> None:
        self.reason = reason


class Measurable(Protocol):
    """What a metric may ask of ``ScoredTrials``."""

    group_name: str | None

    @property
    def estimator(self) -> Estimator: ...
    @property
    def contest(self) -> Estimator: ...
    @property
    def attacks(self) -> dict[str | None, Estimator]: ...
    def attack_contests(self) -> list[Estimator]: ...
    def folds(self) -> Folds: ...


class Metric:
    """A subclass needs a ``name``, a ``title``, a direction, and ``of_rates``; it then has an interval and differences.

    The default interval is the range of the figure between the curves of the pointwise bounds. That holds for any
    figure from 0 to 1 that only gets worse as an error rate rises.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    higher_is_better: ClassVar[bool]
    is_rate: ClassVar[bool] = False
    """Whether it is shown in percent."""
    example: ClassVar[str | None] = None
    """For a metric that is typed as ``name@argument``, such an argument."""
    method: ClassVar[str] = "band"
    reads: ClassVar[tuple[str, ...]] = ()
    """The options that act only through metrics such as this."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            METRICS[cls.name] = cls

    def __init__(self, argument: str = "", options: Options | None = None) -> None:
        self.argument, self.options = argument, options or Options()

    @property
    def identity(self) -> object:
        """Equal for two spellings of one metric."""
        return self.name, self.argument

    def of_rates(self, far: Floats, frr: Floats) -> float:
        """From FAR and FRR at the curve's corners, which run from lenient to strict."""
        raise NotImplementedError

    def value(self, curve: Curve) -> float | None:
        return self.of_rates(*curve.staircase.corners())

    def interval(self, estimator: Estimator, value: float) -> Interval:
        return Summaries.of(estimator).band(value, self.of_rates)

    def estimate(self, estimator: Estimator) -> Estimate:
        curve = estimator.curve
        value = self.value(curve) if curve.has_both and estimator.evidence.tail is None else None
        if value is None or not math.isfinite(value):
            return UNDEFINED
        low, high = self.interval(estimator, value) if curve.most_lenient < curve.strictest else (value, value)
        if low == high:  # As when every trial failed: there is no curve to move.
            return Estimate(value, None, None, None)
        return Estimate(value, min(low, value), max(high, value), self.method)

    def measure(self, trials: Measurable) -> Estimate:
        """For a metric that needs more than two classes of scores. It may raise ``Gap``."""
        return self.estimate(trials.contest)

    def figure(self, trials: Measurable) -> Figure:
        """With the reason, where there is no value."""
        try:
            found = self.measure(trials)
        except Gap as gap:
            return Figure.gap(gap.reason)
        if found.value is None:
            return Figure.gap(trials.contest.why_undefined())
        return Figure.of(found, self.settings | weighting(trials.contest.evidence.is_weighted))

    @property
    def settings(self) -> dict[str, str]:
        """The given options that change what it means, and not only where its data is."""
        given = self.options.given()
        own = {keyword: given[keyword] for keyword in self.reads if keyword in given.keys() - {"folds", "asv_scores"}}
        return {k: ",".join(f"{n:g}" for n in v) if isinstance(v, tuple) else str(v) for k, v in own.items()}

    def difference(self, contrast: Contrast, a: Estimate, b: Estimate) -> Difference:
        return contrast.from_bounds(a, b)

    @property
    def label(self) -> str:
        return f"{self.title}@{self.argument}" if self.argument else self.title
