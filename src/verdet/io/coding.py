"""Ids and group values as dense integer codes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from verdet.arrays import Integers, run_starts, sort_in_place
from verdet.io.spelling import NO_ID_WORDS
from verdet.messages import Text
from verdet.parallel import block_by_block, in_threads

Hashes = NDArray[np.uint64]
# pandas writes the id 7 as 7.0 once its column has a gap.
WHOLE_FLOAT = r"^(-?\d+)\.0$"
WHOLE_ID = r"^(0|[1-9][0-9]{0,8})$"
MOST_EXACT = 2**53
_SAMPLE = 500_000
# What a spreadsheet makes of a long id.
_SCIENTIFIC, _ROUNDED = r"\d(\.\d+)?[eE]\+(1[1-9]|[2-9]\d)", r"\d{15}000"
_MAY_BE_FALSE = f"^({'|'.join([_SCIENTIFIC, _ROUNDED, *map(pl.escape_regex, NO_ID_WORDS)])})$"
# A policy file keeps a digest that is made with these, so they can never change.
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)


def as_text(values: pl.Series) -> pl.Series:
    """Values of any type as they would be written in a file, so that 7.0 is the id 7."""
    if values.dtype.is_float():
        values = values.fill_nan(None)
        whole = values.cast(pl.Int64, strict=False)
        # Past 2⁵³ a float has lost an id's last digits, and its exponent shows that.
        is_exact = whole.cast(values.dtype).eq_missing(values).all() and not (values.abs() > MOST_EXACT).any()
        values = whole if is_exact else values
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(values.name, [None if v is None else str(v) for v in values.to_list()], pl.String)
    return values.cast(pl.String)


def in_one_form(text: pl.Series) -> pl.Series:
    """Text in Unicode's NFKC, in which ids and group names are compared."""
    is_ascii = text.str.len_bytes().sum() == text.str.len_chars().sum()
    return text if is_ascii else text.str.normalize("NFKC")


def hashed(values: pl.Series) -> Hashes:
    return values.hash().to_numpy()


class _HashIndex:
    """Hashes are spread evenly, so their top bits say within a step or two where each stands among the sorted ones."""

    def __init__(self, parts: list[Hashes]) -> None:
        known = np.concatenate(parts)
        sort_in_place(known)
        # A last, highest value ends every search.
        self.known = np.append(known[run_starts(known)], np.uint64(2**64 - 1))
        # A sparser table needs fewer steps, until it outgrows the cache.
        bits = max(min(len(self.known).bit_length() + 4, 21), len(self.known).bit_length() + 1)
        self.shift = np.uint64(64 - bits)
        held = np.bincount((self.known[:-1] >> self.shift).view(np.int64), minlength=1 << bits).astype(np.int32)
        self.start = held.cumsum(dtype=np.int32) - held

    def find(self, values: Hashes) -> Integers:
        """Each value's position, or -1."""
        found = self.start.take((values >> self.shift).view(np.int64), mode="clip")
        wrong = (self.known.take(found, mode="clip") != values).nonzero()[0]
        while len(wrong):
            absent = self.known.take(found[wrong]) > values[wrong]
            found[wrong[absent]] = -1
            wrong = wrong[~absent]
            found[wrong] += 1
            wrong = wrong[self.known.take(found[wrong]) != values[wrong]]
        return found


