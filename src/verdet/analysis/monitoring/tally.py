"""A log as counts: a row for each kind of trial that the figures tell apart."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from verdet.analysis.monitoring.baseline import effective_rows
from verdet.arrays import Floats, Mask
from verdet.curve import ClassTrials, Curve, Rule
from verdet.curve.ranks import reached
from verdet.curve.shares import Mixture
from verdet.options import Options
from verdet.trials import ATTACK
from verdet.uncertainty import Estimator, Evidence, Method, Rate

# The columns of a log's rows. Those from "scenario" on are there only where they apply.
PERIOD, SCORE, ROUTE, KIND, BIN, COUNT = "period", "score", "route", "kind", "bin", "count"
SCENARIO, FIRST, SECOND, ATTACK_TYPE, WEIGHT, SECONDS = (
    "scenario",
    "first",
    "second",
    "attack_type",
    "weight",
    "seconds",
)
UNLABELLED = -1
FAILED, UNKNOWN = -1, -2
"""The bins of a trial with no score, and of one that the policy has no setting for."""
# A route is 0 below both thresholds, 1 between them and 2 past both, so these stand for the thresholds.
LENIENT, STRICT = 0.5, 1.5


def group_column(place: int) -> str:
    return f"by_{place}"


def edges_of(rows: Sequence[pl.DataFrame], bins: int) -> list[float]:
    """The quantiles of these trials' scores."""
    frame = pl.concat([part.select(pl.selectors.by_name(SCORE, WEIGHT, COUNT, require_all=False)) for part in rows])
    amounts = [frame[column].to_numpy() for column in (WEIGHT, COUNT) if column in frame.columns]
    trials = ClassTrials(frame[SCORE].to_numpy(), weights=np.prod(amounts, 0, np.float64) if amounts else None)
    return Mixture.of(Curve.of_trials(trials.take(slice(0)), trials, Rule())).quantiles(bins)


def tallied(rows: Iterable[pl.DataFrame], edges: Sequence[float]) -> pl.DataFrame:
    """Only the counts of each part are kept."""

    def added(frame: pl.DataFrame) -> pl.DataFrame:
        sums = [pl.col(COUNT).sum() if COUNT in frame.columns else pl.len().cast(pl.Int64).alias(COUNT)]
        sums += [pl.col(SECONDS).sum()] if SECONDS in frame.columns else []
        summed = frame.group_by(pl.exclude(COUNT, SECONDS)).agg(sums)
        return summed.with_columns(pl.selectors.enum().cast(pl.String))

    parts = []
    for frame in rows:
        scores = frame[SCORE].to_numpy()
        bins = (
            reached(np.array(edges, np.float64), scores).astype(np.int16) if edges else np.zeros(len(scores), np.int16)
        )
        bins[np.isnan(scores)] = FAILED
        bins[frame[ROUTE].to_numpy() < 0] = UNKNOWN
        parts.append(added(frame.drop(SCORE).with_columns(pl.Series(BIN, bins))))
    whole = parts[0] if len(parts) == 1 else added(pl.concat(parts, how="diagonal_relaxed"))
    return whole.sort(whole.columns)


class Tally:
    """Of one period, one group in it, or the dev data."""

    def __init__(self, frame: pl.DataFrame, options: Options, drops_failed: bool) -> None:
        rows = int(frame[COUNT].sum())
        self.options, self.with_attacks = options, frame.filter(pl.col(BIN) >= (0 if drops_failed else FAILED))
        # A policy's baseline has no attacks, so those that are known stay out of what is compared with it.
        self.frame = frame = frame.filter(pl.col(KIND) != ATTACK)
        self.counts, self.bins = frame[COUNT].to_numpy(), frame[BIN].to_numpy()
        self.amounts = self.counts * (frame[WEIGHT].to_numpy() if WEIGHT in frame.columns else 1.0)
        self.rows, self.scored = rows, int(self.counts[self.bins >= 0].sum())
        self.unknown = int(self.counts[self.bins == UNKNOWN].sum())
        self.decided = self.with_attacks.filter(pl.col(KIND) != ATTACK)

    @property
    def failed(self) -> float:
        return float(self.amounts[self.bins == FAILED].sum() / (self.amounts[self.bins != UNKNOWN].sum() or 1))

    def shares(self, bins: int) -> Floats:
        amounts = np.bincount(self.bins[self.bins >= 0], self.amounts[self.bins >= 0], bins)
        return amounts / (amounts.sum() or 1)

    def _estimator(self, frame: pl.DataFrame, marks: Mask) -> Estimator:
        """Of these rows as one class, in which the marked ones are the errors."""
        trials = ClassTrials(marks.astype(np.float64), counts=frame[COUNT].to_numpy())
        if sides := [frame[side].to_numpy() for side in (FIRST, SECOND) if side in frame.columns]:
            codes = np.unique(np.concatenate(sides), return_inverse=True)[1].reshape(len(sides), -1)
            trials = replace(trials, first=codes[0], second=codes[1] if len(sides) == 2 else None)
        if WEIGHT in frame.columns:
            trials = replace(trials, weights=frame[WEIGHT].to_numpy(), counts=None).take(
                np.arange(len(frame)).repeat(frame[COUNT])
            )
        return Estimator(Evidence.of_trials(trials.take(slice(0)), trials, Rule()), Method.of(self.options))

    def _routed(self, route: int) -> Estimator:
        return self._estimator(self.decided, self.decided[ROUTE].to_numpy() == route)

    @cached_property
    def flagged(self) -> Estimator:
        return self._routed(2)

    @property
    def alarm_rate(self) -> Rate:
        return self.flagged.rate("far", self.flagged.curve.cut_at(1))

    def bounds(self, rate: str, alpha: float) -> tuple[float, float]:
        """Of the ``alarm`` rate, or of the share to ``review``."""
        estimator = self.flagged if rate == "alarm" else self._routed(1)
        return estimator.bounds.at("far", estimator.curve.cut_at(1), alpha)

    @property
    def review(self) -> Rate:
        reviewed = self._routed(1)
        return reviewed.rate("far", reviewed.curve.cut_at(1))

    @property
    def effective_rows(self) -> float:
        if not self.scored or not {FIRST, WEIGHT} & set(self.frame.columns):
            return self.scored
        scored = self.frame.filter(pl.col(BIN) >= 0)
        middle = np.abs(self.shares(1).cumsum() - 0.5).argmin()
        return effective_rows(self._estimator(scored, scored[BIN].to_numpy() > middle))
