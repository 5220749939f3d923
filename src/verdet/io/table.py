"""A table of cells that knows its file and row numbers, for error messages."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from verdet import limits
from verdet.arrays import Floats, Integers, as_scores
from verdet.io.cells import (
    CellError,
    parse_numbers,
    parse_times,
    refuse_thousands_points,
    without_markers,
    without_printing,
)
from verdet.io.coding import MOST_EXACT, as_text, encode, false_id
from verdet.io.header import Layout
from verdet.io.sources import Source
from verdet.io.spelling import is_total, nfkc, numbers_rows, plain_name, remark
from verdet.messages import InputError, Suggestion, Text
from verdet.options.cells import Cells
from verdet.options.values import did_you_mean, flag

ROW = "\x1frow"
BLANK = "(blank)"
_FEW_GROUPS = 200
_MANY_TIMES = 20_000


def _has_long_ids(cells: pl.Series) -> bool:
    """Whole numbers that would lose digits beside another shard's floats."""
    return cells.dtype.is_integer() and bool((cells.cast(pl.Float64).abs() >= MOST_EXACT).any())


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    """The columns, and the row numbers under ``ROW``."""
    name: str
    header: Sequence[str] | None
    sources: tuple[Source, ...] = ()
    parts: tuple[tuple[int, str], ...] = ()
    """Where several files were joined end to end: the row number before each one's first, and its name."""
    key: tuple[Table, pl.Series] | None = None
    """A key that lent some of the columns, and the row number here of each of its rows."""
    has_decimal_commas: bool = False
    shape: tuple[int, ...] | None = None
    """Of the arrays that were flattened into it."""

    @staticmethod
    def of_frame(frame: pl.DataFrame, name: str, first_row: int = 1) -> Table:
        limits.check_columns(name, frame.width)
        frame = frame.drop(ROW) if ROW in frame.columns else frame
        rows = pl.Series(ROW, np.arange(first_row, first_row + frame.height, dtype=np.uint32))
        return Table(frame.hstack([rows]), name, frame.columns)

    @staticmethod
    def of_cells(frame: pl.DataFrame, name: str, layout: Layout) -> Table:
        """Text cells, without empty rows, repeats of the header, and the unnamed empty columns at the end."""
        width, empty = frame.width, frame.null_count().row(0)
        while width > max(layout.needed, 1) and empty[width - 1] == frame.height:
            width -= 1
        frame = frame if width == frame.width else frame[:, :width]
        table = Table.of_frame(frame, name, layout.first_row + 1)
        if frame.to_series(0).has_nulls():
            table = table.where(frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series())
        named = [(cells, name) for cells, name in zip(table.frame, layout.header or (), strict=False) if name]
        if named and all(cells.dtype == pl.String and (cells == name).any() for cells, name in named):
            table = table.where(reduce(operator.or_, (cells.ne_missing(name) for cells, name in named)))
        table._refuse_totals()
        return replace(table, header=layout.header)

    def _refuse_totals(self) -> None:
        last = self.frame.row(-1, named=True) if len(self) > 2 else {}
        column = next((column for column, cell in last.items() if cell is not None), ROW)
        if isinstance(cell := last.get(column), str) and is_total(cell) and (self.frame[column] == cell).sum() == 1:
            raise self.total_error(len(self) - 1, column, cell)

    def total_error(self, index: int, column: str, name: str) -> InputError:
        problem = Text("{name:q} marks totals, which are not data. Remove them; if it is an id, rename it.", name=name)
        return self.error(index, column, problem)

    @staticmethod
    def joined(tables: Sequence[Table], name: str) -> Table:
        """Tables with the same columns, end to end. An error still names the right file and row."""
        if len(tables) == 1:
            return replace(tables[0], name=name, parts=((0, tables[0].name),))
        frames, parts, offset = [], [], 0
        for table in tables:
            parts.append((offset, table.name))
            frames.append(table.frame.with_columns(pl.col(ROW).cast(pl.UInt32) + offset))
            offset += table.row_number(len(table) - 1)
        sources = tuple(source for table in tables for source in table.sources)
        for column in tables[0].columns:
            parts_of_it = [frame[column] for frame in frames]
            if len({cells.dtype for cells in parts_of_it}) > 1 and any(map(_has_long_ids, parts_of_it)):
                frames = [frame.with_columns(as_text(frame[column])) for frame in frames]
        return Table(pl.concat(frames, how="vertical_relaxed"), name, tables[0].header, sources, tuple(parts))

    def __len__(self) -> int:
        return self.frame.height

    @property
    def columns(self) -> list[str]:
        return [column for column in self.frame.columns if column != ROW]

    def is_row_counter(self, column: str) -> bool:
        """Whether it only numbers the rows, as a pandas index does, or is unnamed and empty."""
        header = self.header[self.columns.index(column)] if self.header and column.startswith("column_") else column
        if self.header is None or not numbers_rows(header):
            return False
        return bool(as_text(self.frame[column].head(1000)).str.contains(r"^\d+$").all())

    def without_row_counters(self, keeping: int) -> Table:
        """Without those at its start, unless fewer than ``keeping`` columns would be left."""
        if self.header is None or len(self.columns) <= keeping or not self.is_row_counter(self.columns[0]):
            return self
        return replace(self, frame=self.frame.drop(self.columns[0]), header=self.header[1:]).without_row_counters(
            keeping
        )

    def where(self, keep: Any) -> Table:
        return replace(self, frame=self.frame.filter(pl.Series(keep)))

    def take(self, rows: Integers) -> Table:
        return replace(self, frame=self.frame[rows])

    def with_columns(self, columns: dict[str, Any]) -> Table:
        frame = self.frame.clone()
        for name, values in columns.items():
            series = pl.Series(name, values)
            if name in frame.columns:
                frame.replace_column(frame.get_column_index(name), series)
            else:
                frame = frame.hstack([series])
        return replace(self, frame=frame)

    def renamed(self, names: dict[str, str]) -> Table:
        frame = self.frame.rename(names)
        return replace(self, frame=frame, header=frame.columns)

    def match(self, wanted: str | int) -> str | None:
        """The column with this header, whatever its case and spacing, or at this position from 1."""
        columns, wanted = self.columns, str(wanted).strip()
        if wanted in columns:
            return wanted
        if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(columns):
            return columns[int(wanted) - 1]
        alike = [column for column in columns if plain_name(column) == plain_name(wanted) != ""]
        return alike[0] if len(alike) == 1 else None

    def same_column(self, name: str) -> str | None:
        """The column that has another file's header. A number is no position here, and "a (old)" is not "a (new)"."""
        if name in self.columns:
            return name
        alike = [
            column
            for column in self.columns
            if plain_name(column) == plain_name(name) != "" and len({remark(column), remark(name)} - {""}) < 2
        ]
        return alike[0] if len(alike) == 1 else None

    def find(self, wanted: str | int, keyword: str) -> str:
        if isinstance(wanted, Cells):
            raise InputError(
                Text("Here {option} takes the name of a column, and not its values.", option=flag(keyword))
            )
        found = self.match(wanted)
        if found is None:
            raise InputError(
                Text(
                    "{file} has no column {wanted:q} for {option}.{hint} Its columns are {columns:list}.",
                    file=self.name,
                    wanted=wanted,
                    option=flag(keyword),
                    hint=did_you_mean(str(wanted), self.columns[:1000]),
                    columns=[column for column in self.columns if column.isprintable()] or self.columns,
                )
            )
        self.confirm_encoding([str(wanted)])
        return found

    def confirm_encoding(self, expected: Sequence[str]) -> None:
        """These words were looked for in the table, and found."""
        for source in self.sources:
            if source.guess is not None:
                source.guess.confirm_by(expected)

    def file_of(self, column: str) -> str:
        return self.key[0].name if self.key is not None and column in self.key[0].columns else self.name

    def row_number(self, index: int) -> int:
        return int(self.frame[ROW][int(index)])

    def row_numbers(self, indices: Integers) -> list[int]:
        return self.frame[ROW].gather(indices).to_list()

    def places(self, numbers: Integers) -> tuple[pl.Series, pl.Series]:
        """The file of each of these row numbers, and its row there."""
        offsets, names = zip(*(self.parts or [(0, self.name)]), strict=True)
        part = np.searchsorted(offsets, numbers) - 1
        return pl.Series(list(map(str, names))).gather(part.clip(0)), pl.Series(numbers - np.take(offsets, part))

    def error(
        self, index: int, column: str, problem: Text, code: str | None = None, suggestions: Sequence[Suggestion] = ()
    ) -> InputError:
        row = self.row_number(index)
        if self.key is not None and column in self.key[0].columns and row:
            return self.key[0].error((self.key[1] == row).arg_true()[0], column, problem, code, suggestions)
        before, file = max((part for part in self.parts if part[0] < row), default=(0, self.name))
        return InputError(
            Text(
                "{file}, row {row}, column {column:q}: {problem}",
                file=file,
                row=row - before,
                column=column,
                problem=problem,
            ),
            code,
            suggestions,
        )

    @contextmanager
    def _located(self, column: str, fix: Text) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            raise self.error(error.index, column, Text("{problem} {fix}", problem=error.problem, fix=fix)) from None

    def text(self, column: str) -> pl.Series:
        return as_text(self.frame[column])

    def numbers(self, column: str, markers: tuple[str, ...] = (), fix: Text | None = None) -> Floats:
        """The column as floats, with NaN where there is no number."""
        cells = self.frame[column]
        if not (cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null)):
            with self._located(column, fix or Text("Mend or remove the row.")):
                if self.has_decimal_commas and cells.dtype == pl.String:
                    refuse_thousands_points(cells)
                cells = parse_numbers(as_text(cells), markers)
        elif not cells.dtype.is_float() and (cells.has_nulls() or cells.dtype not in (pl.Int64, pl.UInt64)):
            cells = cells.cast(pl.Float64)
        return without_markers(as_scores(cells.to_numpy()), markers)

    def is_numeric(self, column: str) -> bool:
        """Whether most of the first cells are numbers."""
        cells = self.frame[column].head(1000)
        if cells.dtype not in (pl.String, pl.Enum, pl.Categorical):
            return cells.dtype.is_numeric()
        text = (
            without_printing(cells.cast(pl.String).drop_nulls())
            .str.replace(",", ".", literal=True)
            .str.strip_chars("%％ ")
            .str.replace("−", "-")
        )
        return 2 * text.cast(pl.Float64, strict=False).count() >= max(len(text), 1)

    def times(self, column: str) -> pl.Series:
        """The column in microseconds."""
        cells = self.frame[column]
        if cells.dtype in (pl.Date, pl.Datetime):
            return cells.dt.epoch("us")
        if cells.dtype.is_temporal():
            return cells.cast(pl.Duration("us")).to_physical()
        text = as_text(cells)
        if len(text) > _MANY_TIMES and not text.has_nulls() and 4 * text.head(_MANY_TIMES).n_unique() < _MANY_TIMES:
            # Dates recur, so each is parsed once. An error is left to the whole column, which knows its row.
            [codes], names = encode(text)
            with suppress(CellError):
                return parse_times(names).gather(codes.view(np.uint32)) if codes.min() >= 0 else parse_times(text)
        with self._located(column, Text("Mend or remove the row.")):
            return parse_times(text)

    def ids(self, *columns: str) -> tuple[list[Integers], pl.Series]:
        """Codes and sorted names for columns that must have no blank."""
        codes, names = encode(*(self.frame[column] for column in columns))
        for column, found in zip(columns, codes, strict=True):
            if len(found) and found.min() < 0:
                raise self.error(int(found.argmin()), column, Text("the id is blank. Fill it in or remove the row."))
        if fault := false_id(names):
            column, found = next(pair for pair in zip(columns, codes, strict=True) if fault[0] in pair[1])
            raise self.error(int((found == fault[0]).argmax()), column, fault[1])
        return codes, names

    def distinct_ids(self, column: str) -> Integers:
        """Codes for a column in which no id may be blank or repeated."""
        [codes], names = self.ids(column)
        if len(names) < len(self):
            repeated = int(np.flatnonzero(np.bincount(codes)[codes] > 1)[-1])
            raise self.error(
                repeated, column, Text("the id {id:q} is listed twice. Keep one row.", id=names[int(codes[repeated])])
            )
        return codes

    def refuse_two_spellings(self, column: str, names: pl.Series) -> None:
        """Day and day are one group, or two. Among ids, which are many, they are two."""
        if len(names) <= _FEW_GROUPS and len(twins := names.filter(names.str.to_lowercase().is_duplicated())):
            raise InputError(
                Text(
                    "Column {column:q} of {file} holds {values:list}, which differ only in letter case. Spell each "
                    "group one way.",
                    column=column,
                    file=self.file_of(column),
                    values=twins.to_list(),
                )
            )

    def refuse_guessed_names(self, column: str, expected: Sequence[str] = ()) -> None:
        for source in self.sources:
            if source.guess is not None and not source.guess.is_confirmed:
                names = self.text(column).drop_nulls().unique(maintain_order=True).head(limits.GROUPS).to_list()
                parts = {nfkc(part) for name in expected for part in (name, *name.split("/"))}
                source.guess.confirm_by(name for name in names if nfkc(name) in parts)
                source.guess.refuse_names(source.name, column, names)

    def groups(
        self, columns: Sequence[str], *, any_case: bool = False, expected: Sequence[str] = ()
    ) -> tuple[Integers, list[str]]:
        """A code for each row and the name of each code. Several columns are crossed, as ``day/rgb``."""
        crossed: Any = None
        names: list[str] = []
        for column in columns:
            [codes], values = encode(self.frame[column])
            self.refuse_guessed_names(column, expected)
            if not any_case:
                self.refuse_two_spellings(column, values)
            labels = values.head(limits.GROUPS + 1).to_list()
            if len(codes) and codes.min() < 0:
                codes, labels = np.where(codes < 0, len(labels), codes), [*labels, BLANK]
            if crossed is None:
                crossed, names = codes, labels
            elif len(labels) <= limits.GROUPS:
                [crossed], present = encode(pl.Series(crossed.astype(np.int64) * len(labels) + codes))
                pairs = (divmod(int(key), len(labels)) for key in present.head(limits.GROUPS + 1))
                names = [f"{names[before]}/{labels[own]}" for before, own in pairs]
            if max(len(names), len(labels)) > limits.GROUPS:
                raise InputError(
                    Text(
                        "Column {column:q} makes over {limit:n} groups, the limit. Is it an id or a measurement?",
                        column=column,
                        limit=limits.GROUPS,
                    )
                )
        return crossed, names
