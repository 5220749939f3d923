"""Any supported file or in-memory frame, as a ``Table``."""

import hashlib
import numbers
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from verdet import limits
from verdet.arrays import as_array
from verdet.io.coding import as_text
from verdet.io.header import HEAD_ROWS, Hints, distinct_names
from verdet.io.ndarrays import UNNAMED, array_table, as_series, holds_arrays, read_arrays, refuse_pickle
from verdet.io.sources import Source, as_utf8, cannot_read, load_bytes
from verdet.io.spelling import plain_label
from verdet.io.table import ROW, Table
from verdet.io.text.delimited import read_delimited
from verdet.io.text.json_rows import read_json
from verdet.io.workbooks import read_workbook, split_sheet
from verdet.messages import InputError, Text
from verdet.options.cells import is_list_of_rows
from verdet.options.values import refuse
from verdet.parallel import in_threads

_DIGEST_ROWS = 1 << 18
_START_BYTES = 4096


def is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def is_array(given: Any) -> bool:
    """Whether this is an array, a series, a tensor or a list of values, and no table."""
    if isinstance(given, list | tuple):
        return bool(given) and (isinstance(given[0], numbers.Number) or is_list_of_rows(given))
    return hasattr(given, "shape") and not hasattr(given, "columns")


def in_memory(table: Table) -> Table:
    """With the record of a table that came from no file."""
    frame = table.frame
    return replace(table, sources=(Source(table.name, lambda: _frame_digest(frame)),))


def own_array(values: Any) -> NDArray[Any]:
    """A copy, so that the caller may go on to change theirs."""
    if (
        hasattr(values, "isna")
        or isinstance(values, pl.Series)
        or (isinstance(values, list | tuple) and not is_list_of_rows(values))
    ):
        return as_series(values).to_numpy()
    return np.array(as_array(values))


def load_table(given: Any, hints: Hints, name: str = "table", *, allow_empty: bool = False) -> Table:
    """A path, ``-``, a pandas, Polars or Arrow table, a mapping of columns, or one array."""
    if isinstance(given, Table):
        return given
    if is_path(given):
        path, sheet = split_sheet(given)
        data, source = load_bytes(path)
        table = parse_table(
            data, source, str(given) if sheet else source.name, replace(hints, sheet=sheet or hints.sheet)
        )
        table = replace(table, sources=(source,))
    else:
        _refuse_sheet(name, hints)
        if is_array(given):
            with naming_faults(name):
                table = in_memory(array_table({UNNAMED: own_array(given)}, name, hints))
        else:
            table = in_memory(_with_own_names(as_frame(given, name), name, hints))
    if not len(table) and not allow_empty:
        raise InputError(Text("{file} has no rows of data.", file=table.name))
    return table


def _refuse_sheet(name: str, hints: Hints) -> None:
    if hints.sheet is not None:
        raise InputError(
            Text("{file} is no workbook, so it has no sheets. Name a sheet of one input as FILE#SHEET.", file=name)
        )


def _with_own_names(frame: pl.DataFrame, name: str, hints: Hints) -> Table:
    refuse([] if hints.columns is None else [hints.columns_option], Text("{file} names its own columns.", file=name))
    return Table.of_frame(frame, name)


def parse_table(data: bytes, source: Source, name: str, hints: Hints) -> Table:
    """The content decides the format, whatever the file's name."""
    refuse_pickle(data[:_START_BYTES], name)
    if holds_arrays(data[:_START_BYTES]):
        with naming_faults(name):
            return read_arrays(data, name, hints)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        with naming_faults(name):
            return read_workbook(data, name, hints)
    _refuse_sheet(name, hints)
    if data.startswith(b"PAR1"):
        with naming_faults(name):
            return _with_own_names(checked_parquet(pl.scan_parquet(data), name, len(data)).collect(), name, hints)
    text, source.guess = as_utf8(data, name, hints.encoding)
    table = _parse_text(text, name, hints)
    if source.guess is not None:
        head = table.frame.head(HEAD_ROWS).select(pl.col(pl.String))
        cells = {cell for column in head[:, :HEAD_ROWS] for cell in column if cell}
        source.guess.confirm_by(filter(hints.knows, table.header or ()))
        source.guess.confirm_by(cell for cell in cells if plain_label(cell) in hints.value_words)
    return table


def _parse_text(data: bytes, name: str, hints: Hints) -> Table:
    start = b"".join(data[:1000].split())
    if start.startswith((b'{"', b'[{"')):
        with naming_faults(name):
            return _with_own_names(as_frame(read_json(data, name, is_array=start.startswith(b"[")), name), name, hints)
    if hints.own_layout is not None and (table := hints.own_layout(data, name)) is not None:
        return table
    return read_delimited(data, name, hints)


def checked_parquet(scan: pl.LazyFrame, name: str, size: int) -> pl.LazyFrame:
    """Its first rows show what the whole would expand to."""
    head, rows = scan.head(16).collect(), scan.select(pl.len()).collect().item()
    limits.check_expansion(name, size, int(head.estimated_size() * rows / max(len(head), 1)), limits.PARQUET_ALLOWANCE)
    return scan


@contextmanager
def naming_faults(name: str) -> Iterator[None]:
    """Libraries fail on a damaged file in more ways than they document."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        raise cannot_read(name, error) from None


def as_frame(given: Any, name: str) -> pl.DataFrame:
    if not (isinstance(given, Mapping | pl.LazyFrame) or hasattr(given, "columns")):
        raise InputError(
            Text("Expected a file name, a data frame or a dict of columns; got {kind:q}.", kind=type(given).__name__)
        )
    with naming_faults(name):
        if isinstance(given, pl.LazyFrame | pl.DataFrame):
            return given.lazy().collect()
        if not hasattr(given, "items"):
            return pl.DataFrame(given)
        columns = list(given.items())
        names = distinct_names([str(key) for key, _ in columns])
        return pl.DataFrame([as_series(values).alias(key) for key, (_, values) in zip(names, columns, strict=True)])


def _frame_digest(frame: pl.DataFrame) -> str:
    """Of the names and values themselves, so that it is the same in every version of Polars."""

    def of_column(cells: pl.Series) -> bytes:
        digest = hashlib.sha256(cells.name.encode())
        for start in range(0, len(cells), _DIGEST_ROWS):
            part = cells.slice(start, _DIGEST_ROWS)
            if part.dtype.is_numeric() and part.dtype not in (pl.Decimal, pl.Int128):
                digest.update(np.ascontiguousarray(part.to_numpy()).data)
            else:
                digest.update(as_text(part).fill_null("").str.join("\x1f").cast(pl.Binary).item())
        return digest.digest()

    columns = frame.drop(ROW).select(pl.exclude(pl.Object)).get_columns()
    return hashlib.sha256(b"".join(in_threads(of_column, columns, len(frame)))).hexdigest()
