"""Parsing a text table, and naming the row that is wrong with it."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from verdet import limits
from verdet.io.coding import WHOLE_ID
from verdet.io.header import HEAD_ROWS, Hints, Layout, filled_width, find_layout
from verdet.io.sources import cannot_read, not_text
from verdet.io.spelling import plain_name
from verdet.io.table import Table
from verdet.io.text.separators import HEAD_BYTES, find_separator, head_lines, split_lines
from verdet.io.writing import FORMULA
from verdet.messages import InputError, Text

_LONG_DECIMAL = re.compile(r"-?\d+\.\d{3,}(e[-+]?\d+)?")
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d\d?|\d{4,}))")
_WHOLE = re.compile(WHOLE_ID)
_BLOCK_BYTES = 1 << 18


def read_delimited(data: bytes, name: str, hints: Hints) -> Table:
    data = _with_newlines(data, name)
    lines = head_lines(data)
    try:
        separator = find_separator(lines, hints)
        rows = split_lines(lines, separator)
        layout = find_layout(rows, name, hints, row_names=any(re.match(r'"\d+"', line) for line in lines[-3:]))
    except csv.Error as error:
        raise cannot_read(name, error) from None
    if layout.first_row:
        layout = replace(layout, first_row=layout.first_row + lines[layout.first_row - 1].count("\n"))
    if separator == " ":
        data = _single_spaced(data)
    elif not separator.isascii():
        data, separator = data.replace(separator.encode(), b"\x1f"), "\x1f"
    # With few columns, even empty lines are not too sparse, and need not be counted.
    if len(layout.names) > 4 and limits.is_too_sparse(len(data), data.count(b"\n") * len(layout.names)):
        data = data.rstrip(b"\r\n")
        _check_rows(data, name, separator, layout)
        limits.check_cells(name, len(data), data.count(b"\n"), len(layout.names))
    body = rows[layout.first_row :]
    types = _plain_columns(body, layout, hints)
    columns = [layout.names.index(name) for name, kind in types.items() if kind == pl.Float64]
    # Only where no comma or point could mark thousands. Other columns are judged later, as text.
    decimal_comma = separator != "," and all(
        any(_DECIMAL_COMMA.fullmatch(row[c]) for row in body if len(row) > c) for c in columns
    )
    frame = _parse(data, name, separator, layout, types, decimal_comma and bool(columns) and b"." not in data)
    start = _start_of_line(data, layout.first_row)
    if separator != " " and data.find(b" ", start) >= 0:
        frame = frame.with_columns(pl.col(pl.String).str.strip_chars(' "').replace("", None))
    if b"'" in data:
        frame = frame.with_columns(pl.col(pl.String).str.replace(f"^'({FORMULA})", "${1}"))
    commas = separator != "," and any(_DECIMAL_COMMA.fullmatch(cell) for row in body[:20] for cell in row[:200])
    table = replace(Table.of_cells(frame, name, layout), has_decimal_commas=commas)
    _refuse_spills(table, separator, layout, quoted=b'"' in data)
    last = layout.names[max(layout.needed, 1) - 1]
    if last not in table.columns or not table.frame[last].has_nulls():
        return table
    # Polars fills a short row with nulls. Counting separators tells that from empty cells.
    if separator == " " or b'"' in data or data.count(separator.encode(), start) != len(table) * (frame.width - 1):
        _check_rows(data, name, separator, layout)
    return table


def _start_of_line(data: bytes, number: int) -> int:
    return sum(map(len, islice(io.BytesIO(data), number)))


def _refuse_spills(table: Table, separator: str, layout: Layout, *, quoted: bool) -> None:
    """A cell that has swallowed rows, or a number that has spilled into an unnamed column."""
    for position, column in enumerate(table.columns):
        cells = table.frame[column]
        if cells.dtype != pl.String:
            continue
        if quoted and (swallowed := cells.str.contains("\n", literal=True)).any():
            swallowed &= cells.str.count_matches(separator, literal=True) >= layout.needed - 1
            if swallowed.any():
                raise table.error(
                    swallowed.arg_true()[0], column, Text("a quote opens here and takes in the rows below. Remove it.")
                )
        if position == layout.needed and separator == "," and (digits := cells.str.contains(r"^\d+%?$")).any():
            problem = Text(
                "{value:q} is in a column with no name. If it follows a decimal comma, save decimal points; else name "
                "the column.",
                value=cells.filter(digits)[0],
            )
            raise table.error(digits.arg_true()[0], column, problem)


def _with_newlines(data: bytes, name: str) -> bytes:
    if b"\0" in data[:HEAD_BYTES]:
        raise not_text(name)
    head, data = data[:HEAD_BYTES], data.removesuffix(b"\x1a")
    if head.count(b"\r") > head.count(b"\r\n") + 1 or (b"\r" in head and b"\n" not in head):
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    start = 0
    while len(data) - start > limits.LINE_BYTES:
        start = data.rfind(b"\n", start, start + limits.LINE_BYTES) + 1
        if not start:
            raise InputError(
                Text("{file} has a line of over {limit:n} MB, the limit.", file=name, limit=limits.LINE_BYTES >> 20)
            )
    return data


def _single_spaced(data: bytes) -> bytes:
    """Runs of spaces and tabs as one space, and none at either end of a line."""
    text = np.frombuffer(data, np.uint8)
    pieces, changed, start = [], False, 0
    while start < len(data):
        stop = data.find(b"\n", start + _BLOCK_BYTES) + 1 or len(data)
        block = text[start:stop]
        gap = block <= 32
        if gap[0] or block[-1] in (9, 32) or (gap[1:] & gap[:-1]).any() or (block == 9).any():
            blank = (block == 32) | (block == 9) | (block == 13)
            # First keep only a blank that comes before a cell, then drop those that begin a line.
            block = np.where(blank, np.uint8(32), block)[~(blank & np.append(gap[1:], True))]
            block = block[(block != 32) | np.append(False, block[:-1] != 10)[: len(block)]]
            changed = True
        pieces.append(block.data)
        start = stop
    return b"".join(pieces) if changed else data


def _plain_columns(rows: list[list[str]], layout: Layout, hints: Hints) -> dict[str, Any]:
    """The columns that can be parsed as numbers straight away. All else stays text, so 007 is not 7."""
    types: dict[str, Any] = {}
    if len(rows) < HEAD_ROWS // 2 or hints.kind != "table":
        return types
    full = [row for row in rows if len(row) == len(layout.names)]
    for name, cells in zip(layout.names, zip(*full, strict=True), strict=False):
        unnamed = layout.header is None and len(layout.names) <= 2
        if set(cells) <= {"0", "1", "-1"} and (plain_name(name) in hints.signs or unnamed):
            types[name] = pl.Int8
        elif hints.has_whole_ids and layout.header is None and all(map(_WHOLE.fullmatch, cells)):
            types[name] = pl.Int32
        elif plain_name(name) in hints.floats or (
            layout.header is None and all(map(_LONG_DECIMAL.fullmatch, cells[:3]))
        ):
            types[name] = pl.Float64
    return types


def _parse(
    data: bytes, name: str, separator: str, layout: Layout, types: dict[str, Any], decimal_comma: bool
) -> pl.DataFrame:
    def parse(types: dict[str, Any], lenient: bool = False) -> pl.DataFrame:
        return pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            skip_lines=layout.first_row,
            schema=dict.fromkeys(layout.names, pl.String) | types,
            missing_columns="insert",
            extra_columns="ignore" if lenient else "raise",
            truncate_ragged_lines=lenient,
            raise_if_empty=False,
            decimal_comma=decimal_comma,
            quote_char=None
            if lenient and not re.search(b'(^|[\\n%b])"' % re.escape(separator.encode()), data)
            else '"',
        )

    # A cell that is not a plain number is read again as text, to be understood or named in an error.
    for attempt in [types, {}] if types else [{}]:
        with suppress(pl.exceptions.PolarsError):
            return parse(attempt)
    _check_rows(data, name, separator, layout)
    try:
        # What is left are rows with more separators but no more cells, and quotes that are inch marks.
        return parse({}, lenient=True)
    except pl.exceptions.PolarsError as error:
        raise cannot_read(name, error) from None


def _records(data: bytes, name: str, separator: str, first_row: int) -> Iterator[tuple[int, list[str]]]:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="\n")
    reader = csv.reader(islice(lines, first_row, None), delimiter=separator, strict=True)
    number = first_row + 1
    try:
        for row in reader:
            yield number, row
            number = first_row + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            Text(
                "{file}, row {row}: cannot be split into cells ({cause}). Is a quote unclosed, or the file cut off?",
                file=name,
                row=number,
                cause=error,
            )
        ) from None


def _check_rows(data: bytes, name: str, separator: str, layout: Layout) -> None:
    """Name the first row that is too short or too long."""
    width = len(layout.names)
    for number, row in _records(data, name, separator, layout.first_row):
        short = len(row) < layout.needed and any(map(str.strip, row))
        if short or (len(row) > width and filled_width([cell.strip() for cell in row]) > width):
            raise InputError(
                Text(
                    "{file}, row {row}: {found:field|fields} where {width:n} are expected: {line:q}. Mend or remove "
                    "the row. If the file is cut off, save it again; if the separator is wrong, give --separator; if "
                    "the header lacks a name, as above R's row names, add one.",
                    file=name,
                    row=number,
                    found=len(row),
                    width=layout.needed if short else width,
                    line=separator.join(row),
                )
            )