def hash_codes(hashes: list[Hashes]) -> tuple[list[Integers], int]:
    """Dense codes for 64-bit hashes, and how many there are.

    Two of a million ids share a hash with a chance of 3 in 10⁸, and this is several times faster than
    comparing the text.
    """
    # Ids that recur are mostly all in a sample, which spares sorting the rest.
    samples = [values[:: 1 + len(values) // _SAMPLE] for values in hashes]
    index = _HashIndex(samples)
    if 5 * len(index.known) > sum(map(len, samples)) and len(hashes[0]) >= _SAMPLE:
        index = _HashIndex(hashes)
    codes = [block_by_block(index.find, np.int32, values) for values in hashes]
    if any(found.min(initial=0) < 0 for found in codes):
        index = _HashIndex(
            [index.known[:-1], *(values[found < 0] for values, found in zip(hashes, codes, strict=True))]
        )
        codes = [block_by_block(index.find, np.int32, values) for values in hashes]
    return codes, len(index.known) - 1


def recoded(table: NDArray[Any], codes: Integers) -> Any:
    """``table[codes]``, without widening all the codes at once."""
    return block_by_block(table.take, table.dtype, codes)


def encode(*columns: pl.Series) -> tuple[list[Integers], pl.Series]:
    """Codes into the sorted distinct values of all the columns together. A blank has the code -1."""
    if len({column.dtype for column in columns}) > 1 or not (
        columns[0].dtype.is_numeric() or columns[0].dtype == pl.Enum
    ):
        columns = tuple(map(as_text, columns))
    physical = [column.to_physical() if column.dtype == pl.Enum else column for column in columns]
    codes, count = hash_codes(in_threads(hashed, physical, len(columns[0])))
    example: NDArray[Any] = np.empty(count, np.int64)
    offset = 0
    for found in codes:
        # Values that recur have mostly shown up early, which spares a pass over the rest.
        if offset == 0:
            example[:] = -1
            example[found[: 1 << 16]] = np.arange(min(len(found), 1 << 16))
        if (example < 0).any():
            for start in range(0, len(found), _SAMPLE):
                some = found[start : start + _SAMPLE]
                example[some] = np.arange(offset + start, offset + start + len(some))
        offset += len(found)
    final, names = _in_order_of_name(as_text(pl.concat(columns, rechunk=False).gather(example)))
    return [recoded(final, found) for found in codes], names


def _spelled_alike(values: pl.Series) -> pl.Series:
    """Text in which spellings such as " 7" and "7.0" are one."""
    values = in_one_form(values.fill_null("") if values.has_nulls() else values).str.strip_chars()
    return values.str.replace(WHOLE_FLOAT, "${1}") if values.str.ends_with(".0").any() else values


def rows_among(known: pl.Series, wanted: pl.Series) -> Integers:
    """For each wanted id its row among the known ones, or -1."""
    (own, others), count = hash_codes([hashed(_spelled_alike(as_text(ids))) for ids in (known, wanted)])
    rows = np.full(count, -1)
    rows[own] = np.arange(len(own))
    return rows[others]


def enum_codes(*columns: pl.Series) -> tuple[list[Integers], pl.Series] | None:
    """The codes that these columns already have, and their names, if they share one enum and have no blank."""
    kind = columns[0].dtype
    if not isinstance(kind, pl.Enum) or any(column.dtype != kind or column.has_nulls() for column in columns):
        return None
    return [column.to_physical().to_numpy() for column in columns], kind.categories


def _in_order_of_name(values: pl.Series) -> tuple[Integers, pl.Series]:
    """Each value's place among the sorted names; -1 for a blank."""
    values = _spelled_alike(values)
    order = values.arg_sort()
    ordered = values.gather(order)
    new = (ordered.head(1) != "").append(ordered.slice(1) != ordered.head(-1))
    places = np.empty(len(values), np.int32)
    places[order.to_numpy()] = new.to_numpy().cumsum(dtype=np.int32) - 1
    return places, ordered.filter(new)


def mixed(hashes: Hashes) -> Hashes:
    """Scramble 64-bit values in place. Unlike Polars' hashes, this is the same in every version."""
    for mixer in _MIXERS:
        hashes ^= hashes >> np.uint64(32)
        hashes *= mixer
    return hashes


def row_hashes(columns: Sequence[NDArray[Any]], seed: int) -> Hashes:
    """A seeded hash of each row of numbers, for an order or a sample that does not depend on the rows' order."""

    def hashed_block(*blocks: NDArray[Any]) -> Hashes:
        hashes = np.full(len(blocks[0]), seed + 1, np.uint64)
        for block in blocks:
            values = block.astype(np.float64) + 0.0
            values[np.isnan(values)] = np.nan  # NaN has many bit patterns, and zero has two.
            hashes = mixed(mixed(hashes) ^ values.view(np.uint64))
        return hashes

    return block_by_block(hashed_block, np.uint64, *columns)


def rows_by_code(codes: Integers, count: int) -> list[Integers]:
    """The rows of each code, in their order."""
    if count <= 4:
        return [np.flatnonzero(codes == code) for code in range(count)]

    def of_block(start: int) -> list[Integers]:
        block = codes[start : start + step].astype(np.uint8 if count <= 256 else np.uint16)
        order = block.argsort(kind="stable")
        order = np.add(order, start, dtype=np.int32 if len(codes) < 2**31 else np.int64, casting="unsafe")
        return np.split(order, np.bincount(block, minlength=count).cumsum()[:-1])

    # With few codes, sorting a block at a time stays in the cache.
    step = _SAMPLE if count <= 256 else max(len(codes), 1)
    blocks = in_threads(of_block, range(0, max(len(codes), 1), step), len(codes))
    return blocks[0] if len(blocks) == 1 else list(map(np.concatenate, zip(*blocks, strict=True)))


def loosely(ids: pl.Series) -> pl.Series:
    """Ids without what a spreadsheet or pandas may change: letter case, and the zeros before a number."""
    return ids.str.to_lowercase().str.replace(r"^0+(\d+)$", "${1}")


def may_hold_false_ids(ids: pl.Series) -> bool:
    """A quick look at many ids. A spreadsheet rounds all long ones alike, so the first show that."""
    is_short = ids.str.len_bytes() <= max(map(len, NO_ID_WORDS))
    return bool(ids.head(1000).str.contains(_MAY_BE_FALSE).any() or ids.filter(is_short).is_in(NO_ID_WORDS).any())


def false_id(names: pl.Series) -> tuple[int, Text] | None:
    """The code of an id under which several people would pass for one, and what is wrong with it."""
    if not names.str.contains(_MAY_BE_FALSE).any():
        return None
    for code in names.is_in(NO_ID_WORDS).arg_true() if len(names) > 1 else ():  # Alone, it is a placeholder.
        if names[code] != "NA" or names.str.contains("^[A-Z]{2}$").sum() == 1:  # Among initials, it is one more.
            return code, Text(
                "{id:q} stands for no id. Fill it in or remove the row; if it is a real id, spell it otherwise.",
                id=names[code],
            )
    cut_short = names.str.contains(f"^{_SCIENTIFIC}$")
    if len(names) > 1 and names.head(100).str.contains(f"^{_ROUNDED}$").all():
        cut_short = ~cut_short
    for code in cut_short.arg_true():
        return code, Text(
            "{id:q} is a long id that a spreadsheet has rounded. Save the ids again, as text.", id=names[code]
        )
    return None
