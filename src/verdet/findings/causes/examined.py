"""The trials that are being examined, and the test that every check uses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import polars as pl
from scipy.special import ndtri, stdtr

from verdet.arrays import Floats, Mask
from verdet.curve import Curve, Rule
from verdet.messages import Finding, Text, Wording
from verdet.trials import GENUINE, Trials
from verdet.uncertainty.clusters import subject_sums
from verdet.uncertainty.people import Crowd

# The chance of any false alarm from one check, and the share of the error below which a cause does not matter.
FALSE_ALARMS = 0.004
LEAST_EXPLAINED = 0.2
_LEAST_TRIALS = 10
_FRR_WITHOUT_IMPOSTORS = 0.05


class Chart(msgspec.Struct, frozen=True):
    """A finding's evidence: bars for each name in ``at``, or curves over the shares in ``at``."""

    at: list[Any]
    names: list[Text]
    values: list[list[float | None]]
    across: Text
    up: str = ""
    is_curve: bool = False
    is_rate: bool = True


@dataclass
class Cause:
    code: str
    column: str | None
    explains: float
    message: Text
    advice: Text
    options: list[str] = field(default_factory=list)
    """What to add to ``verdet evaluate`` to repair it, or to see it."""
    details: dict[str, Any] = field(default_factory=dict)
    without: Callable[[], Examined] | None = None
    """The same trials with this cause repaired or removed, to look for others in."""

    def finding(self, explains: float, command: str | None) -> Finding:
        details = {"explains": explains, **({"command": command} if command else {}), **self.details}
        return Finding(self.code, "warning", self.message, self.advice, self.column, details)


def in_the_field(for_people: Text, for_others: Text) -> Text:
    """Nobody can ask a sensor or a payment for a new sample."""
    return for_people if Wording.current().terms == "biometric" else for_others


def confound_advice() -> Text:
    return Text(
        "Unless that column follows from the class, as an outcome does, the system may be telling conditions apart. "
        "Collect {impostor} trials in the same conditions as {genuine} ones."
    )


def ranks(values: Floats) -> Floats:
    """Each value's place from 0 to 1, ties sharing theirs. NaN is lowest."""
    ranked = pl.Series(np.where(np.isnan(values), -np.inf, values)).rank("average").to_numpy()
    return (ranked - 0.5) / max(len(values), 1)


def operating_threshold(curve: Curve, far: float | None) -> float:
    """At this FAR, or else at the EER; with one class, where a few of it are wrong."""
    cut = (None if far is None else curve.cut_at_far(far)) or curve.cut_at_eer()
    return curve.threshold(
        curve.finite(cut or curve.cut_at_frr(_FRR_WITHOUT_IMPOSTORS) or curve.cut_at_far(0.01) or (0, 0))
    )


