"""Ruling pairs out by products of 8-bit integers, which take a fraction of the time of float32 ones.

Let â be a vector rounded to whole steps, and δa = a - â. The product â·b̂ is exact, and it differs from a·b by at
most ‖δa‖‖b‖ + ‖a‖‖δb‖ + ‖δa‖‖δb‖. So a pair whose product is further than that below the floor cannot reach it.
"""

from __future__ import annotations

import math
import threading
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from verdet.arrays import Floats
from verdet.embeddings.kernels import Side

# Scoring a pair by itself costs so much more that screening pays only below this share of candidates.
_MOST_CANDIDATES = 0.005
_STEPS, _EXTRA = 127, 8
# cuBLAS wants over 16 rows, and multiples of 8.
_MULTIPLE, _PROBE = 32, (32, 256)
MOST_WIDTH = 2**31 // (2 * _STEPS**2 * 2)
"""Past this, a sum could overflow 32 bits."""


class _Rounded(NamedTuple):
    whole: Any
    steps: Floats
    lengths: Floats
    errors: Floats


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@cache
def multiplies_exactly(device: str) -> bool:
    """Some kernels add pairs of products in 16 bits, where the largest saturate."""
    import torch

    extremes = np.random.default_rng(0).choice([-_STEPS, _STEPS], (64, 64))
    extremes[:2] = [[_STEPS], [-_STEPS]]
    whole = torch.from_numpy(extremes.astype(np.int8)).to(device)
    try:
        return bool((torch._int_mm(whole, whole.T).cpu().numpy() == extremes @ extremes.T).all())
    except (AttributeError, RuntimeError):
        return False


class Screen:
    def __init__(self, samples: Side, euclidean: bool, device: str) -> None:
        self.samples, self.euclidean, self.device = samples, euclidean, device
        self.typical = float(np.nanmedian(samples.squares)) or 1.0
        self._known: dict[tuple[int, int, bool], _Rounded] = {}
        self._own = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Screen, (self.samples, self.euclidean, self.device)

    def _rounded(self, span: slice, *, as_rows: bool) -> _Rounded:
        """Each row has a step of its own. The columns share one, so that a row needs only one threshold."""
        if (key := (span.start, span.stop, as_rows)) in self._known:
            return self._known[key]
        import torch

        vectors, squares = self.samples.vectors[span], self.samples.squares[span]
        if self.euclidean:
            # These make the product a·b - (|b|² - typical) / 2, so that the threshold is the same for all columns.
            size = math.sqrt(self.typical) / _EXTRA
            extra = np.full(len(squares), size) if as_rows else (self.typical - squares) / (2 * _EXTRA * size)
            vectors = np.hstack([vectors, extra[:, None].repeat(_EXTRA, 1).astype(np.float32)])
        if np.isnan(squares).any():
            vectors = np.nan_to_num(vectors)
        largest = np.maximum(vectors.max(1), -vectors.min(1))
        steps = np.maximum((largest if as_rows else largest.max(keepdims=True)) / _STEPS, np.finfo(np.float32).tiny)
        scaled = vectors / steps[:, None]
        whole = np.zeros([-(-size // _MULTIPLE) * _MULTIPLE for size in vectors.shape], np.int8)
        whole[: len(vectors), : vectors.shape[1]] = nearest = np.rint(scaled)
        lengths, errors = (
            steps * np.sqrt(np.einsum("ij,ij->i", own, own), dtype=np.float64) for own in (scaled, scaled - nearest)
        )
        self._known[key] = _Rounded(torch.from_numpy(whole).to(self.device), steps.astype(np.float64), lengths, errors)
        return self._known[key]

    def _needed(self, rows: slice, first: _Rounded, second: _Rounded, floor: float) -> Any:
        """For each row, the least whole product that can reach the floor."""
        longest, error, squares = (
            second.lengths.max(),
            second.errors.max(),
            self.samples.squares[rows].astype(np.float64),
        )
        wanted = (
            (squares + self.typical - floor**2) / 2 if self.euclidean else np.where(np.isnan(squares), np.nan, floor)
        )
        # The float32 score is itself rounded, and so are these lengths.
        sizes = (first.lengths + longest) ** 2 if self.euclidean else first.lengths * longest
        margin = (
            first.errors * longest
            + (first.lengths + first.errors) * error
            + (first.whole.shape[1] + 8) * 2.0**-22 * sizes
        )
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            needed = np.floor((wanted - margin - first.whole.shape[1] * 2.0**-126) / (first.steps * second.steps))
        return np.nan_to_num(needed, nan=np.inf).clip(1 - 2**31, 2**31 - 1).astype(np.int32)[:, None]

    def _products(self, first: Any, second: Any) -> Any:
        """In memory that this thread uses again, since fresh pages would cost as much as the product."""
        import torch

        size = len(first) * len(second)
        if len(getattr(self._own, "room", ())) < size:
            self._own.room = torch.empty(size, dtype=torch.int32, device=self.device)
        return torch._int_mm(first, second.T, out=self._own.room[:size].view(len(first), len(second)))

    def candidates(self, rows: slice, columns: slice, floor: float, library: Any) -> Any:
        import torch

        first, second = self._rounded(rows, as_rows=True), self._rounded(columns, as_rows=False)
        needed = library.asarray(self._needed(rows, first, second, floor))
        needed = needed if library is np else needed.to(self.device)
        torch.get_num_threads()  # This sets up a new thread's count, which would otherwise undo the limit below.
        with _thread_pools().limit(limits=1 if library is np else None, user_api="openmp"):
            # A corner shows whether the whole tile is worth it.
            for down, across in (_PROBE, (None, None)):
                products = self._products(first.whole[:down], second.whole[:across])
                products = (products.numpy() if library is np else products)[: len(needed), : len(second.lengths)]
                found = library.argwhere((products >= needed[:down]).ravel())[:, 0]
                if len(found) > _MOST_CANDIDATES * (2 - bool(down)) * math.prod(products.shape):
                    return None
        return found
