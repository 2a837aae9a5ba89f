"""Trials on a Dask cluster. The repeat runs there too, since the experiment may not run here."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pytest_claims import environment
from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends.child import with_rebuilt_error
from pytest_claims.trials.backends.dask_connection import Connection
from pytest_claims.trials.backends.dask_worker import run_trial
from pytest_claims.trials.backends.interface import (
    CannotLoad,
    Process,
    Reply,
    Request,
    Unavailable,
    news,
)
from pytest_claims.trials.backends.inventory import Inventory, refuse_other_code
from pytest_claims.trials.backends.spawn import Spawn
from pytest_claims.trials.watching.environ import variable_state


class Dask(Spawn):
    """Each worker starts one child for the experiment, and any of them may get the next trial."""

    is_remote = True

    def __init__(self, cluster: Connection, warn: Callable[[str], None], *arguments: Any) -> None:
        """`arguments` are those of `Spawn`."""
        super().__init__(*arguments)
        self.cluster, self._warn = cluster, warn
        self._name = os.urandom(8).hex()
        self._accepted: list[Inventory] = []

    def start(self) -> Process:
        if self.keyed.changed_settings:
            raise Unavailable(f"it runs with {', '.join(self.keyed.changed_settings)} changed")
        return _RemoteProcess(self, self._name, is_own=False)

    def start_fresh(self) -> Process:
        return _RemoteProcess(self, os.urandom(8).hex(), is_own=True)

    def capacity(self) -> int:
        return max(self.cluster.workers(), 1)

    def close(self) -> None:
        self.cluster.end_children([self._name])

    def checked(self, reply: Reply) -> Reply:
        """Raises if the worker has other code, or lacks something that the experiment reads."""
        call = self.keyed.experiment.text
        if isinstance(reply.error, CannotLoad):
            raise ClaimError(
                f"A Dask worker can't load {call}: {reply.error}. Install the project and its "
                "libraries on every worker."
            )
        if reply.inventory and reply.inventory not in self._accepted:
            refuse_other_code(reply.inventory)
            self._accepted.append(reply.inventory)
        for name, theirs in reply.accesses.variables.items():
            if theirs is None and name in os.environ:
                raise Unavailable(f"it reads ${name}, which is set only here")
            if theirs != variable_state(name) and not name.endswith("_VISIBLE_DEVICES"):
                raise Unavailable(f"it reads ${name}, which differs on a Dask worker")
        if reply.inventory and reply.inventory.cpu != environment.cpu():
            self._warn(
                "A Dask worker has another CPU than this machine. Its values can differ in "
                "their last digits, and were not kept for --claims-reuse."
            )
            return replace(reply, may_keep=False)
        return reply


class _RemoteProcess:
    """The workers' children of one name. One that `is_own` stays on the worker where it began."""

    def __init__(self, backend: Dask, name: str, is_own: bool) -> None:
        self._backend, self._name, self._is_own = backend, name, is_own
        self._cluster, self._setup = backend.cluster, backend.setup
        self._worker: str | None = None
        self._future: Any = None

    def submit(self, request: Request) -> None:
        self._request, sent = request, self._backend.with_pickled_example(request)
        arguments = self._name, self._setup, sent
        self._future = self._cluster.submit(run_trial, *arguments, worker=self._worker)
        self._future.add_done_callback(lambda _: news.set())

    def poll(self) -> Reply | None:
        if self._future is None:
            return None
        self._cluster.workers()  # raises once the cluster is lost
        if not self._future.done():
            return None
        outcome, self._future = self._cluster.outcome(self._future), None
        if outcome is None:  # the cluster was restarted
            self.submit(self._request)
            return None
        if isinstance(outcome, BaseException):
            return Reply(error=outcome)
        worker, messages, reply = outcome
        self._worker = worker if self._is_own else None
        for message in messages:
            message.deliver()
        try:
            return self._backend.checked(with_rebuilt_error(reply))
        except (ClaimError, Unavailable) as error:
            return Reply(error=error)

    def end(self) -> None:
        future, self._future = self._future, None
        if future:
            future.release()
        if self._is_own:
            self._cluster.end_children([self._name])
