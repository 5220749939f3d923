"""Float32 scores of one tile of pairs, written once for NumPy and PyTorch."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np

from verdet.arrays import Floats, Integers
from verdet.streaming.libraries import HOST

# Above this share of |a|², a squared distance from a float32 product is good to about one part in 10,000.
_NEAR = 2.0**-8


class Screening(Protocol):
    def candidates(self, rows: slice, columns: slice, floor: float, library: Any) -> Any:
        """The flat positions of all the pairs that may reach the floor; ``None`` if they are too many to pay."""


class Side(NamedTuple):
    """Vectors as a kernel takes them, in NumPy's arrays or PyTorch's. For cosines they have length 1."""

    vectors: Any
    squares: Any
    scales: Any = None
    """With a cohort, 1 / 2σ. The normalized score is s (scale + other scale) - (shift + other shift)."""
    shifts: Any = None
    """With a cohort, μ / 2σ."""

    @staticmethod
    def empty(count: int, width: int, *, with_moments: bool) -> Side:
        return Side(np.empty((count, width), np.float32), *np.empty((3 if with_moments else 1, count), np.float32))

    def take(self, rows: Any) -> Side:
        return Side(*(None if values is None else values[rows] for values in self))

    def followed_by(self, other: Side) -> Side:
        return Side(
            *(None if own is None else np.concatenate([own, more]) for own, more in zip(self, other, strict=True))
        )


class Kernel:
    """Dot products, or Euclidean distances."""

    library = HOST
    side = 1024
    pairs_at_once = 256

    def __init__(self, samples: Side, euclidean: bool, screen: Screening | None = None) -> None:
        self.samples, self.euclidean, self.screen = samples, euclidean, screen
        if screen is not None:
            self.side *= 2  # Else Python's own work on each tile would show.

    def scores(self, rows: Any, columns: Any) -> Floats:
        return self.tile(self.samples.take(rows), self.samples.take(columns))

    def pair_scores(self, first: Integers, second: Integers) -> Floats:
        return self._listed(self.samples, self.samples, first, second, np)

    def tile(self, first: Side, second: Side, library: Any = np) -> Any:
        """Every row against every column. ``library`` is NumPy or PyTorch."""
        scores = first.vectors @ second.vectors.T
        if self.euclidean:
            # |a - b|² = |a|² + |b|² - 2 a·b cancels where a and b are close, so those are subtracted directly.
            own, width = first.squares[:, None], len(second.vectors)
            scores *= -2
            scores += own
            scores += second.squares
            near = library.argwhere((scores < _NEAR * own).ravel())[:, 0]
            library.sqrt(library.clip(scores, 0, None, out=scores), out=scores)
            down, across = near // width, near % width
            scores[down, across] = self._listed(first, second, down, across, library)
        elif first.scales is not None:
            scores *= first.scales[:, None] + second.scales
            scores -= first.shifts[:, None] + second.shifts
        return scores

    def _listed(self, first: Side, second: Side, rows: Any, columns: Any, library: Any) -> Any:
        """Each of these rows against its own column."""
        parts, step = [], self.pairs_at_once
        for at in range(0, max(len(rows), 1), step):
            a, b = first.vectors[rows[at : at + step]], second.vectors[columns[at : at + step]]
            if self.euclidean:
                a = b = a - b
            parts.append(library.einsum("ij,ij->i", a, b))
        sums = library.concatenate(parts)
        if first.scales is not None:
            return sums * (first.scales[rows] + second.scales[columns]) - (first.shifts[rows] + second.shifts[columns])
        return library.sqrt(sums) if self.euclidean else sums

    def at_least(self, rows: slice, columns: slice, distance: bool, floor: float) -> tuple[Floats, Integers]:
        """The levels that reach the floor, and their flat positions in ascending order, as its library's arrays."""
        return self._at_least(self.samples, rows, columns, distance, floor, np)

    def _at_least(self, samples: Side, rows: slice, columns: slice, distance: bool, floor: float, library: Any) -> Any:
        first, second, places = samples.take(rows), samples.take(columns), None
        if self.screen is not None and distance == self.euclidean and floor > -np.inf:
            places = self.screen.candidates(rows, columns, floor, library)
        if places is None:
            scores = self.tile(first, second, library).ravel()
        else:
            scores = self._listed(first, second, places // len(second.squares), places % len(second.squares), library)
        reaching = library.argwhere(scores <= -floor if distance else scores >= floor)[:, 0]
        return 0 - scores[reaching] if distance else scores[reaching], reaching if places is None else places[reaching]
