"""What running tasks on Dask needs beyond running them on threads."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any
from uuid import uuid4

from distributed import WorkerPlugin, get_worker, wait


class _Work(WorkerPlugin):  # type: ignore[misc]
    def __init__(self, work: Callable[[Any], Any]) -> None:
        self.work = work


def _run(name: str, task: Any) -> Any:
    return get_worker().plugins[name].work(task)


def on_every_worker(work: Callable[[Any], Any], client: Any, cleanup: ExitStack) -> Callable[[Any], Any]:
    """A light stand-in for ``work``. Dask drops spare copies of scattered data, but keeps a plugin on each worker."""
    name = f"verdet-{uuid4()}"
    client.register_plugin(_Work(work), name)
    cleanup.callback(client.unregister_worker_plugin, name)
    return partial(_run, name)


def wait_on(client: Any, running: set[Any], return_when: str) -> Any:
    """Not through ``Client.get_executor``, whose futures can fail when a worker is lost."""
    with client.as_current():
        return wait(running, return_when=return_when)
