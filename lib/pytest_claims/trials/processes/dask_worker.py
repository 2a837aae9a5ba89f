"""What runs on a Dask worker.

Trials run in a child of the worker, one for each pytest run. A run therefore imports the code
afresh, and a trial that crashes or hangs takes no worker with it.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from pytest_claims.trials.draws import Draw
from pytest_claims.trials.processes import launch
from pytest_claims.trials.processes.child import Child, Reply
from pytest_claims.trials.processes.launch import Startup
from pytest_claims.trials.processes.new_process import Job, NewProcesses
from pytest_claims.trials.processes.pickled import PickledExperiments

HOW_TO_START = "Start a cluster with `dask scheduler` and `dask worker --nthreads 1 ADDRESS`."

_ATTEMPTS = 3
_IDLE_SECONDS = 120  # after which the child of a run that never said goodbye is ended

_idle: dict[str, tuple[Child, threading.Timer]] = {}
_new_processes: dict[str, NewProcesses] = {}


class Client(NamedTuple):
    """The pytest run that a task comes from."""

    run_id: str
    path: list[str]  # it serves a worker that shares our disk but was started elsewhere
    hash_seed: str
    may_fork: bool

    @property
    def startup(self) -> Startup:
        return Startup.here(self.hash_seed, self.path)


def run_in_new_process(client: Client, job: Job, modules: list[str]) -> list[Reply]:
    """`modules` are the libraries' that are worth importing beforehand."""
    with _child_of(client):
        processes = NewProcesses(client.startup, client.may_fork)
        processes = _new_processes.setdefault(client.run_id, processes)
        processes.preload(modules)
        return processes.run(job, _is_wanted())


def run_trial(
    client: Client, pickled: PickledExperiments, trial: tuple[str, Draw], scans_folders: bool
) -> list[Reply]:
    wanted = _is_wanted()
    with _child_of(client) as child:
        for _ in range(_ATTEMPTS):
            reply = child.ask(
                pickled, trial, wanted, wants_inventory=True, scans_folders=scans_folders
            )
            if reply.status != "died":
                break
    if reply.status == "abandoned":
        raise RuntimeError("No longer wanted.")  # Dask retries it, should that have changed
    return [reply]


def end_child(run_id: str) -> None:
    if child := _take(run_id):
        child.end()
    if _new_processes.pop(run_id, None) and not _new_processes:
        launch.close_fork_server()


def _is_wanted() -> Callable[[], bool]:
    """Gives a function that says whether anyone still waits for the current task."""
    from distributed import get_worker

    worker: Any = get_worker()
    if worker.state.nthreads > 1:
        raise RuntimeError(f"The worker has {worker.state.nthreads} threads. {HOW_TO_START}")
    task = worker.get_current_task()
    return lambda: getattr(worker.state.tasks.get(task), "state", "cancelled") != "cancelled"


@contextmanager
def _child_of(client: Client) -> Iterator[Child]:
    """The run's child, whose idle time counts from the end of the block."""
    child = _take(client.run_id) or Child(partial(client.startup.interpreter, quiet=False))
    try:
        yield child
    finally:
        timer = threading.Timer(_IDLE_SECONDS, end_child, [client.run_id])
        timer.daemon = True
        _idle[client.run_id] = (child, timer)
        timer.start()


def _take(run_id: str) -> Child | None:
    child, timer = _idle.pop(run_id, (None, None))
    if timer:
        timer.cancel()
    return child
