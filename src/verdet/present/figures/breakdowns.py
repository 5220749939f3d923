"""Figures that break a result down: by group, attack, rank, time or finding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from matplotlib.axes import Axes

from verdet.findings.causes.examined import Chart
from verdet.keywords.kinds import Language
from verdet.messages import Finding, InputError, Text
from verdet.present.contents import contents
from verdet.present.figures.style import COLOURS, GREY, MARKERS, Canvas, line_style
from verdet.present.series import wording_of
from verdet.results.result import Result

_MOST_ROWS = 20

Row = tuple[str, Sequence[Any]]


def _intervals(canvas: Canvas, rows: list[Row], names: Sequence[str]) -> str:
    """A row for each name, and in it a dot with its interval for each estimate. Returns a remark if rows were cut."""
    total = len(rows)
    if total > _MOST_ROWS:
        rows = sorted(rows, key=lambda row: -max(estimate.low or 0 for estimate in row[1]))[:_MOST_ROWS]
    known = [end for _, estimates in rows for e in estimates for end in (e.value, e.high) if end]
    floor = min(known, default=0.01) / 4
    for index, name in enumerate(names):
        at = np.arange(len(rows)) + 0.3 * (index - (len(names) - 1) / 2)
        value, low, high = (
            np.maximum(np.array([getattr(row[1][index], end) for row in rows], float), floor * 1.1)
            for end in ("value", "low", "high")
        )
        canvas.ax.hlines(at, low, high, color=COLOURS[index], linewidth=1.3)
        canvas.name(canvas.ax.plot(value, at, MARKERS[index], color=COLOURS[index], markersize=5)[0], name)
    canvas.rate_axis("x", "log", floor, min(max(known, default=1) * 2, 1.1))
    canvas.ticks(canvas.ax.yaxis, range(len(rows)), [name for name, _ in rows])
    canvas.ax.set_ylim(len(rows) - 0.4, -0.6)
    if total > len(rows):
        return Text("Rate and interval (the worst {shown:n} of {n:n})", shown=len(rows), n=total)
    return Text("Rate and interval (0 is on the left edge)")


def group_rows(result: Result) -> list[Row]:
    groups, scenarios = contents(result).groups, contents(result).scenarios
    several = len({group.column for group in groups}) > 1
    points = [(f"{g.column}={g.value}" if several else g.value, next(iter(g.points), g.at_overall_eer)) for g in groups]
    points = points or [(scenario.value, scenario.test or scenario.dev) for scenario in scenarios]
    return [(name, (point.frr, point.far)) for name, point in points if point is not None]


def groups(result: Result, *, ax: Axes | None = None, lang: Language | None = None) -> Axes:
    """Each group's or scenario's FRR and FAR, with intervals, at the first overall threshold.

    Parameters
    ----------
    result : Result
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
    >>> trials = {"score": [4, 1, 2, 3], "label": [1, 0, 1, 0], "site": ["a", "a", "b", "b"]}
    >>> ax = groups(verdet.evaluate(trials, by="site"), ax=Figure().add_subplot())
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['a', 'b']
    """
    if not (rows := group_rows(result)):
        raise InputError(Text("This result has no groups. Give --by."))
    canvas = Canvas(ax, wording_of(result, lang))
    return canvas.finish(_intervals(canvas, rows, [Text("{FRR}"), Text("{FAR}")]), "")


def attacks(result: Result, *, ax: Axes | None = None, lang: Language | None = None) -> Axes:
    """The share accepted of each type of attack, and of all, at the result's main point.

    Parameters
    ----------
    result : Result
    ax : Axes, optional
        Else a new figure is made.
    lang : {'en', 'zh'}, optional

    Returns
    -------
    Axes

    References
    ----------
    ISO/IEC 30107-3:2023, "Biometric presentation attack detection: testing and reporting".

    Examples
    --------
    >>> import verdet
    >>> from matplotlib.figure import Figure
    >>> result = verdet.evaluate({"score": [4, 1, 3], "label": ["1", "0", "mask"]}, attack="mask", threshold=2)
    >>> attacks(result, ax=Figure().add_subplot()).get_yticklabels()[0].get_text()
    'All attacks'
    """
    point = result.main_point
    if point is None or point.attacks is None:
        raise InputError(Text("This result has no attacks. Give --attack or --attack-type."))
    canvas = Canvas(ax, wording_of(result, lang))
    rows: list[Row] = [
        (Text("All attacks"), [point.attacks]),
        *((kind.value, [kind.rate]) for kind in point.attack_types or []),
    ]
    return canvas.finish(_intervals(canvas, rows, [Text("Share {accepted}")]), "")


def cmc(result: Result, *, ax: Axes | None = None, lang: Language | None = None) -> Axes:
    """The share of mated probes whose mate is found by each rank, from ``verdet.identify``.

    Parameters
    ----------
    result : Result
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
    >>> result = verdet.identify([[0.9, 0.8], [0.2, 0.7]], gallery=["A", "B"], probes=["A", "B"])
    >>> cmc(result, ax=Figure().add_subplot()).get_xlabel()
    'Rank'
    """
    if not (entries := contents(result).cmc):
        raise InputError(Text("This result has no CMC. verdet identify gives one."))
    canvas, ranks = Canvas(ax, wording_of(result, lang)), [entry.rank for entry in entries]
    value, low, high = (
        np.array([getattr(entry.rate, end) for entry in entries], float) for end in ("value", "low", "high")
    )
    style = line_style(canvas.next_index())
    canvas.ax.plot(ranks, value, drawstyle="steps-post", marker="." if len(ranks) < 30 else None, **style)
    area = canvas.ax.fill_between(ranks, low, high, step="post", color=style["color"], alpha=0.16, linewidth=0)
    canvas.name(area, Text("{confidence:%} band", confidence=result.run.confidence))
    canvas.ax.set_xscale("log")
    ticks = [rank for rank in (1, 2, 5, 10, 20, 50, 100, 1000, 10**4, 10**5, 10**6) if rank <= max(ranks, default=1)]
    canvas.ticks(canvas.ax.xaxis, ticks, list(map(str, ticks)))
    canvas.rate_axis("y", "linear", 0, 1.01)
    return canvas.finish(Text("Rank"), Text("Mates found"))


def time_to_accept(result: Result, *, ax: Axes | None = None, lang: Language | None = None) -> Axes:
    """The share of all genuine and of all impostor attempts accepted by each frame or second.

    Parameters
    ----------
    result : Result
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
    >>> frames = {"score": [3, 4, 1, 2], "label": [1, 1, 0, 0], "try": [1, 1, 2, 2], "frame": [1, 2, 1, 2]}
    >>> result = verdet.evaluate(frames, attempt="try", frame="frame", min_matches=2, threshold=2.5)
    >>> time_to_accept(result, ax=Figure().add_subplot()).get_xlabel()
    'Frames'
    """
    if not (attempts := contents(result).attempts) or not attempts.points:
        raise InputError(Text("This result has no attempts. Give --attempt, --frame and --min-matches."))
    canvas, point = Canvas(ax, wording_of(result, lang)), attempts.points[0]
    delays = [time.seconds or time.frames for time in (point.genuine, point.impostor)]
    last = 1.1 * max(max(delay.at, default=1) for delay in delays) or 1
    for index, (name, delay) in enumerate(zip((Text("{Genuine}"), Text("{Impostor}")), delays, strict=True)):
        shares = [0, *delay.accepted]
        canvas.name(
            canvas.ax.plot([0, *delay.at, last], [*shares, shares[-1]], drawstyle="steps-post", **line_style(index))[0],
            name,
        )
    canvas.rate_axis("y", "linear", -0.01, 1.01)
    return canvas.finish(Text("Seconds") if point.genuine.seconds else Text("Frames"), Text("Share {accepted}"))


def finding(
    found: Finding, *, ax: Axes | None = None, lang: Language | None = None, source: Result | None = None
) -> Axes:
    """The evidence behind one of ``diagnose``'s findings.

    Parameters
    ----------
    found : Finding
    ax : Axes, optional
        Else a new figure is made.
    lang : {'en', 'zh'}, optional
    source : Result, optional
        The finding's result, which lends its wording.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import verdet
    >>> from matplotlib.figure import Figure
    >>> result = verdet.diagnose({"score": range(60), "label": [1, 1, 0] * 10 + [0] * 30})
    >>> finding(result.findings[0], ax=Figure().add_subplot()).get_xlabel()
    'Error rate'
    """
    chart = found.details.get("chart")
    if chart is None:
        raise InputError(Text("This finding has no figure."))
    if not isinstance(chart, Chart):  # As in a result from JSON.
        chart = msgspec.convert(chart, Chart, dec_hook=lambda _, value: Text("{value}", value=value))
    canvas = Canvas(ax, wording_of(source, lang))
    if chart.is_curve:
        lines = np.array(chart.values, float)
        for index, (name, line) in enumerate(zip(chart.names, lines, strict=True)):
            canvas.name(canvas.ax.plot(chart.at, line, drawstyle="steps-post", **line_style(index))[0], name)
        canvas.rate_axis("x", "linear", 0, max(chart.at))
        canvas.rate_axis("y", "linear", 0, 1.05 * np.nanmax(lines) or 1)
        return canvas.finish(chart.across, chart.up)
    for index, (name, values) in enumerate(zip(chart.names, chart.values, strict=True)):
        at, height = np.arange(len(values)) + 0.4 * (index - (len(chart.names) - 1) / 2), 0.38
        bars = canvas.ax.barh(
            at, np.array(values, float), height, color=COLOURS[index], hatch="//" * index, edgecolor="white"
        )
        canvas.name(bars, name)
    canvas.ax.axvline(0, color=GREY, linewidth=0.8)
    canvas.ticks(canvas.ax.yaxis, range(len(chart.at)), chart.at)
    canvas.ax.set_ylim(len(chart.at) - 0.4, -0.6)
    canvas.ax.locator_params("x", nbins=5)
    if chart.is_rate:
        canvas.rate_axis("x", "linear", *canvas.ax.get_xlim())
    return canvas.finish(chart.across, chart.up)
