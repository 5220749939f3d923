"""Running tasks on threads or on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack
from functools import reduce
from itertools import islice
from typing import Any

from threadpoolctl import threadpool_limits

from verdet import progress
from verdet.messages import InputError, Text
from verdet.parallel import Outcome, thread_count
from verdet.streaming.cluster import connected, reduce_on_cluster
from verdet.streaming.source import StreamedSource


def check_scheduler(scheduler: Any) -> None:
    """Fail before the long work."""
    if scheduler is not None:
        with connected(scheduler):
            pass


def run_tasks(work: Callable[[Any], Any], tasks: Sequence[Any], *, threads: bool = True) -> Iterator[Any]:
    """``work(task)`` for each task, in the order in which they finish. Few are in flight at a time."""
    with ExitStack() as cleanup:
        # One kernel on one thread for each tile, so that the scores do not depend on the thread count.
        cleanup.enter_context(threadpool_limits(1, "blas"))
        width = thread_count() if threads else 1
        pool = futures.ThreadPoolExecutor(width)
        cleanup.callback(pool.shutdown, wait=False, cancel_futures=True)
        waiting, running, done = iter(tasks), set[Any](), 0
        while running := running | {pool.submit(work, task) for task in islice(waiting, 2 * width - len(running))}:
            finished, running = futures.wait(running, return_when="FIRST_COMPLETED")
            for future in finished:
                yield future.result()
                done += 1
                progress.report(Text("Counting blocks"), done / len(tasks))


def over_blocks(
    source: StreamedSource,
    work: Callable[[Any], Outcome],
    merge: Callable[[Outcome, Outcome], Outcome],
    empty: Callable[[], Outcome],
) -> Outcome:
    """``work`` for each of the source's tasks, merged in any order. ``merge`` may change its first argument.

    If a device runs out of memory, all is done again in smaller blocks.
    """
    while True:
        try:
            with source.reader.library.working():
                tasks = source.tasks()
                if source.scheduler is None or not tasks:
                    return reduce(merge, run_tasks(work, tasks, threads=source.uses_threads), empty())
                found = reduce_on_cluster(work, tasks, merge, source.scheduler, are_light=source.has_light_tasks)
                return merge(empty(), found)
        except InputError as error:
            if error.code != "device-memory" or not source.shrink_blocks():
                raise
