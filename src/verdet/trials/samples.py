"""Tables with a row for each sample or subject."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from verdet.arrays import Integers
from verdet.io.formats import load_table
from verdet.io.header import Hints
from verdet.io.ndarrays import as_series
from verdet.io.table import Table
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import flag
from verdet.trials.roles import usual_column


def by_pattern(table: Table, columns: list[str], pattern: str, keyword: str = "subject_pattern") -> list[pl.Series]:
    """For each column, the first group that the pattern finds in its ids."""
    option = flag(keyword)
    try:
        compiled = re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(
            Text("{option} {pattern:q} is not valid: {cause}.", option=option, pattern=pattern, cause=error)
        ) from None
    if not compiled.groups or not columns:
        raise InputError(
            Text(
                "{option} needs sample ids (--reference, --probe) and a group in brackets, as in '^([^/]+)/'.",
                option=option,
            )
        )
    codes, names = table.ids(*columns)
    try:
        subjects = names.str.extract(pattern)
    except pl.exceptions.PolarsError:  # Polars has no look-around.
        subjects = pl.Series([(match := compiled.search(name)) and match[1] for name in names], dtype=pl.String)
    unmatched = (subjects.fill_null("") == "").to_numpy()
    for column, found in zip(columns, codes, strict=True):
        if unmatched.any() and unmatched[found].any():
            index = int(unmatched[found].argmax())
            problem = Text(
                "{option} {pattern:q} finds nothing in {id:q}.",
                option=option,
                pattern=pattern,
                id=names[int(found[index])],
            )
            raise table.error(index, column, problem)
    return [for_rows(subjects, found) for found in codes]


def as_enum(values: pl.Series) -> pl.Series:
    return values.cast(pl.Enum(values.drop_nulls().unique().sort())) if values.dtype == pl.String else values


def for_rows(values: pl.Series, rows: Integers) -> pl.Series:
    """``values[rows]``, with text held once."""
    values = as_enum(values) if len(rows) > 4 * len(values) else values
    return values.gather(rows.view(np.uint32) if rows.dtype == np.int32 else rows)  # As Polars takes them.


def load_descriptions(given: Any, hints: Hints, name: str) -> Table:
    """A table with a row for each sample or subject. Kaldi's utt2spk is known by its name."""
    if isinstance(given, list | tuple):
        given = as_series(given)
    kaldi = isinstance(given, str | Path) and Path(given).name.startswith("utt2spk")
    columns = "sample,subject" if kaldi else hints.columns
    hints = replace(hints, columns=columns, kind="headed" if name == "metadata" and not columns else "table")
    return load_table(given, hints, name)


def describe_samples(
    table: Table, options: Options, sample: str | None, *, needs_subjects: bool = True
) -> tuple[Table, str | None, Any]:
    """A sample table with the column of its ids, if it has one, and that of its subjects."""
    ignored = {table.find(column, "ignore") for column in options.ignore}
    subject = (
        table.find(options.subject, "subject")
        if options.subject is not None
        else usual_column(table, "subject", ignored)
    )
    if subject is None and table.header is None and len(table.columns) == 1 and options.subject_pattern is None:
        # A plain list, such as a training loop's y, names the subjects if its values recur.
        subject = table.columns[0] if table.frame[table.columns[0]].n_unique() < len(table) else None
    ids = (
        table.find(sample, "sample") if sample is not None else usual_column(table, "sample", {subject or "", *ignored})
    )
    first = next(iter(table.without_row_counters(1 + (subject is not None)).columns), None)
    if (
        ids is None
        and first is not None
        and first != subject
        and (options.subject_pattern is not None or table.frame[first].hash().n_unique() == len(table))
    ):
        ids = first
    if options.subject_pattern is not None:
        [subjects] = by_pattern(table, [ids] if ids else [], options.subject_pattern)
        return table.with_columns({"subject": subjects}), ids, "subject"
    if subject is None and needs_subjects:
        raise unclear_subjects(table)
    return table, ids, subject


def unclear_subjects(table: Table) -> InputError:
    return InputError(
        Text(
            "It is not clear which column of {file} holds the subjects. Give --subject or --subject-pattern, and "
            "--columns if it has no header. The columns are {columns:list}.",
            file=table.name,
            columns=table.columns,
        )
    )
