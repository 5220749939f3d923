"""Running tasks on Dask. It is optional, so it is imported late."""

from __future__ import annotations

import copy
import pickle
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial, reduce
from itertools import islice
from pkgutil import resolve_name
from typing import Any

import numpy as np

from verdet import progress
from verdet.messages import InputError, Text
from verdet.options.values import missing_extra

_PATIENCE = 10.0
"""Seconds to wait for a scheduler, or for a worker where there is none."""
# One message must stay under 4 GiB.
_PIECE_BYTES, _BATCHES_PER_THREAD = 1 << 27, 4


def _unusable(scheduler: Any, cause: object) -> InputError:
    return InputError(Text("Cannot use the Dask scheduler {address:q}: {cause}", address=scheduler, cause=cause))


def _require_same_versions(client: Any) -> None:
    for package, name in (("distributed", "distributed:__version__"), ("verdet", "verdet.version:VERSION")):
        own, theirs = resolve_name(name), client.run(resolve_name, name, on_error="return")
        if package == "distributed":
            theirs[client.scheduler.address] = client.run_on_scheduler(resolve_name, name)
        for address, found in theirs.items():
            if found != own:
                problem = Text(
                    "{address} has {found}, but this machine has {package} {version}. Install the same on each.",
                    address=address,
                    found=f"{package} {found}" if isinstance(found, str) else Text("no {package}", package=package),
                    package=package,
                    version=own,
                )
                raise InputError(problem)


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A Dask client, from one or from an address, with workers that can run verdet."""
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("scheduler", "cluster") from None
    with ExitStack() as cleanup:
        try:
            client = scheduler
            if not isinstance(scheduler, Client):
                client = cleanup.enter_context(Client(scheduler, timeout=_PATIENCE, set_as_default=False))
            client.wait_for_workers(1, timeout=_PATIENCE)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise _unusable(scheduler, str(error).partition("\n")[0]) from None
        _require_same_versions(client)
        yield client


def _assembled(stream: bytes, pieces: list[list[Any]]) -> Any:
    return pickle.loads(stream, buffers=[np.concatenate(own) for own in pieces])


def _sent(work: Callable[[Any], Any], client: Any) -> Any:
    """As the result of tasks, which Dask makes again if a worker is lost, and forgets when the client is gone."""
    buffers: list[pickle.PickleBuffer] = []
    stream = pickle.dumps(work, 5, buffer_callback=buffers.append)
    arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
    pieces = [
        [client.submit(np.asarray, piece, pure=False) for piece in np.array_split(own, 1 + len(own) // _PIECE_BYTES)]
        for own in arrays
    ]
    return client.submit(_assembled, stream, pieces, pure=False)


def _batch(work: Callable[[Any], Any], merge: Callable[[Any, Any], Any], tasks: bytes) -> Any:
    return reduce(merge, map(work, pickle.loads(tasks)))


def _merged(merge: Callable[[Any, Any], Any], one: Any, other: Any) -> Any:
    return merge(copy.deepcopy(one), other)  # Dask may use a result again.


def _patiently(client: Any, attempt: Callable[[float], Any]) -> Any:
    """Dask would wait for ever for a new worker."""
    last_seen = time.monotonic()
    while time.monotonic() - last_seen < _PATIENCE:
        with client.as_current(), suppress(TimeoutError):
            return attempt(_PATIENCE / 10)
        last_seen = time.monotonic() if client.nthreads() else last_seen
    raise _unusable(client.scheduler.address, Text("all its workers are gone."))


def _result(client: Any, future: Any) -> Any:
    """Fetching is given far longer than a look at the workers, since a result can be large."""
    from distributed import wait

    def attempt(seconds: float) -> Any:
        wait([future], seconds)
        return future.result(60 * seconds)

    return _patiently(client, attempt)


def reduce_on_cluster(
    work: Callable[[Any], Any],
    tasks: Sequence[Any],
    merge: Callable[[Any, Any], Any],
    scheduler: Any,
    *,
    are_light: bool,
) -> Any:
    """Light tasks go in batches and are merged on the workers, so one result comes back.

    Dask keeps every task that a result came from. So the results of those that carry data are fetched one by one.
    """
    from distributed import KilledWorker, wait

    with connected(scheduler) as client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        width, shared = sum(client.nthreads().values()) or 1, _sent(work, client)
        count = min(_BATCHES_PER_THREAD * width, len(tasks)) if are_light else len(tasks)
        waiting = (
            client.submit(_batch, shared, merge, pickle.dumps(tasks[at::count]), pure=False) for at in range(count)
        )
        running, held, done = set[Any](), list[Any](), 0
        try:
            while running := running | {*islice(waiting, 2 * width - len(running))}:
                for future in _patiently(client, partial(wait, running, return_when="FIRST_COMPLETED")).done:
                    running.remove(future)
                    held.append(
                        future if are_light and future.status != "error" else copy.deepcopy(_result(client, future))
                    )
                    done += 1
                    # As in a binary counter, so that the merges make a tree and run side by side.
                    while len(held) > (done.bit_count() if are_light and done < count else 1):
                        last, before = held.pop(), held.pop()
                        held.append(
                            client.submit(_merged, merge, before, last, pure=False)
                            if are_light
                            else merge(before, last)
                        )
                    progress.report(Text("Counting blocks"), done / count)
            return _result(client, held[0]) if are_light else held[0]
        except KilledWorker:
            cause = Text("its workers keep dying, perhaps for lack of memory.")
            raise _unusable(client.scheduler.address, cause) from None
        finally:
            # In a notebook, a traceback would keep them, and the vectors, on the cluster.
            with suppress(OSError):
                client.cancel([shared, *running, *(held if are_light else ())])
