"""Fitting the steps on dev data, and scoring that data by fits that never saw it."""

from __future__ import annotations

from collections.abc import Iterable

import msgspec
import numpy as np
from msgspec.structs import replace

from verdet.arrays import Floats, Mask
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.policy.fitting import FOLDS, DevData, Fitting
from verdet.policy.step import Score, Step
from verdet.policy.steps import Steps
from verdet.trials import Trials


def require_among_scores(distances: Iterable[str], names: list[str]) -> None:
    if not set(distances) <= set(names):
        raise InputError(Text("--distance-for must name one of the scores: {names:list}.", names=names))


def _no_steps(trials: Trials, options: Options) -> Steps:
    names = list(trials.scores)
    if (len(names) > 1) != (options.fuse is not None):
        raise InputError(Text("--fuse needs several scores, and several scores need --fuse (or verdet compare)."))
    marked = {name if name in names else trials.table.find(name, "distance_for") for name in options.distance_for}
    require_among_scores(marked, names)
    return Steps([Score(name, options.distance or name in marked) for name in names], options.ties or "accept")


def _as_stored(step: Step, fitting: Fitting) -> Step:
    """As its policy file will give it back. JSON has no NaN, so a fit that failed shows here."""
    try:
        return msgspec.json.decode(msgspec.json.encode(step, enc_hook=lambda value: value.item()), type=type(step))
    except msgspec.ValidationError:
        raise fitting.too_few() from None


def _fit(bare: Steps, dev: DevData, rows: Mask, whole: Steps | None) -> tuple[Steps, Floats]:
    """The steps fitted on these rows, each on what the one before gives; and the score of every row."""
    scores: list[Floats] = [own.astype(np.float64, copy=False) for own in dev.trials.scores.values()]
    steps, rules = bare, bare.score_rules
    with np.errstate(invalid="ignore", over="ignore"):
        for place, kind in Steps.asked_for(dev.options).items():
            fitting = Fitting(dev, rows, scores, rules)
            step = _as_stored(kind.fit(fitting, getattr(whole, place, None)), fitting)
            steps = replace(steps, **{place: step})
            scores, rules = step.apply(scores, rules, dev.inputs), step.rules_after(rules)
    return steps, scores[0]


def fit_steps(trials: Trials, options: Options, far: float | None = None) -> tuple[Steps, Floats]:
    """The steps fitted on all the trials, and each row's cross-fitted score.

    A fold's trials are scored by steps that were fitted without any trial of that fold's subjects. ``far`` is where
    a step should be best; with none, that is at the EER.
    """
    bare = _no_steps(trials, options)
    if not Steps.asked_for(options):
        return bare, trials.score
    dev = DevData(trials, options, far)
    steps, scores = _fit(bare, dev, np.ones(len(trials), bool), None)
    if not Steps.need_fitting(options):
        return steps, scores if steps.changes_scores else trials.score
    scores, folds = np.empty(len(trials)), dev.folds()
    for fold in range(FOLDS):
        held_out = (folds[-1] == fold).nonzero()[0]
        if len(held_out):
            others = np.logical_and.reduce([side != fold for side in folds])
            scores[held_out] = _fit(bare, dev, others, steps)[1][held_out]
    return steps, scores