class Examined:
    """Genuine and impostor trials at one operating point: a given threshold, a given FAR, or else the EER."""

    def __init__(
        self, trials: Trials, rule: Rule, columns: dict[str, Any], threshold: float | None, far: float | None, seed: int
    ) -> None:
        self.trials, self.rule, self.columns, self.seed = trials, rule, columns, seed
        self.given_threshold, self.far = threshold, far
        self.levels: Floats = rule.turn(trials.score).astype(np.float64, copy=False)
        self.genuine: Mask = trials.kinds == GENUINE
        self.curve = self.curve_of(None)
        self.tests = 1

    def quote(self, whole: Curve) -> None:
        """Take the threshold and the figure from all the trials, of which these may be a sample."""
        if self.given_threshold is None and whole.genuine.total + whole.impostor.total:
            self.threshold = operating_threshold(whole, self.far)
        self.error = self.error_of(whole) or 0.0

    def curve_of(self, rows: Mask | None) -> Curve:
        return Curve.of_trials(*self.trials.classes(self.rule, rows), self.rule)

    def changed(self, rows: Mask | None = None, scores: Floats | None = None) -> Examined:
        trials = self.trials if scores is None else self.trials.with_scores({"score": scores})
        columns = self.columns
        if rows is not None:
            kept = rows.nonzero()[0]
            trials, columns = trials.take(kept), {name: column.take(kept) for name, column in columns.items()}
        # A threshold means nothing on scores that have been changed.
        return Examined(
            trials, self.rule, columns, self.given_threshold if scores is None else None, self.far, self.seed
        )

    @cached_property
    def threshold(self) -> float:
        if self.given_threshold is not None:
            return self.given_threshold
        return operating_threshold(self.curve, self.far)

    @cached_property
    def wrong(self) -> Mask:
        return self.rule.accepts(self.trials.score, self.threshold) != self.genuine

    @property
    def error_name(self) -> Text:
        if not self.curve.has_both:
            return Text("{FRR}") if self.genuine.any() else Text("{FAR}")
        return (
            Text("EER")
            if self.far is None
            else Text("{rate} at {target}", rate=Text("{FRR}"), target=Text("{FAR} {rate:%}", rate=self.far))
        )

    def error_of(self, curve: Curve) -> float | None:
        """The figure that causes are ranked by: the EER, FRR at the given FAR, or with one class its rate."""
        if not self.curve.has_both:
            counts = curve.at_threshold(self.threshold)
            return counts.frr if self.genuine.any() else counts.far
        if not curve.has_both:
            return None
        return curve.eer() if self.far is None else curve.frr(curve.cut_at_far(self.far) or (0, 0))

    @cached_property
    def error(self) -> float:
        return self.error_of(self.curve) or 0.0

    def explained(self, after: float | None) -> float:
        return 0.0 if after is None or not self.error else 1 - after / self.error

    def change(self, after: float | None) -> dict[str, Any]:
        """The values of "{figure} is {after}, not {before}"."""
        return {"figure": self.error_name, "before": self.error, "after": after}

    def error_without(self, rows: Mask) -> float | None:
        return self.error_of(self.curve_of(~rows))

    @cached_property
    def badness(self) -> Floats:
        """How far each trial leans toward the other class, as a normal score within its own."""
        badness = np.empty(len(self.levels))
        for rows, sign in ((self.genuine, -1), (~self.genuine, 1)):
            badness[rows] = sign * ndtri(ranks(self.levels[rows]))
        return badness

    def among(self, rows: Mask) -> Subset:
        return Subset(self, rows.nonzero()[0])

    @cached_property
    def classes(self) -> tuple[Subset, Subset]:
        return self.among(self.genuine), self.among(~self.genuine)


class Subset:
    """Some of the examined trials, with their subjects."""

    def __init__(self, examined: Examined, rows: Any) -> None:
        self.examined, self.rows = examined, rows
        self.subjects = examined.trials.subjects and examined.trials.subjects.take(rows)
        self.badness, self.wrong = examined.badness[rows], examined.wrong[rows]
        weights = examined.trials.weights
        self.amounts = np.ones(len(rows)) if weights is None or not len(rows) else weights[rows] / weights[rows].mean()
        self.sizes = self._by_subject(np.ones(len(rows)))

    def _by_subject(self, values: Floats) -> Floats:
        if self.subjects is None or not len(values):
            return values
        count = max(int(side.max()) for side in self.subjects.sides) + 1
        return subject_sums(self.subjects.first, self.subjects.second, values, count)

    def go_together(self, cause: Any, effect: Any, *, tries: int = 1) -> bool:
        """Whether ``effect`` rises with ``cause`` beyond chance, allowing for subjects and for every test made.

        A t-test on each subject's sum of the centred products.
        """
        units = int(np.count_nonzero(self.sizes))
        people = min(self.examined.trials.options.people or units, units)
        freedom = people - 1
        if len(self.rows) < _LEAST_TRIALS or freedom < 2:
            return False
        products = (cause - cause.mean()) * (effect - effect.mean())
        total, bar = float(products.sum()), FALSE_ALARMS / (self.examined.tests * tries)
        # The variance is never taken to be below that of independent trials, which clears most columns at once.
        least = float(cause.var() * effect.var()) * len(products)
        if total <= 0 or stdtr(freedom, -total / np.sqrt(least)) >= bar:
            return False
        residuals = self._by_subject(products) - self.sizes * (total / len(products))
        variance = max(float(np.einsum("i,i", residuals, residuals)) * (freedom + 1) / freedom, least)
        variance *= Crowd(units, people, False).divisor
        return bool(stdtr(freedom, -total / np.sqrt(variance)) < bar)

    def does_worse(self, cause: Any, *, tries: int = 1) -> bool:
        return self.go_together(cause, self.badness, tries=tries) or self.go_together(
            cause, self.wrong.astype(float), tries=tries
        )
