"""Matching the trials of two tables, by hashes of their ids."""

from __future__ import annotations

import numpy as np

from verdet.arrays import Integers, require_one_shape, run_starts
from verdet.io.coding import Hashes, enum_codes, in_one_form, recoded
from verdet.io.table import Table
from verdet.messages import InputError, Text
from verdet.parallel import block_by_block, in_threads

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def id_hashes(table: Table, column: str) -> Hashes:
    if (coded := enum_codes(table.frame[column])) is not None:
        return recoded(in_one_form(coded[1]).hash().to_numpy(), coded[0][0])
    return in_one_form(table.text(column)).hash().to_numpy()


def pair_hashes(first: Hashes, second: Hashes) -> Hashes:
    """A hash of two hashes in this order. Gluing the ids would confuse a+bc with ab+c."""
    mixed = first * _MIXER
    mixed ^= mixed >> np.uint64(29)
    mixed += second
    return mixed


def trial_hashes(table: Table, columns: list[str]) -> Hashes:
    hashes = id_hashes(table, columns[0])
    for column in columns[1:]:
        hashes = block_by_block(pair_hashes, np.uint64, hashes, id_hashes(table, column))
    return hashes


def _numbered(hashes: Hashes) -> tuple[Hashes, Integers]:
    """Sorted hashes in which the second copy of a trial differs from the first, and their rows."""
    # A plain sort with the row in the low bits is several times faster than an argsort.
    low = np.uint64((1 << len(hashes).bit_length()) - 1)
    packed = np.arange(len(hashes), dtype=np.uint64)
    packed |= hashes & ~low
    packed.sort()
    tied = block_by_block(lambda a, b: a ^ b <= low, bool, packed[1:], packed[:-1])
    order = np.bitwise_and(packed, low, out=packed).view(np.int64)
    ordered = hashes.take(order)
    # Those that agree in the high bits are put right, and the copies among them counted.
    close = np.flatnonzero(np.append(tied, False) | np.append(False, tied))
    mended = close[ordered[close].argsort(kind="stable")]
    order[close], ordered[close] = order[mended], ordered[mended]
    starts = run_starts(ordered[close])
    ordered[close] += (np.arange(len(close)) - starts.repeat(np.diff(starts, append=len(close)))).astype(np.uint64)
    return ordered, order


def matching_rows(wanted: Hashes, held: Hashes) -> Integers:
    """For each wanted trial its row in ``held``, or -1. The nth copy goes with the nth copy."""
    if np.array_equal(wanted, held):
        return np.arange(len(wanted))
    (wanted, wanted_rows), (held, held_rows) = in_threads(_numbered, (wanted, held), len(held))
    rows = np.empty(len(wanted), np.int64)
    if np.array_equal(wanted, held):
        rows[wanted_rows] = held_rows
    else:
        at = held.searchsorted(wanted).clip(max=len(held) - 1)
        rows[wanted_rows] = np.where(held[at] == wanted, held_rows[at], -1)
    return rows


def require_equal_rows(table: Table, other: Table) -> None:
    if table.shape is not None and other.shape is not None:
        require_one_shape({table.name: table.shape, other.name: other.shape})
    if len(table) != len(other):
        raise InputError(
            Text(
                "--key-by-row needs equal row counts, but {file} has {n:n} and {key} has {m:n}.",
                file=table.name,
                n=len(table),
                key=other.name,
                m=len(other),
            )
        )
