"""Signs that a guessed reading is wrong, in scores and labels that did read without an error."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from verdet.arrays import Floats, Integers, Mask
from verdet.io.spelling import is_counter, plain_name
from verdet.io.table import Table
from verdet.messages import InputError, Suggestion, Text, number
from verdet.options import Options
from verdet.trials.classes.labels import GENUINE
from verdet.trials.roles.cells import Values, some_numbers
from verdet.trials.roles.label import LabelSearch
from verdet.trials.roles.named import Roles, naming
from verdet.trials.vocabulary import (
    ROLE_NAMES,
    speaks_of_distance,
    speaks_of_fakes,
    speaks_of_merit,
    speaks_of_prediction,
)

_ROWS_TO_COMPARE = 20_000
_NEIGHBOURS, _NEAR_HALF = 8, 0.1
_RELATED = 0.12


def rough_auc(scores: Floats, genuine: Mask, others: Mask) -> float | None:
    """Of some rows of each class; ``None`` without both."""
    high, low = (_some(scores, rows) for rows in (genuine, others))
    if not len(high) or not len(low):
        return None
    return float((low.searchsorted(high, "left") + low.searchsorted(high, "right")).mean() / (2 * len(low)))


def _some(scores: Floats, rows: Mask) -> Floats:
    step = 1 + np.count_nonzero(rows) // _ROWS_TO_COMPARE
    own = scores[::step][rows[::step]]
    own = own if len(own) else scores[rows]  # Rows that take turns can all miss the step.
    return np.sort(own[~np.isnan(own)])


@dataclass(frozen=True)
class Guessed:
    """One score column and the labels, as they were read."""

    table: Table
    roles: Roles
    options: Options
    column: str
    scores: Floats
    kinds: Integers

    @cached_property
    def genuine(self) -> Mask:
        return self.kinds == GENUINE

    @cached_property
    def others(self) -> Mask:
        return ~self.genuine

    def _search(self) -> LabelSearch:
        return LabelSearch(self.table, self.roles, self.options)

    def _cut(self) -> tuple[float, float] | None:
        """The two scores between which the label changes, if it does so once and leaves no margin."""
        step = 1 + len(self.scores) // _ROWS_TO_COMPARE
        some = self.kinds[::step] == GENUINE
        if rough_auc(self.scores[::step], some, ~some) not in (0, 1, None):
            return None
        high, low = (np.unique(self.scores[rows & ~np.isnan(self.scores)]) for rows in (self.genuine, self.others))
        if min(len(high), len(low)) < _NEIGHBOURS:
            return None
        high, low = (high, low) if high[0] > low[0] else (low, high)
        # Where a threshold made the labels, the gap is one spacing among many like it.
        gap, neighbours = high[0] - low[-1], high[_NEIGHBOURS - 1] - low[-_NEIGHBOURS]
        return (float(low[-1]), float(high[0])) if 0 < 2 * gap <= neighbours else None

    def _goes_with_the_label(self, column: str) -> bool:
        """As the truth goes with a decision: mostly, but not always."""
        values = Values(self.table.frame[column])
        auc = rough_auc(values.among({min(values.seen)}).astype(np.float32), self.genuine, self.others)
        return auc is not None and _RELATED < abs(auc - 0.5) < 0.5

    def _is_logged_threshold(self, cut: tuple[float, float]) -> bool:
        column = self.table.same_column("threshold") or self.table.same_column("阈值")
        return column is not None and bool(np.all(abs(some_numbers(self.table, column) - np.mean(cut)) <= np.ptp(cut)))

    def refuse_label_made_from_score(self) -> None:
        label = self.roles.label
        if label is None or plain_name(label) in ROLE_NAMES["label"][0] or (cut := self._cut()) is None:
            return
        is_probability = np.nanmin(self.scores) >= 0 and np.nanmax(self.scores) <= 1
        at_half = is_probability and 0.5 - _NEAR_HALF <= cut[0] <= 0.5 <= cut[1] <= 0.5 + _NEAR_HALF
        search = self._search()
        others = [c for c in search.two_valued() if search.fits(c) and not speaks_of_prediction(c)]
        if not (at_half or any(map(self._goes_with_the_label, others)) or self._is_logged_threshold(cut)):
            return
        problem = Text(
            "In {file}, {label:q} is exactly {score:q} cut at {threshold}, so it looks like the system's own "
            "decision. Name the truth with --label, or give it with --key.",
            file=self.table.name,
            label=label,
            score=self.column,
            threshold=number(0.5 if at_half else cut[1]),
        )
        really = Suggestion(Text("If it is the truth, and the system made no error:"), {"label": label})
        raise InputError(problem, "label-from-score", [*(naming("label", column) for column in others), really])

    def refuse_confidence_of_class(self) -> None:
        head = self.scores[:_ROWS_TO_COMPARE]
        low, high = np.fmin.reduce(head), np.fmax.reduce(head)
        if self.roles.score_of is not None or not (0.5 <= low < high <= 1 or 50 <= low < high <= 100):
            return
        search = self._search()
        own_words = Values(self.table.frame[self.roles.label]).seen if self.roles.label else set()
        for column in search.two_valued():
            values = Values(self.table.frame[column])
            is_prediction = speaks_of_prediction(column) or plain_name(column) in ROLE_NAMES["label"][1]
            if is_counter(column) or not (is_prediction or (values.seen == own_words and not search.fits(column))):
                continue
            # A decision that was made from the score parts the scores; a predicted class does not.
            first, second = (values.among({word}) for word in values.seen)
            if rough_auc(self.scores, first, second) not in (0, 1, None):
                problem = Text(
                    "In {file}, {score:q} is never below a half, whatever {column:q} says. It looks like the "
                    "confidence in the predicted class, which is high for both classes.",
                    file=self.table.name,
                    score=self.column,
                    column=column,
                )
                suggestions = [
                    Suggestion(Text("If it is:"), {"score_of": column}),
                    Suggestion(Text("If it is a score of the positive class:"), {"score": self.column}),
                ]
                raise InputError(problem, "confidence-of-class", suggestions)

    def _unknown_direction(self) -> InputError:
        problem = Text(
            "{file} has one class here, so it does not show whether the {genuine} trials have the lower or the "
            "higher {column:q}. Give {distance}, or name the column with --score.",
            file=self.table.name,
            column=self.column,
        )
        suggestions = [
            Suggestion(Text("If they have the lower:"), {"lower_is_positive": True}),
            Suggestion(Text("If they have the higher:"), {"score": self.column}),
        ]
        return InputError(problem, "reversed-scores", suggestions)

    def is_lower_positive(self, *, is_bad: bool, is_named: bool) -> bool:
        """Only where the header says so, and the data does not say otherwise."""
        is_distance = speaks_of_distance(self.column)
        # Such a score is of the other class, or else its header is only a name.
        may_be_turned = speaks_of_merit(self.column) if is_bad else speaks_of_fakes(self.column)
        if not is_distance and (is_named or not may_be_turned):
            return False
        auc = rough_auc(self.scores, self.genuine, self.others)
        if not is_distance and auc is None:
            raise self._unknown_direction()
        if is_bad or not is_distance:  # An anomaly is far from what is normal.
            return auc is not None and auc < 0.5
        if auc is None or auc <= 0.5:
            return True
        if is_named:
            return False
        problem = Text(
            "The header {column:q} says that lower scores are more alike, but in {file} the {genuine} trials have "
            "the higher ones. Name the column with --score if that is right; else check --positive.",
            column=self.column,
            file=self.table.name,
        )
        suggestions = [Suggestion(Text("If higher scores are more alike:"), {"score": self.column})]
        if self.roles.label is not None and self.options.label_pattern is None:
            values = Values(self.table.frame[self.roles.label].filter(self.others))
            changes = {"positive": tuple(values.spelled(values.seen)), "negative": None}
            suggestions.append(Suggestion(Text("If the labels are the other way round:"), changes))
        raise InputError(problem, "reversed-scores", suggestions)
