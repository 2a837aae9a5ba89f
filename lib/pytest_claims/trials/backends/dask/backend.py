"""Running trials on a Dask cluster.

Each trial is one task for Dask, which any worker may take. The worker passes it on to a child, a
new interpreter that it keeps for the experiment under a random name. The repeat runs on the cluster
too, since the experiment may need hardware that this machine lacks.

A worker has its own code and its own environment variables. So every reply is checked for signs
that the trial would have gone differently here.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from pytest_claims import environment
from pytest_claims.errors import ClaimError
from pytest_claims.settings import Settings
from pytest_claims.trials.backends.children.child import with_rebuilt_error
from pytest_claims.trials.backends.dask.connection import Connection
from pytest_claims.trials.backends.dask.worker import WorkerAnswer, run_trial
from pytest_claims.trials.backends.interface import (
    CannotLoad,
    Process,
    Reply,
    Request,
    Unavailable,
    reply_may_be_ready,
)
from pytest_claims.trials.backends.new_interpreter import NewInterpreter
from pytest_claims.trials.backends.new_interpreter.inventory import Inventory, refuse_other_code
from pytest_claims.trials.cache.keys import KeyedExperiment, KeyMaker
from pytest_claims.trials.reimport.baseline import Baseline
from pytest_claims.trials.watching.environ import variable_digest


class Dask(NewInterpreter):
    """Runs an experiment's trials in new interpreters on the workers of a Dask cluster."""

    is_remote = True

    def __init__(
        self,
        cluster: Connection,
        warn: Callable[[str], None],
        keyed: KeyedExperiment,
        settings: Settings,
        keys: KeyMaker,
        test_patterns: list[str],
        baseline: Baseline,
    ) -> None:
        """`warn` adds a warning to the run. The later parameters are those of `NewInterpreter`."""
        super().__init__(keyed, settings, keys, test_patterns, baseline)
        self.cluster = cluster
        self._warn = warn
        self._sample_child_name = _new_child_name()  # Each worker has one child for the sample.
        # An inventory lists the code that a worker has loaded. These have been found to match ours.
        self._matching_inventories: list[Inventory] = []

    def start(self) -> Process:
        """Return a process whose trials go to whichever worker is free.

        Raise `Unavailable` if the set-up has changed an environment variable, the working directory
        or a library's setting. A worker runs trials in its own environment and folder, so it would
        miss the first two. All three kinds are treated alike: a backend on this machine takes over.
        """
        changed_settings = self.keyed.changed_settings
        if changed_settings:
            raise Unavailable(f"it runs with {', '.join(changed_settings)} changed")
        return _RemoteProcess(self, self._sample_child_name)

    def start_fresh(self) -> Process:
        """Return a process for a repeat: its trials all go to one new child, on one worker."""
        return _PinnedProcess(self, _new_child_name())

    def capacity(self) -> int:
        """Return the number of workers, or 1 while there are none."""
        return max(self.cluster.count_workers(), 1)

    def close(self) -> None:
        """End the child that each worker has kept for the sample."""
        self.cluster.end_children(self._sample_child_name)

    def vet_reply(self, reply: Reply) -> Reply:
        """Make sure that a worker's reply is what this machine would have got, and return it.

        Raise `ClaimError` if the worker has other code, and `Unavailable` if the trial has read an
        environment variable that differs there. A result from another kind of CPU is returned with
        a warning, and is marked so that no later run reuses it.
        """
        self._refuse_if_worker_cannot_load(reply)
        # The inventory tells the worker's code and CPU. A child that has died sends none, and
        # neither does one that runs a revision.
        inventory = reply.inventory
        if inventory:
            self._refuse_code_unlike_ours(inventory)
        _require_same_variables(reply.accesses.variables)
        if inventory and inventory.cpu != environment.cpu():
            self._warn_of_other_cpu()
            return replace(reply, may_keep=False)
        return reply

    def _warn_of_other_cpu(self) -> None:
        self._warn(
            "A Dask worker has another CPU than this machine. Its values can differ in "
            "their last digits, and were not kept for --claims-reuse."
        )

    def _refuse_if_worker_cannot_load(self, reply: Reply) -> None:
        """Refuse a worker that has failed to import or to unpickle the experiment."""
        if isinstance(reply.error, CannotLoad):
            raise ClaimError(
                f"A Dask worker can't load {self.keyed.experiment.text}: {reply.error}. Install "
                "the project and its libraries on every worker."
            )

    def _refuse_code_unlike_ours(self, inventory: Inventory) -> None:
        """Refuse a worker whose libraries or source files differ from this machine's.

        Most replies carry the same inventory, so one that has matched is not compared again.
        """
        if inventory not in self._matching_inventories:
            refuse_other_code(inventory)
            self._matching_inventories.append(inventory)


