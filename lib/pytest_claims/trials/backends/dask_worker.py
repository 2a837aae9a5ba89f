"""What runs on a Dask worker.

Trials run in children of the worker, one for each experiment of a check. A check therefore imports
the code afresh, and a trial that crashes or hangs takes no worker with it.
"""

import threading
from typing import Any

from pytest_claims.trials.backends.child import Child
from pytest_claims.trials.backends.interface import Reply, Request, news
from pytest_claims.trials.backends.relay import Message
from pytest_claims.trials.backends.spawn import InterpreterSetup

HOW_TO_START = "Start a cluster with `dask scheduler` and `dask worker --nthreads 1 ADDRESS`."

_IDLE_SECONDS = 120  # after which the child of a run that never said goodbye is ended

_idle: dict[str, tuple[Child, threading.Timer]] = {}


def run_trial(
    name: str, setup: InterpreterSetup, request: Request
) -> tuple[str, list[Message], Reply]:
    """In this worker's child of that name. Gives the worker's address, the output and the reply."""
    from distributed import get_worker

    worker: Any = get_worker()
    if worker.state.nthreads > 1:
        raise RuntimeError(f"The worker has {worker.state.nthreads} threads. {HOW_TO_START}")
    task, child, messages = worker.get_current_task(), _take(name) or setup.start(), list[Message]()
    child.submit(request)
    while (reply := child.receive(messages.append)) is None:
        if getattr(worker.state.tasks.get(task), "state", "cancelled") == "cancelled":
            child.end()
            raise RuntimeError("No longer wanted.")  # Dask retries it, should that have changed
        news.wait(0.05)
        news.clear()
    if reply.result is None:
        child.end()
    else:
        (timer := threading.Timer(_IDLE_SECONDS, end_children, [[name]])).daemon = True
        _idle[name] = child, timer
        timer.start()
    return worker.address, messages, reply


def end_children(names: list[str]) -> None:
    for child in filter(None, map(_take, names)):
        threading.Thread(target=child.end, daemon=True).start()


def _take(name: str) -> Child | None:
    child, timer = _idle.pop(name, (None, None))
    if timer:
        timer.cancel()
    return child
