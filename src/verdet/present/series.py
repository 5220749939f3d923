"""Whatever a user hands to a plot or a table, as named curves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from verdet.arrays import Floats
from verdet.curve import Curve
from verdet.keywords.kinds import Language
from verdet.messages import InputError, Text, Wording, number
from verdet.options.values import check_choice
from verdet.results.curves import ThinnedCurve, thinned
from verdet.results.records import ByClass, TrialCounts
from verdet.results.result import Result
from verdet.uncertainty import Estimator, Evidence, Method

Drawable: TypeAlias = Result | Curve | Sequence[Result | Curve] | Mapping[Any, Result | Curve]
_POINTS, _BAND_POINTS = 600, 200
_CROWD = 12
_STEEP = 1e-3


class Band:
    """Pointwise bounds, which the figures of one report share."""

    def __init__(self, estimator: Estimator) -> None:
        cuts = estimator.evidence.spaced_cuts(_BAND_POINTS)
        self.confidence = estimator.method.confidence
        self.ends = {name: np.array(values, float) for name, values in estimator.band(cuts).items()}
        self.gaps = estimator.curve.rule.turn(np.array([estimator.curve.gap(cut) for cut in cuts]).ravel())


@dataclass
class Series:
    name: str | None
    curve: ThinnedCurve
    estimator: Estimator | None
    """``None`` for a result from JSON, which is drawn from its stored points alone."""

    def with_points(self, points: int, marks: Sequence[float] = ()) -> Series:
        """With about so many points if the trials are at hand, and those of these thresholds; the first is marked."""
        curve = self.curve
        if self.estimator is None:
            return self
        marks = marks or ([] if self.threshold is None else [self.threshold])
        finer = thinned(self.estimator.evidence, curve.name, curve.trials, marks, points=points)
        return Series(self.name, finer, self.estimator)

    def marked_at(self, threshold: float) -> Series:
        if (place := self.curve.place_of(threshold)) is not None:
            return Series(self.name, self.curve.marked_at(place, threshold), self.estimator)
        if self.estimator is None:
            raise InputError(
                Text("This result, opened from JSON, has no point for the threshold {value}.", value=number(threshold))
            )
        point = self.estimator.evidence.exact_point(threshold)
        return Series(self.name, self.curve.with_marked(point), self.estimator)

    @property
    def threshold(self) -> float | None:
        return None if self.curve.marked is None else self.curve.threshold[self.curve.marked]

    @cached_property
    def path(self) -> tuple[Floats, Floats]:
        """FAR and FRR to draw. Tied scores make a straight line in rates, which is curved on other axes."""
        far, frr = self.curve.rates()
        tied = np.flatnonzero(np.diff(far) * np.diff(frr) < -_STEEP)
        along = np.union1d(np.arange(len(far)), np.add.outer(tied, np.sin(np.linspace(0, np.pi / 2, 30)) ** 4))
        return np.interp(along, np.arange(len(far)), far), np.interp(along, np.arange(len(frr)), frr)

    @property
    def gaps(self) -> Floats:
        """Both ends of the stretch of thresholds that gives each point, one point after another."""
        return self.curve.turned.turn(self.curve.gaps().ravel())

    @property
    def band(self) -> Band | None:
        if self.estimator is None:
            return None
        if Band not in self.estimator.shared:
            self.estimator.shared[Band] = Band(self.estimator)
        return self.estimator.shared[Band]

    def rates_at(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """FAR and FRR for drawing; between the stored points of a result from JSON, they are interpolated."""
        if self.estimator is not None:
            points = self.estimator.curve.at_thresholds(thresholds)
            return points.far, points.frr
        levels, known = self.curve.turned.turn(thresholds), np.nan_to_num(self.curve.gaps().ravel())
        far, frr = (np.interp(levels, known, rates.repeat(2)) for rates in self.curve.rates())
        return far, frr


def _name(result: Result, curve: ThinnedCurve) -> str | None:
    if result.run.study in ("check", "threshold") and not curve.is_group:
        return Text("dev") if curve.name == "dev" else Text("test")
    return curve.name


def result_series(result: Result, *, groups: bool | None = False) -> list[Series]:
    """The main curves, the groups', or with ``None`` all of them, as they are stored."""
    estimators = [None] * len(result.curves) if result.bulk is None else result.bulk.estimators
    return [
        Series(_name(result, curve), curve, estimator)
        for curve, estimator in zip(result.curves, estimators, strict=True)
        if groups in (None, curve.is_group)
    ]


def _of_curve(curve: Curve, label: str | None) -> Series:
    genuine, impostor = curve.classes()
    evidence = Evidence(Curve.of_classes(genuine, impostor, curve.rule))
    trials = TrialCounts(genuine.total, impostor.total, None, ByClass(genuine.failed, impostor.failed))
    return Series(label, thinned(evidence, label, trials, points=_POINTS), Estimator(evidence, Method()))


def series_of(
    source: Drawable, *, groups: bool = False, label: str | None = None, threshold: float | None = None
) -> list[Series]:
    if isinstance(source, Mapping | list | tuple):
        named = source.items() if isinstance(source, Mapping) else enumerate(source, 1)
        return [
            one for name, item in named for one in series_of(item, groups=groups, label=str(name), threshold=threshold)
        ]
    if isinstance(source, Curve) and not groups:
        found = [_of_curve(source, label)]
    elif isinstance(source, Result) and (found := result_series(source, groups=groups)):
        for series in found:
            if len(found) == 1 and not groups:
                series.name = label
            elif label is not None:
                series.name = Text("{name}: {reason}", name=label, reason=series.name)
    else:
        raise InputError(Text("This result has no groups. Give --by.") if groups else Text("This result has no curve."))
    found = found if len(found) > _CROWD else [series.with_points(_POINTS) for series in found]
    return found if threshold is None else [series.marked_at(threshold) for series in found]


def wording_of(source: object, lang: Language | None) -> Wording:
    check_choice(lang or "en", "lang", ("en", "zh"))
    if isinstance(source, Mapping | list | tuple) and source:
        return wording_of(next(iter(source.values() if isinstance(source, Mapping) else source)), lang)
    return source.wording(lang) if isinstance(source, Result) else Wording(lang or "en")
