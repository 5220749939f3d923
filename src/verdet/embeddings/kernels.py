"""Float32 scores of one tile of pairs, with NumPy or through PyTorch."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from verdet.arrays import Floats, Integers
from verdet.messages import InputError, Text
from verdet.streaming.running import missing_extra

# Above this share of |a|², a squared distance from a float32 product is good to about one part in 10,000.
_NEAR = 2.0**-8
OLDEST_TORCH = "2.9"
_TORCH_SETTINGS = threading.Lock()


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

    side = 1024
    pairs_at_once = 1024

    def __init__(self, samples: Side, euclidean: bool) -> None:
        self.samples, self.euclidean = samples, euclidean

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

    def at_least(self, rows: Any, columns: Any, distance: bool, floor: float) -> tuple[Floats, Integers]:
        """The tile's levels that reach the floor, and their flat positions in ascending order."""
        scores = self.scores(rows, columns).ravel()
        positions = (scores <= -floor if distance else scores >= floor).nonzero()[0]
        found = scores.take(positions, mode="clip")
        return np.subtract(0, found, out=found) if distance else found, positions


def check_device(device: str) -> None:
    try:
        import torch
    except ImportError:
        raise missing_extra("device", "gpu") from None
    if torch.__version__ < OLDEST_TORCH:  # PyTorch's version compares as a version.
        raise InputError(
            Text(
                "--device needs PyTorch {oldest} or later, and this is {version}. Upgrade it, or leave the option out "
                "to multiply with NumPy.",
                oldest=OLDEST_TORCH,
                version=torch.__version__,
            )
        )
    kind, _, index = device.partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdecimal():
        raise InputError(Text("--device is cpu, cuda or cuda:N; got {value:q}.", value=device))
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(
            Text(
                "PyTorch finds no GPU for --device {device}. Leave the option out, or give --device cpu.", device=device
            )
        )


@contextmanager
def _summing_in_float32() -> Iterator[None]:
    """The margin, and float32 itself, need this. The settings are global, and a training script often loosens them."""
    from torch.backends import cuda, mkldnn

    settings = [
        (cuda.matmul, "fp32_precision", "ieee"),
        (mkldnn.matmul, "fp32_precision", "ieee"),
        (cuda.matmul, "allow_fp16_reduced_precision_reduction", False),
        (cuda.matmul, "allow_fp16_accumulation", False),
    ]
    with _TORCH_SETTINGS, ExitStack() as restore:
        for backend, name, value in settings:
            restore.callback(setattr, backend, name, getattr(backend, name))
            setattr(backend, name, value)
        yield


class TorchKernel(Kernel):
    """With ``screen``, multiplies in half precision, and scores in float32 only what may reach the floor."""

    def __init__(self, samples: Side, euclidean: bool, device: str, screen: bool) -> None:
        super().__init__(samples, euclidean)
        self.device, self.on_gpu = device, device.startswith("cuda")
        self.side, self.pairs_at_once = (16384, 1 << 16) if self.on_gpu else (2048, 4096)
        self.screen = screen and samples.scales is None and (self.on_gpu or self.has_fast_bfloat16())
        self.longest = float(np.sqrt(np.nanmax(samples.squares))) or 1.0

    @staticmethod
    def has_fast_bfloat16() -> bool:
        import torch

        capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()  # Older ones lack it.
        return any(map(capabilities.get, ("avx512_bf16", "amx_bf16")))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_tensors"}

    @cached_property
    def _tensors(self) -> tuple[Side, Any]:
        import torch

        full = Side(*(None if values is None else torch.from_numpy(values).to(self.device) for values in self.samples))
        # Scaled to length 1 at most, so that float16 cannot overflow.
        half = (
            (full.vectors / self.longest).to(torch.float16 if self.on_gpu else torch.bfloat16) if self.screen else None
        )
        return full, half

    @property
    def margin(self) -> float:
        """The most that a screened product of two vectors of length 1 can differ from its float32 value.

        With unit roundoff u, rounding both vectors changes each term by a factor of at most (1 + u)², and by
        Cauchy-Schwarz the terms' sizes sum to at most 1. Rounding the result adds one more such factor. The
        scaling and the two float32 sums of d terms add under 4 (d + 2) · 2⁻²⁴, and float16 underflow 2 √d · 2⁻²⁴.
        """
        roundoff, size = 2.0 ** (-11 if self.on_gpu else -8), self.samples.vectors.shape[1]
        return (1 + roundoff) ** 3 - 1 + (4 * (size + 2) + 2 * size**0.5) * 2.0**-24

    def at_least(self, rows: Any, columns: Any, distance: bool, floor: float) -> tuple[Floats, Integers]:
        screens = self.screen and distance == self.euclidean and floor > -np.inf
        with _summing_in_float32():
            scores, positions = self._screened(rows, columns, floor) if screens else self._whole(rows, columns)
        levels = 0 - scores if distance else scores
        reaching = (levels >= floor).nonzero()[:, 0]
        return levels[reaching].cpu().numpy(), (reaching if positions is None else positions[reaching]).cpu().numpy()

    def _whole(self, rows: Any, columns: Any) -> tuple[Any, None]:
        import torch

        full, _ = self._tensors
        return self.tile(full.take(rows), full.take(columns), torch).ravel(), None

    def _screened(self, rows: Any, columns: Any, floor: float) -> tuple[Any, Any]:
        import torch

        full, half = self._tensors
        products, scale = half[rows] @ half[columns].T, self.longest**2
        if self.euclidean:
            # Within the distance -floor means a product of at least (|a|² + |b|² - floor²) / 2.
            needed = (full.squares[rows][:, None] + full.squares[columns] - floor**2) / (2 * scale) - self.margin - 1e-6
        else:
            # A number is compared in the products' own precision, so it is lowered by its own rounding.
            needed = floor / scale - self.margin - 2.0**-8 * abs(floor / scale - self.margin)
        pairs = (products >= needed).nonzero()
        scores = self._listed(full.take(rows), full.take(columns), pairs[:, 0], pairs[:, 1], torch)
        return scores, pairs[:, 0] * products.shape[1] + pairs[:, 1]
