"""Collecting the batches of a validation run."""

from __future__ import annotations

from typing import Any

import numpy as np

from verdet.arrays import Floats, as_array, flat_scores, require_one_shape
from verdet.curve import Curve
from verdet.curve.labels import positive_mask
from verdet.keywords.kinds import ArrayLike, Missing, Ties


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
        if len(labels) == len(scores) > 1:
            require_one_shape(
                {"y_true": as_array(y_true).squeeze().shape, "y_score": as_array(y_score).squeeze().shape}
            )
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
