"""The figures that suit a result, and saving them."""

from __future__ import annotations

import io
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import matplotlib as mpl
import matplotlib.text
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from verdet.curve import Curve
from verdet.io.files import atomic_path, check_folder, make_folder
from verdet.keywords.kinds import FilePath, Language, PlotFormat
from verdet.messages import InputError, Text
from verdet.options.values import check_choice
from verdet.present.contents import contents
from verdet.present.figures import breakdowns, risk, thresholds, tradeoffs
from verdet.present.figures.style import literal_style, needs_chinese, short
from verdet.results.result import Result
from verdet.results.table import Table
from verdet.studies.evaluate import evaluate
from verdet.studies.monitor import Monitoring

SIZE = 4.8, 4.3
_MOST_FINDINGS, _MOST_SETS = 6, 12
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Panel:
    name: str
    """Also the file's name, so never a user's text."""
    caption: str
    draw: Callable[..., Axes]
    title: str = ""

    def figure(self, lang: Language | None) -> Figure:
        figure = Figure(figsize=SIZE, layout="constrained")
        self.draw(ax=figure.add_subplot(), lang=lang)
        if self.title:
            figure.suptitle(self.title, **literal_style([self.title]))
        return figure


def as_result(source: Result | Curve) -> Result:
    if not isinstance(source, Result | Curve):
        raise InputError(Text("Expected a result or a Curve; got {kind:q}.", kind=type(source).__name__))
    return evaluate(source) if isinstance(source, Curve) else source


def _table_panels(table: Table) -> Iterator[Panel]:
    """The systems' curves on each test set."""
    sets = dict.fromkeys(row.set for row in table.rows if row.curve is not None)
    for number, name in enumerate(list(sets)[:_MOST_SETS], 1):
        own, suffix = table.on(name), f"-{number}" if len(sets) > 1 else ""
        for kind, draw in (("ROC", partial(tradeoffs.roc, own, log=True)), ("DET", partial(tradeoffs.det, own))):
            caption = Text("{kind} curves on {name:q}.", kind=kind, name=name) if name else kind
            yield Panel(f"{kind.lower()}{suffix}", caption, draw, short(name, table.wording()))


def panels_of(result: Result) -> Iterator[Panel]:
    own, point = contents(result), result.main_point
    main = [curve for curve in result.curves if not curve.is_group]
    for index, found in enumerate([f for f in result.findings if "chart" in f.details][:_MOST_FINDINGS], 1):
        yield Panel(f"finding-{index}-{found.code}", found.message, partial(breakdowns.finding, found, source=result))
    if own.cmc:
        yield Panel("cmc", Text("How often the mate is among the first ranks."), partial(breakdowns.cmc, result))
    by_group = Panel("det-groups", Text("DET curve of each group."), partial(tradeoffs.det, result, groups=True))
    has_groups = any(curve.is_group and curve.has_both for curve in result.curves)
    if has_groups and own.has_own_thresholds:
        yield replace(by_group, caption=Text("DET curve of each scenario, with its own threshold."))
    if isinstance(result, Table):
        yield from _table_panels(result)
    elif any(curve.has_both for curve in main):
        yield Panel("det", Text("DET curve: closer to the bottom left is better."), partial(tradeoffs.det, result))
        yield Panel(
            "roc", Text("ROC curve: closer to the top left is better."), partial(tradeoffs.roc, result, log=True)
        )
        if result.speaks_of_precision:
            yield Panel(
                "precision-recall",
                Text("The share of alarms that are true, against the share caught."),
                partial(tradeoffs.precision_recall, result),
            )
    if any(row.ks is not None for row in own.bins):
        yield Panel("ks", Text("KS: how far the two classes part, at best."), partial(risk.ks, result))
        yield Panel("lift", Text("How many times as often each bin's rows are {genuine}."), partial(risk.lift, result))
    if isinstance(result, Monitoring):
        yield Panel("psi", Text("How far each period's scores are from the dev data's."), partial(risk.periods, result))
        if result.baseline.alarm_rate is not None:
            caption = Text("The share of each period's rows that are {accepted}.")
            yield Panel("alarm-rate", caption, partial(risk.periods, result, figure="alarm_rate"))
    if main and own.has_one_system:
        yield Panel(
            "error-rates", Text("A stricter threshold trades {FAR} for {FRR}."), partial(thresholds.error_rates, result)
        )
        yield Panel(
            "scores", Text("Errors come from where the two classes overlap."), partial(thresholds.scores, result)
        )
    if point is not None:
        yield Panel("confusion", Text("Confusion matrix"), partial(thresholds.confusion, result))
    if breakdowns.group_rows(result):
        yield Panel("groups", Text("Error rates of each group."), partial(breakdowns.groups, result))
    if has_groups and not own.has_own_thresholds:
        yield by_group
    if point is not None and point.attacks:
        yield Panel("attacks", Text("Attacks {accepted}"), partial(breakdowns.attacks, result))
    if own.attempts and own.attempts.points:
        yield Panel(
            "time-to-accept", Text("Time to accept, over all attempts."), partial(breakdowns.time_to_accept, result)
        )


@contextmanager
def _settings(own: dict[Any, Any]) -> Iterator[None]:
    """Matplotlib reads these from its global settings alone.

    ``rc_context`` would put all of them back, and so undo what another thread sets meanwhile.
    """
    with _ONE_AT_A_TIME:
        before = {key: mpl.rcParams[key] for key in own}
        try:
            mpl.rcParams.update(own)
            yield
        finally:
            mpl.rcParams.update(before)


def render(figure: Figure, target: Any, kind: str, settings: dict[str, Any] | None = None) -> None:
    chinese = (
        any(needs_chinese(text.get_text()) for text in figure.findobj(matplotlib.text.Text)) if kind == "pdf" else False
    )
    # Journals refuse Type 3 fonts, but the Chinese font's outlines cannot be embedded as Type 42.
    fixed: Any = {"pdf.fonttype": 3 if chinese else 42, "svg.hashsalt": "verdet", **(settings or {})}
    metadata = dict.fromkeys(("Date", "Creator", "Format", "Type")) if kind == "svg" else None
    with _settings(fixed), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(target, format=kind, dpi=300, metadata=metadata)


def inline_svg(figure: Figure) -> str:
    """Text stays text, for the browser to draw in its own fonts."""
    buffer = io.StringIO()
    render(figure, buffer, "svg", {"svg.fonttype": "none"})
    return buffer.getvalue()[buffer.getvalue().index("<svg") :]


def save_plots(
    result: Result | Curve, folder: FilePath, *, plot_format: PlotFormat = "png", lang: Language | None = None
) -> list[Path]:
    """Write every figure that suits the result.

    Parameters
    ----------
    result : Result or Curve
    folder : str or path
    plot_format : {'png', 'svg', 'pdf'}
    lang : {'en', 'zh'}, optional

    Returns
    -------
    list of Path

    Examples
    --------
    >>> import tempfile, verdet
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [path.name for path in save_plots(verdet.counts(fp=1, tn=99), folder, plot_format="svg")]
    ['confusion.svg']
    """
    result = as_result(result)
    check_choice(plot_format, "plot_format", get_args(PlotFormat))
    check_folder(folder)
    paths = []
    for panel in panels_of(result):
        paths.append(make_folder(folder) / f"{panel.name}.{plot_format}")
        with atomic_path(paths[-1], [paths[-1].suffix], result.input_names) as draft:
            # Matplotlib's PDF writer turns a full disk into an error of its own.
            render(panel.figure(lang), drawn := io.BytesIO(), plot_format)
            draft.write_bytes(drawn.getvalue())
    return paths
