"""One rate against another: DET, ROC and precision-recall."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from verdet.arrays import Floats
from verdet.curve import measures
from verdet.keywords.kinds import Language
from verdet.messages import Text
from verdet.options.values import parse_rate
from verdet.present.contents import contents
from verdet.present.figures.style import GREY, MARKERS, MOST_IN_LEGEND, MOST_SYSTEMS_IN_LEGEND, Canvas, line_style
from verdet.present.series import Drawable, Series, series_of, wording_of
from verdet.results.result import Result

Placement = Callable[[Any, Any], tuple[Any, Any]]
_MOST_BANDS = 3


def _draw_band(canvas: Canvas, series: Series, place: Placement, colour: str, *, filled: bool) -> None:
    """Only the first band is filled, and the rest outlined: overlapping fills turn to mud."""
    if (band := series.band) is None:
        return
    ends = band.ends
    known = ~np.isnan(ends["far_low"] + ends["frr_low"])
    if not known.any():
        return
    # Where the bounds reach an end of the curve, so does the band.
    head, tail = ([(1.0, 0.0)] if known[0] else []), ([(0.0, 1.0)] if known[-1] else [])
    low, high = (
        np.array([*head, *zip(ends[f"far_{end}"][known], ends[f"frr_{end}"][known], strict=True), *tail])
        for end in ("low", "high")
    )
    if not filled:
        for edge in (low, high):
            canvas.ax.plot(*place(*edge[len(head) : len(edge) - len(tail)].T), color=colour, alpha=0.5, linewidth=0.5)
        return
    for area in canvas.ax.fill(*place(*np.concatenate([low, high[::-1]]).T), color=colour, alpha=0.16, linewidth=0):
        canvas.name(area, Text("{confidence:%} band", confidence=band.confidence))


def _draw(canvas: Canvas, drawn: list[Series], place: Placement, band: bool) -> None:
    """``place`` turns FAR and FRR into the axes' own coordinates."""
    ax = canvas.ax
    # In a crowd only the worst groups are named, or the best systems.
    are_groups = any(series.curve.is_group for series in drawn)
    is_crowd = len(drawn) > (MOST_IN_LEGEND if are_groups else MOST_SYSTEMS_IN_LEGEND)
    ranked = sorted(drawn, key=lambda s: (s.curve.eer or 0) * (-1 if are_groups else 1)) if is_crowd else drawn
    named = ranked[:3] if is_crowd else ranked
    for series in ranked[len(named) :][:300]:
        [line] = ax.plot(*place(*series.path), color="#aaaaaa", linewidth=0.5)
        canvas.name(line, Text("{n:n} others", n=len(drawn) - len(named)))
    for series in named:
        index = canvas.next_index()
        style = line_style(index)
        [line] = ax.plot(*place(*series.path), **style, zorder=3)
        if series.name is not None:
            canvas.name(line, series.name)
        if band and len(drawn) <= _MOST_BANDS:
            _draw_band(canvas, series, place, style["color"], filled=index == 0)
        if series.curve.marked is not None:
            counts = series.curve.counts(series.curve.marked)
            shape: dict[str, Any] = {
                "marker": MARKERS[index % len(MARKERS)],
                "linestyle": "none",
                "markeredgecolor": "white",
                "markersize": 8,
            }
            x, y = place(counts.far, counts.frr)
            # A point beyond the axes is marked on their edge.
            inside = np.clip(x, *ax.get_xlim()), np.clip(y, *ax.get_ylim())
            [mark] = ax.plot(*inside, color=style["color"], **shape, zorder=5, clip_on=False)
            if series is named[0]:
                same = len({one.threshold for one in named}) == 1
                canvas.name(
                    mark,
                    Text("Threshold {threshold}", threshold=f"{series.threshold:.8g}") if same else Text("Threshold"),
                )


def _shade_limits(canvas: Canvas, limits: Mapping[str, float], place: Placement) -> None:
    if {"far", "frr"} & limits.keys():
        (x0, y0), (x1, y1) = place(0, 0), place(limits.get("far", 1), limits.get("frr", 1))
        area = Rectangle((x0, y0), x1 - x0, y1 - y0, facecolor="#009E7322", edgecolor="#009E73", linewidth=1)
        canvas.name(canvas.ax.add_patch(area), Text("Meets the limits"))


def _shade_unresolved(canvas: Canvas, span: Callable[..., Any], low: float, trials: int) -> None:
    if low < 1 / trials < 0.25:
        area = span(low, 1 / trials, facecolor="none", edgecolor="#c4c4c4", hatch="///", linewidth=0)
        canvas.name(area, Text("Beyond the data"))


