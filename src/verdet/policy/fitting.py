"""What a step is fitted on, and the arithmetic that several steps share."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from verdet.arrays import Floats, Integers, Mask
from verdet.curve import Rule
from verdet.io.coding import row_hashes
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.policy.inputs import TableInputs
from verdet.trials import GENUINE, IMPOSTOR, Trials

FOLDS = 5
_MOST_FITTED = 200_000
_RIDGE = 1e-6


def short(values: Any) -> list[float]:
    """Ten digits: readable, and the same whatever order the rows were summed in."""
    return [float(f"{value:.10g}") for value in values]


class DevData:
    """The trials that the steps are fitted on, and what all the folds share."""

    def __init__(self, trials: Trials, options: Options, far: float | None) -> None:
        self.trials, self.options, self.inputs = trials, options, TableInputs(trials.table)
        self.far = far
        """The FAR that a step should be best at; ``None`` for the EER."""

    def column(self, keyword: str) -> str:
        """The column that this option names."""
        return self.trials.table.find(getattr(self.options, keyword), keyword)

    @cached_property
    def amounts(self) -> Floats:
        return self.trials.amounts()

    @cached_property
    def genuine(self) -> Mask:
        return self.trials.kinds == GENUINE

    @cached_property
    def impostor(self) -> Mask:
        return self.trials.kinds == IMPOSTOR

    @cached_property
    def groups(self) -> tuple[Integers, list[str]]:
        """Those that are normalized apart; else one for all."""
        if self.options.normalize_by is None:
            return np.zeros(len(self.trials), np.int32), [""]
        return self.trials.table.groups([self.column("normalize_by")])

    @cached_property
    def order(self) -> Integers:
        """An order of the rows that is random, yet the same however they were ordered."""
        keys = [*self.trials.scores.values(), self.trials.kinds, self.groups[0], self.amounts]
        return row_hashes(keys, self.options.seed).argsort()

    def folds(self) -> list[Integers]:
        """The fold of each side of each trial; the probe's comes last."""
        subjects = self.trials.subjects
        if subjects is None:
            folds = np.empty(len(self.trials), np.int8)
            folds[self.order] = np.arange(len(folds)) % FOLDS
            return [folds]
        present = subjects.present()
        fold_of = np.zeros(present[-1] + 1, np.int8)
        fold_of[present] = np.random.default_rng(self.options.seed).permutation(len(present)) % FOLDS
        return [fold_of[side] for side in subjects.sides]


@dataclass(frozen=True)
class Fitting:
    """What one step is fitted on: some rows, with their scores as the steps before it left them."""

    dev: DevData
    rows: Mask
    scores: list[Floats]
    """Of every row, and not of the fitted ones alone."""
    rules: list[Rule]
    """How each score meets a threshold."""

    def too_few(self) -> InputError:
        return InputError(
            Text(
                "Too few trials or subjects to fit this step: each of {folds} folds needs varied scores of both "
                "classes.",
                folds=FOLDS,
            )
        )

    def classes(self) -> list[Mask]:
        """The genuine and the impostor rows."""
        classes = [self.rows & self.dev.genuine, self.rows & self.dev.impostor]
        if not all(members.any() for members in classes):
            raise self.too_few()
        return classes

    def impostor_moments(self, scores: Floats, groups: Integers, count: int) -> tuple[Floats, Floats, Floats]:
        """Each group's finite impostor scores: how many, their mean and their standard deviation."""
        usable, counts = self.rows & self.dev.impostor & np.isfinite(scores), self.dev.trials.counts
        groups, scores, amounts = groups[usable], scores[usable], self.dev.amounts[usable]
        mass = np.maximum(np.bincount(groups, amounts, count), 1e-300)
        means = np.bincount(groups, amounts * scores, count) / mass
        deviations = np.sqrt(np.bincount(groups, amounts * (scores - means[groups]) ** 2, count) / mass)
        sizes = np.bincount(groups, None if counts is None else counts[usable], count).astype(np.float64)
        return sizes, means, np.where(deviations > 1e-12 * np.abs(means), deviations, 0)

    def logistic(self) -> tuple[list[float], float]:
        """The weights and the offset of a logistic regression.

        The two classes weigh the same, so the prior odds are 1 and the result is a log-likelihood ratio.
        """
        dev, usable = self.dev, np.logical_and.reduce([self.rows, *map(np.isfinite, self.scores)])
        classes = [dev.order[(usable & kind)[dev.order]] for kind in (dev.genuine, dev.impostor)]
        classes = [members[:: 1 + len(members) // _MOST_FITTED] for members in classes]
        if min(map(len, classes)) == 0:
            raise self.too_few()
        chosen = np.concatenate(classes)
        amounts = np.concatenate([dev.amounts[members] / (2 * dev.amounts[members].sum()) for members in classes])
        features = np.array([score[chosen] for score in self.scores])
        means, deviations = features.mean(1), features.std(1)
        deviations[deviations == 0] = 1
        design = np.vstack([(features - means[:, None]) / deviations[:, None], np.ones(len(chosen))])
        *slopes, offset = _logistic_weights(design, np.where(dev.genuine[chosen], 1.0, -1.0), amounts)
        weights = slopes / deviations
        return short(weights), short([offset - (weights * means).sum()])[0]


def _logistic_weights(design: Floats, signs: Floats, amounts: Floats) -> Floats:
    """Minimize Σ amount · log(1 + exp(-sign · w·x)) by Newton's method. A slight ridge keeps it finite."""
    from scipy.optimize import minimize

    def loss(at: Floats) -> tuple[float, Floats]:
        margins = signs * (at @ design)
        gradient = _RIDGE * at - np.einsum("ij,j", design, amounts * signs * expit(-margins))
        return float(_RIDGE * (at @ at) / 2 - np.sum(amounts * log_expit(margins))), gradient

    def hessian(at: Floats) -> Floats:
        chance = expit(at @ design)
        return np.einsum("ij,kj", design * (amounts * chance * (1 - chance)), design) + _RIDGE * np.eye(len(at))

    options = {"gtol": 1e-10, "initial_trust_radius": 100}
    return minimize(loss, np.zeros(len(design)), jac=True, hess=hessian, method="trust-exact", options=options).x
