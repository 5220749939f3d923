"""The result of ``table``. It stands apart from its study, which opens saved results."""

from __future__ import annotations

from msgspec.structs import replace

from verdet.results.records import Record, TrialCounts
from verdet.results.result import PlainResult
from verdet.uncertainty.estimates import Figure


class Row(Record, frozen=True):
    system: str
    set: str
    metrics: dict[str, Figure]
    trials: TrialCounts | None
    best: list[str]
    """The metrics in which no system is better on this set."""
    tied: list[str]
    """Those in which the data cannot tell it from the best."""
    curve: int | None = None
    """Its place in the table's ``curves``."""

    @property
    def name(self) -> str:
        return " / ".join(filter(None, (self.system, self.set)))


class Table(PlainResult, frozen=True):
    """What ``table`` gives: a row for each system on each set."""

    rows: list[Row]

    def on(self, name: str) -> Table:
        """The part for one test set, as for a plot."""
        rows = [row for row in self.rows if row.set == name]
        drawn = [row for row in rows if row.curve is not None]
        curves = [replace(self.curves[row.curve or 0], name=row.system) for row in drawn]
        return replace(
            self, rows=[replace(row, curve=drawn.index(row) if row in drawn else None) for row in rows], curves=curves
        )
