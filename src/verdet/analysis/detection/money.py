"""What the errors cost. Amounts are not sampling weights, so no count or rate knows of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from verdet.arrays import Floats
from verdet.curve import ClassScores, Rule
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import flag, refuse
from verdet.trials import GENUINE, IMPOSTOR, Trials
from verdet.trials.reading import read_amounts

# The class whose rows each option is about.
MEASURED = {"cost_fn": GENUINE, "cost_fp": IMPOSTOR, "duration": IMPOSTOR}


def measure_columns(options: Options) -> dict[str, str]:
    """By option, the columns of money and of seconds."""
    given = {keyword: getattr(options, keyword) for keyword in MEASURED}
    return {keyword: value for keyword, value in given.items() if value is not None and not isinstance(value, float)}


def with_measures(trials: Trials, options: Options, *, has_attempts: bool) -> Trials:
    if not (columns := measure_columns(options)):
        return trials
    refuse(columns.keys() & {"duration"} if has_attempts else (), Text("an attempt's frames do not add up to a time."))
    measured, table = trials.with_scores(trials.scores), trials.table
    measured.measures = {
        keyword: read_amounts(table, table.find(column, keyword), whole=False, among=trials.kinds == MEASURED[keyword])
        for keyword, column in columns.items()
    }
    if "duration" in columns and not measured.measures["duration"].any():
        raise InputError(Text("By {option}, the {impostor} trials take no time at all.", option=flag("duration")))
    return measured


class Priced(NamedTuple):
    """One class, by whose masses and price its errors cost."""

    scores: ClassScores
    price: float

    @staticmethod
    def by_row(trials: Trials, rule: Rule, keyword: str) -> Priced:
        rows = trials.kinds == MEASURED[keyword]
        plain = trials.with_subjects(None)
        plain.weights, plain.counts = trials.measures[keyword] * trials.amounts(), None
        return Priced(ClassScores.of_weighted(plain.of_class(rows, rule)), 1.0)

    def below(self, levels: Floats) -> Floats:
        """What all the trials below each level, and the failed ones, would cost."""
        scores = self.scores
        return scores.masses_at(scores.levels.searchsorted(levels)) * (scores.unit * self.price)

    def from_on(self, levels: Floats) -> Floats:
        scores = self.scores
        return (scores.mass - scores.masses_at(scores.levels.searchsorted(levels))) * (scores.unit * self.price)


class Money(NamedTuple):
    misses: Priced
    false_alarms: Priced

    def at(self, levels: Floats, scales: tuple[float, float]) -> Floats:
        """With each of these as the lowest level that is accepted. ``scales`` give each class its real share."""
        levels = np.asarray(levels, np.float64)
        return scales[0] * self.misses.below(levels) + scales[1] * self.false_alarms.from_on(levels)
