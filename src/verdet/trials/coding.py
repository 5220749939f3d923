"""Ids and group values as dense integer codes."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from verdet.curve import Integers
from verdet.curve.scores import run_starts, sort_in_place
from verdet.parallel import in_threads

Hashes = NDArray[np.uint64]


def as_text(values: pl.Series) -> pl.Series:
    """Values of any type as they would be written in a file, so that 7.0 is the id 7."""
    if values.dtype.is_float():
        values = values.fill_nan(None)
        whole = values.cast(pl.Int64, strict=False)
        values = whole if (whole.cast(values.dtype).eq_missing(values)).all() else values
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(values.name, [None if v is None else str(v) for v in values.to_list()], pl.String)
    return values.cast(pl.String)


def hash_codes(hashes: list[Hashes]) -> tuple[list[Integers], int]:
    """Dense codes for 64-bit hashes, and how many there are.

    Two of a million ids share a hash with a chance of 3 in 10⁸, and this is several times faster than
    comparing the text.
    """

    def distinct(values: Hashes) -> Hashes:
        return pl.Series(values).unique().to_numpy()

    size = sum(map(len, hashes))
    known = np.concatenate(in_threads(distinct, hashes, size))
    sort_in_place(known)
    known = known[run_starts(known)]
    # Hashes are spread evenly, so their top bits say within a step or two where each one stands.
    bits = min(max(len(known).bit_length() + 3, 12), 26)
    shift = np.uint64(64 - bits)
    held = np.bincount((known >> shift).view(np.int64), minlength=1 << bits)
    start = (held.cumsum() - held).astype(np.int32)

    def look_up(values: Hashes) -> Integers:
        codes = np.empty(len(values), np.int32)
        for at in range(0, len(values), 1 << 16):
            block = values[at : at + (1 << 16)]
            found = start.take((block >> shift).view(np.int64))
            wrong = (known.take(found) != block).nonzero()[0]
            while len(wrong):
                found[wrong] += 1
                wrong = wrong[known.take(found[wrong]) != block[wrong]]
            codes[at : at + len(block)] = found
        return codes

    return in_threads(look_up, hashes, size), len(known)


def encode(*columns: pl.Series) -> tuple[list[Integers], pl.Series]:
    """Codes into the sorted distinct values of all the columns together. A blank has the code -1."""
    if len({column.dtype for column in columns}) > 1 or not (
        columns[0].dtype.is_numeric() or columns[0].dtype == pl.Enum
    ):
        columns = tuple(map(as_text, columns))
    codes, count = hash_codes([column.to_physical().hash().to_numpy() for column in columns])
    example: NDArray[Any] = np.empty(count, np.int64)
    offset = 0
    for found in codes:
        # Values that recur have mostly shown up early, which spares a pass over the rest.
        if offset == 0:
            example[:] = -1
            example[found[: 1 << 16]] = np.arange(min(len(found), 1 << 16))
        if (example < 0).any():
            example[found] = np.arange(offset, offset + len(found))
        offset += len(found)
    values = as_text(pl.concat(columns, rechunk=False).gather(example)).str.strip_chars().replace("", None)
    final = (values.rank("dense").cast(pl.Int32) - 1).fill_null(-1).to_numpy()
    names = values.drop_nulls().unique().sort()
    return in_threads(final.take, codes, offset), names
