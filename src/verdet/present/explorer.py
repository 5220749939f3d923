"""The data behind the report's threshold explorer: exact points, already worded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from verdet.curve import Counts, Cut
from verdet.messages import Text, Wording, number, percent
from verdet.present.contents import contents
from verdet.present.series import Series, result_series
from verdet.results.result import Result

_POINTS, _POINTS_OF_A_SCENARIO, _MOST_SCENARIOS = 400, 120, 12


class View(NamedTuple):
    """The points of one curve, from the lowest threshold to the highest, and the one to start at."""

    scenario: str | None
    points: list[Counts]
    start: int


def _view(series: Series, others: Sequence[float | None], size: int) -> View:
    stored = series.curve
    if series.estimator is None:
        points = list(map(stored.counts, range(len(stored.threshold))))
    else:
        evidence, curve = series.estimator.evidence, series.estimator.curve
        thresholds: dict[Cut, float | None] = dict.fromkeys(evidence.spaced_cuts(size))
        for threshold in (*others, series.threshold):
            if threshold is not None and evidence.covers(cut := curve.cut_at_threshold(threshold)):
                thresholds[cut] = threshold
        points = [curve.counts(cut, threshold) for cut, threshold in thresholds.items()]
    points.sort(key=lambda point: point.threshold)
    place = stored.at_eer if stored.marked is None else stored.marked
    wanted = None if place is None else (stored.fn[place], stored.fp[place])
    start = next((at for at, point in enumerate(points) if (point.fn, point.fp) == wanted), len(points) // 2)
    return View(stored.name if stored.is_group else None, points, start)


def views(result: Result) -> list[View]:
    """Where each scenario has its own threshold, no single one ships, so only the scenarios are explored."""
    own = contents(result)
    if not own.has_one_system or not result.curves:
        return []
    if own.has_own_thresholds:
        scenarios = result_series(result, groups=True)
        found = [_view(series, (), _POINTS_OF_A_SCENARIO) for series in scenarios if len(scenarios) <= _MOST_SCENARIOS]
    else:
        found = [_view(result_series(result)[0], [point.threshold for point in own.points], _POINTS)]
    return [view for view in found if len(view.points) > 1]


def _one_in(rate: float | None) -> str:
    if not rate:
        return "" if rate is None else Text("none seen")
    return Text("1 in {n}", n=f"{1 / rate:,.0f}" if rate < 0.1 else f"{1 / rate:.3g}")


def readings(view: View, wording: Wording) -> dict[str, Any]:
    points, rates = view.points, ("far", "frr")
    return {
        "start": view.start,
        "numbers": {name: [float(f"{getattr(point, name) or 0:.6g}") for point in points] for name in rates},
        "threshold": [number(point.threshold) for point in points],
        **{name: [f"{getattr(point, name):,}" for point in points] for name in ("tp", "fn", "fp", "tn")},
        **{name: [percent(getattr(point, name)) for point in points] for name in rates},
        **{f"{name}-odds": [wording(_one_in(getattr(point, name))) for point in points] for name in rates},
    }


def marks(panel: str, ax: Axes, shown: list[View]) -> list[dict[str, Any]]:
    """Where each view's points lie in a figure that has been drawn, in percent of its width and height."""
    return [
        mark | {"view": place}
        for place, view in enumerate(shown)
        if (view.scenario is not None) == (panel == "det-groups")
        for mark in _marks(panel.removesuffix("-groups"), ax, view.points)
    ]


def _marks(panel: str, ax: Axes, points: list[Counts]) -> list[dict[str, Any]]:
    threshold, far, frr = (np.array([getattr(p, name) for p in points], float) for name in ("threshold", "far", "frr"))
    paths = {
        "det": [(far, frr)],
        "roc": [(far, 1 - frr)],
        "error-rates": [(threshold, far), (threshold, frr)],
        "scores": [(threshold, np.zeros(len(points)))],
    }
    found = []
    for x, y in paths.get(panel, []):
        if len(points) and not np.isnan(x + y).any():
            inside = np.column_stack([x.clip(*ax.get_xlim()), y.clip(*ax.get_ylim())])
            across, up = (ax.transData + ax.figure.transFigure.inverted()).transform(inside).T
            found.append({"left": (100 * across).round(2).tolist(), "top": (100 - 100 * up).round(2).tolist()})
    return found
