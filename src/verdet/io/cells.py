"""Numbers and times, as people write them."""

from __future__ import annotations

from functools import cache

import numpy as np
import polars as pl

from verdet.arrays import Floats
from verdet.io.spelling import MISSING_WORDS, PRINTED
from verdet.messages import Text

_GROUPED_BY_COMMA = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"
_GROUPED_BY_POINT = r"^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"

YEAR_MONTH = r"^(\d{4})[-/年M](\d\d?)月?$"
_CLOCKS = (" %H:%M:%S%.f", " %I:%M:%S%.f %p", " %H:%M", " %I:%M %p", "", " %H:%M:%S%.f%#z", " %H:%M:%S%.f %#z")
_DATES = ("%Y-%m-%d", "%d-%b-%Y", "%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d-%m-%Y", "%m-%d-%Y")


class CellError(Exception):
    """The cell at ``index`` cannot be read. ``Table`` adds the file, row and column."""

    def __init__(self, index: int, problem: Text) -> None:
        self.index, self.problem = index, problem


def _first(mask: pl.Series) -> int:
    return int(mask.arg_true()[0])


def without_printing(cells: pl.Series) -> pl.Series:
    """0.55 for tensor([0.55]) and its like."""
    return cells.str.replace(PRINTED, "${1}") if cells.str.contains_any([")", "]"]).any() else cells


def parse_numbers(cells: pl.Series, markers: tuple[str, ...] = ()) -> pl.Series:
    """Text as float64; null for an empty cell, a word such as NA, or one of the ``markers``."""
    if _is_plain(cells.head(1000)):
        numbers = pl.select(pl.lit(cells).cast(pl.Float64, strict=False)).to_series()
        if numbers.null_count() == cells.null_count():
            return numbers
        odd = cells.filter(numbers.is_null() & cells.is_not_null())
        if _is_missing(odd, markers).all():
            return numbers
    text = without_printing(cells.str.strip_chars())
    text = text.set(_is_missing(text, markers), None)
    text = text.str.replace("−", "-", literal=True)
    if text.str.contains(",", literal=True).any():
        text = _without_commas(text)
    if text.str.contains_any(["%", "％"]).any():
        bare = (text.cast(pl.Float64, strict=False).abs() > 1).fill_null(False)
        if bare.any():
            raise CellError(
                _first(bare),
                Text("{value:q} has no percent sign, but others in its column do.", value=text[_first(bare)]),
            )
        # Moving the point in the text keeps 85.3% the very float that 0.853 is.
        text = text.str.replace(r"\s*[%％]$", "e-2")
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        index = _first(numbers.is_null() & text.is_not_null())
        raise CellError(index, Text("{value:q} is not a number.", value=cells[index]))
    return numbers


@cache
def marked_numbers(markers: tuple[str, ...]) -> frozenset[float]:
    """The markers that are numbers, each also as float32 holds it."""
    numbers = pl.Series(markers, dtype=pl.String).str.strip_chars().cast(pl.Float64, strict=False).drop_nulls()
    narrow = numbers.cast(pl.Float32).cast(pl.Float64)
    return frozenset([*numbers, *narrow.filter(narrow.is_finite() & (narrow != 0))])


def without_markers(scores: Floats, markers: tuple[str, ...]) -> Floats:
    """The scores, with NaN for each marker."""
    for marker in marked_numbers(markers) if markers else ():
        with np.errstate(over="ignore"):
            scores = np.where(scores == marker, np.nan, scores)
    return scores


def refuse_thousands_points(cells: pl.Series) -> None:
    """In a file with decimal commas, 1.401 may be over a thousand, unless its column shows otherwise."""
    marked = cells.str.contains_any([".", ","]).fill_null(False)
    if marked.any() and cells.filter(marked).str.contains(r"^[-+]?[1-9]\d{0,2}(\.\d{3})+$").all():
        problem = Text(
            "the point in {value:q} could mark thousands, since other columns have decimal commas. Save the numbers "
            "without thousands marks, and with one decimal mark.",
            value=cells[_first(marked)],
        )
        raise CellError(_first(marked), problem)


def _is_plain(cells: pl.Series) -> bool:
    return not cells.str.contains_any([",", "%"]).any()


