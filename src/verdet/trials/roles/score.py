"""Which column holds the scores, or in a log with none, the decisions."""

from __future__ import annotations

from functools import partial

import numpy as np

from verdet.arrays import Floats
from verdet.io.spelling import is_counter
from verdet.io.table import Table
from verdet.messages import Suggestion, Text
from verdet.trials.roles.cells import Values, counts_up, has_fractions, some_numbers, some_words
from verdet.trials.roles.named import MOST_COLUMNS, Roles, naming, several, with_usual_names
from verdet.trials.vocabulary import (
    speaks_of_detection,
    speaks_of_distance,
    speaks_of_merit,
    speaks_of_prediction,
    speaks_of_score,
)

_FEW_LEVELS = 10
_FEWEST_COUNTED = 4


def _in_one_order(first: Floats, second: Floats) -> bool:
    """Whether one only rises, or only falls, with the other: as a probability does with its logit."""
    both = ~np.isnan(first + second)
    turned = (second[both], -second[both])
    return any((np.diff(own[np.lexsort((own, first[both]))]) >= 0).all() for own in turned)


def _the_one(table: Table, tiers: list[list[str]]) -> str:
    named = [column for tier in tiers for column in tier]
    best, *others = list(filter(table.is_numeric, named)) or named
    peers = next(tier for tier in tiers if best in tier)
    numbers = {column: some_numbers(table, column) for column in (best, *others)}
    # A column such as distance with a few values is a condition of the test.
    is_fine = {column: len(np.unique(own)) > _FEW_LEVELS for column, own in numbers.items()}
    others = [column for column in others if is_fine[column] or not is_fine[best]]
    for column in others:
        # Under two headers that are as likely, even the same order leaves open which scale a threshold is on.
        agree = partial(np.array_equal, equal_nan=True) if column in peers else _in_one_order
        with np.errstate(invalid="ignore"):
            if not agree(numbers[best], numbers[column]):
                raise several(table, "score", [best, *others])
    return best


def _has_two_values(table: Table, column: str) -> bool:
    return 0 < some_words(table, column).n_unique() <= 3 and len(Values(table.frame[column]).seen) <= 2


def predictions(table: Table, roles: Roles) -> list[str]:
    """The free columns that hold a system's decisions."""
    free = [column for column in table.columns[:MOST_COLUMNS] if column not in roles.taken]
    named = [column for column in free if speaks_of_prediction(column) and _has_two_values(table, column)]
    return [column for column in named if not has_fractions(some_numbers(table, column))]


def _measurements(table: Table, roles: Roles) -> list[str]:
    """The free columns of numbers, but for ids, row numbers and decisions."""
    taken = {*roles.taken, *predictions(table, roles)}
    numeric = [column for column in table.columns[:MOST_COLUMNS] if column not in taken and table.is_numeric(column)]

    def is_id(column: str) -> bool:
        if has_fractions(some_numbers(table, column)):
            return False
        is_named = table.header is not None and (is_counter(column) and not column.startswith("column_"))
        is_unnamed_index = table.header is not None and table.is_row_counter(column)
        is_numbered = len(table) >= _FEWEST_COUNTED and len(table.columns) > 1 and counts_up(table, column)
        return is_named or is_unnamed_index or (is_numbered and not speaks_of_score(column))

    return [column for column in numeric if not is_id(column)]


def _hinted(numeric: list[str], fractional: list[str]) -> list[str]:
    """Those whose header hints at a score. A prediction in whole numbers is a class."""
    return [c for c in numeric if speaks_of_score(c) or (c in fractional and speaks_of_prediction(c))]


def find_score(table: Table, roles: Roles) -> str | None:
    tiers = with_usual_names(table, "score", roles.taken)
    if named := [column for tier in tiers for column in tier]:
        # A credit score or a distance is often an input of the model whose score is beside it.
        is_fraud = speaks_of_detection(roles.label or "")
        if all(speaks_of_merit(column) or (is_fraud and speaks_of_distance(column)) for column in named):
            numeric = [column for column in _measurements(table, roles) if column not in named]
            tiers.append(_hinted(numeric, [c for c in numeric if has_fractions(some_numbers(table, c))]))
        return named[0] if sum(map(len, tiers)) == 1 else _the_one(table, tiers)
    numeric = _measurements(table, roles)
    fractional = [column for column in numeric if has_fractions(some_numbers(table, column))]
    hinted = _hinted(numeric, fractional)
    if len(hinted) == 1 and set(fractional) <= set(hinted):
        return hinted[0]
    if len(numeric) == 1 and (table.header is None or len(table.columns) <= len(roles.taken) + 1):
        return numeric[0]
    has_names = table.header is not None and not any(column.startswith("column_") for column in table.columns[1:])
    if has_names and (len(numeric) > 1 or predictions(table, roles)):
        return None
    return fractional[0] if len(fractional) == 1 else None


def find_decision(table: Table, roles: Roles) -> str | None:
    """In a table of only truth and prediction."""
    found, numeric = predictions(table, roles), _measurements(table, roles)
    could_be_scores = any(speaks_of_score(column) or has_fractions(some_numbers(table, column)) for column in numeric)
    return found[0] if len(found) == 1 and not could_be_scores else None


def score_suggestions(table: Table, roles: Roles) -> list[Suggestion]:
    """Where there is no answer: the likely readings, the likeliest first."""
    numeric = _measurements(table, roles)
    fractional = [column for column in numeric if has_fractions(some_numbers(table, column))]
    free = [column for column in table.columns[:MOST_COLUMNS] if column not in roles.taken]
    logs = predictions(table, roles) or ([] if fractional else [c for c in free if _has_two_values(table, c)])
    logs = [column for column in logs if table.frame[column].n_unique() > 1]
    scores = _hinted(numeric, fractional) or fractional or [c for c in numeric if c not in logs]
    return [
        *(naming("score", column) for column in scores),
        *(Suggestion(Text("If {column:q} holds the decisions:", column=c), {"decision": c}) for c in logs),
    ]
