"""The functions that run on a Dask worker.

Trials run in children of the worker, one for each experiment of a check. A check therefore imports
the code afresh, and a trial that crashes or hangs takes no worker with it. Between two trials a
child is kept here, under a name that the claim's process has chosen.
"""

import threading
from dataclasses import dataclass
from typing import Any, NamedTuple

from pytest_claims.trials.backends.children.child import Child
from pytest_claims.trials.backends.children.relay import Message
from pytest_claims.trials.backends.interface import Reply, Request, reply_may_be_ready
from pytest_claims.trials.backends.new_interpreter.instructions import Instructions

HOW_TO_START = "Start a cluster with `dask scheduler` and `dask worker --nthreads 1 ADDRESS`."

# A run that is killed can't end its children, so a child is ended after this long without a trial.
# It is a judgement: a shorter time frees memory sooner, and makes a slow run import again.
_MAX_IDLE_SECONDS = 120

# How often the worker looks whether the trial that it is running has been cancelled.
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class WorkerAnswer:
    """What a worker sends back for one trial."""

    worker_address: str
    messages: list[Message]  # the trial's prints, logs and warnings
    reply: Reply


class _IdleChild(NamedTuple):
    """A child that is waiting for its next trial, with the timer that ends it if none comes."""

    child: Child
    timer: threading.Timer


_idle_children: dict[str, _IdleChild] = {}  # by name


def run_trial(child_name: str, instructions: Instructions, request: Request) -> WorkerAnswer:
    """Run one trial in this worker's child called `child_name`, and return what to send back.

    If there is no such child yet, one is started with the `instructions`. Afterwards the child
    waits for its next trial. If the trial has failed, the child is ended instead, since it may be
    in no state to run another.

    Raise `RuntimeError` if Dask cancels the trial, or if the worker has several threads and so
    would run several trials at once.
    """
    from distributed import get_worker

    worker: Any = get_worker()
    if worker.state.nthreads > 1:
        raise RuntimeError(f"The worker has {worker.state.nthreads} threads. {HOW_TO_START}")
    dask_task_id = worker.get_current_task()  # Dask's name for this very call
    child = _take_idle_child(child_name) or instructions.start_interpreter()
    child.submit(request)

    reply, messages = _wait_for_reply(child, worker, dask_task_id)
    has_failed = reply.result is None
    if has_failed:
        child.end()
    else:
        _keep_idle(child_name, child)
    return WorkerAnswer(worker.address, messages, reply)


def _wait_for_reply(child: Child, worker: Any, dask_task_id: object) -> tuple[Reply, list[Message]]:
    """Wait for the child's trial to end, and return its reply and its output.

    Dask can't interrupt a call that it has cancelled. So this keeps looking whether the call
    `dask_task_id` is cancelled, and then ends the child and raises `RuntimeError`.
    """
    messages: list[Message] = []
    while True:
        reply = child.receive(on_message=messages.append)
        if reply is not None:
            return reply, messages
        if _is_cancelled(worker, dask_task_id):
            child.end()
            raise RuntimeError("The trial was cancelled, since no check needs it any more.")
        reply_may_be_ready.wait(_POLL_SECONDS)  # `Child` sets this whenever something arrives.
        reply_may_be_ready.clear()


def _is_cancelled(worker: Any, dask_task_id: object) -> bool:
    """Say whether Dask has cancelled, or even forgotten, one of this worker's tasks."""
    task = worker.state.tasks.get(dask_task_id)
    return task is None or task.state == "cancelled"


def end_child(child_name: str) -> None:
    """End this worker's idle child of that name, if it has one, without waiting for it."""
    child = _take_idle_child(child_name)
    if child:
        # `child.end` waits a moment for the process to go. A thread spares the caller that wait.
        threading.Thread(target=child.end, daemon=True).start()


def _keep_idle(child_name: str, child: Child) -> None:
    """Keep a child for its next trial, and have it ended if that does not come in time."""
    timer = threading.Timer(_MAX_IDLE_SECONDS, end_child, args=[child_name])
    timer.daemon = True
    _idle_children[child_name] = _IdleChild(child, timer)
    timer.start()


def _take_idle_child(child_name: str) -> Child | None:
    """Remove the child of that name from the idle ones, stop its timer, and return it, or None."""
    idle = _idle_children.pop(child_name, None)
    if idle is None:
        return None
    idle.timer.cancel()
    return idle.child
