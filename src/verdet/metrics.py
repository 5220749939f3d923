"""Metrics for a training loop, in scikit-learn's ``(y_true, y_score)`` form."""

from __future__ import annotations

from typing import Any

import numpy as np

from verdet.arrays import Floats, as_array, flat_scores
from verdet.curve import Curve
from verdet.curve.labels import positive_mask
from verdet.keywords.kinds import ArrayLike, EerMethod, Missing, RateLike, Ties
from verdet.messages import InputError, Text

__all__ = ["Accumulator", "eer", "tar_at_far"]


def _curve(
    y_true: ArrayLike, y_score: ArrayLike, pos_label: Any, sample_weight: ArrayLike | None, distance: bool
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
    value = _curve(y_true, y_score, pos_label, sample_weight, distance).eer(method)
    assert value is not None
    return value


def tar_at_far(
    y_true: ArrayLike,
    y_score: ArrayLike,
    far: RateLike = 1e-3,
    *,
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
    counts = _curve(y_true, y_score, pos_label, sample_weight, distance).at_far(far)
    return 0.0 if counts is None else counts.tar or 0.0


class Accumulator:
    """Collects batches. The result is that of all the scores at once, whatever the batch size.

    Parameters
    ----------
    pos_label : optional
        The label of the genuine class, where it is not plain.
    distance, ties, missing
        As for ``Curve``.

    Examples
    --------
    >>> seen = Accumulator()
    >>> seen.update([1, 0], [0.9, 0.8])
    >>> seen.update([1, 0], [1.2, -0.5])
    >>> seen.curve().auc()
    1.0
    """

    def __init__(
        self, *, pos_label: Any = None, distance: bool = False, ties: Ties = "accept", missing: Missing | None = None
    ) -> None:
        self._pos_label = pos_label
        self._options: dict[str, Any] = {"distance": distance, "ties": ties, "missing": missing}
        self.reset()

    def reset(self) -> None:
        self._labels: list[Any] = []
        self._scores: list[Floats] = []

    def update(self, y_true: ArrayLike, y_score: ArrayLike) -> None:
        """Add a batch: lists, arrays or tensors, of any shape. It is copied, so its buffers may be reused."""
        scores, labels = flat_scores(y_score).copy(), as_array(y_true).flatten()
        if self._pos_label is None or len(labels) != len(scores):
            positive_mask(labels, len(scores), None)
        self._labels.append(labels)
        self._scores.append(scores)

    def merge(self, other: Accumulator) -> None:
        """Add what another process has collected."""
        self._labels += other._labels
        self._scores += other._scores

    def curve(self) -> Curve:
        labels, scores = (np.concatenate(parts or [[]]) for parts in (self._labels, self._scores))
        return Curve.from_labels(labels, scores, positive=self._pos_label, **self._options)
