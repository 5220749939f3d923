"""``--where``: keeping only some rows."""

import operator
import re
from contextlib import suppress

import numpy as np
import polars as pl

from verdet.arrays import Mask
from verdet.io.cells import YEAR_MONTH, CellError, parse_numbers, parse_times
from verdet.io.coding import encode
from verdet.io.spelling import nfkc
from verdet.io.table import Table
from verdet.messages import InputError, Text

_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_DATE = r"^\d+[-/.年]\d+[-/.月]\d+"
_CONDITION = re.compile(r"(.+?)(==|!=|<=|>=|=|<|>)(.*)", re.DOTALL)


def parse_condition(condition: str) -> tuple[str, str, str]:
    match = _CONDITION.fullmatch(str(condition))
    if match is None:
        raise InputError(Text("--where takes COL=VALUE, or !=, <, <=, >, >=; got {value:q}.", value=condition))
    return match[1].strip(), match[2], match[3].strip()


def _span(value: str) -> tuple[int, int]:
    """The first and the last microsecond of a time. A year-month is the whole month."""
    start = parse_times(pl.Series([value]))
    if not re.fullmatch(YEAR_MONTH, value):
        return start[0], start[0]
    return start[0], start.cast(pl.Datetime("us")).dt.offset_by("1mo").dt.epoch("us")[0] - 1


def _equal(table: Table, column: str, value: str) -> Mask:
    """The very text, where a cell has it, so that 007 is not 7; else the same number, date or letters."""
    [codes], names = encode(table.frame[column])
    value = nfkc(value)
    same = names.str.to_lowercase() == value.lower()
    table.confirm_encoding([value] if same.any() else [])
    if not same.any() and not value.isascii():
        table.refuse_guessed_names(column)
    if same.sum() > 1:
        table.refuse_two_spellings(column, names)
        same = names == value
    if value and len(names) and not (same.any() and names.str.contains(r"^0\d").any()):
        with suppress(CellError):
            same |= (parse_numbers(names) == parse_numbers(pl.Series([value]))).fill_null(False)
    if value and len(names) and not same.any():
        with suppress(CellError):
            start, end = _span(value)
            if names.str.contains(_DATE).all():
                return table.times(column).is_between(start, end).fill_null(False).to_numpy()
            same = parse_times(names).is_between(start, end).fill_null(False)
    return np.append(same.to_numpy(), value == "")[codes]


def _ordered(table: Table, column: str, sign: str, value: str) -> Mask:
    numeric = table.is_numeric(column)
    bound = None
    with suppress(CellError):
        if value:
            bound = parse_numbers(pl.Series([value]))[0] if numeric else _span(value)[1 if sign in ("<=", ">") else 0]
    if bound is None:
        raise InputError(
            Text(
                "--where {sign} compares numbers or dates, and {value:q} does not suit column {column:q}.",
                sign=sign,
                value=value,
                column=column,
            )
        )
    if numeric:
        return _OPERATORS[sign](table.numbers(column), bound)
    return _OPERATORS[sign](table.times(column), bound).fill_null(False).to_numpy()


def rows_meeting(table: Table, conditions: tuple[str, ...]) -> Mask:
    keep = np.ones(len(table), bool)
    for condition in conditions:
        name, sign, value = parse_condition(condition)
        column = table.find(name, "where")
        if sign in _OPERATORS:
            keep &= _ordered(table, column, sign, value)
        else:
            keep &= _equal(table, column, value) != (sign == "!=")
    return keep


def nothing_left(name: str, conditions: tuple[str, ...]) -> InputError:
    return InputError(
        Text("No row of {file} meets --where {conditions:list}.", file=name, conditions=conditions), "no-rows"
    )


def apply_filters(table: Table, conditions: tuple[str, ...]) -> Table:
    if not conditions:
        return table
    keep = rows_meeting(table, conditions)
    if not keep.any():
        raise nothing_left(table.name, conditions)
    return table.where(keep)
