"""The other columns that a decision reads: of a whole table, or of one trial."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from verdet.arrays import Integers, as_array
from verdet.io.coding import WHOLE_FLOAT
from verdet.io.spelling import nfkc
from verdet.io.table import BLANK, Table
from verdet.messages import InputError, Text


def _unknown(value: str, columns: Sequence[str], known: Mapping[str, Any]) -> InputError:
    return InputError(
        Text(
            "The policy does not know {value:q} in {column:q}; it knows {known:list}. Choose it again from dev data "
            "that has this value, or leave these rows out with --where.",
            value=value,
            column="/".join(columns),
            known=list(known),
        )
    )


def known_name(name: str, columns: Sequence[str], known: Mapping[str, Any]) -> str:
    """The policy's spelling of a group's name, which may differ in letter case or Unicode form."""
    if name in known:
        return name
    alike = [other for other in known if nfkc(other).casefold() == re.sub(WHOLE_FLOAT, r"\1", nfkc(name)).casefold()]
    if len(alike) != 1:
        raise _unknown(name, columns, known)
    return alike[0]


class TableInputs:
    def __init__(self, table: Table) -> None:
        self.table = table
        self._groups: dict[tuple[str, ...], tuple[Integers, list[str]]] = {}

    def column(self, name: str) -> str:
        if (found := self.table.same_column(name)) is None:
            raise InputError(
                Text(
                    "{file} has no column {name:q}, which the policy reads. Its columns are {columns:list}.",
                    file=self.table.name,
                    name=name,
                    columns=self.table.columns,
                )
            )
        return found

    def number(self, column: str) -> Any:
        return self.table.numbers(self.column(column))

    def named(self, columns: Sequence[str], known: Mapping[str, Any]) -> tuple[Integers, list[str | None], list[str]]:
        """Each row's group; each group's name in the policy, or ``None``; and its name here."""
        found = [self.column(column) for column in columns]
        codes, names = self.table.groups(found, any_case=True, expected=list(known))
        spelled: list[str | None] = [None] * len(names)
        for place, name in enumerate(names):
            with suppress(InputError):
                spelled[place] = known_name(name, columns, known)
        return codes, spelled, names

    def look_up(self, columns: Sequence[str], known: Mapping[str, Any]) -> Any:
        """What ``known`` holds for each row's group, with the rows along the last axis."""
        if (key := tuple(columns)) not in self._groups:
            found = [self.column(column) for column in columns]
            self._groups[key] = self.table.groups(found, any_case=True, expected=list(known))
        codes, names = self._groups[key]
        return np.array([known[known_name(name, columns, known)] for name in names], np.float64).T[..., codes]


class RowInputs:
    __slots__ = ("values",)

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values

    def value(self, column: str, alias: str) -> Any:
        try:
            return self.values[column if column in self.values else alias]
        except KeyError:
            raise InputError(Text("This policy needs the trial's {column:q} too.", column=column)) from None

    def number(self, column: str) -> Any:
        value = self.value(column, "quality")
        if hasattr(value, "dtype") and as_array(value).size == 1 and as_array(value).dtype.kind == "f":
            return as_array(value).ravel()[0]  # It keeps its precision, as a column of such values does.
        return as_float(value)

    def look_up(self, columns: Sequence[str], known: Mapping[str, Any]) -> Any:
        if len(columns) == 1 or "scenario" in self.values:
            name = _spelled(self.value(columns[0] if len(columns) == 1 else "scenario", "scenario"))
        else:
            name = "/".join(_spelled(self.value(column, "scenario")) for column in columns)
        return known[name if name in known else known_name(name, columns, known)]


def as_float(value: Any) -> float:
    try:
        return math.nan if value is None else float(value)
    except (TypeError, ValueError):
        raise InputError(Text("{value:q} is not a number.", value=value)) from None


def _spelled(value: Any) -> str:
    """One value as ``Table.groups`` names it."""
    if type(value) is str:
        return value.strip() or BLANK
    if value is None or value != value:
        return BLANK
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


Inputs = TableInputs | RowInputs
