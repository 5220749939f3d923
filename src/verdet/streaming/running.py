"""Running tasks on threads or on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import Any

from threadpoolctl import threadpool_limits

from verdet import progress
from verdet.messages import InputError, Text
from verdet.options.values import flag
from verdet.parallel import thread_count
from verdet.streaming.cluster import on_every_worker, wait_on

_CONNECT_SECONDS = 10


def missing_extra(keyword: str, extra: str) -> InputError:
    return InputError(
        Text(
            "{option} needs verdet's {extra:q} extra. Install it again as {spec:q}.",
            option=flag(keyword),
            extra=extra,
            spec=f".[{extra}]",
        )
    )


def _connect(scheduler: Any, cleanup: ExitStack) -> Any:
    """A Dask client, from one or from an address."""
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("scheduler", "cluster") from None
    try:
        client = (
            scheduler
            if isinstance(scheduler, Client)
            else cleanup.enter_context(Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False))
        )
        client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            Text("Cannot use the Dask scheduler {address:q}: {cause}", address=scheduler, cause=cause)
        ) from None
    return client


def check_scheduler(scheduler: Any) -> None:
    """Fail before the long work."""
    if scheduler is not None:
        with ExitStack() as cleanup:
            _connect(scheduler, cleanup)


def run_tasks(
    work: Callable[[Any], Any],
    tasks: Sequence[Any],
    scheduler: Any = None,
    *,
    threads: bool = True,
) -> Iterator[Any]:
    """``work(task)`` for each task, in the order in which they finish. Few are in flight at a time."""
    with ExitStack() as cleanup:
        submit: Any
        wait: Any
        if scheduler is None:
            # One kernel on one thread for each tile, so that the scores do not depend on the thread count.
            cleanup.enter_context(threadpool_limits(1, "blas"))
            width = thread_count() if threads else 1
            pool = futures.ThreadPoolExecutor(width)
            cleanup.callback(pool.shutdown, wait=False, cancel_futures=True)
            submit, wait = pool.submit, futures.wait
        else:
            client = _connect(scheduler, cleanup)
            work = on_every_worker(work, client, cleanup)
            submit, wait = partial(client.submit, pure=False), partial(wait_on, client)
            width = sum(client.nthreads().values())
        waiting, running, done = iter(tasks), set[Any](), 0
        while running := running | {submit(work, task) for task in islice(waiting, 2 * width - len(running))}:
            finished, running = wait(running, return_when="FIRST_COMPLETED")
            for future in finished:
                yield future.result()
                done += 1
                progress.report(Text("Counting blocks"), done / len(tasks))
