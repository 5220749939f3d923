"""Cells that would change the figures if they were read as what they are: markers for no score, counts and weights."""

from __future__ import annotations

import numpy as np

from verdet.arrays import Floats
from verdet.io.spelling import plain_name
from verdet.io.table import Table
from verdet.messages import InputError, Suggestion, Text, number
from verdet.options import Options
from verdet.trials.filters import parse_condition
from verdet.trials.roles.cells import has_fractions, some_numbers
from verdet.trials.roles.named import MOST_COLUMNS, Roles
from verdet.trials.vocabulary import AMOUNT_NAMES, plain_labels

NO_MARKER = "none"
_MARKERS = np.array([-1, -9, -99, -100, -999, -1000, -9999, -99999, -999999, 99, 999, 9999, 99999, 999999], np.float64)


def _marker(scores: Floats) -> float | None:
    """A usual marker that recurs, far from the other scores or as the only negative one."""
    if not np.isin([np.fmin.reduce(scores), np.fmax.reduce(scores)], _MARKERS).any():
        return None
    is_usual = np.isin(scores, _MARKERS)
    others = scores[np.isfinite(scores) & ~is_usual]
    if not len(others) or not ((others > (low := others.min())) & (others < (high := others.max()))).any():
        return None  # Scores such as -1, 0 and 1 are all alike.
    for value, times in zip(*np.unique(scores[is_usual], return_counts=True), strict=True):
        if times > 1 and (max(low - value, value - high) > high - low or value < 0 <= low):
            return float(value)
    return None


def refuse_markers(table: Table, column: str, scores: Floats, options: Options) -> None:
    if NO_MARKER in plain_labels(options.missing_value) or (marker := _marker(scores)) is None:
        return
    problem = Text(
        "{value} stands apart from the other scores, {n:n} times, like a marker for no score. Say so with "
        "--missing-value {value}, or else give --missing-value none.",
        value=number(marker),
        n=np.count_nonzero(scores == marker),
    )
    suggestions = [
        Suggestion(
            Text("If {value} stands for no score:", value=number(marker)),
            {"missing_value": (*options.missing_value, number(marker))},
        ),
        Suggestion(
            Text("If {value} is a score:", value=number(marker)), {"missing_value": (*options.missing_value, NO_MARKER)}
        ),
    ]
    raise table.error(int((scores == marker).argmax()), column, problem, "marker", suggestions)


def refuse_unused_amounts(table: Table, roles: Roles, options: Options) -> None:
    """Rows that stand for several trials, counted as one each, give a wrong rate."""
    named = [*options.by, *(parse_condition(condition)[0] for condition in options.where)]
    used = roles.taken | set(map(table.match, named))
    for column in table.columns[:MOST_COLUMNS]:
        role = next((role for role, names in AMOUNT_NAMES.items() if plain_name(column) in names), None)
        if role is None or column in used or getattr(roles, role) or not table.is_numeric(column):
            continue
        if table.frame[column].n_unique() == 1 and (role == "weight" or some_numbers(table, column)[0] == 1):
            continue
        problem = Text(
            "{file} has a column {column:q}, which no option uses. Say what it is: with --count, --weight or --ignore.",
            file=table.file_of(column),
            column=column,
        )
        fitting = "weight" if has_fractions(some_numbers(table, column)) else role
        meanings = {"count": Text("If each row stands for so many trials:"), "weight": Text("If it weights the rows:")}
        ignoring = Suggestion(Text("If it plays no part:"), {"ignore": (*options.ignore, column)})
        raise InputError(problem, "unused-amounts", [Suggestion(meanings[fitting], {fitting: column}), ignoring])
