"""Sorting a table's other columns into categories, numbers, and those to skip."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from verdet.arrays import Floats, Integers
from verdet.io.coding import encode
from verdet.io.spelling import is_counter, plain_label
from verdet.io.table import BLANK, Table
from verdet.messages import InputError, Text
from verdet.trials.vocabulary import DECISIONS, GRADES, LABEL_WORDS

MAX_COLUMNS = 200
_MOST_VALUES = 200
_FEW_NUMBERS = 12
_MOST_CODES = 40
_MOST_PAIRS = 200
_SIDE = re.compile(
    r"reference|ref|enroll?(ment)?|gallery|template|probe|test|query|注册|参考|底库|测试|_[abxy]$|[12]$", re.IGNORECASE
)


@dataclass(frozen=True)
class Categories:
    codes: Integers
    names: list[str]

    def take(self, rows: Any) -> Categories:
        return Categories(self.codes[rows], self.names)

    @property
    def holds_labels(self) -> bool:
        return {plain_label(name) for name in self.names} <= (LABEL_WORDS | DECISIONS.words) - GRADES.words


@dataclass(frozen=True)
class Numbers:
    values: Floats

    def take(self, rows: Any) -> Numbers:
        return Numbers(self.values[rows])


def _numbers(table: Table, column: str) -> Floats | None:
    try:
        return table.numbers(column).astype(np.float64) if table.is_numeric(column) else None
    except InputError:
        return None


def _sort(table: Table, column: str) -> Categories | Numbers | Text:
    """The column, or why it is skipped."""
    cells = table.frame[column]
    if 2 * cells.null_count() > len(cells):
        return Text("mostly empty")
    if cells.dtype.is_nested():
        return Text("free text")
    values = _numbers(table, column)
    if values is not None and cells.head(5000).n_unique() > _FEW_NUMBERS:
        whole = bool((values[:5000] == np.floor(values[:5000])).all())
        named_id = is_counter(column) and not column.startswith("column_")
        # Whole numbers that take few values may number devices; they are tried as a quality too.
        if not (whole and (named_id or cells.n_unique() <= min(_MOST_CODES, len(cells) // 100))):
            return Text("id-like") if whole and cells.n_unique() > 0.95 * len(cells) else Numbers(values)
    most = min(_MOST_VALUES, max(len(cells) // 20, min(_FEW_NUMBERS, len(cells) // 2)))
    if cells.head(50 * most).n_unique() <= most:
        [codes], names = encode(cells)
        with_blank = [*names, BLANK] if codes.min() < 0 else list(names)
        if len(with_blank) < 2:
            return Text("constant")
        if len(names) <= most:
            return Categories(np.where(codes < 0, len(names), codes), with_blank)
    spaced = table.take(np.arange(min(len(table), 200))).text(column).str.contains(" ").fill_null(False)
    return Text("free text") if 2 * spaced.sum() > len(spaced) else Text("id-like")


def sort_columns(table: Table, used: set[str]) -> tuple[dict[str, Categories | Numbers], dict[str, Text]]:
    others = [column for column in table.columns if column not in used]
    kinds = {column: _sort(table, column) for column in others[:MAX_COLUMNS]}
    skipped = {column: kind for column, kind in kinds.items() if isinstance(kind, Text)}
    skipped |= dict.fromkeys(others[MAX_COLUMNS:], Text("too many columns"))
    return {column: kind for column, kind in kinds.items() if not isinstance(kind, Text)}, skipped


def are_two_sides(one: str, other: str) -> bool:
    """Such as reference_channel and probe_channel, or quality1 and quality2."""
    stems = [_SIDE.sub("", name).strip("_ ").casefold() for name in (one, other)]
    return stems[0] == stems[1] and all(_SIDE.search(name) for name in (one, other))


def sided_pairs(columns: dict[str, Categories | Numbers], kind: type) -> Iterator[tuple[str, str]]:
    """Columns that may describe a trial's two sides: by their names, or else by holding the same words."""
    found: dict[str, Any] = {name: column for name, column in columns.items() if isinstance(column, kind)}
    named = [pair for pair in combinations(found, 2) if are_two_sides(*pair)]
    yield from named[:_MOST_PAIRS]
    if kind is Categories:
        free = [name for name in found if not any(name in pair for pair in named) and not found[name].holds_labels]
        yield from [(a, b) for a, b in combinations(free, 2) if found[a].names == found[b].names][:_MOST_PAIRS]
