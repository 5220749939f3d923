"""What running tasks on Dask needs beyond running them on threads. Dask is optional, so it is imported late."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any
from uuid import uuid4


def _run(name: str, task: Any) -> Any:
    from distributed import get_worker

    return get_worker().plugins[name].work(task)


def on_every_worker(work: Callable[[Any], Any], client: Any, cleanup: ExitStack) -> Callable[[Any], Any]:
    """A light stand-in for ``work``. Dask drops spare copies of scattered data, but keeps a plugin on each worker."""
    from distributed import WorkerPlugin

    name, plugin = f"verdet-{uuid4()}", WorkerPlugin()
    plugin.work = work
    client.register_plugin(plugin, name)
    cleanup.callback(client.unregister_worker_plugin, name)
    return partial(_run, name)


def wait_on(client: Any, running: set[Any], return_when: str) -> Any:
    """Not through ``Client.get_executor``, whose futures can fail when a worker is lost."""
    from distributed import wait

    with client.as_current():
        return wait(running, return_when=return_when)
