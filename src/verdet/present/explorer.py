"""The data behind the report's threshold explorer: exact points, already worded."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from verdet.curve import Counts
from verdet.messages import Text, Wording, number, percent
from verdet.present.contents import contents
from verdet.present.series import result_series
from verdet.results.result import Result

_POINTS = 400


def explorer_points(result: Result) -> tuple[list[Counts], int]:
    """The points from the lowest threshold to the highest, and the one to start at."""
    own = contents(result)
    if not own.has_one_system or not result.curves:
        return [], 0
    series = result_series(result)[0]
    at_eer = series.estimator and series.estimator.curve.at_eer()
    thresholds = [series.threshold, at_eer.threshold if at_eer else None, *(point.threshold for point in own.points)]
    curve = series.with_points(_POINTS, [threshold for threshold in thresholds if threshold is not None]).curve
    places = sorted(range(len(curve.threshold)), key=curve.threshold.__getitem__)
    start = curve.at_eer if curve.marked is None else curve.marked
    return list(map(curve.counts, places)), len(places) // 2 if start is None else places.index(start)


def _one_in(rate: float | None) -> str:
    if not rate:
        return "" if rate is None else Text("none seen")
    return Text("1 in {n}", n=f"{1 / rate:,.0f}" if rate < 0.1 else f"{1 / rate:.3g}")


def readings(points: list[Counts], wording: Wording) -> dict[str, list[str]]:
    return {
        "threshold": [number(point.threshold) for point in points],
        **{name: [f"{getattr(point, name):,}" for point in points] for name in ("tp", "fn", "fp", "tn")},
        **{name: [percent(getattr(point, name)) for point in points] for name in ("far", "frr")},
        **{f"{name}-odds": [wording(_one_in(getattr(point, name))) for point in points] for name in ("far", "frr")},
    }


def marks(panel: str, ax: Axes, points: list[Counts]) -> list[dict[str, Any]]:
    """Where each point lies in a figure that has been drawn, in percent of its width and height."""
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
