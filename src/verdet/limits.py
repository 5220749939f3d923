"""Limits on input, set well above real use. docs/limits.md lists them."""

from zipfile import ZipFile

from verdet.messages import InputError, Text

LINE_BYTES = 16 << 20
COLUMNS = 50_000
GROUPS = 10_000
EXPANDED_BYTES = 256 << 20
EXPANSION = 100


def most_expanded(packed_bytes: int) -> int:
    return max(EXPANDED_BYTES, EXPANSION * packed_bytes)


def check_expansion(name: str, packed_bytes: int, expanded_bytes: int) -> None:
    if expanded_bytes > most_expanded(packed_bytes):
        raise InputError(
            Text(
                "{file} expands to over {limit:n} MB, the limit for a compressed file of its size. If it is sound, "
                "unpack it to a plain table first.",
                file=name,
                limit=most_expanded(packed_bytes) >> 20,
            )
        )


def check_archive(name: str, packed_bytes: int, archive: ZipFile) -> None:
    check_expansion(name, packed_bytes, sum(member.file_size for member in archive.infolist()))


def check_columns(name: str, columns: int) -> None:
    if columns > COLUMNS:
        raise InputError(Text("{file} has {n:n} columns; the limit is {limit:n}.", file=name, n=columns, limit=COLUMNS))


def needs_memory(what: str) -> InputError:
    return InputError(
        Text("{what} needs trials that fit in memory. Raise --block-size, or sample some with verdet pairs.", what=what)
    )
