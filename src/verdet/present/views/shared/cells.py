"""Single figures as text."""

from __future__ import annotations

from verdet import messages
from verdet.messages import Text, Wording
from verdet.messages.names import rate_name
from verdet.present.document import Cell, Numeral
from verdet.uncertainty import Estimate, Rate
from verdet.uncertainty.estimates import Figure


def percent(rate: float | None, digits: int | None = None) -> Numeral:
    return Numeral(messages.percent(rate, digits), rate, is_rate=True)


def number(value: float | None) -> Numeral:
    return Numeral(messages.number(value), value)


def count(value: float | None) -> Numeral:
    return Numeral("-" if value is None else f"{value:,}", value)


def rounded(value: float | None, form: str) -> Numeral:
    return Numeral("-" if value is None else format(value, form), value)


def decimal(value: float | None) -> Numeral:
    """As many places as a rate has digits, or as keep a value near 1 from being rounded to it."""
    least = Wording.current().digits
    places = next((n for n in range(least, 12) if value is None or value >= 1 or round(value, n) < 1), max(least, 12))
    return rounded(value, f".{places}f")


def span(estimate: Estimate, *, rate: bool = True) -> str:
    if estimate.low is None:
        return ""
    shown = percent if rate else decimal
    return Text("{low} to {high}", low=shown(estimate.low), high=shown(estimate.high))


def with_ends(value: Numeral, low: Numeral, high: Numeral) -> Cell:
    if low.value is None:
        return value, ""
    value.beside |= {Text("low"): low, Text("high"): high}
    return value, Text("{low} to {high}", low=low, high=high)


def estimate_cell(estimate: Estimate | None, *, rate: bool = True) -> Cell:
    if estimate is None or estimate.value is None:
        return "-"
    shown = percent if rate else decimal
    return with_ends(shown(estimate.value), shown(estimate.low), shown(estimate.high))


class Gaps:
    """The figures that one table lacks. Each reason gets a letter, and a note below the table."""

    def __init__(self) -> None:
        self._reasons: dict[str, int] = {}

    def gap(self, reason: str) -> Numeral:
        place = self._reasons.setdefault(reason, len(self._reasons) + 1)
        cell = Numeral(f"n/a({_letters(place)})", None)
        cell.note = reason
        return cell

    def cell(self, figure: Figure, *, rate: bool) -> Cell:
        return self.gap(figure.reason) if figure.reason is not None else estimate_cell(figure, rate=rate)

    @property
    def notes(self) -> list[str]:
        return [Text("({mark}) {reason}", mark=_letters(place), reason=why) for why, place in self._reasons.items()]


def _letters(place: int) -> str:
    """Letters, since a gap must hold no number."""
    return "" if place == 0 else _letters((place - 1) // 26) + chr(97 + (place - 1) % 26)


def inline(estimate: Estimate | None, *, rate: bool = True) -> str:
    cell = estimate_cell(estimate, rate=rate)
    if isinstance(cell, str):
        return cell
    return Text("{value} ({span})", value=cell[0], span=cell[1]) if cell[1] else cell[0]


def rate_cell(rate: Rate | None, *, bound: bool = False) -> Cell:
    if rate is None or rate.value is None:
        return "-"
    # A long total would not fit; it stands in the first line of the output.
    counts = f"{rate.errors:,}/{rate.total:,}" if rate.total < 10**7 else f"{rate.errors:,}"
    shown = Text("{rate:%} weighted", rate=rate.value) if rate.weighted else f"{percent(rate.value)} ({counts})"
    value = Numeral(shown, rate.value, is_rate=True)
    if bound:
        value.beside[Text("at most")] = percent(rate.at_most)
    cell = (
        (value, Text("at most {bound:%}", bound=rate.at_most))
        if bound
        else with_ends(value, percent(rate.low), percent(rate.high))
    )
    if not rate.weighted:
        value.beside |= {Text("errors"): count(rate.errors), Text("trials"): count(rate.total)}
    return cell


def amount(value: float | None) -> Numeral:
    """Money, or a count per hour."""
    if value is None or abs(value) < 10 ** Wording.current().digits / 10:
        return rounded(value, f".{Wording.current().digits}g")
    return rounded(value, ",.0f")


def shown_as(rate: str, value: float | None) -> Numeral:
    """A limited rate, or its limit or bound."""
    return amount(value) if rate == "per_hour" else percent(value)


def told_apart(rate: str, values: list[float | None]) -> list[Numeral]:
    """With as many digits as it takes for a bound not to look like its limit."""
    wording = Wording.current()
    for digits in range(wording.digits, wording.digits + 6):
        with wording._replace(digits=digits).applied():
            shown = [shown_as(rate, value) for value in values]
        if len(set(map(str, shown))) == len(set(values)):
            break
    return shown


def limited_cell(name: str, rate: Rate | None, *, bound: bool = False) -> Cell:
    """``rate_cell`` for any limited rate. The bound that counts for precision is the lower."""
    if rate is None or rate.value is None or name not in ("precision", "per_hour"):
        return rate_cell(rate, bound=bound)
    value = amount(rate.value) if name == "per_hour" else rate_cell(rate)[0]
    assert isinstance(value, Numeral)
    if not bound:
        return with_ends(value, shown_as(name, rate.low), shown_as(name, rate.high))
    return value, bound_of(name, rate)


def bound_of(name: str, rate: Rate) -> Text:
    if name == "precision":
        return Text("at least {bound:%}", bound=rate.at_least)
    return Text("at most {bound}", bound=shown_as(name, rate.at_most))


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
        if error_type == "per_hour":
            return Text("{n} an hour", n=amount(rate))
        return Text("{name} {rate:%}", name=rate_name(error_type), rate=rate)
    return Text("Given")
