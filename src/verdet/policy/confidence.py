"""The step for a classifier that gives its confidence in whichever class it predicts."""

from __future__ import annotations

import math
from typing import Any, ClassVar, Literal, Self

import numpy as np

from verdet.curve import Rule
from verdet.io.spelling import plain_label
from verdet.io.table import BLANK
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.policy.fitting import Fitting
from verdet.policy.inputs import Inputs
from verdet.policy.step import Score, Step, where
from verdet.trials.classes.decisions import positive_decisions
from verdet.trials.classes.labels import Labels
from verdet.trials.vocabulary import plain_labels

_DECIMALS = 15


class ScoreOf(Step, frozen=True):
    """The confidence in the predicted class, as a score of the positive one: s where that is predicted, else 1 - s."""

    keyword: ClassVar[str] = "score_of"

    column: str
    signs: dict[str, Literal[1, 0, -1]]
    """1 for a prediction of the positive class, -1 for one of the other, and 0 for none."""
    certain: Literal[1, 100]

    @classmethod
    def check(cls, options: Options) -> None:
        if options.score_of is not None and options.distance:
            raise InputError(
                Text("--score-of gives a score that is higher for the positive class, so it is no distance.")
            )

    @classmethod
    def fit(cls, fitting: Fitting, whole: Any) -> Self:
        if len(fitting.scores) > 1:
            raise InputError(Text("--score-of takes one score, since each system makes its own predictions."))
        trials, column, [scores] = fitting.dev.trials, fitting.dev.column(cls.keyword), fitting.scores
        labels = Labels(trials.kinds, trials.positive, trials.negative)
        values, positive = positive_decisions(
            trials.table, column, labels, trials.positive_is_bad, trials.options.decision_positive
        )
        if len(values.seen) > 2 or (scores < 0).any() or (scores > 100).any():
            raise InputError(
                Text("--score-of needs predictions of two classes, and confidences from 0 to 1 or to 100.")
            )
        certain: Literal[1, 100] = 100 if (scores > 1).any() else 1
        for word in values.seen:
            if not (scores[values.among({word})] >= certain / 2).any():
                raise InputError(
                    Text(
                        "Where {column:q} is {values:list}, the score is always below a half. It is then no "
                        "confidence in that class: leave out --score-of.",
                        column=column,
                        values=values.spelled({word}),
                    )
                )
        signs: dict[str, Any] = dict.fromkeys(trials.negative, -1) | dict.fromkeys(trials.positive, 1)
        signs = signs if values.seen <= plain_labels([*signs]) and positive <= plain_labels(trials.positive) else {}
        for name in trials.table.groups([column], any_case=True)[1]:
            signs[name] = 1 if plain_label(name) in positive else -1 if plain_label(name) in values.seen else 0
        return cls(column, signs | {BLANK: 0}, certain)

    def apply(self, scores: list[Any], rules: list[Rule], inputs: Inputs) -> list[Any]:
        [score], sign = scores, inputs.look_up([self.column], self.signs)
        if np.any((score < 0) | (score > self.certain) | ((score <= 1) & (self.certain > 1))):
            raise InputError(
                Text(
                    "The policy reads confidences on a scale from 0 to {most}, but these are on another.",
                    most=self.certain,
                )
            )
        # Rounded, so that 1 - 0.7 ties with 0.3.
        other = np.round(self.certain - score, _DECIMALS)
        return [where(sign > 0, score, where(sign < 0, other, math.nan))]

    def describe(self, scores: list[Score], rules: list[Rule]) -> list[Text]:
        return [Text("turned to the positive class by {column:q}", column=self.column)]

    def settings(self) -> dict[str, Any]:
        return {self.keyword: self.column}

    def is_sound(self, scores: int) -> bool:
        return scores == 1
