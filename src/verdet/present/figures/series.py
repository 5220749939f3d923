"""Whatever a user hands to a plot, as named curves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from verdet.arrays import Floats
from verdet.curve import Curve, Cut
from verdet.messages import InputError, Text, Wording
from verdet.options import Reporting
from verdet.options.values import check_choice
from verdet.results.result import Result
from verdet.uncertainty import Estimator, Evidence

_POINTS = 600
_POINTS_IN_A_CROWD = 60


@dataclass
class Series:
    name: str | None
    estimator: Estimator
    threshold: float | None = None
    size: int = _POINTS

    @property
    def curve(self) -> Curve:
        return self.estimator.curve

    @cached_property
    def points(self) -> dict[str, Floats]:
        """Thinned for drawing only; the rare errors at both ends are all kept."""
        sampled = self.estimator.evidence.sample_cuts(self.size)
        counts = [self.curve.counts(cut, threshold) for cut, threshold in sampled]
        rates = {name: np.array([getattr(c, name) for c in counts], float) for name in ("far", "frr")}
        return rates | {"gap": self._gaps(sampled)}

    @cached_property
    def path(self) -> tuple[Floats, Floats]:
        """FAR and FRR to draw. Tied scores make a straight line in rates, which is curved on other axes."""
        far, frr = self.points["far"], self.points["frr"]
        tied = np.flatnonzero(np.diff(far) * np.diff(frr) < -1e-3)
        along = np.union1d(np.arange(len(far)), np.add.outer(tied, np.sin(np.linspace(0, np.pi / 2, 30)) ** 4))
        return np.interp(along, np.arange(len(far)), far), np.interp(along, np.arange(len(frr)), frr)

    @cached_property
    def band(self) -> dict[str, Floats]:
        sampled = self.estimator.evidence.sample_cuts(self.size // 3)
        band = self.estimator.band([cut for cut, _ in sampled])
        return {name: np.array(values, float) for name, values in band.items()} | {"gap": self._gaps(sampled)}

    def _gaps(self, sampled: list[tuple[Cut, float]]) -> Floats:
        """Both ends of the stretch of thresholds that gives each point."""
        return self.curve.rule.turn(np.array([self.curve.gap(cut) for cut, _ in sampled]).ravel())


def series_of(
    source: Any, *, groups: bool = False, label: str | None = None, threshold: float | None = None
) -> list[Series]:
    """``source`` is a result, a ``Curve``, or a list or name-to-either mapping of them."""
    if isinstance(source, Curve):
        return [Series(label, Estimator(Evidence(source), Reporting()), threshold)]
    if isinstance(source, Mapping | list | tuple):
        named = source.items() if isinstance(source, Mapping) else enumerate(source, 1)
        return [one for name, item in named for one in series_of(item, label=str(name), threshold=threshold)]
    curves = (source.context.groups if groups else source.context.curves) if isinstance(source, Result) else None
    if not curves:
        raise InputError(Text("This result has no curve."))
    if label is None and threshold is None:
        # The figures of one report share their points and bands.
        cache = vars(source).setdefault("_series", {})
        return cache.setdefault(groups, _of_result(source, curves, None, None, groups))
    return _of_result(source, curves, label, threshold, groups)


def _of_result(
    result: Result, curves: dict[str, Estimator], label: str | None, threshold: float | None, groups: bool
) -> list[Series]:
    def name_of(name: str) -> str | None:
        if len(curves) == 1 and not groups:
            return label
        return name if label is None else f"{label}: {name}"

    marks, size = result.context.thresholds, _POINTS if len(curves) <= 12 else _POINTS_IN_A_CROWD
    return [
        Series(name_of(name), e, marks.get(name) if threshold is None else threshold, size)
        for name, e in curves.items()
    ]


def wording_of(source: Any, lang: str | None) -> Wording:
    check_choice(lang or "en", "lang", ("en", "zh"))
    if isinstance(source, Mapping | list | tuple) and source:
        return wording_of(next(iter(source.values() if isinstance(source, Mapping) else source)), lang)
    return source.wording(lang) if isinstance(source, Result) else Wording(lang or "en")
