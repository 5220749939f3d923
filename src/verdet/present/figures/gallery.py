"""The figures that suit a result, and saving them."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.text
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from verdet.io.files import FilePath, atomic_path, check_folder, make_folder
from verdet.messages import Text
from verdet.options.values import check_choice
from verdet.present.figures import breakdowns, thresholds, tradeoffs
from verdet.present.figures.style import needs_chinese
from verdet.results.result import Result

FORMATS = ("png", "svg", "pdf")
SIZE = 4.8, 4.3
_MOST_FINDINGS = 6


@dataclass(frozen=True)
class Panel:
    name: str
    """Also the file's name, so never a user's text."""
    caption: Text
    draw: Callable[..., Axes]

    def figure(self, lang: str | None) -> Figure:
        figure = Figure(figsize=SIZE, layout="constrained")
        self.draw(ax=figure.add_subplot(), lang=lang)
        return figure


def panels_of(result: Result) -> Iterator[Panel]:
    context, point = result.context, thresholds.main_point(result)
    for index, found in enumerate([f for f in result.findings if "chart" in f.details][:_MOST_FINDINGS], 1):
        yield Panel(f"finding-{index}-{found.code}", found.message, partial(breakdowns.finding, found, source=result))
    if getattr(result, "cmc", None):
        yield Panel("cmc", Text("How often the mate is among the first ranks."), partial(breakdowns.cmc, result))
    if any(estimator.curve.has_both for estimator in context.curves.values()):
        yield Panel("det", Text("DET curve: closer to the bottom left is better."), partial(tradeoffs.det, result))
        yield Panel(
            "roc", Text("ROC curve: closer to the top left is better."), partial(tradeoffs.roc, result, log=True)
        )
        if context.prevalence is not None:
            yield Panel(
                "precision-recall",
                Text("The share of alarms that are true, against the share caught."),
                partial(tradeoffs.precision_recall, result),
            )
    if context.curves and not hasattr(result, "systems"):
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
    if any(estimator.curve.has_both for estimator in context.groups.values()):
        yield Panel("det-groups", Text("DET curve of each group."), partial(tradeoffs.det, result, groups=True))
    if getattr(point, "attacks", None):
        yield Panel("attacks", Text("Attacks {accepted}"), partial(breakdowns.attacks, result))
    if getattr(getattr(result, "attempts", None), "points", None):
        yield Panel(
            "time-to-accept", Text("Time to accept, over all attempts."), partial(breakdowns.time_to_accept, result)
        )


def render(figure: Figure, target: Any, kind: str, settings: dict[str, Any] | None = None) -> None:
    chinese = (
        any(needs_chinese(text.get_text()) for text in figure.findobj(matplotlib.text.Text)) if kind == "pdf" else False
    )
    # Journals refuse Type 3 fonts, but the Chinese font's outlines cannot be embedded as Type 42.
    fixed: Any = {"pdf.fonttype": 3 if chinese else 42, "svg.hashsalt": "verdet", **(settings or {})}
    metadata = dict.fromkeys(("Date", "Creator", "Format", "Type")) if kind == "svg" else None
    with mpl.rc_context(fixed), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(target, format=kind, dpi=300, metadata=metadata)


def inline_svg(figure: Figure) -> str:
    """Text stays text, for the browser to draw in its own fonts."""
    buffer = io.StringIO()
    render(figure, buffer, "svg", {"svg.fonttype": "none"})
    return buffer.getvalue()[buffer.getvalue().index("<svg") :]


def save_plots(result: Result, folder: FilePath, *, plot_format: str = "png", lang: str | None = None) -> list[Path]:
    """Write every figure that suits the result into ``folder``, as ``png``, ``svg`` or ``pdf``."""
    check_choice(plot_format, "plot_format", FORMATS)
    check_folder(folder)
    paths = []
    for panel in panels_of(result):
        paths.append(make_folder(folder) / f"{panel.name}.{plot_format}")
        with atomic_path(paths[-1], [paths[-1].suffix], result.context.files) as draft:
            # Matplotlib's PDF writer turns a full disk into an error of its own.
            render(panel.figure(lang), drawn := io.BytesIO(), plot_format)
            draft.write_bytes(drawn.getvalue())
    return paths
