"""Telling whoever listens how long work is going. The library itself prints nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from verdet.messages import Text

Listener = Callable[[Text, float | None], None]

_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


def report(stage: Text, share: float | None = None) -> None:
    """``share`` is the part of this stage that is done, where that is known."""
    if (listener := _listener.get()) is not None:
        listener(stage, share)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
