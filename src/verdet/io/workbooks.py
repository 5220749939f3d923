"""Spreadsheet workbooks."""

import io
import posixpath
import re
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from verdet import limits
from verdet.io.header import HEAD_ROWS, Hints, find_layout
from verdet.io.table import Table
from verdet.keywords.kinds import FilePath
from verdet.messages import InputError, Text
from verdet.parallel import in_threads


def split_sheet(given: FilePath) -> tuple[FilePath, str | None]:
    """``book.xlsx#dev`` is a sheet of a workbook, and ``x.npz#dev`` an array, unless a file has that very name."""
    named = re.fullmatch(r"(.+\.(?:xls[xmb]?|ods|npz|mat|safetensors|parquet))#([^/\\]+)", str(given), re.IGNORECASE)
    return (named[1], named[2]) if named and not Path(given).exists() else (given, None)


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """Each sheet's XML in an xlsx archive; none in other kinds of workbook."""
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    book, links = (
        ElementTree.fromstring(archive.read(f"xl/{part}")) for part in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    targets = {link.get("Id"): posixpath.join("/xl", link.get("Target", "")).lstrip("/") for link in links}
    return {
        sheet.get("name", ""): targets[link]
        for sheet in book.iterfind(".//{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id")
    }


class _Workbook:
    def __init__(self, data: bytes, name: str) -> None:
        self.data, self.name, self.parts = data, name, dict[str, str]()
        if data.startswith(b"PK"):
            self.archive = zipfile.ZipFile(io.BytesIO(data))
            limits.check_archive(name, len(data), self.archive)
            self.parts = _sheet_parts(self.archive)

    def _check_extent(self, sheet: str) -> None:
        """The whole rectangle is loaded, out to any stray cell. What a sheet declares includes mere formatting."""
        if sheet not in self.parts:
            return
        size = self.archive.getinfo(self.parts[sheet]).file_size
        with self.archive.open(self.parts[sheet]) as file:
            declared = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', start := file.read(4096))
            if declared and not limits.is_too_sparse(size // 10, _column_number(declared[1]) * int(declared[2])):
                return
            filled = re.findall(rb'c r="([A-Z]+)(\d+)"[^>/]*>', start + file.read())
        columns = max(map(_column_number, {letters for letters, _ in filled}), default=0)
        limits.check_cells(self.name, size // 10, max((int(row) for _, row in filled), default=0), columns)

    def choose(self, wanted: str | None) -> str:
        import fastexcel

        book = fastexcel.read_excel(self.data)
        sheets = book.sheet_names
        chosen = [sheet for sheet in sheets if wanted is None or sheet.casefold() == str(wanted).casefold()]
        for sheet in chosen:
            self._check_extent(sheet)
        if len(chosen) > 1:
            chosen = [sheet for sheet in chosen if book.load_sheet(sheet, header_row=None).total_height] or chosen[:1]
        if len(chosen) != 1:
            raise InputError(
                Text(
                    "{file} has the sheets {sheets:list}. Name one with --sheet, or for any input as {example:q}.",
                    file=self.name,
                    sheets=sheets,
                    example=f"{Path(split_sheet(self.name)[0]).name}#{sheets[0]}",
                )
            )
        return chosen[0]

    def cells(self, sheet: str) -> dict[int, pl.Series]:
        """As text, by column number."""
        import fastexcel

        def load(kind: Any) -> dict[int, pl.Series]:
            loaded = fastexcel.read_excel(self.data).load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind)
            return {
                c.absolute_index + 1: own for c, own in zip(loaded.selected_columns, loaded.to_polars(), strict=True)
            }

        # As text, numbers come rounded to nine decimals; as floats, the id 007 would be 7. Take the best of each.
        columns, floats = in_threads(load, ("string", "float"), len(self.data))
        for number, shown in columns.items():
            if shown.null_count() < len(shown):
                rounded = (shown.cast(pl.Float64, strict=False) != floats[number]).fill_null(False)
                shown = floats[number].cast(pl.String).zip_with(rounded, shown) if rounded.any() else shown
                columns[number] = shown.str.strip_chars().replace("", None)
        return columns

    def xml(self, sheet: str) -> bytes:
        return self.archive.read(self.parts[sheet]) if sheet in self.parts else b""


def _with_errors(columns: dict[int, pl.Series], xml: bytes) -> dict[int, pl.Series]:
    """fastexcel gives #DIV/0! as an empty cell, and a row of those alone would be skipped."""
    rows: dict[int, list[int]] = {}
    for letters, row in re.findall(rb'c (?=[^>]*t="e")[^>]*?\br="([A-Z]+)(\d+)"', xml) if b't="e"' in xml else ():
        rows.setdefault(_column_number(letters), []).append(int(row) - 1)
    return {n: cells.cast(pl.String).scatter(rows[n], "#N/A") if n in rows else cells for n, cells in columns.items()}


def _filled_down(columns: dict[int, pl.Series], xml: bytes, first_row: int) -> dict[int, pl.Series]:
    """A merged cell holds its value in its first row only."""
    sources: dict[int, Any] = {}
    for letters, top, bottom in re.findall(rb'mergeCell ref="([A-Z]+)(\d+):\1(\d+)"', xml):
        if int(top) > first_row and (number := _column_number(letters)) in columns:
            if number not in sources:
                sources[number] = np.arange(len(columns[number]))
            sources[number][int(top) : int(bottom)] = int(top) - 1
    return columns | {number: columns[number].gather(rows) for number, rows in sources.items()}


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def read_workbook(data: bytes, name: str, hints: Hints) -> Table:
    book = _Workbook(data, name)
    sheet = book.choose(hints.sheet)
    columns = book.cells(sheet)
    xml = book.xml(sheet) if any(cells.has_nulls() for cells in columns.values()) else b""
    columns = _with_errors(columns, xml)
    head = [[cell or "" for cell in cells.head(HEAD_ROWS)] for cells in columns.values()]
    layout = find_layout([list(row) for row in zip(*head, strict=True)], name, hints)
    columns = _filled_down(columns, xml, layout.first_row)
    body = (_without_midnight(cells.slice(layout.first_row)) for cells in columns.values())
    return Table.of_cells(pl.DataFrame(dict(zip(layout.names, body, strict=True))), name, layout)


def _without_midnight(cells: pl.Series) -> pl.Series:
    """A column of dates, as a text file would have it."""
    are_dates = cells.null_count() < len(cells) and cells.str.ends_with(" 00:00:00").all()
    return cells.str.strip_suffix(" 00:00:00") if are_dates else cells
