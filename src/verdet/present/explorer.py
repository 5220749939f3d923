"""The data behind the report's threshold explorer: exact points, already worded."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from verdet.curve import Counts, Cut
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
    stored = series.curve
    if series.estimator is None:
        points = list(map(stored.counts, range(len(stored.threshold))))
    else:
        evidence, curve = series.estimator.evidence, series.estimator.curve
        thresholds: dict[Cut, float | None] = dict.fromkeys(evidence.spaced_cuts(_POINTS))
        for threshold in (*(point.threshold for point in own.points), series.threshold):
            if threshold is not None and evidence.covers(cut := curve.cut_at_threshold(threshold)):
                thresholds[cut] = threshold
        points = [curve.counts(cut, threshold) for cut, threshold in thresholds.items()]
    points.sort(key=lambda point: point.threshold)
    place = stored.at_eer if stored.marked is None else stored.marked
    start = None if place is None else (stored.fn[place], stored.fp[place])
    return points, next((at for at, point in enumerate(points) if (point.fn, point.fp) == start), len(points) // 2)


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
