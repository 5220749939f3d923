"""Every role that the trials need, or an error that shows the likely readings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from verdet.io.coding import as_text
from verdet.io.spelling import plain_name
from verdet.io.table import Table
from verdet.messages import InputError, Suggestion, Text
from verdet.options import Options
from verdet.options.values import flag
from verdet.trials.roles.cells import some_numbers, spread
from verdet.trials.roles.label import LabelSearch, find_label
from verdet.trials.roles.named import Roles, named_roles
from verdet.trials.roles.score import find_decision, find_score, score_suggestions
from verdet.trials.vocabulary import USUAL_NAMES, speaks_of_label, speaks_of_prediction, speaks_of_score

_SHOWN_CELLS = 13


def _likely_first(columns: list[str], suggestions: Sequence[Suggestion]) -> list[str]:
    """A message lists only a dozen."""
    suggested = {str(value) for one in suggestions for value in one.changes.values()}

    def is_likely(column: str) -> bool:
        return (
            column in suggested
            or speaks_of_score(column)
            or speaks_of_label(column)
            or speaks_of_prediction(column)
            or plain_name(column) in USUAL_NAMES
        )

    return sorted(columns, key=lambda column: not is_likely(column)) if len(columns) >= _SHOWN_CELLS else columns


def unclear(table: Table, role: str, suggestions: Sequence[Suggestion] = ()) -> InputError:
    if role == "label" and (table.shape is not None or len(table.columns) == 1) and not suggestions:
        problem = Text(
            "{file} has no labels. Give them with --key, or as label= in Python; or give a list for each class, with "
            "--genuine-scores and --impostor-scores.",
            file=table.name,
        )
    elif table.header is None:
        problem = Text(
            "{file} has no header, and it is not clear which column {option} should be. Its first row is "
            "{row:list}. Name the columns, as in --columns reference,probe,label,score, or give --key.",
            file=table.name,
            option=flag(role),
            row=[table.frame[column][0] or "" for column in table.columns[:_SHOWN_CELLS]],
        )
    else:
        without_labels = Text(
            "With no label column, give --key, or the subjects: --reference-subject and --probe-subject, or "
            "--subject-pattern."
        )
        hints = [without_labels] if role == "label" else []
        problem = Text(
            "It is not clear which column of {file} to use: name it with {option}. The columns are {columns:list}.",
            file=table.name,
            option=flag(role),
            columns=_likely_first(table.columns, suggestions),
        )
        for hint in [] if suggestions else [*hints, Text("For a reference-by-probe matrix, give --matrix.")]:
            problem = Text("{problem} {fix}", problem=problem, fix=hint)
    return InputError(problem, "unclear-column", suggestions)


def require_score(table: Table, roles: Roles) -> str:
    if (score := find_score(table, roles)) is None:
        raise unclear(table, "score", score_suggestions(table, roles))
    return score


def _are_subjects(table: Table, roles: Roles) -> bool:
    """Whether the two ids are subjects: a sample always scores the same against itself, and a subject does not."""
    if len(roles.samples) < 2 or (score := next(iter(roles.score), None) or find_score(table, roles)) is None:
        return False
    reference, probe = (as_text(spread(table.frame[column])) for column in roles.samples)
    scores = some_numbers(table, score)
    own = scores[(reference == probe).fill_null(False).to_numpy() & np.isfinite(scores)]
    return len(own) > 1 and np.ptp(own) > 0.01 * np.ptp(scores[np.isfinite(scores)])


def settle_roles(table: Table, options: Options) -> Roles:
    roles = named_roles(table, options)
    roles = replace(roles, label=find_label(table, roles, options))
    if roles.label is None and len(roles.subjects) < 2 and not options.needs_no_labels:
        if roles.subjects or not _are_subjects(table, roles):
            raise unclear(table, "label", LabelSearch(table, roles, options).suggestions())
        roles = replace(roles, reference_subject=roles.reference, probe_subject=roles.probe, reference=None, probe=None)
    if not roles.score and roles.decision is None:
        score = find_score(table, roles)
        decision = None if score else find_decision(table, roles)
        roles = replace(roles, decision=decision, score=() if decision else (score or require_score(table, roles),))
    if roles.label in roles.score:
        raise InputError(Text("Column {column:q} cannot be both the score and the label.", column=roles.label))
    if roles.label is not None and roles.label in (roles.decision, roles.score_of):
        raise InputError(Text("Column {column:q} cannot be both the prediction and the label.", column=roles.label))
    if roles.time is not None and roles.time in (roles.label, roles.decision, *roles.score):
        raise InputError(
            Text("Column {column:q} is the score or the label, so it cannot be --time.", column=roles.time)
        )
    if options.decision_positive and roles.decision is None and roles.score_of is None:
        raise InputError(
            Text("{option} does nothing without {other}.", option=flag("decision_positive"), other=flag("decision"))
        )
    return roles
