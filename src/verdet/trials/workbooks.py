"""Spreadsheet workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from verdet import limits
from verdet.files import FilePath
from verdet.messages import InputError, Text
from verdet.parallel import in_threads
from verdet.trials.header import HEAD_ROWS, Hints, find_layout
from verdet.trials.table import Table


def split_sheet(given: FilePath) -> tuple[FilePath, str | None]:
    """``book.xlsx#dev`` is a sheet of a workbook, unless a file has that very name."""
    named = re.fullmatch(r"(.+\.(?:xls[xmb]?|ods))#([^/\\]+)", str(given), re.IGNORECASE)
    return (named[1], named[2]) if named and not Path(given).exists() else (given, None)


def _sheet_name(book: Any, name: str, wanted: str | None) -> str:
    sheets = book.sheet_names
    chosen = [sheet for sheet in sheets if wanted is None or sheet.casefold() == str(wanted).casefold()]
    if len(chosen) > 1:
        chosen = [sheet for sheet in chosen if book.load_sheet(sheet, header_row=None).total_height] or chosen[:1]
    if len(chosen) != 1:
        raise InputError(
            Text(
                "{file} has the sheets {sheets:list}. Name one with --sheet, or for any input as {example:q}.",
                file=name,
                sheets=sheets,
                example=f"{Path(split_sheet(name)[0]).name}#{sheets[0]}",
            )
        )
    return chosen[0]


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def _merged_down(archive: zipfile.ZipFile) -> Iterator[tuple[int, int, int]]:
    """The column, first row and last row of each cell that is merged with those below it, in any sheet."""
    for member in archive.namelist():
        if member.startswith("xl/worksheets/") and member.endswith(".xml"):
            for letters, top, bottom in re.findall(rb'mergeCell ref="([A-Z]+)(\d+):\1(\d+)"', archive.read(member)):
                yield _column_number(letters), int(top), int(bottom)


def _unmerged(cells: pl.Series, spans: list[tuple[int, int]]) -> pl.Series:
    """A merged cell holds its value in its first row only. A span that does not fit is another sheet's."""
    rows, empty = np.arange(len(cells)), cells.is_null().to_numpy()
    for top, bottom in spans:
        if 0 < top < bottom <= len(cells) and empty[top:bottom].all():
            rows[top:bottom] = top - 1
    return cells.gather(rows)


def read_workbook(data: bytes, name: str, hints: Hints) -> Table:
    import fastexcel

    archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
    if archive is not None:
        limits.check_archive(name, len(data), archive)
    chosen = _sheet_name(fastexcel.read_excel(data), name, hints.sheet)

    def cells(kind: Any) -> tuple[pl.DataFrame, list[int]]:
        sheet = fastexcel.read_excel(data).load_sheet(chosen, header_row=None, skip_rows=0, dtypes=kind)
        return sheet.to_polars(), [column.absolute_index + 1 for column in sheet.selected_columns]

    # As text, numbers come rounded to nine decimals; as floats, the id 007 would be 7. Take the best of each.
    (text, numbers), (floats, _) = in_threads(cells, ("string", "float"), len(data))
    columns = []
    for shown, exact in zip(text, floats, strict=True):
        rounded = (shown.cast(pl.Float64, strict=False) != exact).fill_null(False)
        columns.append(exact.cast(pl.String).zip_with(rounded, shown).str.strip_chars().replace("", None))
    frame = pl.DataFrame(columns)
    layout = find_layout([list(row) for row in frame.head(HEAD_ROWS).fill_null("").rows()], name, hints)
    if archive is not None and any(frame.slice(layout.first_row).null_count().row(0)):
        merged = [span for span in _merged_down(archive) if span[1] > layout.first_row]
        spans = ([(top, bottom) for own, top, bottom in merged if own == number] for number in numbers)
        frame = pl.DataFrame([_unmerged(cells, own) for cells, own in zip(frame, spans, strict=True)])
    frame = pl.DataFrame([_without_midnight(cells) for cells in frame.slice(layout.first_row)])
    frame.columns = layout.names
    return Table.of_cells(frame, name, layout)


def _without_midnight(cells: pl.Series) -> pl.Series:
    """A column of dates, as a text file would have it."""
    midnight = cells.str.ends_with(" 00:00:00")
    return cells.str.strip_suffix(" 00:00:00") if midnight.all() else cells
