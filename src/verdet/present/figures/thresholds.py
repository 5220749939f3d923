"""Figures along the score axis, and the confusion matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from verdet.arrays import Floats
from verdet.curve import Curve
from verdet.keywords.kinds import Language
from verdet.messages import InputError, Text, percent
from verdet.present.contents import contents
from verdet.present.figures.style import COLOURS, DASHES, GREY, Canvas
from verdet.present.series import Drawable, Series, series_of, wording_of
from verdet.results.result import Result

_BINS = 60
_WIDEST = 1e300


def _score_span(drawn: list[Series]) -> tuple[float, float]:
    """The finite scores, less any that lie so far out that they would flatten the rest."""
    scores = np.concatenate([series.gaps for series in drawn])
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


def _shares_in_bins(series: Series, edges: Floats) -> tuple[Floats, Floats]:
    """Of the impostors and of the genuine trials. Failed trials are in no bin."""
    step = -1 if series.curve.turned.distance else 1
    (far, frr), (all_far, all_frr) = series.rates_at(edges[::step][1:-1]), series.curve.rates()
    far, frr = np.r_[all_far[0], far, 0], np.r_[all_frr[0], frr, 1]
    return -np.diff(far).clip(max=0)[::step], np.diff(frr).clip(min=0)[::step]


def scores(
    source: Drawable, *, ax: Axes | None = None, threshold: float | None = None, lang: Language | None = None
) -> Axes:
    """Each class's share of trials in each score bin. Scores beyond the axis, infinite ones too, go in the end bins.

    Parameters
    ----------
    source : Result, Curve, or a list or dict of them
        Several are overlaid.
    ax : Axes, optional
        Else a new figure is made.
    threshold : float, optional
        Else the result's own.
    lang : {'en', 'zh'}, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import verdet
    >>> from matplotlib.figure import Figure
    >>> scores(verdet.Curve(genuine=[2, 4], impostor=[1, 3]), ax=Figure().add_subplot()).get_xlabel()
    'Score'
    """
    canvas, drawn = (Canvas(ax, wording_of(source, lang)), series_of(source, threshold=threshold)[: len(DASHES)])
    edges = np.linspace(*_score_span(drawn), _BINS + 1)
    for index, series in enumerate(drawn):
        names = Text("{Impostor}"), Text("{Genuine}")
        for name, shares, colour, hatch in zip(
            names, _shares_in_bins(series, edges), COLOURS[1::-1], ("//", None), strict=True
        ):
            if np.isnan(shares).any():
                continue  # The class is empty.
            look: dict[str, Any] = {"linestyle": DASHES[index], "edgecolor": colour, "linewidth": 1.3}
            if index == 0:
                look |= {"fill": True, "facecolor": colour + "30", "hatch": hatch}
            canvas.name(canvas.ax.stairs(shares, edges, **look), _labelled(series, name))
    _mark_threshold(canvas, drawn[0])
    canvas.rate_axis("y", "linear", 0, canvas.ax.get_ylim()[1])
    canvas.ax.locator_params("x", nbins=6)
    return canvas.finish(Text("Score"), Text("Share of the class"))


def error_rates(
    source: Drawable,
    *,
    ax: Axes | None = None,
    band: bool = True,
    threshold: float | None = None,
    lang: Language | None = None,
) -> Axes:
    """FAR and FRR against the threshold, on a logarithmic axis, with the limits and the range that meets them.

    Parameters
    ----------
    source : Result, Curve, or a list or dict of them
        Several are overlaid.
    ax : Axes, optional
        Else a new figure is made.
    band : bool
        Shade the pointwise confidence bounds.
    threshold : float, optional
        Else the result's own.
    lang : {'en', 'zh'}, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import verdet
    >>> from matplotlib.figure import Figure
    >>> error_rates(verdet.Curve(genuine=[2, 4], impostor=[1, 3]), ax=Figure().add_subplot()).get_xlabel()
    'Threshold'
    """
    canvas, drawn = (Canvas(ax, wording_of(source, lang)), series_of(source, threshold=threshold)[: len(DASHES) - 1])
    limits, span = contents(source).limits, _score_span(drawn)
    floor = min(
        0.4 / max(max(s.curve.trials.genuine, s.curve.trials.impostor) for s in drawn),
        0.01,
        *(limit / 2 for rate, limit in limits.items() if limit and rate in ("far", "frr")),
    )
    canvas.rate_axis("y", "log", floor, 1.15)
    canvas.ax.set_xlim(span)

    def across(thresholds: Any) -> Any:
        return thresholds.clip(2 * span[0] - span[1], 2 * span[1] - span[0])

    for index, series in enumerate(drawn):
        rates = dict(zip(("far", "frr"), series.curve.rates(), strict=True))
        for offset, (error_type, name) in enumerate((("frr", Text("{FRR}")), ("far", Text("{FAR}")))):
            look: dict[str, Any] = {
                "color": COLOURS[offset],
                "linestyle": DASHES[offset],
                "linewidth": 1.7 if index == 0 else 0.8,
            }
            [line] = canvas.ax.plot(across(series.gaps), np.maximum(rates[error_type].repeat(2), floor * 1.04), **look)
            canvas.name(line, _labelled(series, name))
            if band and index == 0 and (bounds := series.band) is not None:
                low, high = (np.maximum(bounds.ends[f"{error_type}_{end}"].repeat(2), floor) for end in ("low", "high"))
                canvas.ax.fill_between(across(bounds.gaps), low, high, color=COLOURS[offset], alpha=0.16, linewidth=0)
            if error_type in limits and index == 0:
                canvas.name(
                    canvas.ax.axhline(
                        max(limits[error_type], floor), color=COLOURS[offset], linewidth=0.9, linestyle=":"
                    ),
                    Text("{name} limit", name=name),
                )
    ends = contents(source).meets_limits
    if ends is not None and ends.low is not None:
        area = canvas.ax.axvspan(*np.clip([ends.low, ends.high], *span), color="#009E73", alpha=0.15, linewidth=0)
        canvas.name(area, Text("Meets the limits on dev"))
    _mark_threshold(canvas, drawn[0])
    canvas.ax.locator_params("x", nbins=6)
    return canvas.finish(Text("Threshold"), Text("Error rate"))


def _point_to_draw(source: Result | Curve, threshold: float | None) -> Any:
    if threshold is None:
        return source.at_eer() if isinstance(source, Curve) else source.main_point
    if isinstance(source, Result) and source.bulk is None:
        [series, *_] = series_of(source, threshold=threshold)
        return series.curve.counts(series.curve.marked or 0)
    return (source if isinstance(source, Curve) else source.curve).at_threshold(threshold)


def confusion(
    source: Result | Curve, *, ax: Axes | None = None, threshold: float | None = None, lang: Language | None = None
) -> Axes:
    """TP, FN, FP and TN, each with its share of its class: at the result's main point, or at ``threshold``.

    Parameters
    ----------
    source : Result or Curve
    ax : Axes, optional
        Else a new figure is made.
    threshold : float, optional
        Else the result's own.
    lang : {'en', 'zh'}, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import verdet
    >>> from matplotlib.figure import Figure
    >>> confusion(verdet.counts(tp=95, fn=5, fp=2, tn=98), ax=Figure().add_subplot()).texts[0].get_text()
    'TP 95'
    """
    point = _point_to_draw(source, threshold)
    if point is None:
        raise InputError(Text("This result has no point to draw. Give a threshold."))
    canvas = Canvas(ax, wording_of(source, lang))
    for row, cells in enumerate(((("TP", point.tp), ("FN", point.fn)), (("FP", point.fp), ("TN", point.tn)))):
        total = cells[0][1] + cells[1][1]
        for column, (name, count) in enumerate(cells):
            share = count / total if total else None
            colour = COLOURS[0] if row == column else COLOURS[1]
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
