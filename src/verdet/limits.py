"""Limits on input, set well above real use. docs/limits.md lists them."""

from collections.abc import Sequence
from zipfile import ZipFile

from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import flag

LINE_BYTES = 16 << 20
COLUMNS = 50_000
GROUPS = 10_000
GROUPS_IN_BLOCKS = 500
EXPANDED_BYTES = 256 << 20
EXPANSION = 100
# Parquet stores a value that recurs only once, so ordinary data shrinks far more.
PARQUET_ALLOWANCE = 8
EMPTY_CELLS = 1_000_000
_ASK_FOR_STREAMING = ("block_size", "tail", "device", "scheduler")


def check_expansion(name: str, packed_bytes: int, expanded_bytes: int, allowance: int = 1) -> None:
    if expanded_bytes > (most := allowance * max(EXPANDED_BYTES, EXPANSION * packed_bytes)):
        raise InputError(
            Text(
                "{file} expands to over {limit:n} MB, the limit for a compressed file of its size. If it is sound, "
                "unpack it to a plain table first.",
                file=name,
                limit=most >> 20,
            )
        )


def check_archive(name: str, packed_bytes: int, archive: ZipFile) -> None:
    check_expansion(name, packed_bytes, sum(member.file_size for member in archive.infolist()))


def is_too_sparse(size: int, cells: int) -> bool:
    """An empty cell takes memory, though it may take no room in a file of this many bytes."""
    return cells > max(EMPTY_CELLS, 4 * size)


def check_cells(name: str, size: int, rows: int, columns: int) -> None:
    check_columns(name, columns)
    if is_too_sparse(size, rows * columns):
        raise InputError(
            Text(
                "{file} spans {rows:n} rows and {columns:n} columns, nearly all empty, which is past the limit. Remove "
                "the empty rows, or the stray cells far from the table.",
                file=name,
                rows=rows,
                columns=columns,
            )
        )


def check_columns(name: str, columns: int) -> None:
    if columns > COLUMNS:
        raise InputError(Text("{file} has {n:n} columns; the limit is {limit:n}.", file=name, n=columns, limit=COLUMNS))


class NeedsMemory(InputError):
    """What was asked cannot be done on streamed trials. A study then reads them into memory, if they fit."""


def needs_memory(what: str) -> NeedsMemory:
    return NeedsMemory(Text("{what} needs trials that fit in memory.", what=what))


def check_block_groups(columns: Sequence[str], groups: int) -> None:
    if groups > GROUPS_IN_BLOCKS:
        raise NeedsMemory(
            Text(
                "{columns:list} makes over {limit:n} groups, the limit for trials in blocks.",
                columns=columns,
                limit=GROUPS_IN_BLOCKS,
            )
        )


def refuse_unless_it_fits(need: NeedsMemory, options: Options, size: float) -> None:
    """``size`` is the bytes that a study of all the trials would take at its peak."""
    if streaming := [keyword for keyword in options.given() if keyword in _ASK_FOR_STREAMING]:
        raise InputError(Text("{need} Leave out {option}.", need=need.text, option=flag(streaming[0])))
    if size > (free := free_memory()):
        raise InputError(
            Text(
                "{need} These take {size:.1f} GB or more, and {free:.1f} GB is free. Use fewer: sample some with "
                "verdet pairs, or keep some with --where.",
                need=need.text,
                size=size / 1e9,
                free=free / 1e9,
            )
        )


def free_memory() -> int:
    import psutil

    return psutil.virtual_memory().available
