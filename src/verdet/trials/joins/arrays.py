"""Columns that are given as arrays: in Python, or as a file for each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from verdet.io.formats import in_memory, is_path, load_table, naming_faults, own_array
from verdet.io.header import Hints
from verdet.io.ndarrays import FIRST_AXIS, array_table
from verdet.io.sources import Source
from verdet.io.table import Table
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.cells import Cells
from verdet.options.values import flag

KEYWORDS = ("score", "decision", "label", "subject", "weight")


def as_arrays(options: Options, *, has_table: bool) -> dict[str, Any]:
    """By keyword, the values that were given in place of a column's name. With no table, nothing can be a name."""
    given = {keyword: value for keyword, value in options.given().items() if keyword in KEYWORDS}
    if (scores := given.get("score")) is not None:
        given["score"] = scores[0] if len(scores) == 1 else scores
    return {
        keyword: value.values if isinstance(value, Cells) else value
        for keyword, value in given.items()
        if isinstance(value, Cells) or (not has_table and given.keys() & {"score", "decision"})
    }


def _from_file(path: Any, keyword: str, hints: Hints) -> tuple[Any, tuple[Source, ...]]:
    table = load_table(path, hints)
    columns = [column for column in table.columns if table.shape is None or column != FIRST_AXIS]
    if len(columns) != 1:
        raise InputError(
            Text(
                "With no table, {option} takes a file of one array or column, but {file} has {columns:list}.",
                option=flag(keyword),
                file=table.name,
                columns=columns,
            )
        )
    cells = table.frame[columns[0]]
    is_text = table.shape is None and keyword in ("score", "weight")
    values = table.numbers(columns[0], hints.markers) if is_text else cells.to_numpy()
    return values.reshape(table.shape or -1), table.sources


def with_arrays(table: Table | None, options: Options, hints: Hints) -> tuple[Table, Options]:
    """The table with these columns added, or a table of them alone; and options that name them."""
    given = as_arrays(options, has_table=table is not None)
    scores = given.pop("score", {})
    if isinstance(scores, tuple) and all(map(is_path, scores)):
        scores = {str(path): path for path in scores}
    scores = {str(name): own for name, own in scores.items()} if isinstance(scores, Mapping) else {"score": scores}
    arrays, sources = {}, list(table.sources if table else ())
    paths: list[str] = []
    for name, values in (scores | given).items():
        if is_path(values):
            arrays[name], own = _from_file(values, name if name in given else "score", hints)
            sources, paths = [*sources, *own], [*paths, str(values)]
        else:
            with naming_faults(name):
                arrays[name] = own_array(values)
    added = array_table(arrays, " + ".join(paths) or "table", replace(hints, columns=None if table else hints.columns))
    if not len(added):
        raise InputError(Text("{file} has no rows of data.", file=added.name))
    sources += in_memory(added).sources if len(paths) < len(arrays) else ()
    if table is not None and len(table) != len(added):
        raise InputError(
            Text(
                "{file} has {n:n} rows, but {names:list} has {m:n} values.",
                file=table.name,
                n=len(table),
                names=list(arrays),
                m=len(added),
            )
        )
    if table is not None:
        added = table.with_columns({column: added.frame[column] for column in added.columns})
    names: dict[str, Any] = {keyword: keyword for keyword in given} | ({"score": tuple(scores)} if scores else {})
    is_one_of_many = "label" in given and options.positive and not (options.negative or options.others)
    if is_one_of_many and added.frame["label"].n_unique() > 2:
        names["others"] = "negative"  # As in scikit-learn, one class stands against the rest.
    return replace(added, sources=tuple(sources)), options.replace(**names)
