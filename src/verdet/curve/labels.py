"""Checking the label and weight arrays that come with scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from verdet.arrays import Floats, Mask, flat_scores
from verdet.messages import InputError, Text


def _check_length(given: int, scores: int) -> None:
    if given != scores:
        raise InputError(
            Text("There are {scores:n} scores but {given:n} labels or weights.", scores=scores, given=given)
        )


def _has_none(labels: NDArray[Any]) -> bool:
    return labels.dtype == object and None in set(labels)


def positive_mask(labels: NDArray[Any], scores: int, positive: Any) -> Mask:
    """Which trials are genuine. With ``positive``, that is one class against all the others."""
    labels = labels.ravel()
    _check_length(len(labels), scores)
    if labels.dtype == bool and positive is None:
        return labels
    try:
        usual = 255 if labels.dtype == np.uint8 and labels.max(initial=0) == 255 else 1  # A mask saved as an image.
        genuine = np.asarray(labels == (usual if positive is None else positive), dtype=bool)
        others = len(labels) - np.count_nonzero(genuine)
        if not others:
            return genuine
        other = labels[genuine.argmin()]
        if other in ((0, -1) if positive is None else (0, 1, -1)) and np.count_nonzero(labels == other) == others:
            return genuine
        # A missing label, which differs from itself, is of no class.
        if positive is not None and others < len(labels) and not (labels != labels).any() and not _has_none(labels):
            return genuine
    except TypeError:  # pandas' NA refuses to be compared.
        pass
    raise InputError(
        Text(
            "The labels hold {values:list}. They must be 1/0, 1/-1 or booleans, or else positive= (in verdet.metrics, "
            "pos_label=) must name one of them. None may be missing.",
            values=sorted(set(map(str, labels.tolist()))),
        )
    )


def as_weights(weights: Any, scores: int) -> Floats:
    values = flat_scores(weights).astype(np.float64, copy=False)
    _check_length(len(values), scores)
    if len(values) and not (values.min() >= 0 and values.max() < np.inf):
        raise InputError(Text("Weights must be finite numbers, none of them negative."))
    return values
