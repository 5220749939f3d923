"""Taking arrays in, and the few operations on them that must be as fast as NumPy allows."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from verdet.messages import InputError, Text
from verdet.parallel import WORTH_THREADS, in_threads, thread_count

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
_BLOCK = 1 << 17


def as_array(values: Any) -> NDArray[Any]:
    """A list, array, series or CPU tensor as an array, without a copy where possible."""
    if type(values) is np.ndarray:
        return values
    if hasattr(values, "detach"):
        # NumPy has no bfloat16, and float32 holds every such value.
        values = values.detach().cpu()
        values = values.float() if str(values.dtype) == "torch.bfloat16" else values
        return values.numpy()
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(np.float64), np.nan)
    return np.asarray(values)


def as_scores(values: Any, *, flat: bool = True) -> Floats:
    """Real numbers as floats that hold them exactly. ``None`` becomes NaN."""
    try:
        given = as_array(values)
        if given.dtype.kind not in "fiubO":
            raise TypeError(given.dtype)
        scores = given if given.dtype.kind == "f" and given.itemsize <= 8 else given.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(Text("Scores must be real numbers ({cause}).", cause=error)) from None
    if scores is not given and given.itemsize >= 8 and given.dtype.kind != "O":
        with np.errstate(invalid="ignore"):
            exact = np.array_equal(scores.astype(given.dtype), given, equal_nan=True)
        if not exact:
            raise InputError(Text("Some scores would be rounded in float64. Shift or convert them first."))
    if flat and scores.ndim != 1:
        if scores.ndim == 0 or scores.size not in (0, max(scores.shape)):
            raise InputError(Text("Scores must be one list; got the shape {shape}.", shape=scores.shape))
        scores = scores.ravel()
    return scores


def refuse_two_columns(shape: tuple[int, ...]) -> None:
    if len(shape) == 2 and shape[1] == 2:
        raise InputError(
            Text(
                "An array of the shape {shape} likely holds the probabilities of two classes. Give that of the "
                "positive class alone, as in scores[:, 1]. If it is a table, name its columns with --columns.",
                shape=shape,
            )
        )


def require_one_shape(shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, ...]:
    """A flat array fits any of its size, but maps and masks that are turned against each other do not."""
    fullest = max(shapes, key=lambda key: len(shapes[key]))
    for key, own in shapes.items():
        if own not in (shapes[fullest], (math.prod(shapes[fullest]),)):
            problem = Text(
                "{one:q} has the shape {shape}, but {other:q} has {other_shape}.",
                one=fullest,
                shape=shapes[fullest],
                other=key,
                other_shape=own,
            )
            raise InputError(problem)
    return shapes[fullest]


def flat_scores(values: Any) -> Floats:
    """Scores of any shape, such as a batch of pixel maps, as one list."""
    scores = as_scores(values, flat=False)
    refuse_two_columns(scores.squeeze().shape)
    return scores.ravel()


def select(values: NDArray[Any], mask: Mask) -> NDArray[Any]:
    """``values[mask]``, by whichever of NumPy's ways is faster for so long and so dense a mask."""
    if len(mask) < WORTH_THREADS:
        return values.compress(mask)
    count = np.count_nonzero(mask)
    if count > 0.9 * len(mask):
        return values[mask]
    chosen, filled = np.empty(count, values.dtype), 0
    for start in range(0, len(mask), _BLOCK):
        rows = mask[start : start + _BLOCK].nonzero()[0]
        values[start : start + _BLOCK].take(rows, out=chosen[filled : filled + len(rows)], mode="clip")
        filled += len(rows)
    return chosen


def sort_in_place(*arrays: NDArray[Any]) -> None:
    """Sort each array. One that is too long for a thread is first parted by value."""
    total = sum(map(len, arrays))
    pieces = list(arrays)
    if total >= WORTH_THREADS:
        fair_share = total / min(thread_count(), 8)
        pieces.sort(key=len)
        while len(pieces[-1]) > 1.3 * fair_share:
            longest = pieces.pop()
            longest.partition(len(longest) // 2)
            pieces = sorted([*pieces, *np.split(longest, [len(longest) // 2])], key=len)
    in_threads(np.ndarray.sort, pieces[::-1], total)


def ascending_order(values: Floats) -> Integers:
    """An argsort, of the lower and the upper half on a thread each."""
    if len(values) < WORTH_THREADS:
        return values.argsort()
    sample = np.sort(values[:: len(values) // 1000])
    low = values < sample[len(sample) // 2]

    def half(mask: Mask) -> Integers:
        rows = mask.nonzero()[0]
        return rows.take(values.take(rows).argsort())

    return np.concatenate(in_threads(half, (low, ~low), len(values)))


def stable_order(keys: Integers) -> Integers:
    """A stable argsort, as one plain sort of key and position where both fit in 63 bits."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return keys.argsort(kind="stable")
    packed = keys.astype(np.int64) << bits | np.arange(len(keys))
    packed.sort()
    return packed & ((1 << bits) - 1)


def run_starts(ordered: NDArray[Any]) -> Integers:
    """Where each run of equal values starts."""
    first = np.ones(len(ordered), dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return first.nonzero()[0]


def cumulative(values: NDArray[Any], start: Any = 0) -> NDArray[Any]:
    """The sum before each position, and after the last."""
    sums = np.empty(len(values) + 1, np.result_type(values, np.int64))
    sums[0], sums[1:] = start, values
    return np.cumsum(sums, out=sums)


def occurring(codes: Integers, count: int) -> Mask:
    """Which of so many codes occur. It goes by blocks, since NumPy would widen a whole index at once."""
    seen = np.zeros(count, bool)
    for start in range(0, len(codes), _BLOCK):
        seen[codes[start : start + _BLOCK]] = True
    return seen
