"""A column of categories set against the errors."""

from __future__ import annotations

from typing import Any

import numpy as np

from verdet.arrays import Floats, Mask
from verdet.findings.causes.columns import Categories
from verdet.findings.causes.examined import Chart, Examined
from verdet.io.table import BLANK
from verdet.messages import Text

MOST_BARS = 12
MOST_TESTED = 4


class Breakdown:
    """A column's categories in each class: how many trials, how many errors, and how bad the scores."""

    def __init__(self, examined: Examined, name: str, column: Categories) -> None:
        self.examined, self.name, self.column, self.names = examined, name, column, column.names
        self.codes = [column.codes[sample.rows] for sample in examined.classes]
        self.sizes = self.sums([None, None])
        counts = examined.trials.counts
        self.trials = (
            self.sizes[1] if counts is None else self.sums([counts[sample.rows] for sample in examined.classes])[1]
        )
        """The impostor trials that each category's rows stand for."""
        self.errors = self.sums([sample.wrong for sample in examined.classes])
        self.rates = self.errors / np.where(self.sizes, self.sizes, 1)
        self.shares = self.sizes / np.maximum(self.sizes.sum(1, keepdims=True), 1)

    def sums(self, values: list[Any]) -> Floats:
        parts = zip(self.codes, values, self.examined.classes, strict=True)
        return np.array(
            [np.bincount(c, own.amounts * (1 if v is None else v), len(self.names)) for c, v, own in parts], float
        )

    def standouts(self, kind: int, values: Floats) -> list[int]:
        """The few categories in which these values are highest."""
        strength = np.bincount(self.codes[kind], values - values.mean(), len(self.names)) / np.sqrt(
            np.maximum(self.sizes[kind], 1)
        )
        return [int(code) for code in np.argsort(-strength, kind="stable")[:MOST_TESTED] if strength[code] > 0]

    def rises(self, kind: int, values: Floats) -> list[int]:
        """The categories in which these values are higher beyond chance."""
        if not len(values):
            return []
        sample, tries = self.examined.classes[kind], len(self.names)
        return [
            c
            for c in self.standouts(kind, values)
            if sample.go_together((self.codes[kind] == c).astype(float), values, tries=tries)
        ]

    def chart(
        self, values: Floats, names: list[Text], across: Text, first: list[int], *, is_rate: bool = True
    ) -> Chart:
        shown = sorted(
            list(dict.fromkeys([*first, *np.argsort(-self.sizes.sum(0), kind="stable").tolist()]))[:MOST_BARS]
        )
        rows = [[None if np.isnan(row[code]) else float(row[code]) for code in shown] for row in values]
        return Chart([self.names[code] for code in shown], names, rows, across, is_rate=is_rate)

    def rate_chart(self, first: list[int]) -> Chart:
        return self.chart(
            self.errors / np.where(self.sizes, self.sizes, np.nan),
            [Text("{FRR}"), Text("{FAR}")],
            Text("Error rate"),
            first,
        )

    def members(self, codes: list[int]) -> Mask:
        return np.isin(self.column.codes, codes)

    def leaving_out(self, codes: list[int]) -> list[str]:
        return [part for code in codes for part in ("--where", f"{self.name}!={self.names[code].replace(BLANK, '')}")]
