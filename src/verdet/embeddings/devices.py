"""Multiplying through PyTorch, and choosing the fastest kernel that is installed."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np

from verdet.embeddings.kernels import Kernel, Screening, Side
from verdet.embeddings.screening import MOST_WIDTH, Screen, multiplies_exactly
from verdet.messages import InputError, Text
from verdet.options import Options
from verdet.options.values import missing_extra
from verdet.streaming.libraries import OnDevice

OLDEST_TORCH = "2.9"
# Screening pays for a tail up to this, and for importing PyTorch from so many multiplications on.
_MOST_TAIL, _LEAST_WORK, _LEAST_WIDTH = 5e-4, 4e11, 128
_TORCH_SETTINGS = threading.Lock()


def device_name(device: Any, *, is_remote: bool = False) -> str:
    """From a name, an index or a ``torch.device``."""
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
    name = f"cuda:{device}" if str(device).isdecimal() else str(device)
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdecimal():
        raise InputError(Text("--device is cpu, cuda or cuda:N; got {value:q}.", value=device))
    if kind == "cpu" or is_remote:
        return name
    if int(index or 0) >= torch.cuda.device_count():
        raise InputError(
            Text("PyTorch finds no GPU for --device {device}. Leave the option out, or give --device cpu.", device=name)
        )
    # The current GPU belongs to a thread, and the work is done on another.
    return f"cuda:{index or torch.cuda.current_device()}"


@contextmanager
def _in_float32() -> Iterator[None]:
    """The settings are global, and a training script often loosens them."""
    from torch.backends import cuda, mkldnn

    with _TORCH_SETTINGS, ExitStack() as restore:
        backend: Any
        for backend in (cuda.matmul, mkldnn.matmul):
            if (before := backend.fp32_precision) not in ("ieee", "none"):
                # A value that was only inherited must go on following its parent.
                backend.fp32_precision = "none"
                restore.callback(
                    setattr, backend, "fp32_precision", "none" if backend.fp32_precision == before else before
                )
                backend.fp32_precision = "ieee"
        yield


class TorchKernel(Kernel):
    def __init__(self, samples: Side, euclidean: bool, screen: Screening | None, device: str) -> None:
        super().__init__(samples, euclidean, screen)
        self.library = OnDevice(device)
        self.side, self.pairs_at_once = (8192, 1 << 16) if device.startswith("cuda") else (2048, 1024)

    def at_least(self, rows: slice, columns: slice, distance: bool, floor: float) -> tuple[Any, Any]:
        samples = Side(*(None if values is None else self.library.put(values) for values in self.samples))
        with _in_float32():
            return self._at_least(samples, rows, columns, distance, floor, self.library.module)


def has_int8_products() -> bool:
    """PyTorch's own are fast only with these instructions."""
    core = vars(np).get("_core") or np.core
    return bool(core._multiarray_umath.__cpu_features__.get("AVX512VNNI"))


def _would_pay(samples: Side, tail: float | None, pairs: int) -> bool:
    width = samples.vectors.shape[1]
    fits = samples.scales is None and _LEAST_WIDTH <= width <= MOST_WIDTH and pairs * width >= _LEAST_WORK
    return fits and tail is not None and tail <= _MOST_TAIL


def lacks_an_extra(kernel: Kernel, tail: float | None, pairs: int) -> bool:
    return _would_pay(kernel.samples, tail, pairs) and has_int8_products() and find_spec("torch") is None


def fastest_kernel(samples: Side, euclidean: bool, options: Options, tail: float | None, pairs: int) -> Kernel:
    """``tail`` is the share of the pairs that are wanted. A cluster's workers get PyTorch only by ``--device``."""
    device = None if options.device is None else device_name(options.device, is_remote=options.scheduler is not None)
    is_fast = has_int8_products() or (device or "").startswith("cuda")
    screens = _would_pay(samples, tail, pairs) and is_fast
    if options.scheduler is None:
        screens = screens and find_spec("torch") is not None and multiplies_exactly(device or "cpu")
    else:
        screens = screens and (device or "").startswith("cuda")
    screen = Screen(samples, euclidean, device or "cpu") if screens else None
    return Kernel(samples, euclidean, screen) if device is None else TorchKernel(samples, euclidean, screen, device)