def _defined(canvas: Canvas, drawn: list[Series]) -> list[Series]:
    defined = [series for series in drawn if series.curve.has_both]
    if not defined:
        canvas.write(0.5, 0.5, Text("A curve needs both classes."), ha="center", transform=canvas.ax.transAxes)
    return defined


def _floor(canvas: Canvas, name: str, trials: int) -> float:
    """Just below the smallest rate that so many trials can show, or an earlier overlay's if lower."""
    key = f"_verdet_floor_{name}"
    floor: float = min(0.4 / trials, 0.01, vars(canvas.ax).get(key, 1))
    vars(canvas.ax)[key] = floor
    return floor


def det(
    source: Drawable,
    *,
    ax: Axes | None = None,
    band: bool = True,
    groups: bool = False,
    label: str | None = None,
    threshold: float | None = None,
    lang: Language | None = None,
) -> Axes:
    """FRR against FAR on normal-deviate axes, with the FAR = FRR line and the EER. A rate of 0 is drawn on the edge.

    Parameters
    ----------
    source : Result, Curve, or a list or dict of them
        Several are overlaid.
    ax : Axes, optional
        Else a new figure is made.
    band : bool
        Shade the pointwise confidence bounds.
    groups : bool
        Draw the result's groups.
    label : str, optional
        The name in the legend.
    threshold : float, optional
        Else the result's own.
    lang : {'en', 'zh'}, optional

    Returns
    -------
    Axes

    References
    ----------
    A. Martin, G. Doddington, T. Kamm, M. Ordowski and M. Przybocki, "The DET curve in assessment of detection task
    performance", Eurospeech (1997).

    Examples
    --------
    >>> import verdet
    >>> from matplotlib.figure import Figure
    >>> det(verdet.Curve(genuine=[2, 4], impostor=[1, 3]), ax=Figure().add_subplot()).get_xlabel()
    'FAR'
    """
    canvas = Canvas(ax, wording_of(source, lang))
    drawn = _defined(canvas, series_of(source, groups=groups, label=label, threshold=threshold))
    sizes = [max((getattr(s.curve.trials, kind) for s in drawn), default=1) for kind in ("impostor", "genuine")]
    limits = contents(source).limits
    left = _floor(canvas, "x", max(sizes[0], int(1 / (limits.get("far") or 1))))
    bottom = _floor(canvas, "y", max(sizes[1], int(1 / (limits.get("frr") or 1))))
    eers = [series.curve.eer for series in drawn if series.curve.eer is not None]
    right = 0.6 if max(eers, default=0) < 0.2 else 0.99
    most_missed = max((frr[far > 0].max(initial=0) for far, frr in (s.curve.rates() for s in drawn)), default=0)
    top = 0.99 if right > 0.6 or most_missed > 0.8 else 0.8
    canvas.rate_axis("x", "probit", left, right)
    canvas.rate_axis("y", "probit", bottom, top)

    def place(far: Any, frr: Any) -> tuple[Floats, Floats]:
        return np.clip(far, left * 1.04, 1 - 1e-9), np.clip(frr, bottom * 1.04, 1 - 1e-9)

    _shade_limits(canvas, limits, place)
    _shade_unresolved(canvas, canvas.ax.axvspan, left, sizes[0])
    _shade_unresolved(canvas, canvas.ax.axhspan, bottom, sizes[1])
    _draw(canvas, drawn, place, band)
    ends = [max(left, bottom), min(right, top)]
    canvas.name(canvas.ax.plot(ends, ends, color=GREY, linewidth=0.8, linestyle=":")[0], Text("{FAR} = {FRR}"))
    for eer in eers if len(drawn) <= MOST_IN_LEGEND else ():
        [mark] = canvas.ax.plot(*place(min(eer, right), min(eer, top)), "x", color="black", zorder=4, clip_on=False)
        canvas.name(mark, Text("EER {eer:%}", eer=eer) if len(drawn) == 1 and label is None else Text("EER"))
    return canvas.finish(Text("{FAR}"), Text("{FRR}"))


