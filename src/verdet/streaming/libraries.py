"""What counting needs of an array library, so that it is written once for NumPy and for PyTorch on a device."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from verdet.arrays import run_starts
from verdet.curve.ranks import RankTable
from verdet.io.coding import rows_by_code
from verdet.messages import InputError, Text
from verdet.uncertainty.clusters import count_cells

_STEP = 1 << 15


class Library:
    """NumPy. ``module`` has the functions whose names and meanings both libraries share."""

    is_host = True

    @property
    def module(self) -> Any:
        return np

    def put(self, array: Any) -> Any:
        """Of an array that lasts, and does not change."""
        return array

    def fetch(self, array: Any) -> Any:
        return array

    @contextmanager
    def working(self) -> Iterator[None]:
        yield

    def zeros(self, shape: Any, kind: str) -> Any:
        return np.zeros(shape, kind)

    def cast(self, array: Any, kind: str) -> Any:
        return array.astype(kind, copy=False)

    def where(self, mask: Any) -> Any:
        return mask.nonzero()[0]

    def take(self, array: Any, places: Any) -> Any:
        return array.take(places, mode="clip")

    def add_at(self, sums: Any, places: Any, values: Any) -> None:
        np.add.at(sums, places, values)

    def places(self, table: RankTable, levels: Any) -> Any:
        places = np.empty(len(levels), np.intp)
        for at in range(0, len(levels), _STEP):
            places[at : at + _STEP] = table.places(levels[at : at + _STEP])
        return places

    def counted(self, values: Any) -> tuple[Any, Any]:
        """The distinct values, ascending, and how often each occurs. It may reorder them."""
        if values.dtype.kind != "f":
            return count_cells(values, None)
        values.sort()
        starts = run_starts(values)
        return values[starts], np.diff(starts, append=len(values))

    def order(self, values: Any) -> Any:
        return values.argsort(kind="stable")

    def by_code(self, codes: Any, count: int) -> Sequence[Any]:
        return rows_by_code(codes, count)

    def runs(self, ordered: Any) -> tuple[Any, Any]:
        """Where each run of equal values starts, and the run of each value."""
        is_first = ~self.zeros(len(ordered), "bool")
        is_first[1:] = ordered[1:] != ordered[:-1]
        return self.where(is_first), is_first.cumsum(0) - 1


HOST = Library()


class OnDevice(Library):
    is_host = False

    def __init__(self, device: str) -> None:
        self.device, self._put = device, dict[int, tuple[Any, Any]]()

    def __reduce__(self) -> tuple[Any, ...]:
        return OnDevice, (self.device,)

    @property
    def module(self) -> Any:
        import torch

        return torch

    def put(self, array: Any) -> Any:
        if id(array) not in self._put:  # The array is kept too, so that its id stays its own.
            self._put[id(array)] = (
                array,
                self.module.from_numpy(np.require(array, requirements=["C", "W"])).to(self.device),
            )
        return self._put[id(array)][1]

    def fetch(self, array: Any) -> Any:
        """The one way by which an array leaves the device."""
        return None if array is None else array.cpu().numpy()

    @contextmanager
    def working(self) -> Iterator[None]:
        try:
            yield
        except self.module.OutOfMemoryError:
            raise InputError(
                Text("{device} has too little free memory for these vectors.", device=self.device), "device-memory"
            ) from None

    def zeros(self, shape: Any, kind: str) -> Any:
        return self.module.zeros(shape, dtype=getattr(self.module, kind), device=self.device)

    def cast(self, array: Any, kind: str) -> Any:
        return array.to(getattr(self.module, kind))

    def where(self, mask: Any) -> Any:
        return mask.nonzero()[:, 0]

    def take(self, array: Any, places: Any) -> Any:
        return array[places]

    def add_at(self, sums: Any, places: Any, values: Any) -> None:
        values = self.module.as_tensor(values, dtype=sums.dtype, device=self.device)
        sums.index_add_(0, places, values.expand(len(places)))

    def places(self, table: RankTable, levels: Any) -> Any:
        grid = self.put(table.levels)
        below = self.module.searchsorted(grid, levels)
        return 2 * below + (grid[below.clip(max=len(grid) - 1)] == levels)

    def counted(self, values: Any) -> tuple[Any, Any]:
        return values.unique(return_counts=True)

    def order(self, values: Any) -> Any:
        return values.argsort()

    def by_code(self, codes: Any, count: int) -> Sequence[Any]:
        return [self.where(codes == code) for code in range(count)]
