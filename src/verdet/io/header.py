"""Finding the header, below any title, among the first rows of a file."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from verdet import limits
from verdet.io.spelling import MISSING_WORDS, PRINTED, is_counter, plain_label, plain_name
from verdet.messages import InputError, Text
from verdet.options.values import flag, split_commas

HEAD_ROWS = 200
_TITLE_ROWS = 60
_FAILURE = re.compile(r"^(fail|err|fta|fte|timeout|tensor)|^#|失败", re.IGNORECASE)
_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+|inf|infinity)(e[-+]?\d+)?\s*%?", re.IGNORECASE)

Row = Sequence[str]


@dataclass(frozen=True)
class Hints:
    """What the caller knows of a file's layout, and of the words that it may hold."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    columns: str | Sequence[str] | None = None
    columns_option: str = "columns"
    names: frozenset[str] = frozenset()
    """Plainly spelled words that are column names."""
    mentioned: frozenset[str] = frozenset()
    """Those of them that the user named."""
    floats: frozenset[str] = frozenset()
    """Those whose columns hold real numbers."""
    signs: frozenset[str] = frozenset()
    """Those whose columns may hold only 0, 1 and -1."""
    value_words: frozenset[str] = frozenset()
    """Plainly spelled words that are values, as "yes" is."""
    value_sets: tuple[frozenset[str], ...] = ()
    """Those of them that go together in a column."""
    markers: tuple[str, ...] = ()
    """What stands for no number."""
    kind: Literal["table", "headed", "matrix"] = "table"
    has_whole_ids: bool = False
    """Whether every id that the file may name is a plain whole number, so that such columns need not stay text."""
    own_layout: Callable[[bytes, str], Any] | None = None
    """From the text and the file's name to a table, if the rows are of a known kind that differ in length."""

    def knows(self, cell: str) -> bool:
        name = plain_name(cell)
        return name in self.names and not name.isdecimal()


@dataclass(frozen=True)
class Layout:
    names: list[str]
    header: list[str] | None
    first_row: int
    """Index of the first row of data."""
    needed: int
    """Fields that a row must have. Any beyond them are unnamed and empty so far."""


def is_number(cell: str) -> bool:
    printed = cell.endswith((")", "]")) and re.match(PRINTED, cell)
    return bool(_NUMBER.fullmatch(printed[1] if printed else cell))