def roc(
    source: Drawable,
    *,
    ax: Axes | None = None,
    log: bool = False,
    band: bool = True,
    groups: bool = False,
    label: str | None = None,
    threshold: float | None = None,
    lang: Language | None = None,
) -> Axes:
    """TAR = 1 - FRR against FAR.

    Parameters
    ----------
    source : Result, Curve, or a list or dict of them
        Several are overlaid.
    ax : Axes, optional
        Else a new figure is made.
    log : bool
        Make the FAR axis logarithmic.
    band : bool
        Shade the pointwise confidence bounds.
    groups : bool
        Draw the result's groups.
    label : str, optional
        The name in the legend.
    threshold : float, optional
        Else the result's own.
    lang : {'en', 'zh'}, optional

    Returns
    -------
    Axes

    References
    ----------
    T. Fawcett, "An introduction to ROC analysis", Pattern Recognition Letters 27 (2006).

    Examples
    --------
    >>> import verdet
    >>> from matplotlib.figure import Figure
    >>> roc(verdet.Curve(genuine=[2, 4], impostor=[1, 3]), ax=Figure().add_subplot(), log=True).get_xscale()
    'log'
    """
    canvas = Canvas(ax, wording_of(source, lang))
    drawn = _defined(canvas, series_of(source, groups=groups, label=label, threshold=threshold))
    impostors, limits = max((series.curve.trials.impostor for series in drawn), default=1), contents(source).limits
    left = _floor(canvas, "x", impostors) if log else 0
    canvas.rate_axis("x", "log" if log else "linear", left or -0.01, 1)
    # On a logarithmic axis a good system stays near the top, so the empty part below is left out.
    misses = max((frr[far.argmin()] for far, frr in (series.curve.rates() for series in drawn)), default=1)
    bottom = max(1 - max(2 * misses, 1.5 * limits.get("frr", 0), 0.02), 0) if log else 0
    bottom = vars(canvas.ax)["_verdet_bottom"] = min(bottom, vars(canvas.ax).get("_verdet_bottom", 1))
    canvas.rate_axis("y", "linear", bottom, 1 + (1 - bottom) / 100)

    def place(far: Any, frr: Any) -> tuple[Floats, Floats]:
        return np.maximum(far, left * 1.04), 1 - np.asarray(frr)

    _shade_limits(canvas, limits, place)
    if log:
        _shade_unresolved(canvas, canvas.ax.axvspan, left, impostors)
    _draw(canvas, drawn, place, band)
    chance = np.geomspace(left or 1e-3, 1, 40)
    canvas.name(canvas.ax.plot(chance, chance, color=GREY, linewidth=0.8, linestyle=":")[0], Text("Chance"))
    return canvas.finish(Text("{FAR}"), Text("{TAR}"))


def precision_recall(
    source: Drawable,
    *,
    ax: Axes | None = None,
    prevalence: float | None = None,
    band: bool = True,
    lang: Language | None = None,
) -> Axes:
    """Precision = π TPR / (π TPR + (1 - π) FPR) against recall, at the base rate π.

    Parameters
    ----------
    source : Result, Curve, or a list or dict of them
        Several are overlaid.
    ax : Axes, optional
        Else a new figure is made.
    prevalence : float, optional
        Else the result's base rate.
    band : bool
        Shade the pointwise confidence bounds.
    lang : {'en', 'zh'}, optional

    Returns
    -------
    Axes

    References
    ----------
    J. Davis and M. Goadrich, "The relationship between precision-recall and ROC curves", ICML (2006).

    Examples
    --------
    >>> import verdet
    >>> from matplotlib.figure import Figure
    >>> precision_recall(verdet.Curve(genuine=[2, 4], impostor=[1, 3]), ax=Figure().add_subplot()).get_ylabel()
    'Precision'
    """
    canvas = Canvas(ax, wording_of(source, lang))
    drawn = _defined(canvas, series_of(source))
    if prevalence is None and isinstance(source, Result):
        prevalence = source.run.prevalence
    if prevalence is None:
        prevalence = drawn[0].curve.prevalence if drawn else 0.5
    share = parse_rate(prevalence, "prevalence", ends=False)

    def place(far: Any, frr: Any) -> tuple[Floats, Floats]:
        far, frr = np.atleast_1d(far), np.atleast_1d(frr)
        some = frr < 1
        return 1 - frr[some], measures.precision(far[some], frr[some], share)

    canvas.rate_axis("x", "linear", 0, 1.01)
    canvas.rate_axis("y", "linear", 0, 1.01)
    _draw(canvas, drawn, place, band)
    canvas.name(
        canvas.ax.axhline(share, color=GREY, linewidth=0.8, linestyle=":"), Text("Base rate {rate:%}", rate=share)
    )
    return canvas.finish(Text("Recall ({TAR})"), Text("Precision"))
