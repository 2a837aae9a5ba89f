"""Computing trials on a Dask cluster."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.settings import Settings
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.identity.project import Uncertain, is_project_file
from pytest_claims.trials.processes.child import Reply
from pytest_claims.trials.processes.dask_connection import Connection, Inspector
from pytest_claims.trials.processes.dask_worker import run_trial
from pytest_claims.trials.processes.parcel import Packer
from pytest_claims.trials.results import Result
from pytest_claims.trials.runner import LocalRunner, Stream
from pytest_claims.trials.store import Store


class DaskRunner:
    """Keeps as many trials in flight as the cluster has workers, in the order of their seeds."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        packer: Packer,
        local: LocalRunner,
        warn: Callable[[str], None],
        on_computed: Callable[[], None],
    ) -> None:
        assert settings.dask
        self._run_id = settings.run_id
        self._connection = Connection(settings.dask)
        self._inspector = Inspector()
        self._store, self._packer, self._local = store, packer, local
        self._warn, self._on_computed = warn, on_computed
        self._path = [entry for entry in sys.path if entry and is_project_file(entry)]
        # The state of the stream that is open: parcels by key; the rest by trial.
        self._parcels: dict[str, bytes] = {}
        self._flying: dict[str, tuple[Task, Any]] = {}
        self._landed: dict[str, Result | Reply] = {}

    def results(self, tasks: list[Task], seeds: Sequence[int]) -> Stream:
        __tracebackhide__ = True
        for task in tasks:
            try:
                self._parcels[task.key] = self._packer.pack(task)
            except Uncertain as reason:
                self._keep_here(task, str(reason))
        upcoming = ((p, task, seed) for p, seed in enumerate(seeds) for task in tasks)
        try:
            for seed in seeds:
                results = []
                for task in tasks:
                    results.append(self._obtain(task, seed, upcoming))
                yield results
        finally:
            with suppress(ClaimError):
                self._collect()
            for _, future in self._flying.values():
                future.release()
            self._parcels, self._flying, self._landed = {}, {}, {}

    def close(self) -> None:
        self._connection.close()

    def _keep_here(self, task: Task, reason: str) -> None:
        self._parcels.pop(task.key, None)
        if not task.experiment.local:
            self._warn(f"{task.experiment.text} ran here and not on the cluster, because {reason}.")

    def _obtain(self, task: Task, seed: int, upcoming: Iterator[tuple[int, Task, int]]) -> Result:
        __tracebackhide__ = True
        name = task.trial(seed)
        while task.key in self._parcels:
            self._collect()
            if name not in self._landed and name not in self._flying:
                if task.shared and (stored := self._store.load(name)):
                    return stored
                self._submit(0, task, seed)
            match self._landed.get(name):
                case Result() as result:
                    return result
                case Reply(status="differs", text=place):
                    self._keep_here(task, f"{place} has been changed since it was imported")
                case Reply() as reply:
                    raise ClaimError(_explain(reply, task, seed))
                case None:
                    self._fill(upcoming)
                    time.sleep(0.002)
        return self._local.obtain([task], seed)[0]

    def _fill(self, upcoming: Iterator[tuple[int, Task, int]]) -> None:
        while len(self._flying) < self._connection.workers() and (ahead := next(upcoming, None)):
            position, task, seed = ahead
            name = task.trial(seed)
            known = name in self._flying or name in self._landed or self._store.has(name)
            if task.key in self._parcels and not known:
                self._submit(position, task, seed)

    def _submit(self, position: int, task: Task, seed: int) -> None:
        # Dask trusts a key blindly, so the run's id is in it. Within a run, xdist workers that
        # want the same trial arrive at the same key, and the scheduler computes it once.
        key = f"trial-{self._run_id}-{task.trial(seed)}"
        arguments = (self._run_id, self._path, task.key, self._parcels[task.key], seed)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            future = self._connection.submit(run_trial, arguments, key, priority=-position)
        self._flying[task.trial(seed)] = (task, future)

    def _collect(self) -> None:
        """Store every trial that has finished, needed yet or not."""
        for name, (task, future) in list(self._flying.items()):
            if not future.done():
                continue
            reply = self._connection.reply(future)
            same_cpu = self._inspector.inspect(reply.inventory)
            del self._flying[name]
            if reply.status != "done":
                self._landed[name] = reply
                continue
            self._landed[name] = result = reply.result(self._run_id)
            self._on_computed()
            if not same_cpu:
                self._warn(
                    "A Dask worker has another CPU than this machine. Its values can differ in "
                    "their last digits, and were not kept for --claims-reuse."
                )
            if task.shared:
                self._store.save(name, result, keep=same_cpu)


def _explain(reply: Reply, task: Task, seed: int) -> str:
    call = task.experiment.text
    if reply.status == "unloadable":
        return (
            f"A Dask worker can't load {call}: {reply.text}. Install the project and its "
            "libraries on every worker."
        )
    if reply.status == "raised":
        return f"On seed {seed}, {call} failed on a Dask worker:\n{reply.text.rstrip()}"
    return f"On seed {seed}, {call} ended its process on every attempt ({reply.text})."
