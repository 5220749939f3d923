"""What a column's cells show of its role."""

from __future__ import annotations

from collections.abc import Set
from functools import cached_property

import numpy as np
import polars as pl

from verdet.arrays import Floats, Mask
from verdet.io.cells import without_printing
from verdet.io.coding import as_text
from verdet.io.spelling import MISSING_WORDS, plain_label
from verdet.io.table import Table
from verdet.trials.vocabulary import LABEL_PAIRS, LabelPair

MOST_VALUES = 200
_HEAD, _SPREAD = 10_000, 2000
_MOST_WORDS = 50


class Values:
    """The few distinct values of a column, each with its plain spelling. Of too many, it has only some."""

    def __init__(self, cells: pl.Series, most: int = MOST_VALUES) -> None:
        self.cells = as_text(cells) if cells.dtype.is_nested() or cells.dtype == pl.Object else cells
        head = self.cells.head(_HEAD).unique()
        # The first rows nearly always show every value, which two comparisons can confirm.
        complete = len(self.cells) <= _HEAD or (
            len(head) <= 2 and sum(self.cells.eq_missing(value).sum() for value in head) == len(self.cells)
        )
        self.raw = head if complete or len(head) > most else self.cells.unique()
        self.are_all = len(self.raw) <= most
        self.shown = [(text or "").strip() for text in as_text(self.raw.head(most + 1))]
        self.words = [plain_label(text) for text in self.shown]

    @cached_property
    def seen(self) -> set[str]:
        """Without those that stand for no value."""
        return set(self.words) - set(MISSING_WORDS)

    def among(self, words: Set[str]) -> Mask:
        wanted = [value for value, word in zip(self.raw, self.words, strict=False) if word in words]
        if len(wanted) == 1:
            return self.cells.eq_missing(wanted[0]).to_numpy(writable=True)
        return self.cells.is_in(pl.Series(wanted, dtype=self.cells.dtype).implode(), nulls_equal=True).to_numpy(
            writable=True
        )

    def spelled(self, words: Set[str]) -> list[str]:
        return sorted({text for text, word in zip(self.shown, self.words, strict=True) if word in words})


def usual_pair(words: Set[str]) -> LabelPair | None:
    return next((pair for pair in LABEL_PAIRS if words and words <= pair.words), None)


def is_telling(words: Set[str]) -> bool:
    return any(pair.telling and words and words <= pair.words for pair in LABEL_PAIRS)


def spread(cells: pl.Series) -> pl.Series:
    """Some rows from all over a column: the same ones for each column."""
    return cells.gather_every(1 + len(cells) // _SPREAD)


def some_words(table: Table, column: str) -> pl.Series:
    """The plain words of some rows; none if the column has many values."""
    text = as_text(spread(table.frame[column])).drop_nulls()
    distinct = text.unique()
    return text.clear() if len(distinct) > _MOST_WORDS else text.replace({v: plain_label(v) for v in distinct})


def some_numbers(table: Table, column: str) -> Floats:
    """The numbers of some rows, read roughly, with NaN for any other cell."""
    cells = spread(table.frame[column])
    if not cells.dtype.is_numeric():
        cells = without_printing(as_text(cells).str.strip_chars()).str.replace_many([",", "−", "%"], [".", "-", "e-2"])
    return cells.cast(pl.Float64, strict=False).to_numpy()


def has_fractions(numbers: Floats) -> bool:
    return bool(np.any(numbers > np.floor(numbers)))


def counts_up(table: Table, column: str) -> bool:
    numbers = as_text(table.frame[column].head(1000)).cast(pl.Int64, strict=False)
    return not numbers.has_nulls() and bool((numbers.diff().drop_nulls() == 1).all())
