"""The metrics that are one rate."""

from __future__ import annotations

from typing import Any, TypedDict, Unpack, get_args

from verdet.curve import Curve
from verdet.curve.nearest import nearest_corner
from verdet.keywords.kinds import ArrayLike, EerMethod, PointMethod, RateLike
from verdet.messages import InputError, Text
from verdet.options.signatures import Function
from verdet.options.values import check_choice, complement, parse_rate


class Reading(TypedDict, total=False):
    pos_label: Any
    sample_weight: ArrayLike | None
    distance: bool


def with_usual_parameters(function: Function) -> Function:
    """Complete a docstring that has only a summary and an example."""
    summary, examples = (function.__doc__ or "").split("    Examples\n") if function.__doc__ else ("", "")
    function.__doc__ = f"""{summary}    Parameters
    ----------
    y_true, y_score : array-like
        Other parameters are as for ``eer``: ``pos_label``, ``sample_weight`` and ``distance``.

    Returns
    -------
    float

    Examples
{examples}"""
    return function


def curve_of(
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    distance: bool = False,
) -> Curve:
    curve = Curve.from_labels(y_true, y_score, positive=pos_label, weights=sample_weight, distance=distance)
    if not curve.has_both:
        raise InputError(Text("A curve needs both classes."))
    return curve


def eer(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    method: EerMethod = "interpolated",
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    distance: bool = False,
) -> float:
    """The rate at which FAR = FRR. Lower is better, so give ``make_scorer`` ``greater_is_better=False``.

    Parameters
    ----------
    y_true : array-like
        1/0, 1/-1, booleans, or any two values.
    y_score : array-like
    method : {'interpolated', 'nearest', 'fvc', 'hull'}
        As for ``Curve.eer``.
    pos_label : optional
        The label of the genuine class, where it is not plain.
    sample_weight : array-like, optional
    distance : bool
        Lower scores mean more alike.

    Returns
    -------
    float

    Examples
    --------
    >>> eer([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])
    0.5
    """
    value = curve_of(y_true, y_score, pos_label, sample_weight, distance).eer(method)
    assert value is not None
    return value


def tar_at_far(
    y_true: ArrayLike,
    y_score: ArrayLike,
    far: RateLike = 1e-3,
    *,
    point_method: PointMethod = "exact",
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    distance: bool = False,
) -> float:
    """TP / (TP + FN) at the most lenient threshold whose FAR is at most ``far``.

    Parameters
    ----------
    y_true : array-like
        1/0, 1/-1, booleans, or any two values.
    y_score : array-like
    far : float or str
        Such as ``0.001`` or ``"0.1%"``.
    point_method : {'exact', 'nearest'}
        ``nearest`` reads the corner of the ROC whose FAR is nearest, as many benchmark scripts do.
    pos_label : optional
        The label of the genuine class, where it is not plain.
    sample_weight : array-like, optional
    distance : bool
        Lower scores mean more alike.

    Returns
    -------
    float

    Examples
    --------
    >>> tar_at_far([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9], far=0.01)
    0.5
    """
    curve = curve_of(y_true, y_score, pos_label, sample_weight, distance)
    if point_method != "exact":
        check_choice(point_method, "point_method", get_args(PointMethod))
        return 1 - curve.frr(nearest_corner(curve, parse_rate(far, "far")))
    counts = curve.at_far(far)
    return 0.0 if counts is None else counts.tar or 0.0


@with_usual_parameters
def tpr_at_fpr(y_true: ArrayLike, y_score: ArrayLike, fpr: RateLike = 0.01, **reading: Unpack[Reading]) -> float:
    """``tar_at_far`` in detection terms.

    Examples
    --------
    >>> tpr_at_fpr([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9], fpr=0.5)
    1.0
    """
    return tar_at_far(y_true, y_score, fpr, **reading)


@with_usual_parameters
def frr_at_far(y_true: ArrayLike, y_score: ArrayLike, far: RateLike = 1e-3, **reading: Unpack[Reading]) -> float:
    """FN / (TP + FN) at the most lenient threshold whose FAR is at most ``far``.

    Examples
    --------
    >>> frr_at_far([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9], far=0.01)
    0.5
    """
    return 1 - tar_at_far(y_true, y_score, far, **reading)


@with_usual_parameters
def fpr_at_tpr(y_true: ArrayLike, y_score: ArrayLike, tpr: RateLike = 0.95, **reading: Unpack[Reading]) -> float:
    """FP / (FP + TN) at the strictest threshold whose TPR is at least ``tpr``.

    Examples
    --------
    >>> fpr_at_tpr([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9], tpr=0.95)
    0.5
    """
    counts = curve_of(y_true, y_score, **reading).at_frr(complement(parse_rate(tpr, "tpr")))
    return 1.0 if counts is None else counts.far or 0.0
