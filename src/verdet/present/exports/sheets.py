"""Tables as CSV and xlsx. Each number has a cell of its own, in full, and a rate is a fraction."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from verdet.io.writing import without_formula
from verdet.messages import Text, Wording
from verdet.present.document import Cell, Grid, Numeral

_COLUMN_WIDTH = 18


def _columns(heading: str, cells: Sequence[Cell]) -> Iterator[list[str]]:
    """One column of a table as several: the figure, the other numbers of its cell, and any mark or reason."""
    wording = Wording.current()
    firsts = [cell if isinstance(cell, str) else cell[0] for cell in cells]
    numerals = [first if isinstance(first, Numeral) else Numeral("", None) for first in firsts]
    yield [heading, *firsts]
    for name in dict.fromkeys(name for one in numerals for name in one.beside):
        yield [f"{wording(heading)} {name}", *(one.beside.get(name, "") for one in numerals)]
    marks = {"best": Text("best"), "tied": Text("not told from the best"), None: ""}
    # The second line of a cell is an interval, unless no number stands for it.
    remarks = [
        cell[1] if isinstance(cell, tuple) and not one.beside else "" for cell, one in zip(cells, numerals, strict=True)
    ]
    notes = [one.note or marks[one.mark] or remark for one, remark in zip(numerals, remarks, strict=True)]
    if any(notes):
        yield [Text("{heading} note", heading=heading), *notes]


def _rows(grid: Grid) -> list[Sequence[str]]:
    columns = zip(grid.header, zip(*grid.rows, strict=True), strict=True)
    return list(zip(*(own for heading, cells in columns for own in _columns(heading, cells)), strict=True))


def _value(cell: str) -> str | float:
    if not isinstance(cell, Numeral):
        return Wording.current()(cell)
    return "" if cell.value is None else cell.value if math.isfinite(cell.value) else str(cell.value)


def write_csv(grids: Sequence[Grid], path: Path) -> None:
    """Several tables stand one below another, each under its title."""
    rows: list[Sequence[str]] = []
    for grid in grids:
        rows += [*([[]] if rows else []), *([[grid.title]] if grid.title and len(grids) > 1 else []), *_rows(grid)]
    width, text = max(map(len, rows)), io.StringIO()
    for row in rows:
        cells = [without_formula(own) if isinstance(own, str) else own for own in map(_value, row)]
        csv.writer(text, lineterminator="\n").writerow([*cells, *[""] * (width - len(row))])
    # Excel needs the mark to read Chinese.
    path.write_text(text.getvalue(), encoding="utf-8" if text.getvalue().isascii() else "utf-8-sig")


def _number_format(cell: Numeral) -> str:
    if not cell.is_rate:
        return "General"
    return "0.00E+00" if "%" not in cell else "0." + "0" * max(len(cell.partition("%")[0].partition(".")[2]), 2) + "%"


def write_xlsx(grids: Sequence[Grid], path: Path) -> None:
    """A sheet for each table, with its title below it."""
    import xlsxwriter

    with xlsxwriter.Workbook(stored := io.BytesIO(), {"in_memory": True}) as book:
        style = cache(lambda **properties: book.add_format(properties))
        for number, grid in enumerate(grids, 1):
            sheet, rows = book.add_worksheet(str.__str__(Text("Table {n}", n=number))), _rows(grid)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    if isinstance(value := _value(cell), str) and value:
                        sheet.write_string(row, column, value, style(bold=row == 0))
                    elif isinstance(cell, Numeral) and value != "":
                        marks = {"bold": cell.mark == "best", "italic": cell.mark == "tied"}
                        sheet.write_number(row, column, value, style(num_format=_number_format(cell), **marks))
            if grid.title:
                sheet.write_string(len(rows) + 1, 0, Wording.current()(grid.title))
            sheet.set_column(0, len(rows[0]) - 1, _COLUMN_WIDTH)
            sheet.freeze_panes(1, 1)
    path.write_bytes(stored.getvalue())
