"""Figures along the score axis, and the confusion matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from verdet.curve import Curve
from verdet.messages import InputError, Text, percent
from verdet.present.figures.series import Series, series_of, wording_of
from verdet.present.figures.style import COLOURS, DASHES, GREY, Canvas

_BINS = 60
_WIDEST = 1e300


def _score_span(drawn: list[Series]) -> tuple[float, float]:
    """The finite scores, less any that lie so far out that they would flatten the rest."""
    classes = [c.spaced_levels(200) for series in drawn for c in (series.curve.genuine, series.curve.impostor)]
    scores = drawn[0].curve.rule.turn(np.concatenate(classes))
    scores = np.sort(scores[np.abs(scores) < _WIDEST])
    if not len(scores):
        return -1.0, 1.0
    inner = scores[len(scores) // 20], scores[-1 - len(scores) // 20]
    near = np.abs(scores - scores[len(scores) // 2]) <= 10 * (inner[1] - inner[0])
    low, high = (scores[near] if inner[1] > inner[0] else scores)[[0, -1]]
    margin = 0.02 * (high - low) if high - low > 1e-12 * abs(high) else max(abs(high), 1) / 2
    return float(low - margin), float(high + margin)


def _mark_threshold(canvas: Canvas, series: Series) -> None:
    if series.threshold is not None:
        line = canvas.ax.axvline(series.threshold, color="black", linewidth=1.1)
        canvas.name(line, Text("Threshold {threshold}", threshold=f"{series.threshold:.8g}"))


def _labelled(series: Series, name: Text) -> str:
    return (
        name
        if series.name is None
        else Text("{name}, {series}", name=name, series=series.name[:14] if type(series.name) is str else series.name)
    )


def scores(source: Any, *, ax: Axes | None = None, threshold: float | None = None, lang: str | None = None) -> Axes:
    """Each class's share of trials in each score bin. Scores beyond the axis, infinite ones too, go in the end bins.

    >>> import verdet
    >>> from matplotlib.figure import Figure
    >>> scores(verdet.Curve(genuine=[2, 4], impostor=[1, 3]), ax=Figure().add_subplot()).get_xlabel()
    'Score'
    """
    canvas, drawn = (Canvas(ax, wording_of(source, lang)), series_of(source, threshold=threshold)[: len(DASHES)])
    edges = np.linspace(*_score_span(drawn), _BINS + 1)
    for index, series in enumerate(drawn):
        rule = series.curve.rule
        for colour, kind, name in (
            (COLOURS[1], series.curve.impostor, Text("{Impostor}")),
            (COLOURS[0], series.curve.genuine, Text("{Genuine}")),
        ):
            if not kind.mass:
                continue
            rows = kind.levels.searchsorted(np.sort(rule.turn(edges)))
            rows[0], rows[-1] = 0, kind.rows
            shares = (np.diff(kind.masses_at(rows)) / kind.mass)[:: -1 if rule.distance else 1]
            look: dict[str, Any] = {"linestyle": DASHES[index], "edgecolor": colour, "linewidth": 1.3}
            if index == 0:
                look |= {
                    "fill": True,
                    "facecolor": colour + "30",
                    "hatch": "//" if kind is series.curve.impostor else None,
                }
            canvas.name(canvas.ax.stairs(shares, edges, **look), _labelled(series, name))
    _mark_threshold(canvas, drawn[0])
    canvas.rate_axis("y", "linear", 0, canvas.ax.get_ylim()[1])
    canvas.ax.locator_params("x", nbins=6)
    return canvas.finish(Text("Score"), Text("Share of the class"))


def error_rates(
    source: Any, *, ax: Axes | None = None, band: bool = True, threshold: float | None = None, lang: str | None = None
) -> Axes:
    """FAR and FRR against the threshold, on a logarithmic axis, with the limits and the range that meets them.

    >>> import verdet
    >>> from matplotlib.figure import Figure
    >>> error_rates(verdet.Curve(genuine=[2, 4], impostor=[1, 3]), ax=Figure().add_subplot()).get_xlabel()
    'Threshold'
    """
    canvas, drawn = (Canvas(ax, wording_of(source, lang)), series_of(source, threshold=threshold)[: len(DASHES) - 1])
    limits, span = getattr(source, "limits", None) or {}, _score_span(drawn)
    floor = min(
        0.4 / max(c.total for s in drawn for c in (s.curve.genuine, s.curve.impostor)),
        0.01,
        *(limit / 2 for limit in limits.values() if limit),
    )
    canvas.rate_axis("y", "log", floor, 1.15)
    canvas.ax.set_xlim(span)

    def across(thresholds: Any) -> Any:
        return thresholds.clip(2 * span[0] - span[1], 2 * span[1] - span[0])

    for index, series in enumerate(drawn):
        for offset, (error_type, name) in enumerate((("frr", Text("{FRR}")), ("far", Text("{FAR}")))):
            look: dict[str, Any] = {
                "color": COLOURS[offset],
                "linestyle": DASHES[offset],
                "linewidth": 1.7 if index == 0 else 0.8,
            }
            [line] = canvas.ax.plot(
                across(series.points["gap"]), np.maximum(series.points[error_type].repeat(2), floor * 1.04), **look
            )
            canvas.name(line, _labelled(series, name))
            if band and index == 0:
                low, high = (np.maximum(series.band[f"{error_type}_{end}"].repeat(2), floor) for end in ("low", "high"))
                canvas.ax.fill_between(
                    across(series.band["gap"]), low, high, color=COLOURS[offset], alpha=0.16, linewidth=0
                )
            if error_type in limits and index == 0:
                canvas.name(
                    canvas.ax.axhline(
                        max(limits[error_type], floor), color=COLOURS[offset], linewidth=0.9, linestyle=":"
                    ),
                    Text("{name} limit", name=name),
                )
    ends = getattr(source, "range", None)
    if ends is not None and ends.low is not None:
        area = canvas.ax.axvspan(*np.clip([ends.low, ends.high], *span), color="#009E73", alpha=0.15, linewidth=0)
        canvas.name(area, Text("Meets the limits on dev"))
    _mark_threshold(canvas, drawn[0])
    canvas.ax.locator_params("x", nbins=6)
    return canvas.finish(Text("Threshold"), Text("Error rate"))


def main_point(source: Any) -> Any:
    """The point that a result is about."""
    if isinstance(source, Curve):
        return source.at_eer()
    eer = getattr(source, "eer", None)
    points = [getattr(source, name, None) for name in ("point", "test", "dev")] + [
        *getattr(source, "points", []),
        eer and eer.point,
    ]
    return next((point for point in points if getattr(point, "tp", None) is not None), None)


def confusion(source: Any, *, ax: Axes | None = None, threshold: float | None = None, lang: str | None = None) -> Axes:
    """TP, FN, FP and TN, each with its share of its class: at the result's main point, or at ``threshold``.

    >>> import verdet
    >>> from matplotlib.figure import Figure
    >>> confusion(verdet.counts(tp=95, fn=5, fp=2, tn=98), ax=Figure().add_subplot()).texts[0].get_text()
    'TP 95'
    """
    point = main_point(source) if threshold is None else series_of(source)[0].curve.at_threshold(threshold)
    if point is None:
        raise InputError(Text("This result has no point to draw. Give a threshold."))
    canvas = Canvas(ax, wording_of(source, lang))
    for row, cells in enumerate(((("TP", point.tp), ("FN", point.fn)), (("FP", point.fp), ("TN", point.tn)))):
        total = cells[0][1] + cells[1][1]
        for column, (name, count) in enumerate(cells):
            share = count / total if total else None
            colour = COLOURS[row != column]
            canvas.ax.add_patch(
                Rectangle(
                    (column, row),
                    1,
                    1,
                    facecolor=colour,
                    alpha=0.08 + 0.4 * (share or 0),
                    edgecolor="white",
                    linewidth=3,
                )
            )
            canvas.write(
                column + 0.5,
                row + 0.45,
                f"{name} {count:,}",
                ha="center",
                va="center",
                fontsize=12 if count < 1e8 else 9,
            )
            canvas.write(column + 0.5, row + 0.62, percent(share), ha="center", va="center", color=GREY)
    canvas.ax.set(xlim=(0, 2), ylim=(2, 0))
    canvas.ticks(canvas.ax.xaxis, [0.5, 1.5], [Text("{accepted}"), Text("{rejected}")])
    canvas.ticks(canvas.ax.yaxis, [0.5, 1.5], [Text("{Genuine}"), Text("{Impostor}")])
    below = (
        Text("Decision")
        if point.threshold is None
        else Text("Decision at threshold {threshold}", threshold=f"{point.threshold:.8g}")
    )
    return canvas.finish(below, Text("Truth"), grid=False)
