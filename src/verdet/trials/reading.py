"""From what was given to scores and classes; or to an error that shows each likely reading, tried out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from verdet.arrays import Floats, Mask
from verdet.io.table import Table
from verdet.keywords.kinds import Terms
from verdet.keywords.studies import TrialsOptions
from verdet.messages import InputError, Suggestion, Text
from verdet.messages.calls import Changes
from verdet.options import Options
from verdet.trials.assembly import assemble
from verdet.trials.classes.decisions import positive_decisions, read_decisions
from verdet.trials.classes.labels import ATTACK, GENUINE, Labels, positive_is_bad, read_labels, terms_of
from verdet.trials.filters import apply_filters, rows_meeting
from verdet.trials.identity import Subjects, given_subjects
from verdet.trials.layouts import markers, score_fix
from verdet.trials.remembered import Remembered
from verdet.trials.roles import Roles, settle_roles
from verdet.trials.roles.doubts import Guessed, rough_auc
from verdet.trials.roles.suggestions import Tried, with_garbling, with_tried_suggestions
from verdet.trials.roles.toolkits import OFFICIAL_SUBSET
from verdet.trials.roles.unread import refuse_markers, refuse_unused_amounts

MOST_TRIALS = 2**40
APPLIED_TO_THE_TABLE = (
    "key",
    "key_columns",
    "key_by_row",
    "metadata",
    "subject_pattern",
    "matrix",
    "period",
    "genuine_scores",
    "impostor_scores",
)


def read_amounts(table: Table, column: str | None, *, whole: bool, among: Mask | None = None) -> Any:
    """Weights or counts; or ``among`` some rows, money or seconds, which are 0 in the others."""
    if column is None:
        return None
    values = table.numbers(column).astype(np.float64, copy=False)
    values = values if among is None else np.where(among, values, 0)
    bad = ~((values >= 0) & (values < np.inf))
    if whole:
        bad |= values != np.floor(values)
    if bad.any():
        index = int(bad.argmax())
        shown = table.text(column)[index] or ""
        problem = (
            Text("a count must be a whole number, 0 or more; got {value:q}.", value=shown)
            if whole
            else Text("a weight must be a finite number, 0 or more; got {value:q}.", value=shown)
        )
        if among is not None:
            problem = Text("an amount must be a finite number, 0 or more; got {value:q}.", value=shown)
        raise table.error(index, column, problem)
    return values.clip(max=2 * MOST_TRIALS).astype(np.int64) if whole else values


def ways_with_missing_scores() -> list[Suggestion]:
    return [
        Suggestion(Text("To count trials with no score as {rejected}:"), {"missing": "reject"}),
        Suggestion(Text("To leave out trials with no score:"), {"missing": "drop"}),
    ]


@dataclass(frozen=True)
class Settled:
    """The fields are those of ``Trials``."""

    options: Options
    table: Table
    roles: Roles
    left_out: dict[str, int]
    subjects: Subjects | None
    labels: Labels
    terms: Terms
    positive_is_bad: bool | None
    scores: dict[str, Floats]
    decisions: list[str]
    distances: frozenset[str]


@dataclass(frozen=True)
class Reader:
    given: Options
    remembered: Remembered | None
    doubts: bool
    """Whether anything about the table is a guess."""
    is_part: bool = False
    """Whether it is one chunk of many, which may lack a class."""

    def read(self, source: Any) -> Settled:
        try:
            whole, options = assemble(source, self.given, self.remembered)
        except InputError as error:
            raise self._with_suggestions(error, source, self.given) from None
        try:
            return self._settle(whole, options, self.given)
        except InputError as error:
            raise self._with_suggestions(error, whole, options.without(*APPLIED_TO_THE_TABLE)) from None

    def _with_suggestions(self, error: InputError, source: Any, options: Options) -> InputError:
        def attempt(changes: Changes) -> Tried:
            parsed = dict.fromkeys(changes) | Options.parse(TrialsOptions, changes).given()
            table, own = assemble(source, options.replace(**parsed), self.remembered)
            return self._tried(self._settle(table, own, self.given.replace(**parsed)))

        return with_garbling(with_tried_suggestions(error, attempt), source)

    def _tried(self, read: Settled) -> Tried:
        if read.options.missing is None and any(np.isnan(scores).any() for scores in read.scores.values()):
            raise InputError(Text("{option}", option="--missing"), "missing-scores", ways_with_missing_scores())
        if self.remembered or read.roles.decision or read.roles.score_of or len(read.scores) > 1:
            return Tried(None, {})
        [scores], genuine = read.scores.values(), read.labels.kinds == GENUINE
        auc = rough_auc(scores, genuine, ~genuine)
        if auc is not None and (read.options.distance or read.distances):
            return Tried(1 - auc, {} if read.distances else dict.fromkeys(("distance", "lower_is_positive")))
        return Tried(auc, {"distance" if read.terms == "biometric" else "lower_is_positive": True})

    def _settle(self, whole: Table, options: Options, given: Options) -> Settled:
        roles = settle_roles(whole, options)
        table = apply_filters(whole, options.where)
        by_default = OFFICIAL_SUBSET in options.where and OFFICIAL_SUBSET not in given.where
        unofficial = len(whole) - int(rows_meeting(whole, (OFFICIAL_SUBSET,)).sum()) if by_default else 0
        subjects = given_subjects(table, roles.subjects)
        same = subjects.first == subjects.second if subjects and subjects.second is not None else None
        labels = read_labels(table, roles, options, same)
        wants_attacks = self.remembered is None and (options.attack or options.attack_type is not None)
        if wants_attacks and labels.kinds.max() != ATTACK:
            raise InputError(Text("--attack or --attack-type is given, but {file} has no such row.", file=table.name))
        if labels.mistyped is not None and not self.is_part:
            raise labels.mistyped
        is_bad = positive_is_bad(roles, labels)
        if roles.score_of is not None and self.remembered is None:
            positive_decisions(table, roles.score_of, labels, is_bad, options.decision_positive)
        if self.doubts:
            refuse_unused_amounts(table, roles, options)
        scores, decisions, distances = {}, list[str](), set()
        if roles.decision is not None:
            scores[roles.decision], decisions = read_decisions(table, roles.decision, labels, is_bad, options)
        for column in roles.score if roles.decision is None else ():
            scores[column] = table.numbers(column, markers(options), score_fix())
            if self.doubts:
                guessed = Guessed(table, roles, options, column, scores[column], labels.kinds)
                self._refuse_wrong_guesses(guessed, given)
                is_open = self.remembered is None and not options.distance
                if is_open and guessed.is_lower_positive(is_bad=bool(is_bad), is_named=bool(given.score)):
                    distances.add(column)
        return Settled(
            options=options,
            table=table,
            roles=roles,
            left_out={"filtered": len(whole) - len(table) - unofficial, "other_subsets": unofficial},
            subjects=subjects,
            labels=labels,
            terms=terms_of(roles, labels),
            positive_is_bad=is_bad,
            scores=scores,
            decisions=decisions,
            distances=frozenset(distances),
        )

    def _refuse_wrong_guesses(self, guessed: Guessed, given: Options) -> None:
        """What the user or a policy named is no guess."""
        options = guessed.options
        refuse_markers(guessed.table, guessed.column, guessed.scores, options)
        if self.remembered is not None:
            return
        are_lists = given.genuine_scores is not None
        if options.label is None and options.label_pattern is None and not are_lists:
            guessed.refuse_label_made_from_score()
        if not given.score:
            guessed.refuse_confidence_of_class()
