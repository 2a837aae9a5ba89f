"""What runs on a Dask worker.

Trials run in a child of the worker, one for each pytest run. A run therefore imports the code
afresh, and a trial that crashes or hangs takes no worker with it.
"""

import sys
import threading
from typing import Any

from pytest_claims.trials.processes.child import Child, Reply, run_afresh

HOW_TO_START = "Start a cluster with `dask scheduler` and `dask worker --nthreads 1 ADDRESS`."

_ATTEMPTS = 3
_IDLE_SECONDS = 120  # after which the child of a run that never said goodbye is ended

_idle: dict[str, tuple[Child, threading.Timer]] = {}


def run_in_new_child(
    path: list[str], hash_seed: str, parcels: dict[str, bytes], calls: list[tuple[str, int]]
) -> list[Reply]:
    return run_afresh([*sys.path, *path], hash_seed, parcels, calls)


def run_trial(
    run_id: str, path: list[str], hash_seed: str, key: str, parcel: bytes, seed: int, look: bool
) -> list[Reply]:
    from distributed import get_worker

    worker: Any = get_worker()
    if worker.state.nthreads > 1:
        raise RuntimeError(f"The worker has {worker.state.nthreads} threads. {HOW_TO_START}")
    task = worker.get_current_task()

    def wanted() -> bool:
        return getattr(worker.state.tasks.get(task), "state", "cancelled") != "cancelled"

    # Our folders come last: they serve a worker that shares our disk but was started elsewhere.
    child = _take(run_id) or Child([*sys.path, *path], hash_seed, quiet=False)
    try:
        for _ in range(_ATTEMPTS):
            reply = child.ask(key, parcel, seed, wanted, inventory=True, look=look)
            if reply.status != "died":
                break
    finally:
        timer = threading.Timer(_IDLE_SECONDS, end_child, [run_id])
        timer.daemon = True
        _idle[run_id] = (child, timer)
        timer.start()
    if reply.status == "abandoned":
        raise RuntimeError("No longer wanted.")  # Dask retries it, should that have changed
    return [reply]


def end_child(run_id: str) -> None:
    if child := _take(run_id):
        child.end()


def _take(run_id: str) -> Child | None:
    child, timer = _idle.pop(run_id, (None, None))
    if timer:
        timer.cancel()
    return child
