"""Single figures as text."""

from __future__ import annotations

from verdet.messages import Text, percent
from verdet.messages.names import rate_name
from verdet.present.document import Cell
from verdet.uncertainty import Estimate, Rate


def decimal(value: float | None) -> str:
    """Four places, or as many as keep a value near 1 from being rounded to it."""
    if value is None:
        return "-"
    places = next((n for n in range(4, 12) if value >= 1 or round(value, n) < 1), 12)
    return f"{value:.{places}f}"


def span(estimate: Estimate, *, rate: bool = True) -> str:
    if estimate.low is None:
        return ""
    shown = percent if rate else decimal
    return Text("{low} to {high}", low=shown(estimate.low), high=shown(estimate.high))


def estimate_cell(estimate: Estimate | None, *, rate: bool = True) -> Cell:
    if estimate is None or estimate.value is None:
        return "-"
    return percent(estimate.value) if rate else decimal(estimate.value), span(estimate, rate=rate)


def inline(estimate: Estimate | None, *, rate: bool = True) -> str:
    cell = estimate_cell(estimate, rate=rate)
    if isinstance(cell, str):
        return cell
    return Text("{value} ({span})", value=cell[0], span=cell[1]) if cell[1] else cell[0]


def rate_cell(rate: Rate | None, *, bound: bool = False) -> Cell:
    if rate is None or rate.value is None:
        return "-"
    below = Text("at most {bound:%}", bound=rate.at_most) if bound else span(rate)
    if rate.weighted:
        return Text("{rate:%} weighted", rate=rate.value), below
    # A long total would not fit; it stands in the first line of the output.
    counts = f"{rate.errors:,}/{rate.total:,}" if rate.total < 10**7 else f"{rate.errors:,}"
    return f"{percent(rate.value)} ({counts})", below


def name_of(error_type: str, rate: Rate) -> Text:
    return Text("weighted {rate}", rate=rate_name(error_type)) if rate.weighted else rate_name(error_type)


def outcome_name(outcome: str | None) -> str:
    names = {
        "found": Text("found"),
        "unproven": Text("unproven"),
        "infeasible": Text("infeasible"),
        "pass": Text("pass"),
        "fail": Text("fail"),
        "inconclusive": Text("inconclusive"),
    }
    return "-" if outcome is None else names[outcome]


def target_label(target: dict[str, float] | None) -> str:
    for error_type, rate in (target or {}).items():
        return Text("{name} {rate:%}", name=rate_name(error_type), rate=rate)
    return Text("Given")