def _new_child_name() -> str:
    return os.urandom(8).hex()


def _require_same_variables(read_on_worker: Mapping[str, str | None]) -> None:
    """Raise `Unavailable` if an environment variable that a trial has read is not the same here.

    `read_on_worker` has a digest of each variable's text on the worker, or None if it is not set
    there. A variable such as CUDA_VISIBLE_DEVICES may differ, since each worker may have its own
    GPU. But if it is set here, even that variable must be set on the worker.
    """
    for name, workers_digest in read_on_worker.items():
        is_set_only_here = workers_digest is None and name in os.environ
        if is_set_only_here:
            raise Unavailable(f"it reads ${name}, which is set only here")
        our_digest = variable_digest(name)
        selects_a_gpu = name.endswith("_VISIBLE_DEVICES")
        if workers_digest != our_digest and not selects_a_gpu:
            raise Unavailable(f"it reads ${name}, which differs on a Dask worker")


class _RemoteProcess:
    """A `Process` that sends each of its trials to whichever worker is free.

    A worker runs the trial in the child that it keeps under the name `child_name`.
    """

    def __init__(self, backend: Dask, child_name: str) -> None:
        self._backend = backend
        self._cluster = backend.cluster
        self._instructions = backend.instructions
        self._child_name = child_name
        self._preferred_worker: str | None = None  # its address, which `_PinnedProcess` sets
        self._request: Request | None = None  # the latest one
        self._future: Any = None  # Dask's, while a trial is running

    def submit(self, request: Request) -> None:
        """Send a trial to the cluster, and have its end wake the loop that polls."""
        self._request = request
        self._future = self._cluster.submit(
            run_trial,
            self._child_name,
            self._instructions,
            self._backend.with_pickled_example(request),
            preferred_worker=self._preferred_worker,
        )
        self._future.add_done_callback(lambda _: reply_may_be_ready.set())

    def poll(self) -> Reply | None:
        """Return the trial's reply once there is one. Its output arrives only with the reply.

        Send the trial again if a restart of the cluster has cancelled it. Raise `ClaimError` if the
        cluster is lost.
        """
        if self._future is None:
            return None
        self._cluster.refuse_if_lost()
        if not self._future.done():
            return None
        return self._collect_finished_task()

    def _collect_finished_task(self) -> Reply | None:
        """Return the reply from Dask's finished task, or None if the trial has to be sent again."""
        answer = self._cluster.result_or_exception(self._future)
        self._future = None
        was_cancelled_by_restart = answer is None
        if was_cancelled_by_restart:
            assert self._request is not None
            self.submit(self._request)
            return None
        if isinstance(answer, BaseException):  # Dask's task has failed, so no child has answered.
            return Reply(error=answer)
        return self._reply_from(answer)

    def _reply_from(self, answer: WorkerAnswer) -> Reply:
        """Show a finished trial's output, and return its reply.

        If `Dask.vet_reply` rejects the reply, return one with that error instead.
        """
        for message in answer.messages:
            message.deliver()
        try:
            # A trial's exception travels as a description, which is made an exception again here.
            reply = with_rebuilt_error(answer.reply)
            return self._backend.vet_reply(reply)
        except (ClaimError, Unavailable) as error:
            return Reply(error=error)

    def end(self) -> None:
        """Cancel any trial that is running. The workers' children stay until the backend closes."""
        future = self._future
        self._future = None
        if future:
            future.release()  # Dask cancels a task that nobody holds a future for.


class _PinnedProcess(_RemoteProcess):
    """A `_RemoteProcess` whose trials all run in one child of its own, as a repeat's must."""

    def _reply_from(self, answer: WorkerAnswer) -> Reply:
        """Return the answer's reply, and send later trials to its worker, which has the child."""
        self._preferred_worker = answer.worker_address
        return super()._reply_from(answer)

    def end(self) -> None:
        """Cancel any trial that is running, and end the child."""
        super().end()
        self._cluster.end_children(self._child_name)
