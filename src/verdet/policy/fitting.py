"""Fitting the steps on dev data, and scoring that data by fits that never saw it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace
from scipy.special import expit, log_expit

from verdet.arrays import Floats, Integers, Mask
from verdet.io.coding import row_hashes
from verdet.messages import InputError, Text
from verdet.options import Deciding
from verdet.policy.inputs import TableInputs
from verdet.policy.logical import fit_logical
from verdet.policy.steps import AttemptRule, Gate, Linear, Logical, Normalize, Score, Steps
from verdet.trials import GENUINE, IMPOSTOR, Trials

FOLDS = 5
LEAST_TO_NORMALIZE = 100
_MOST_FITTED = 200_000
_RIDGE = 1e-6


def require_among_scores(distances: Iterable[str], names: list[str]) -> None:
    if not set(distances) <= set(names):
        raise InputError(Text("--distance-for must name one of the scores: {names:list}.", names=names))


def plain_steps(trials: Trials, options: Deciding) -> Steps:
    """The steps that need no fitting."""
    names = list(trials.scores)
    marked = {name if name in names else trials.table.find(name, "distance_for") for name in options.distance_for}
    require_among_scores(marked, names)
    gate = attempts = None
    if options.min_quality is not None:
        gate = Gate([trials.table.find(column, "quality") for column in options.quality], options.min_quality)
    if options.attempt is not None and options.frame is not None:
        attempt, frame = (trials.table.find(options.attempt, "attempt"), trials.table.find(options.frame, "frame"))
        matches = options.min_matches[0]
        attempts = AttemptRule(
            attempt, frame, matches, options.window or matches, options.max_frames, options.gaps or "skip"
        )
    scores = [Score(name, options.distance or name in marked) for name in names]
    return Steps(scores, options.ties or "accept", gate=gate, attempts=attempts)


def needs_fitting(options: Deciding) -> bool:
    return options.normalize_by is not None or options.fuse is not None or options.calibrate


def fit_steps(trials: Trials, options: Deciding, seed: int, far: float | None) -> tuple[Steps, Floats]:
    """The steps fitted on all the trials, and each row's cross-fitted score.

    ``far`` is where ``and`` and ``or`` are tuned; with none, they are tuned for the EER.
    """
    if (len(trials.scores) > 1) != (options.fuse is not None):
        raise InputError(Text("--fuse needs several scores, and several scores need --fuse (or verdet compare)."))
    if options.calibrate and (options.attempt is not None or options.fuse in ("and", "or")):
        raise InputError(Text("--calibrate does not go with --attempt, --fuse and, or --fuse or."))
    plain, inputs = plain_steps(trials, options), TableInputs(trials.table)
    if not needs_fitting(options):
        return plain, plain.array_scores([trials.score], inputs)
    fitter = _Fitter(trials, options, plain, seed, far)
    steps = fitter.fit(np.ones(len(trials), bool))[0]
    scores = np.empty(len(trials))
    for fold in range(FOLDS):
        scored = (fitter.folds[-1] == fold).nonzero()[0]
        if len(scored):
            scores[scored] = fitter.fit(np.logical_and.reduce([f != fold for f in fitter.folds]), steps)[1][scored]
    return steps, scores if steps.gate is None else steps.gate.apply(scores, inputs)


def _short(values: Any) -> Any:
    """Ten digits: readable, and the same whatever order the rows were summed in."""
    return [float(f"{value:.10g}") for value in values]


class _Fitter:
    def __init__(self, trials: Trials, options: Deciding, plain: Steps, seed: int, far: float | None) -> None:
        self.trials, self.options, self.plain, self.far = trials, options, plain, far
        self.scores: list[Floats] = [scores.astype(np.float64, copy=False) for scores in trials.scores.values()]
        self.amounts = trials.amounts()
        self.genuine, self.impostor = trials.kinds == GENUINE, trials.kinds == IMPOSTOR
        self.groups: Integers = np.zeros(len(trials), np.int32)
        if options.normalize_by is not None:
            self.column = trials.table.find(options.normalize_by, "normalize_by")
            self.groups, self.names = trials.table.groups([self.column])
        # An order that is random, yet the same however the rows were ordered.
        needs_order = trials.subjects is None or options.fuse == "logistic" or options.calibrate
        keys = [*self.scores, trials.kinds, self.groups, self.amounts]
        self.order = row_hashes(keys, seed).argsort() if needs_order else None
        self.folds = self._folds(seed)

    def _folds(self, seed: int) -> list[Integers]:
        """The fold of each side of each trial; the probe's comes last."""
        subjects = self.trials.subjects
        if subjects is None:
            folds = np.empty(len(self.trials), np.int8)
            folds[self.order] = np.arange(len(folds)) % FOLDS
            return [folds]
        present = subjects.present()
        fold_of = np.zeros(present[-1] + 1, np.int8)
        fold_of[present] = np.random.default_rng(seed).permutation(len(present)) % FOLDS
        return [fold_of[side] for side in subjects.sides]

    def fit(self, rows: Mask, whole: Steps | None = None) -> tuple[Steps, Floats]:
        """Steps fitted on these rows, and every row's score before the gate."""
        steps, scores = self.plain, self.scores
        with np.errstate(invalid="ignore", over="ignore"):
            if self.options.normalize_by is not None:
                normalize = self._normalize(rows, whole.normalize if whole else None)
                steps = replace(steps, normalize=normalize)
                means, deviations = (np.array(list(v.values())).T for v in (normalize.means, normalize.deviations))
                scores = [
                    (s - m[self.groups]) / d[self.groups] for s, m, d in zip(scores, means, deviations, strict=True)
                ]
            if self.options.fuse is not None:
                steps = replace(steps, fuse=self._fuse(scores, rows))
            score = steps.fused(scores)
            if self.options.calibrate:
                calibrate = self._logistic([score], rows)
                if whole is None and (calibrate.weights[0] < 0) != steps.rule.distance:
                    raise InputError(
                        Text(
                            "These scores look reversed, so they cannot be calibrated. Check --distance and --positive."
                        ),
                        "reversed-scores",
                    )
                steps, score = replace(steps, calibrate=calibrate), calibrate.apply([score])
        return steps, score

    def _moments(self, scores: Floats, rows: Mask, groups: Integers, count: int) -> tuple[Floats, Floats, Floats]:
        """Each group's finite impostor scores: how many, their mean and their standard deviation."""
        usable = rows & self.impostor & np.isfinite(scores)
        groups, scores, amounts = groups[usable], scores[usable], self.amounts[usable]
        mass = np.maximum(np.bincount(groups, amounts, count), 1e-300)
        means = np.bincount(groups, amounts * scores, count) / mass
        deviations = np.sqrt(np.bincount(groups, amounts * (scores - means[groups]) ** 2, count) / mass)
        repeats = None if self.trials.counts is None else self.trials.counts[usable]
        sizes = np.bincount(groups, repeats, count).astype(np.float64)
        return sizes, means, np.where(deviations > 1e-12 * np.abs(means), deviations, 0)

    def _normalize(self, rows: Mask, whole: Normalize | None) -> Normalize:
        moments = np.array([self._moments(scores, rows, self.groups, len(self.names)) for scores in self.scores])
        means, deviations = {}, {}
        for name, (sizes, mean, deviation) in zip(self.names, moments.T, strict=True):
            least = LEAST_TO_NORMALIZE if whole is None else LEAST_TO_NORMALIZE // 3
            if sizes.min() >= least and deviation.min() > 0 and np.isfinite(deviation).all():
                means[name], deviations[name] = _short(mean), _short(deviation)
            elif whole is not None:
                # A group that belongs to this fold's subjects alone has no other fit.
                means[name], deviations[name] = whole.means[name], whole.deviations[name]
            else:
                raise InputError(
                    Text(
                        "Cannot normalize {name:q} in {column:q}: it has {n:n} finite {impostor} scores, and needs at "
                        "least {least} that are not all equal. Merge it with a like group, or leave it out with "
                        "--where.",
                        name=name,
                        column=self.column,
                        n=sizes.min(),
                        least=LEAST_TO_NORMALIZE,
                    )
                )
        return Normalize(self.column, means, deviations)

    def _cannot_fit(self) -> InputError:
        return InputError(
            Text(
                "Too few trials or subjects to fit this step: each of {folds} folds needs varied scores of both "
                "classes.",
                folds=FOLDS,
            )
        )

    def _fuse(self, scores: list[Floats], rows: Mask) -> Linear | Logical:
        method = self.options.fuse
        if method == "logistic":
            return self._logistic(scores, rows)
        if method in ("and", "or"):
            return self._logical(scores, rows, method)
        pooled = np.zeros(len(rows), np.int8)
        _, means, deviations = np.array([self._moments(score, rows, pooled, 1) for score in scores])[..., 0].T
        if deviations.min() == 0:
            raise self._cannot_fit()
        weights = np.array([rule.turn(1.0) for rule in self.plain.score_rules]) / deviations / len(scores)
        return Linear("mean", _short(weights), *_short([-(weights * means).sum()]))

    def _logistic(self, scores: list[Floats], rows: Mask) -> Linear:
        """With the classes weighted alike, so that the result is a log-likelihood ratio."""
        assert self.order is not None
        usable = np.logical_and.reduce([rows, *map(np.isfinite, scores)])
        classes = [self.order[(usable & kind)[self.order]] for kind in (self.genuine, self.impostor)]
        classes = [members[:: 1 + len(members) // _MOST_FITTED] for members in classes]
        if min(map(len, classes)) == 0:
            raise self._cannot_fit()
        chosen = np.concatenate(classes)
        amounts = np.concatenate([self.amounts[members] / (2 * self.amounts[members].sum()) for members in classes])
        features = np.array([score[chosen] for score in scores])
        means, deviations = features.mean(1), features.std(1)
        deviations[deviations == 0] = 1
        design = np.vstack([(features - means[:, None]) / deviations[:, None], np.ones(len(chosen))])
        *slopes, offset = _logistic_weights(design, np.where(self.genuine[chosen], 1.0, -1.0), amounts)
        weights = slopes / deviations
        return Linear("logistic", _short(weights), *_short([offset - (weights * means).sum()]))

    def _logical(self, scores: list[Floats], rows: Mask, method: Literal["and", "or"]) -> Logical:
        classes = [rows & kind for kind in (self.genuine, self.impostor)]
        if not all(members.any() for members in classes):
            raise self._cannot_fit()
        return fit_logical(method, scores, self.plain.score_rules, classes, self.amounts, self.far)


def _logistic_weights(design: Floats, signs: Floats, amounts: Floats) -> Floats:
    """Minimize the weighted logistic loss. The slight ridge keeps separable classes finite."""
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