def filled_width(row: Row) -> int:
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def usual_width(rows: Sequence[Row]) -> tuple[int, float]:
    """The most common length among the later rows, which are past any title, and its share of them."""
    lengths = [len(row) for row in rows if any(row)]
    later = lengths[min(len(lengths) // 3, _TITLE_ROWS) :]
    if not later:
        return 0, 0.0
    width, times = max(Counter(later).items(), key=lambda item: (item[1], item[0]))
    return width, times / len(later)


class _Head:
    def __init__(self, rows: Sequence[Row], hints: Hints) -> None:
        self.rows, self.hints = rows, hints
        self.filled = [index for index, row in enumerate(rows) if any(row)]
        self.width = usual_width(rows)[0]
        full = [rows[index] for index in self.filled if len(rows[index]) == self.width]
        later = full[len(full) // 2 :]
        self.numeric = [
            column
            for column, cells in enumerate(zip(*later, strict=True))
            if 2 * sum(map(is_number, cells)) >= max(1, sum(c.casefold() not in MISSING_WORDS for c in cells))
        ]

    def recurring(self, index: int) -> list[bool]:
        """For each cell of a row, whether it is a value of its column further down."""
        below = [row for row in self.rows[index + 1 :] if row != self.rows[index]]
        return [
            bool(cell) and any(row[column : column + 1] == [cell] for row in below)
            for column, cell in enumerate(self.rows[index][:20])
        ]

    def numbers(self, index: int) -> list[bool]:
        row, missing = self.rows[index], (*MISSING_WORDS[1:], *self.hints.markers)
        return [
            is_number(row[column]) or row[column].casefold() in missing for column in self.numeric if column < len(row)
        ]

    def is_data(self, index: int) -> bool:
        """Leans to yes: a broken row must end in an error, not pass for a header."""
        if any(self.numbers(index)) or any(self.recurring(index)):
            return True
        columns = zip(*(row[:20] for row in self.rows[index:] if len(row) == len(self.rows[index])), strict=True)
        words = (
            {plain_label(cell) for cell in cells}
            for cells in columns
            if plain_label(cells[0]) in self.hints.value_words
        )
        return any(seen <= known for seen in words for known in self.hints.value_sets)

    def is_sound_data(self, index: int) -> bool:
        """Leans to no: a title may hold a number."""
        if len(self.rows[index]) != self.width or not all(self.numbers(index)):
            return False
        return len(self.numeric) == self.width or any(self.recurring(index))

    def is_named(self, index: int) -> bool:
        """Whether a row is made of column names. Some of those, such as target, are label values too."""
        row = self.rows[index][:200]
        if all(self.numbers(index) or [False]) or not (known := list(filter(self.hints.knows, row))):
            return False
        return any(plain_label(cell) not in self.hints.value_words for cell in known) or not self.is_data(index)

    def heads_file_names(self, index: int) -> bool:
        """Whether some column has a plain word here, and nothing but file names below."""
        rows = [row for row in self.rows[index:] if len(row) == self.width and any(row)]
        like_files = ([bool(re.search("[./]", cell)) for cell in cells] for cells in zip(*rows, strict=True))
        return len(rows) > 2 and not self.is_data(index) and any(not first and all(rest) for first, *rest in like_files)

    def header(self) -> int | None:
        top = self.filled[:_TITLE_ROWS]
        if self.hints.kind == "matrix":
            width = usual_width([row[: filled_width(row)] for row in self.rows])[0]
            # R leaves out the corner cell.
            ids = {row[0] for row in self.rows[top[0] + 1 :] if row}
            cornerless = (
                i for i in top if len(self.rows[i]) == width - 1 and (width > 3 or not ids.isdisjoint(self.rows[i]))
            )
            return min([*cornerless, *(i for i in top if filled_width(self.rows[i]) == width)], default=None)
        if top and self.rows[top[0]] == ["", *map(str, range(self.width - 1))]:
            return top[0]  # pandas' index, and its numbers for unnamed columns.
        wide = [
            i
            for i in top
            if sum(map(bool, self.rows[i])) >= min(2, self.width)
            or (self.rows[i][0] == "" and len(self.rows[i]) == self.width)
        ]
        # A title can hold a usual name too, but seldom has the table's width.
        named = (i for i in wide if self.is_named(i) and (self.width > 1 or filled_width(self.rows[i]) == 1))
        best = max(
            named,
            key=lambda i: (
                filled_width(self.rows[i]) <= self.width,
                len(self.rows[i]) == self.width,
                sum(map(self.hints.knows, self.rows[i][:200])),
            ),
            default=None,
        )
        if best is not None and not any(self.is_sound_data(i) for i in top if i < best):
            return best
        wide = [i for i in wide if len(self.rows[i]) == self.width]
        if not self.numeric and wide and (self.hints.kind == "headed" or self.heads_file_names(wide[0])):
            return wide[0]
        # Names that we do not know make a header only right above the numbers, and only with several columns.
        data = next((i for i in top if len(self.rows[i]) == self.width and self.is_data(i)), len(self.rows))
        above = max((i for i in top if i < data), default=None)
        if above is None or above not in wide or not self.numeric or self.width == 1:
            return None
        return None if any(_FAILURE.search(self.rows[above][column]) for column in self.numeric) else above

    def first_without_header(self) -> int:
        """Only comments, and a title that an empty row sets apart, are skipped: any other row may be a broken trial."""
        first = next(
            (i for i in self.filled if not self.rows[i][0].startswith("#") or self.is_sound_data(i)), self.filled[0]
        )
        data = next(
            (
                i
                for i in self.filled
                if i >= first and len(self.rows[i]) == self.width and (self.is_data(i) or not self.numeric)
            ),
            first,
        )
        return data if data > first and not any(self.rows[data - 1]) else first


def find_layout(rows: Sequence[Row], name: str, hints: Hints, *, row_names: bool = False) -> Layout:
    """``row_names`` allows for R, which quotes the number of each row in a column that the header leaves out."""
    limits.check_columns(name, max(map(len, rows), default=0))
    head = _Head(rows, hints)
    if not head.filled:
        raise InputError(Text("{file} is empty.", file=name))
    at = head.header()
    if at is None:
        header = None
        first = head.first_without_header()
        width = head.width
        needed = usual_width([[*row[: filled_width(row)]] for row in rows[first:]])[0]
        _refuse_numbered_header(rows[first:], name, hints)
    else:
        header, first = [*rows[at]], at + 1
        if len(header) == head.width - 1 and (hints.kind == "matrix" or (row_names and _are_numbered(rows[at:]))):
            header.insert(0, "")
        header[0] = header[0].lstrip("# ")
        width = max(len(header), head.width if len(header) > filled_width(header) else 0)
        header += [""] * (width - len(header))
        needed = filled_width(header)
    given = header or [""] * width
    if hints.columns is not None:
        given = [str(column) for column in split_commas(hints.columns)]
        if not needed <= len(given) <= width:
            raise wrong_column_count(name, hints, len(given), needed)
        header = given = given + [""] * (width - len(given))
    return Layout(distinct_names(given), header, first, needed)


def _are_numbered(rows: Sequence[Row]) -> bool:
    """Whether the rows start with distinct whole numbers, and have one more cell than their header."""
    header, below = rows[0], [row for row in rows[1:] if any(row)]
    numbers = [row[0] for row in below]
    numbered = all(map(str.isdecimal, numbers)) and len(set(numbers)) == len(numbers) > 2
    return numbered and not is_counter(header[0]) and all(filled_width(row) > len(header) for row in below)


def _may_start_with_zero(scores: Sequence[str]) -> bool:
    """A list may well, unless the rest lie far from it, or are long decimals in no order."""
    values = pl.Series(scores, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list() or [0]
    far_off = min(map(abs, values)) > 2 * (max(values) - min(values))
    return not far_off and (values == sorted(values) or 2 * sum(len(score) > 6 for score in scores) <= len(scores))


def _refuse_numbered_header(rows: Sequence[Row], name: str, hints: Hints) -> None:
    """pandas heads unnamed columns 0,1,... which would pass for a trial."""
    first = [cell for cell in rows[0] if cell]
    if hints.columns is not None or first != [str(n) for n in range(len(first))]:
        return
    below = [row for row in rows[1:] if len(row) == len(rows[0])]
    if len(first) == 1 and _may_start_with_zero([row[0] for row in below if row[0]]):
        return
    if len(below) > 1 and any(not any(map(str.isdecimal, cells)) for cells in zip(*below, strict=True)):
        raise InputError(
            Text(
                "The first row of {file} is {row:q}, which could be a header or a trial. If it is a header, replace "
                "it with names; if it is a trial, name the columns with {option}.",
                file=name,
                row=",".join(rows[0]),
                option=flag(hints.columns_option),
            )
        )


def distinct_names(names: Sequence[str]) -> list[str]:
    taken: dict[str, None] = {}
    for position, given in enumerate(names, 1):
        name = re.sub(r"\s*\n\s*", " ", given.strip()) or f"column_{position}"
        while name in taken:
            name = f"{name} ({position})"
        taken[name] = None
    return list(taken)


def wrong_column_count(name: str, hints: Hints, given: int, width: int) -> InputError:
    return InputError(
        Text(
            "{option} names {given:column|columns}, but {file} has {width:n}.",
            option=flag(hints.columns_option),
            given=given,
            file=name,
            width=width,
        )
    )