def _is_missing(cells: pl.Series, markers: tuple[str, ...]) -> pl.Series:
    words = [*MISSING_WORDS, *(marker.strip().lower() for marker in markers)]
    return cells.str.strip_chars().str.to_lowercase().is_in(words).fill_null(False)


def _without_commas(text: pl.Series) -> pl.Series:
    """Read commas as the decimal mark or as thousands, whichever the whole column allows."""
    comma, point = text.str.contains(",", literal=True), text.str.contains(".", literal=True)
    thousands = text.head(1000).filter(comma.head(1000)).str.contains(_GROUPED_BY_COMMA).all()
    thousands = thousands and text.filter(comma).str.contains(_GROUPED_BY_COMMA).all()
    decimal = text.filter(point).str.contains(_GROUPED_BY_POINT).all()
    if thousands and not decimal:
        return text.str.replace_all(",", "", literal=True)
    if decimal and not thousands:
        text = text.str.replace_all(".", "", literal=True) if point.any() else text
        return text.str.replace(",", ".", literal=True)
    index = _first(comma)
    problem = Text(
        "the comma in {value:q} could mark decimals or thousands. Save the column with decimal points only.",
        value=text[index],
    )
    raise CellError(index, problem)


def parse_times(cells: pl.Series) -> pl.Series:
    """Dates, timestamps or times of day, in microseconds. Null stays null."""
    text = cells.str.strip_chars()
    if text.str.contains_any(["时", "day", ",", "UTC"]).any():
        text = (
            text.str.replace(r"(\d+)时(\d+)分([\d.]+)秒", "${1}:${2}:${3}")
            .str.replace(r"(\d+)时(\d+)分$", "${1}:${2}")
            .str.strip_suffix(" UTC")
            .str.replace(r"(:\d\d),(\d)", "${1}.${2}")
            .str.replace(r"^0 days ", "")
        )
    if text.drop_nulls().head(50).str.contains(r"^\d\d?:\d\d\.\d+$").any():
        text = "00:" + text
    if text.drop_nulls().head(1).str.contains(r"^\d\d?:\d\d?:\d\d").any():
        text = "1970-01-01 " + text
    if not text.drop_nulls().head(1).str.contains(r"^\d{4}-\d\d-\d\d \d\d:").all():
        text = (
            text.str.replace(YEAR_MONTH, "${1}-${2}-01")
            .str.replace(r"^(\d+)[-/.年](\d+)[-/.月](\d+)日?[T\s]*", "${1}-${2}-${3} ")
            .str.replace(r"^(\d{4})(\d\d)(\d\d)$", "${1}-${2}-${3}")
            .str.replace(r"^(\d{4})(\d\d)(\d\d)[T_ ](\d\d)(\d\d)(\d\d)$", "${1}-${2}-${3} ${4}:${5}:${6}")
            .str.strip_chars()
        )
    head = text.drop_nulls().head(50)
    readings: list[pl.Series] = []
    for date in _DATES:
        # A column may leave out the seconds, or the whole clock, where they are zero.
        if not any(_times(head.head(1), date + clock).is_not_null().all() for clock in _CLOCKS):
            continue
        times = _times(text, date + _CLOCKS[0])
        for clock in _CLOCKS[1:]:
            if times.null_count() > text.null_count():
                times = times.fill_null(_times(text, date + clock))
        readings.append(times)
    whole = [times for times in readings if times.null_count() == text.null_count()]
    if not whole:
        index = _first((readings[0].is_null() if readings else text.is_not_null()) & text.is_not_null())
        problem = Text("{value:q} is not a number, nor a time like 2025-01-31 14:05:09.", value=cells[index])
        raise CellError(index, problem)
    if len(whole) > 1 and not whole[0].equals(whole[-1]):
        index = _first(whole[0] != whole[-1])
        problem = Text(
            "{value:q} could have the day or the month first. Save dates like 2025-01-31.", value=cells[index]
        )
        raise CellError(index, problem)
    return whole[0]


def _times(text: pl.Series, form: str) -> pl.Series:
    times = text.str.to_datetime(form, time_unit="us", strict=False).dt.epoch("us")
    # %Y would take the 01 of 01-02-25 for a year.
    return times.set((times < -(10**16)).fill_null(False), None)
