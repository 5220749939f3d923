"""A column of each row's day, week or month."""

import numpy as np
import polars as pl

from verdet.io.table import Table
from verdet.messages import InputError, Text
from verdet.options.values import flag
from verdet.trials.times import read_times

PERIOD = "period"
_DAY, _LOOKED_AT = 86_400_000_000, 10_000
_FORMS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
# The microseconds of 1990 and 2100.
_EPOCH = 631_152_000 * 10**6, 4_102_444_800 * 10**6


def _no_dates(table: Table, column: str) -> InputError:
    return table.error(0, column, Text("periods need dates, like 2025-01-31. For any other grouping, give --by."))


def _dates(table: Table, column: str) -> pl.Series:
    """In microseconds. Whole numbers may be 202501, 20250131, or seconds or milliseconds since 1970."""
    if not table.is_numeric(column):
        cells = table.frame[column]
        if cells.dtype == pl.String and cells.head(1000).str.contains(r"^\d{4}[-/]\d\d?[-/]\d\d?[T ]").all():
            # The day as it is written, whatever the time zone.
            table = table.with_columns({column: cells.str.extract(r"^([^T ]+)")})
        elif isinstance(cells.dtype, pl.Datetime):
            table = table.with_columns({column: cells.dt.date()})
        elif cells.dtype in (pl.Time, pl.Duration) or table.text(column).head(1).str.contains(r"^\s*\d+:").any():
            raise _no_dates(table, column)
        return pl.Series(read_times(table, column))
    numbers = read_times(table, column)
    least, most = numbers.min(), numbers.max()
    for unit in (10**6, 10**3, 1):
        if _EPOCH[0] <= int(least) * unit and int(most) * unit < _EPOCH[1]:
            return pl.Series((numbers * unit).astype(np.int64))
    digits = table.text(column).str.strip_chars().str.replace(r"^(\d{8})\d{6}$|^(\d+)\.0*$", "${1}${2}")
    digits = digits.str.replace(r"^(\d{4})(\d\d)$", "${1}-${2}")
    if not digits.str.contains(r"^(19|20)\d\d(-\d\d|\d{4})$").all():
        raise _no_dates(table, column)
    return table.with_columns({column: digits}).times(column)


def period_names(table: Table, column: str, period: str) -> pl.Series:
    """Each row's day, ISO week or month, by names that sort in order of time: 2025-01-31, 2025-W05, 2025-01."""
    cells, lengths = table.frame[column], None
    if 4 * cells.head(_LOOKED_AT).rle().len() < min(len(cells), _LOOKED_AT):
        # A log is mostly in order of time, so each run of one date is read once.
        lengths = cells.rle().struct.field("len").to_numpy().astype(np.int64)
        table = table.take(lengths.cumsum() - lengths)
    days = (_dates(table, column) // _DAY).to_numpy()
    first = int(days.min())
    every = pl.Series(np.arange(first, int(days.max()) + 1, dtype=np.int32)).cast(pl.Date).dt.strftime(_FORMS[period])
    places = (days - first).astype(np.uint32)
    names = every.cast(pl.Enum(every.unique().sort())).alias(PERIOD)
    return names.gather(places if lengths is None else places.repeat(lengths))


def with_periods(table: Table, time: str | None, period: str) -> Table:
    if time is None:
        raise InputError(Text("{option} does nothing without {other}.", option=flag("period"), other=flag("time")))
    column = table.find(time, "time")
    if PERIOD in table.columns and column != PERIOD:
        problem = Text("{file} has a column 'period' already. Leave out --period, or rename it.", file=table.name)
        raise InputError(problem)
    return table.with_columns({PERIOD: period_names(table, column, period)})
