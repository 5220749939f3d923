"""More columns for each trial: from a pattern in its ids, or from a table of samples or subjects."""

from dataclasses import replace
from typing import Any

import polars as pl

from verdet.arrays import Integers
from verdet.io.coding import in_one_form
from verdet.io.header import Hints
from verdet.io.table import Table
from verdet.messages import InputError, Text
from verdet.trials.roles import Roles
from verdet.trials.samples import by_pattern, for_rows, load_descriptions


def with_pattern(table: Table, roles: Roles, pattern: str) -> Table:
    subjects = by_pattern(table, roles.samples, pattern)
    names = ("reference_subject", "probe_subject") if len(subjects) == 2 else ("subject",)
    return table.with_columns(dict(zip(names, subjects, strict=True)))


def with_metadata(table: Table, roles: Roles, given: Any, hints: Hints) -> Table:
    extra = load_descriptions(given, replace(hints, columns=None, sheet=None), "metadata").without_row_counters(2)
    first = extra.columns[0]
    extra.distinct_ids(first)
    row_of = pl.DataFrame({"id": in_one_form(extra.text(first)).str.strip_chars()}).with_row_index("row")

    def rows(column: str) -> tuple[pl.Series, Integers, pl.Series]:
        [codes], ids = table.ids(column)
        return ids.to_frame("id").join(row_of, "id", "left", maintain_order="left")["row"], codes, ids

    sides = {
        "reference": [roles.reference, roles.reference_subject],
        "probe": [roles.probe, roles.probe_subject, roles.subject],
    }
    added: dict[str, pl.Series] = {}
    for side, columns in sides.items():
        joins = {column: rows(column) for column in columns if column}
        if not joins:
            continue
        column = max(joins, key=lambda column: joins[column][0].count() / len(joins[column][0]))
        found, codes, ids = joins[column]
        if found.count() == 0 and (added or side == "reference"):
            continue
        if found.has_nulls():
            absent = int(found.is_null().to_numpy()[codes].argmax())
            problem = Text(
                "{id:q} is not in the first column of {other}, below its header ({n:n} such ids). Add a row for it.",
                id=ids[int(codes[absent])],
                other=extra.name,
                n=found.null_count(),
            )
            raise table.error(absent, column, problem)
        for name in extra.columns[1:]:
            added[f"{side}_{name}"] = for_rows(extra.frame[name], found.to_numpy()[codes])
            if column == roles.subject and name not in table.columns:
                added[name] = added[f"{side}_{name}"]
    if not added:
        raise InputError(
            Text(
                "{file} shares no sample or subject id with the first column of {other}.",
                file=table.name,
                other=extra.name,
            )
        )
    clashes = sorted(added.keys() & set(table.columns))
    if clashes:
        raise InputError(
            Text("{other} would replace the columns {columns:list}. Rename them.", other=extra.name, columns=clashes)
        )
    return replace(table.with_columns(added), sources=table.sources + extra.sources)
