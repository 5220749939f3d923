"""The metrics that need more than two classes of scores: folds, attacks or a second system."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from verdet.arrays import as_array, flat_scores, require_one_shape
from verdet.curve import Curve, Rule
from verdet.curve.labels import positive_mask
from verdet.keywords.kinds import ArrayLike, RateLike, TrialsLike
from verdet.messages import InputError
from verdet.metrics.rates import curve_of, frr_at_far
from verdet.options import Options


def _for_each(scores: NDArray[Any], name: str, given: Any) -> NDArray[Any]:
    values = as_array(given).ravel()
    require_one_shape({"y_score": scores.shape, name: values.shape})
    return values


def accuracy(
    y_true: ArrayLike, y_score: ArrayLike, folds: int | ArrayLike = 10, *, pos_label: Any = None, distance: bool = False
) -> float:
    """The mean accuracy over folds, each at the threshold that is best on the others, as for LFW.

    Parameters
    ----------
    y_true, y_score, pos_label, distance
        As for ``eer``.
    folds : int or array-like
        A number of consecutive blocks, or each trial's fold.

    Returns
    -------
    float

    Examples
    --------
    >>> accuracy([0, 1, 0, 1], [0.1, 0.6, 0.2, 0.9], folds=2)
    1.0
    """
    from verdet.analysis.folds import cross_validate  # Here, so that the other metrics cost only NumPy.
    from verdet.trials.trials import Generated

    scores = flat_scores(y_score)
    table = {"label": positive_mask(as_array(y_true), len(scores), pos_label), "score": scores}
    is_count = isinstance(folds, int | np.integer)
    if not is_count:
        table["fold"] = _for_each(scores, "folds", folds)
    trials = Generated.read(table, Options())
    return cross_validate(trials, Rule(distance), str(folds) if is_count else "fold", []).accuracy.mean


def bpcer_at_apcer(
    y_true: ArrayLike,
    y_score: ArrayLike,
    apcer: RateLike = 0.05,
    *,
    attack_type: ArrayLike | None = None,
    pos_label: Any = None,
    distance: bool = False,
) -> float:
    """The share of bona fide trials rejected, where every type of attack is accepted at most ``apcer`` of the time.

    Parameters
    ----------
    y_true, y_score, pos_label, distance
        As for ``eer``. The genuine class is the bona fide one.
    apcer : float or str
    attack_type : array-like, optional
        Each trial's; that of a bona fide one does not count.

    Returns
    -------
    float

    Examples
    --------
    >>> bpcer_at_apcer([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9], 0.5, attack_type=["print", "mask", "-", "-"])
    0.5
    """
    scores = flat_scores(y_score)
    live = positive_mask(as_array(y_true), len(scores), pos_label)
    kinds = np.zeros(len(scores)) if attack_type is None else _for_each(scores, "attack_type", attack_type).astype(str)
    rows = [live | (kinds == kind) for kind in np.unique(kinds[~live])] or [live]
    return max(frr_at_far(live[own], scores[own], apcer, distance=distance) for own in rows)


def _curve_of_lists(genuine: ArrayLike, others: ArrayLike) -> Curve:
    classes = flat_scores(genuine), flat_scores(others)
    return curve_of(np.repeat([1, 0], list(map(len, classes))), np.concatenate(classes))


def adcf(
    target: ArrayLike,
    nontarget: ArrayLike,
    spoof: ArrayLike,
    *,
    priors: ArrayLike | None = None,
    costs: ArrayLike | None = None,
) -> float:
    """The least (C_m P_t FRR + C_n P_n FAR + C_s P_s · attacks accepted) / min(C_m P_t, C_n P_n + C_s P_s).

    Parameters
    ----------
    target, nontarget, spoof : array-like
        The scores of each class.
    priors, costs : three numbers each, optional
        By default (0.9405, 0.0095, 0.05) and (1, 10, 10).

    Returns
    -------
    float

    Examples
    --------
    >>> adcf([0.9, 0.4], [0.1], [0.2])
    0.0
    """
    from verdet.analysis.metrics.spoofing import MinAdcf

    curves = _curve_of_lists(target, nontarget), _curve_of_lists(target, spoof)
    return MinAdcf(options=Options(priors=priors, costs=costs)).least(*curves)[0]


def _tdcf(name: str, y_true: ArrayLike, y_score: ArrayLike, asv_scores: TrialsLike, **options: Any) -> float:
    from verdet.analysis.metrics import metric_named
    from verdet.analysis.metrics.base import Gap
    from verdet.studies.shared.metrics import speaker_system

    metric = metric_named(name, Options(asv_scores=speaker_system(asv_scores)[0], **options))
    try:
        return metric.of_rates(*curve_of(y_true, y_score).staircase.corners())
    except Gap as gap:
        raise InputError(gap.reason) from None


def tdcf19(
    y_true: ArrayLike,
    y_score: ArrayLike,
    asv_scores: TrialsLike,
    *,
    priors: ArrayLike | None = None,
    costs: ArrayLike | None = None,
) -> float:
    """The least t-DCF of ASVspoof 2019: (C1 FRR + C2 FAR) / min(C1, C2).

    Parameters
    ----------
    y_true, y_score : array-like
        The countermeasure's; 1 is bona fide.
    asv_scores : path or table
        The speaker system's scores, with the labels target, nontarget and spoof.
    priors, costs
        As for ``adcf``.

    Returns
    -------
    float

    Examples
    --------
    >>> speaker = {"score": [3, 0, 4], "label": ["target", "nontarget", "spoof"]}
    >>> tdcf19([0, 1], [0.1, 0.9], speaker)
    0.0
    """
    return _tdcf("tdcf19", y_true, y_score, asv_scores, priors=priors, costs=costs)


def tdcf21(
    y_true: ArrayLike,
    y_score: ArrayLike,
    asv_scores: TrialsLike,
    *,
    priors: ArrayLike | None = None,
    costs: ArrayLike | None = None,
) -> float:
    """The least t-DCF of ASVspoof 2021: (C0 + C1 FRR + C2 FAR) / (C0 + min(C1, C2)).

    Parameters
    ----------
    y_true, y_score : array-like
        The countermeasure's; 1 is bona fide.
    asv_scores : path or table
        The speaker system's scores, with the labels target, nontarget and spoof.
    priors, costs
        As for ``adcf``.

    Returns
    -------
    float

    Examples
    --------
    >>> speaker = {"score": [3, 0, 4], "label": ["target", "nontarget", "spoof"]}
    >>> tdcf21([0, 1], [0.1, 0.9], speaker)
    0.0
    """
    return _tdcf("tdcf21", y_true, y_score, asv_scores, priors=priors, costs=costs)
