"""Colours, axes and text that every figure shares."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator
from rich.cells import cell_len
from scipy.special import ndtr, ndtri

from verdet.messages import Wording, percent
from verdet.messages.text import power_of_ten

# Okabe and Ito's colours. Dashes and markers tell the lines apart in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9")
DASHES: tuple[Any, ...] = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
MARKERS = "os^Dv"
GREY = "#666666"
MOST_IN_LEGEND = 7
MOST_SYSTEMS_IN_LEGEND = 12
_LAST_POWER = 1e-4
_LONGEST_LABEL = 30


def line_style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)], "linewidth": 1.7}


@cache
def _chinese_font() -> str:
    """A font with Chinese glyphs that is there on every machine."""
    import noto_cjk_sans_otc

    font_manager.fontManager.addfont(next(Path(noto_cjk_sans_otc.__file__).parent.glob("*.ttc")))
    names = {font.name for font in font_manager.fontManager.ttflist}
    return "Noto Sans CJK SC" if "Noto Sans CJK SC" in names else "Noto Sans CJK JP"


def needs_chinese(text: str) -> bool:
    return max(text, default="") >= "\u2e80"


def _families(texts: Sequence[str]) -> list[str]:
    return [*mpl.rcParams["font.family"], *([_chinese_font()] if any(map(needs_chinese, texts)) else [])]


def literal_style(texts: Sequence[str]) -> dict[str, Any]:
    """Properties that show these texts as they are: with no mathematics, and with glyphs for Chinese."""
    return {"parse_math": False, "usetex": False, "fontfamily": _families(texts)}


def short(name: str, wording: Wording) -> str:
    """A user's name for something, cut in the middle to fit a legend or an axis."""
    text = wording(name)
    room = _LONGEST_LABEL // (2 if needs_chinese(text) else 1)
    return text if type(name) is not str or len(text) <= room else f"{text[: room // 2]}…{text[1 - room // 2 :]}"


class Canvas:
    """An axes, with its wording and the legend that is being collected."""

    def __init__(self, ax: Axes | None, wording: Wording) -> None:
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=(5.2, 4.6), layout="constrained")[1]
        self.ax, self.wording = ax, wording
        # Kept on the axes, so that a second call overlays the first.
        self.entries: dict[str, Any] = vars(ax).setdefault("_verdet_legend", {})

    def next_index(self) -> int:
        count: int = vars(self.ax).get("_verdet_lines", 0)
        vars(self.ax)["_verdet_lines"] = count + 1
        return count

    def name(self, handle: Any, label: str) -> None:
        self.entries[short(label, self.wording)] = handle

    def write(self, x: float, y: float, text: str, **properties: Any) -> None:
        shown = self.wording(text)
        self.ax.text(x, y, shown, **literal_style([shown]), **properties)

    def ticks(self, axis: Any, positions: Sequence[float], labels: Sequence[str]) -> None:
        shown = [short(label, self.wording) for label in labels]
        axis.set_ticks(positions, shown, **literal_style(shown))
        axis.set_minor_locator(NullLocator())

    def finish(self, x: str, y: str, *, grid: bool = True) -> Axes:
        ax = self.ax
        for setter, label in ((ax.set_xlabel, self.wording(x)), (ax.set_ylabel, self.wording(y))):
            setter(label, **literal_style([label]))
        if grid:
            ax.grid(color="#dddddd", linewidth=0.6)
        ax.set_axisbelow(True)
        ax.tick_params(labelsize=9)
        if self.entries:
            labels = list(self.entries)
            # Above the plot, where it can hide no data.
            # Labels are set afterwards: one that starts with _ would be dropped.
            legend = ax.legend(
                list(self.entries.values()),
                ["x"] * len(labels),
                loc="lower left",
                bbox_to_anchor=(0, 1),
                ncols=2 if max(map(cell_len, labels)) <= 25 else 1,
                frameon=False,
                fontsize=8.5,
                borderaxespad=0.2,
                columnspacing=1,
            )
            for text, label in zip(legend.get_texts(), labels, strict=True):
                text.update({"text": label, **literal_style([label])})
        return ax

    def rate_axis(self, name: str, scale: str, low: float, high: float) -> None:
        """An axis of rates on a ``linear``, ``log`` or ``probit`` (normal-deviate) scale, with percent ticks."""
        ax, axis = self.ax, getattr(self.ax, f"{name}axis")
        forward: Any = {"linear": np.asarray, "log": np.log10, "probit": _probit}[scale]
        getattr(ax, f"set_{name}scale")(
            *(("function",) if scale == "probit" else (scale,)),
            **({"functions": (_probit, ndtr)} if scale == "probit" else {}),
        )
        getattr(ax, f"set_{name}lim")(low, high)
        if scale == "linear":
            axis.set_major_formatter(lambda value, _: percent(round(value, 12)))
            return
        decades = [float(f"1e-{power}") for power in (2, 4, 6, 8, 3, 1, 5, 7, *range(9, 16))]
        candidates = [
            *decades,
            *((0.5, 0.9, 0.99, 0.2, 0.05, 0.8, 0.02) if scale == "probit" else (1.0, 0.5, 0.2, 0.05, 0.02)),
        ]
        width, chosen = float(forward(high) - forward(low)), list[float]()
        for rate in (rate for rate in candidates if low <= rate <= high):
            # Side by side, longer labels need more room.
            rooms = (0.016 * (len(_tick(rate)) + len(_tick(other))) + 0.02 if name == "x" else 0.07 for other in chosen)
            if all(
                abs(forward(rate) - forward(other)) >= room * width for other, room in zip(chosen, rooms, strict=True)
            ):
                chosen.append(rate)
        self.ticks(axis, sorted(chosen), list(map(_tick, sorted(chosen))))


def _tick(rate: float) -> str:
    return power_of_ten(rate, 1) if rate <= _LAST_POWER else percent(rate)


def _probit(rates: Any) -> Any:
    return ndtri(np.clip(rates, 1e-16, 1 - 1e-16))
