"""The figures of risk work: KS, lift, and a log's periods."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from verdet.analysis.monitoring.baseline import NOTABLE_PSI
from verdet.keywords.kinds import Language
from verdet.messages import InputError, Text
from verdet.options.values import check_choice
from verdet.present.contents import contents
from verdet.present.figures.style import COLOURS, GREY, Canvas, line_style
from verdet.present.series import Drawable, series_of, wording_of
from verdet.present.views.monitor import alarm_name
from verdet.results.result import Result
from verdet.studies.monitor import Monitoring
from verdet.uncertainty.estimates import UNDEFINED

_MOST_TICKS = 6


def ks(source: Drawable, *, ax: Axes | None = None, lang: Language | None = None) -> Axes:
    """Each class's share among the top-scoring rows. KS is the widest gap between the two.

    Parameters
    ----------
    source : Result or Curve
    ax : Axes, optional
        Else a new figure is made.
    lang : {'en', 'zh'}, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import verdet
    >>> from matplotlib.figure import Figure
    >>> ks(verdet.Curve(genuine=[2, 4], impostor=[1, 3]), ax=Figure().add_subplot()).get_ylabel()
    'Share of the class'
    """
    canvas, [series, *_] = Canvas(ax, wording_of(source, lang)), series_of(source)
    if series.curve.prevalence is None:
        raise InputError(Text("A curve needs both classes."))
    far, frr = series.curve.rates()
    rows = series.curve.prevalence * (1 - frr) + (1 - series.curve.prevalence) * far
    for index, (name, shares) in enumerate(((Text("{Genuine}"), 1 - frr), (Text("{Impostor}"), far))):
        canvas.name(canvas.ax.plot(rows, shares, **line_style(index))[0], name)
    widest = np.abs(1 - frr - far).argmax()
    gap = abs(1 - frr[widest] - far[widest]) if series.estimator is None else series.estimator.curve.ks()
    [line] = canvas.ax.plot([rows[widest]] * 2, [far[widest], 1 - frr[widest]], color="black", linewidth=1.2)
    canvas.name(line, Text("KS {value:.3f}", value=gap))
    for axis in "xy":
        canvas.rate_axis(axis, "linear", 0, 1.01)
    return canvas.finish(Text("Share of the rows, from the most positive"), Text("Share of the class"))


def lift(result: Result, *, ax: Axes | None = None, lang: Language | None = None) -> Axes:
    """Each bin's share of the positives ÷ its share of the rows, and the same for all bins up to it.

    Parameters
    ----------
    result : Result
        Of ``evaluate`` with ``bins`` or ``edges``.
    ax : Axes, optional
        Else a new figure is made.
    lang : {'en', 'zh'}, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import verdet
    >>> from matplotlib.figure import Figure
    >>> result = verdet.evaluate({"score": [4, 3, 2, 1], "label": [1, 0, 1, 0]}, bins=2)
    >>> lift(result, ax=Figure().add_subplot()).get_ylabel()
    'Lift'
    """
    if not (bins := [own for own in contents(result).bins if own.lift is not None]):
        raise InputError(Text("This result has no gains table. Give --bins."))
    canvas, ends = Canvas(ax, wording_of(result, lang)), np.array([0, *(own.cumulative_rows for own in bins)])
    lifts, so_far = np.array([(own.lift, own.cumulative_lift) for own in bins], float).T
    bars = canvas.ax.bar(ends[:-1], lifts, np.diff(ends), align="edge", color=COLOURS[0] + "70", edgecolor="white")
    canvas.name(bars, Text("Each bin"))
    canvas.name(
        canvas.ax.plot(ends[1:], so_far, marker="o" if len(bins) <= 30 else None, **line_style(1))[0],
        Text("All bins so far"),
    )
    canvas.name(canvas.ax.axhline(1, color=GREY, linewidth=0.8, linestyle=":"), Text("Chance"))
    canvas.rate_axis("x", "linear", 0, 1.01)
    return canvas.finish(Text("Share of the rows, from the most positive"), Text("Lift"))


def _over_time(canvas: Canvas, result: Monitoring, values: Any, name: str) -> Axes:
    places, periods = np.arange(len(result.periods)), result.periods
    canvas.ax.plot(places, values, marker="o" if len(places) <= 40 else None, markersize=4, **line_style(0))
    for status, marker, label in (("shifted", "^", Text("shifted")), ("fail", "X", Text("fail"))):
        if (own := np.array([period.status == status for period in periods])).any():
            canvas.name(canvas.ax.plot(places[own], values[own], marker, color=COLOURS[1], markersize=9)[0], label)
    names = [period.period for period in periods]
    if result.first_shifted is not None:
        line = canvas.ax.axvline(names.index(result.first_shifted), color=COLOURS[1], linewidth=0.9)
        canvas.name(line, Text("First sign: {period}", period=result.first_shifted))
    step = -(-len(names) // (_MOST_TICKS if len(names[0]) < 9 else _MOST_TICKS - 2))
    canvas.ticks(canvas.ax.xaxis, places[::step].tolist(), names[::step])
    canvas.ax.set_xlim(-0.5, len(names) - 0.5)
    return canvas.finish(Text("Period"), name)


def periods(result: Result, *, figure: str = "psi", ax: Axes | None = None, lang: Language | None = None) -> Axes:
    """A log's PSI or alarm rate in each period, with those that shifted or failed.

    Parameters
    ----------
    result : Monitoring
    figure : {'psi', 'alarm_rate'}
    ax : Axes, optional
        Else a new figure is made.
    lang : {'en', 'zh'}, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import verdet
    >>> from matplotlib.figure import Figure
    >>> scores = {"score": [n / 100 for n in range(100)]}
    >>> periods(verdet.monitor(scores, dev=scores), ax=Figure().add_subplot()).get_ylabel()
    'PSI'
    """
    check_choice(figure, "figure", ("psi", "alarm_rate"))
    if not isinstance(result, Monitoring) or (figure == "alarm_rate" and result.baseline.alarm_rate is None):
        raise InputError(Text("This result has no such periods. verdet monitor gives them."))
    canvas = Canvas(ax, wording_of(result, lang))
    if figure == "psi" or (dev := result.baseline.alarm_rate) is None:
        values = np.array([period.psi for period in result.periods], float)
        canvas.name(canvas.ax.axhline(NOTABLE_PSI, color=GREY, linewidth=0.9, linestyle="--"), f"PSI {NOTABLE_PSI}")
        canvas.ax.set_ylim(0, 1.15 * np.nanmax([*values, NOTABLE_PSI]))
        return _over_time(canvas, result, values, "PSI")
    rates = [period.alarm_rate or UNDEFINED for period in result.periods]
    values, low, high = np.array([(rate.value, rate.low, rate.high) for rate in rates], float).T
    canvas.ax.vlines(np.arange(len(rates)), low, high, color=COLOURS[0], linewidth=1)
    canvas.name(canvas.ax.axhline(dev.value or 0, color=GREY, linewidth=0.9, linestyle="--"), Text("Dev data"))
    canvas.rate_axis("y", "linear", 0, 1.15 * np.nanmax([*high, dev.value or 0]) or 1)
    return _over_time(canvas, result, values, alarm_name(result))
