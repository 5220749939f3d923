"""The metrics that sum up a whole curve."""

from __future__ import annotations

import math
from typing import Unpack

from verdet.curve import measures
from verdet.keywords.kinds import ArrayLike, RateLike
from verdet.messages import InputError, Text
from verdet.metrics.rates import Reading, curve_of, with_usual_parameters
from verdet.options.values import parse_rate


def _number(value: float | None) -> float:
    return math.nan if value is None else value


@with_usual_parameters
def auc(y_true: ArrayLike, y_score: ArrayLike, **reading: Unpack[Reading]) -> float:
    """The share of genuine-impostor pairs in the right order, ties counting half.

    Examples
    --------
    >>> round(auc([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]), 3)
    0.75
    """
    return _number(curve_of(y_true, y_score, **reading).auc())


@with_usual_parameters
def pauc(y_true: ArrayLike, y_score: ArrayLike, max_fpr: RateLike = 0.1, **reading: Unpack[Reading]) -> float:
    """The area under the ROC up to ``max_fpr``, scaled so that chance is 0.5, as scikit-learn's.

    Examples
    --------
    >>> round(pauc([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9], max_fpr=0.5), 3)
    0.667
    """
    if not parse_rate(max_fpr, "max_fpr"):
        raise InputError(Text("A partial AUC needs a rate above 0."))
    return _number(curve_of(y_true, y_score, **reading).partial_auc(max_fpr, standardized=True))


@with_usual_parameters
def ap(y_true: ArrayLike, y_score: ArrayLike, **reading: Unpack[Reading]) -> float:
    """Average precision: Σ ΔTPR · precision.

    Examples
    --------
    >>> round(ap([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]), 3)
    0.833
    """
    return _number(curve_of(y_true, y_score, **reading).average_precision())


@with_usual_parameters
def ks(y_true: ArrayLike, y_score: ArrayLike, **reading: Unpack[Reading]) -> float:
    """The largest distance between TPR and FPR.

    Examples
    --------
    >>> round(ks([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]), 3)
    0.5
    """
    return _number(curve_of(y_true, y_score, **reading).ks())


@with_usual_parameters
def f1(y_true: ArrayLike, y_score: ArrayLike, **reading: Unpack[Reading]) -> float:
    """The highest 2 TP / (2 TP + FP + FN) over all thresholds.

    Examples
    --------
    >>> round(f1([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]), 3)
    0.8
    """
    curve = curve_of(y_true, y_score, **reading)
    return measures.best_f1(*curve.staircase.corners(), curve.prevalence)


@with_usual_parameters
def mindcf(
    y_true: ArrayLike,
    y_score: ArrayLike,
    prior: float = 0.01,
    cost_miss: float = 1,
    cost_false_accept: float = 1,
    **reading: Unpack[Reading],
) -> float:
    """The least (C_miss · P · FRR + C_fa · (1 - P) · FAR) / min(C_miss · P, C_fa · (1 - P)), for the ``prior`` P.

    Examples
    --------
    >>> round(mindcf([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9], prior=0.5), 3)
    0.5
    """
    return _number(curve_of(y_true, y_score, **reading).min_dcf(prior, cost_miss, cost_false_accept))


@with_usual_parameters
def cllr(y_true: ArrayLike, y_score: ArrayLike, **reading: Unpack[Reading]) -> float:
    """(mean log₂(1 + e⁻ˢ) of genuine + mean log₂(1 + eˢ) of impostor scores) / 2.

    Examples
    --------
    >>> round(cllr([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]), 3)
    0.951
    """
    return _number(curve_of(y_true, y_score, **reading).cllr())


@with_usual_parameters
def mincllr(y_true: ArrayLike, y_score: ArrayLike, **reading: Unpack[Reading]) -> float:
    """Cllr after the best calibration that keeps the order of the scores.

    Examples
    --------
    >>> round(mincllr([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]), 3)
    0.5
    """
    return _number(curve_of(y_true, y_score, **reading).min_cllr())
