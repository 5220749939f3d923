"""Float32 scores of one tile of pairs, with NumPy or through PyTorch."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from verdet.blocks.running import missing_extra
from verdet.curve import Floats, Integers
from verdet.messages import InputError, Text

_RESCORED_AT_ONCE = 1 << 16
_TORCH_SETTINGS = threading.Lock()


class Kernel:
    """Dot products, or Euclidean distances. For cosines the vectors come with length 1."""

    side = 1024

    def __init__(self, vectors: Floats, euclidean: bool) -> None:
        self.vectors, self.euclidean = vectors, euclidean
        self.squares = np.einsum("ij,ij->i", vectors, vectors)

    def scores(self, rows: Any, columns: Any) -> Floats:
        products = self.vectors[rows] @ self.vectors[columns].T
        return self._finish(products, self.squares[rows][:, None], self.squares[columns], np)

    def pair_scores(self, first: Integers, second: Integers) -> Floats:
        blocks = (slice(at, at + 4096) for at in range(0, len(first), 4096))
        products = np.concatenate(
            [np.einsum("ij,ij->i", self.vectors[first[b]], self.vectors[second[b]]) for b in blocks]
        )
        return self._finish(products, self.squares[first], self.squares[second], np)

    def _finish(self, products: Any, first: Any, second: Any, library: Any) -> Any:
        if self.euclidean:
            products *= -2
            products += first
            products += second
            library.sqrt(library.clip(products, 0, None, out=products), out=products)
        return products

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
        raise missing_extra("--device", "gpu") from None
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

    def __init__(self, vectors: Floats, euclidean: bool, device: str, screen: bool) -> None:
        super().__init__(vectors, euclidean)
        self.device, self.on_gpu = device, device.startswith("cuda")
        self.side = 16384 if self.on_gpu else 2048
        self.screen = screen and (self.on_gpu or self.has_fast_bfloat16())
        self.longest = float(np.sqrt(np.nanmax(self.squares))) or 1.0

    @staticmethod
    def has_fast_bfloat16() -> bool:
        import torch

        return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_tensors"}

    @cached_property
    def _tensors(self) -> tuple[Any, Any, Any]:
        import torch

        full, squares = (torch.from_numpy(values).to(self.device) for values in (self.vectors, self.squares))
        # Scaled to length 1 at most, so that float16 cannot overflow.
        half = (full / self.longest).to(torch.float16 if self.on_gpu else torch.bfloat16) if self.screen else None
        return full, squares, half

    @property
    def margin(self) -> float:
        """The most that a screened product of two vectors of length 1 can differ from its float32 value.

        With unit roundoff u, rounding both vectors changes each term by a factor of at most (1 + u)², and by
        Cauchy-Schwarz the terms' sizes sum to at most 1. Rounding the result adds one more such factor. The
        scaling and the two float32 sums of d terms add under 4 (d + 2) · 2⁻²⁴, and float16 underflow 2 √d · 2⁻²⁴.
        """
        roundoff, size = 2.0 ** (-11 if self.on_gpu else -8), self.vectors.shape[1]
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

        full, squares, _ = self._tensors
        return self._finish(full[rows] @ full[columns].T, squares[rows][:, None], squares[columns], torch).ravel(), None

    def _screened(self, rows: Any, columns: Any, floor: float) -> tuple[Any, Any]:
        import torch

        full, squares, half = self._tensors
        products, scale = half[rows] @ half[columns].T, self.longest**2
        if self.euclidean:
            # Within the distance -floor means a product of at least (|a|² + |b|² - floor²) / 2.
            needed = (squares[rows][:, None] + squares[columns] - floor**2) / (2 * scale) - self.margin - 1e-6
        else:
            # A number is compared in the products' own precision, so it is lowered by its own rounding.
            needed = floor / scale - self.margin - 2.0**-8 * abs(floor / scale - self.margin)
        pairs = (products >= needed).nonzero()
        first, second = full[rows], full[columns]
        exact = torch.cat([(first[part[:, 0]] * second[part[:, 1]]).sum(1) for part in pairs.split(_RESCORED_AT_ONCE)])
        scores = self._finish(exact, squares[rows][pairs[:, 0]], squares[columns][pairs[:, 1]], torch)
        return scores, pairs[:, 0] * products.shape[1] + pairs[:, 1]
