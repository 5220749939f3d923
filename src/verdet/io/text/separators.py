"""The first lines of a text table, and what separates their cells."""

import csv
import io
import re

from verdet.io.header import HEAD_ROWS, Hints, usual_width
from verdet.io.spelling import plain_label
from verdet.io.writing import FORMULA
from verdet.messages import InputError, Text

HEAD_BYTES = 1 << 18
# In order of preference: a file with semicolons may have decimal commas, and any file may have spaces.
_SEPARATORS = ("\t", ";", ",", "，", "|", " ")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECIMAL_BETWEEN_SPACES = re.compile(r"(?<!\S)[-+−]?\d+,\d+([eE][-+]?\d+|%)?(?!\S)")
_MOST_LINES_IN_CELL = 4
# A line whose last cell opens a quote; and the rest of that cell, which must not be whole rows.
_OPENS_QUOTE = re.compile(r'(^|[,;\t])"[^"]*$')
_CLOSES_QUOTE = re.compile(r'[^"\t]*"([,;\t]|$)')


def head_lines(data: bytes) -> list[str]:
    """A row with a line break in a cell stands in the place of its first line, with empty lines for the others."""
    lines: list[str] = []
    stream = io.BytesIO(data)
    filled = 0
    while filled < HEAD_ROWS and len(lines) < 50 * HEAD_ROWS and (filled < 8 or stream.tell() < HEAD_BYTES):
        line = stream.readline()
        if not line:
            break
        lines.append(line.decode().rstrip("\r\n").replace("\r", " "))
        filled += bool(lines[-1].strip())
    for at in range(len(lines)):
        while lines[at].count('"') % 2 and _OPENS_QUOTE.search(lines[at]):
            start = at + 1 + lines[at].count("\n")
            below = range(start, min(start + _MOST_LINES_IN_CELL - 1, len(lines)))
            last = next((index for index in below if '"' in lines[index]), None)
            if last is None or not _CLOSES_QUOTE.match(lines[last]):
                break
            lines[at] = "\n".join([lines[at], *lines[start : last + 1]])
            lines[start : last + 1] = [""] * (last + 1 - start)
    return lines


def split_lines(lines: list[str], separator: str) -> list[list[str]]:
    def cells(line: str) -> list[str]:
        line = line.replace("\n", " ")
        if separator == " ":
            line = re.sub("^# +", "#", line.replace("\t", " ").strip(" "))
            if '"' not in line:
                return [cell for cell in line.split(" ") if cell]
        if '"' not in line:
            return line.split(separator)
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))

    def plain(cell: str) -> str:
        return re.sub(f"^'({FORMULA})", r"\1", cell) if cell[:1] == "'" else cell.strip()

    return [list(map(plain if "'" in line else str.strip, cells(line))) for line in lines]


def _commas_are_decimal(lines: list[str], hints: Hints) -> bool:
    """As in ``1 0,85``: every comma is inside a number, and spaces part the cells or one name heads them."""
    filled = [line for line in lines if line.strip()]
    later = filled[max(len(filled) // 3, 1) :] or filled
    if any("," in _DECIMAL_BETWEEN_SPACES.sub("", line) for line in later):
        return False
    words = [line.split() for line in later]
    if all(len(cells) == 1 for cells in words):
        title = filled[0]
        return not re.search("[#,]", title) and hints.knows(title) and all(lines[lines.index(title) :][:2])
    ids_first = all(len(cells) == 2 and plain_label(cells[0]) not in hints.value_words for cells in words)
    if (
        ids_first
        and not any(map(hints.knows, filled[0].split()[1:]))
        and (unclear := [line for line in later if re.search(r"\s([2-9]|\d\d+),", line)])
    ):
        raise InputError(
            Text(
                "The comma in {line:q} could part two cells, or mark decimals. Give --separator comma or space.",
                line=unclear[0],
            )
        )
    return all(len(cells) > 1 for cells in words)


def find_separator(lines: list[str], hints: Hints) -> str:
    if hints.separator is not None:
        separator = _SEPARATOR_NAMES.get(hints.separator.casefold(), hints.separator)
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError(
                Text("--separator takes one character, tab or space; got {value:q}.", value=hints.separator)
            )
        return separator

    head = "".join(lines)

    def merit(separator: str) -> tuple[bool, ...]:
        if separator not in head and not (separator == " " and "\t" in head):
            return (False,)
        rows = split_lines(lines, separator)
        width, share = usual_width(rows)
        headed = any(len(row) == width and any(map(hints.knows, row[:200])) for row in rows[:12])
        if separator == "," and not headed and _commas_are_decimal(lines, hints):
            return (False,)
        return width > 1, width > 1 and headed, width > 1 and share >= 0.8

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best][0] else "\t"
