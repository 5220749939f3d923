"""Threads for work that NumPy and Polars do without the interpreter lock."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Below this many values, starting threads costs more than it saves.
WORTH_THREADS = 200_000
_BLOCK = 1 << 16


def thread_count() -> int:
    """``VERDET_THREADS``, else the processors that this process may use."""
    asked = os.environ.get("VERDET_THREADS", "")
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[Item], Outcome], items: Iterable[Item], size: int) -> list[Outcome]:
    """``work`` on each item, in order; on threads if ``size`` values make that pay."""
    if size < WORTH_THREADS:
        return [work(item) for item in items]
    context = copy_context()
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(lambda item: context.copy().run(work, item), items))


def block_by_block(work: Callable[..., Any], dtype: Any, *arrays: Any) -> Any:
    """An elementwise ``work`` over long arrays, in blocks whose temporaries stay in the cache."""
    import numpy as np

    size = len(arrays[0])
    if size < WORTH_THREADS:
        return np.asarray(work(*arrays), dtype)
    result = np.empty(size, dtype)

    def fill(starts: range) -> None:
        for start in starts:
            result[start : start + _BLOCK] = work(*(array[start : start + _BLOCK] for array in arrays))

    starts, step = range(0, size, _BLOCK), max(size // _BLOCK // (4 * thread_count()), 1)
    in_threads(fill, [starts[at : at + step] for at in range(0, len(starts), step)], size)
    return result
