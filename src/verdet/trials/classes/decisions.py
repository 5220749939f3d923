"""Which of a system's decisions stand for the positive class."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from verdet.arrays import Floats
from verdet.io.table import Table
from verdet.messages import InputError, Suggestion, Text
from verdet.options import Options
from verdet.trials.classes.labels import GENUINE, Labels, usual_positive
from verdet.trials.roles.cells import Values
from verdet.trials.roles.doubts import rough_auc
from verdet.trials.vocabulary import BAD, DECISIONS, GOOD, YES_OR_NO_WORDS, lets_in, plain_labels

_FEW_DECISIONS = 4


def _usual(seen: set[str], column: str, labels: Labels, is_bad: bool | None) -> set[str] | None:
    positive, negative = plain_labels(labels.positive), plain_labels(labels.negative)
    yes = usual_positive(seen, "") if seen <= YES_OR_NO_WORDS else None
    if yes is not None and (letting_in := lets_in(column)) is not None and is_bad is not None:
        return yes if letting_in != is_bad else seen - yes
    if seen <= positive | negative or (len(seen) == 2 and len(seen & positive) == 1):
        return seen & positive
    if seen <= DECISIONS.words or (seen <= BAD | GOOD and is_bad is not None):
        return seen & (BAD if is_bad else GOOD)
    return usual_positive(seen, column)


def decision_readings(values: Values) -> list[Suggestion]:
    shown = values.spelled(values.seen) if len(values.seen) <= _FEW_DECISIONS else []
    return [
        Suggestion(Text("If {value:q} stands for the positive class:", value=value), {"decision_positive": (value,)})
        for value in shown
    ]


def positive_decisions(
    table: Table, column: str, labels: Labels, is_bad: bool | None, named: Sequence[str] = ()
) -> tuple[Values, set[str]]:
    """The column's values, and those of them that stand for the positive class."""
    values = Values(table.frame[column])
    chosen: set[str] | None = plain_labels([*named]) or _usual(values.seen, column, labels, is_bad)
    if chosen is None or not values.are_all or (named and len(values.seen) > 1 and not chosen & values.seen):
        problem = Text(
            "Column {column:q} of {file} holds {values:list}. Say which decision stands for the positive class, with "
            "--decision-positive.",
            column=column,
            file=table.file_of(column),
            values=values.spelled(values.seen),
        )
        raise InputError(problem, "unclear-labels", decision_readings(values))
    return values, chosen


def read_decisions(
    table: Table, column: str, labels: Labels, is_bad: bool | None, options: Options
) -> tuple[Floats, list[str]]:
    """A log's decisions as scores (1 for the positive class, else 0; NaN for none), and the words that are 1."""
    values, positive = positive_decisions(table, column, labels, is_bad, options.decision_positive)
    scores = np.where(values.among(values.seen), values.among(positive), np.nan)
    # Unless they are the labels' own words, what the decisions mean is only presumed.
    is_presumed = not values.seen <= plain_labels([*labels.positive, *labels.negative]) or lets_in(column) is not None
    if is_presumed and not options.decision_positive and labels.positive:
        auc = rough_auc(scores, labels.kinds == GENUINE, labels.kinds != GENUINE)
        if auc is not None and auc < 0.5:
            problem = Text(
                "In {file}, {values:list} in {column:q} goes with the {impostor} trials more than with the {genuine} "
                "ones. Say which decision stands for the positive class, with --decision-positive.",
                file=table.name,
                values=values.spelled(positive),
                column=column,
            )
            readings = decision_readings(values)
            raise InputError(
                problem,
                "reversed-scores",
                sorted(readings, key=lambda one: bool(plain_labels(one.changes["decision_positive"]) & positive)),
            )
    return scores, values.spelled(positive)
