"""Computing trials on a Dask cluster."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import tee
from typing import Any, NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.trials.draws import Draw
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.identity.project import is_project_file
from pytest_claims.trials.processes.child import Reply
from pytest_claims.trials.processes.dask_connection import Connection, Inspector
from pytest_claims.trials.processes.dask_worker import Client, run_in_new_process, run_trial
from pytest_claims.trials.processes.launch import loaded_modules
from pytest_claims.trials.processes.new_process import Job
from pytest_claims.trials.processes.packer import CannotSend
from pytest_claims.trials.processes.pickled import PickledExperiments
from pytest_claims.trials.results import Result
from pytest_claims.trials.runner import (
    Runner,
    RunnerContext,
    Stream,
    Upcoming,
    most_ahead,
    upcoming,
)
from pytest_claims.trials.watch.accesses import Accesses
from pytest_claims.trials.watch.reads import variable_state
from pytest_claims.trials.watch.trial import TrialWatcher
from pytest_claims.trials.write_locks import WritePattern

_MOVE_IT = (
    "\nA test file can't be imported on a Dask worker. Move what the experiment pickles or gives "
    "to multiprocessing out of the test file, into a module of your project."
)


class _PendingTrial(NamedTuple):
    """A trial that has been sent to the cluster."""

    task: Task
    draw: Draw
    pattern: WritePattern
    future: Any


class DaskRunner(Runner):
    """Keeps as many trials in flight as the cluster has workers, in the order of their seeds.

    A trial that has to take its turn, and any repeat, is sent singly and waited for.
    """

    has_helpers = True

    def __init__(self, context: RunnerContext) -> None:
        super().__init__(context)
        assert self._settings.dask
        self._connection = Connection(self._settings.dask)
        self._inspector = Inspector()
        path = [entry for entry in sys.path if entry and is_project_file(entry)]
        self._client = Client(self._settings.run_id, path, self._hash_seed, self._settings.fork)
        self._same_cpu = True
        # Of the latest check: the pickles by key, and the rest by trial.
        self._pickled: dict[str, PickledExperiments] = {}
        self._pending: dict[str, _PendingTrial] = {}
        self._finished: dict[str, Reply] = {}
        self._upcoming: Iterator[Upcoming] = iter(())
        self._held_back: Upcoming | None = None
        self._reached, self._most_ahead = 0, 0.0

    def results(
        self, tasks: list[Task], seeds: Iterable[int], announce: Callable[[int, int], None]
    ) -> Stream:
        __tracebackhide__ = True
        self._pickled, self._held_back, self._reached = {}, None, 0
        for task in tasks:
            try:
                if task.local_reason:
                    raise CannotSend(task.local_reason)
                self._pickled[task.key] = self._context.packer.for_a_cluster([task])
            except CannotSend as reason:
                self._keep_here(task, str(reason))
        seeds, ahead = tee(seeds)
        self._upcoming = upcoming(tasks, ahead)
        self._most_ahead = most_ahead(tasks)
        try:
            with closing(super().results(tasks, seeds, announce)) as stream:
                for seed, results in stream:
                    self._reached += 1
                    for task in tasks:
                        self._finished.pop(task.trial(task.draws[seed]), None)
                    yield seed, results
        finally:
            with suppress(ClaimError):
                self._collect()
            for pending in self._pending.values():
                pending.future.release()
            self._pending, self._finished, self._upcoming, self._held_back = {}, {}, iter(()), None

    def close(self) -> None:
        self._connection.close()
        super().close()

    def _obtain(self, task: Task, draw: Draw) -> Result | None:
        __tracebackhide__ = True
        name = task.trial(draw)
        if name in self._pending:
            return None
        if task.key in self._pickled and (reply := self._finished.get(name)):
            return _result(reply, task, draw)
        if task.key not in self._pickled or not self._locks.pattern(task.key).allows_parallel:
            return super()._obtain(task, draw)
        if stored := self._store.load(name):
            return stored
        self._launch(0, task, draw)
        return None

    def _run(self, task: Task, draw: Draw, watcher: TrialWatcher) -> Result:
        __tracebackhide__ = True
        if task.key in self._pickled:
            self._count_call(draw)
            (reply,) = self._ask(run_trial, self._arguments(task, draw, bool(watcher.names)))
            reply = self._accept(task, draw, reply)
            if task.key in self._pickled:
                watcher.accesses = reply.accesses
                return _result(reply, task, draw)
        return super()._run(task, draw, watcher)

    def _warm_up(self) -> None:
        if not self._is_on_the_cluster:
            super()._warm_up()

    def _pack_for_repeats(self) -> PickledExperiments:
        if self._is_on_the_cluster:
            return self._context.packer.for_a_cluster(self._tasks)
        return super()._pack_for_repeats()

    def _run_job(self, job: Job) -> list[Reply]:
        if job.pickled.surroundings:
            return super()._run_job(job)
        modules = loaded_modules(job.pickled.packages)
        return self._ask(run_in_new_process, (self._client, job, modules))

    @property
    def _is_on_the_cluster(self) -> bool:
        return all(task.key in self._pickled for task in self._tasks)

    def _save(
        self, task: Task, draw: Draw, result: Result, accesses: Accesses, keep: bool = True
    ) -> None:
        super()._save(task, draw, result, accesses, keep and self._same_cpu)

    def wait(self) -> None:
        self._collect()
        while len(self._pending) < self._connection.workers():
            if (ahead := self._held_back or next(self._upcoming, None)) is None:
                break
            position, task, draw = self._held_back = ahead
            if position > self._reached + self._most_ahead:
                break
            name = task.trial(draw)
            known = position < self._reached or name in self._pending or name in self._finished
            wanted = task.key in self._pickled and not known and not self._store.load(name)
            if wanted and not self._launch(position, task, draw):
                break
            self._held_back = None
        time.sleep(0.002)

    def _launch(self, position: int, task: Task, draw: Draw) -> bool:
        pattern = self._locks.pattern(task.key)
        beside = any(
            f.draw.seed == draw.seed and f.pattern is WritePattern.BY_SEED
            for f in self._pending.values()
        )
        if not pattern.allows_parallel or (pattern is WritePattern.BY_SEED and beside):
            return False
        # Dask trusts a key blindly, so the run's id is in it. Within a run, xdist workers that
        # want the same trial arrive at the same key, and the scheduler computes it once.
        key = f"trial-{self._settings.run_id}-{task.trial(draw)}"
        arguments = self._arguments(task, draw, scans_folders=False)
        self._count_call(draw, key)
        future = self._connection.submit(run_trial, arguments, key, priority=-position)
        self._pending[task.trial(draw)] = _PendingTrial(task, draw, pattern, future)
        return True

    def _collect(self) -> None:
        """Store every trial that has finished, needed yet or not."""
        for name, (task, draw, pattern, future) in list(self._pending.items()):
            if future.done():
                del self._pending[name]
                for reply in self._connection.replies(future) or ():
                    reply = self._accept(task, draw, reply)
                    self.computed += 1
                    stands = self._locks.learn(task.key, pattern, draw.seed, reply.accesses)
                    if stands and task.key in self._pickled:
                        self._finished[name] = reply
                        if reply.result:
                            self._save(task, draw, reply.result, reply.accesses)

    def _ask(self, fn: Callable[..., list[Reply]], arguments: tuple[Any, ...]) -> list[Reply]:
        while True:
            future = self._connection.submit(fn, arguments, f"single-{os.urandom(8).hex()}", 1)
            try:
                while not future.done():
                    self.wait()
                if replies := self._connection.replies(future):
                    return replies
            finally:
                future.release()

    def _arguments(self, task: Task, draw: Draw, scans_folders: bool) -> tuple[Any, ...]:
        pickled = self._pickled[task.key]
        try:
            sent = self._context.packer.draw(draw, pickled)
        except CannotSend as reason:
            raise ClaimError(f"{reason}, so it can't go to the cluster. Use .local().") from None
        return self._client, pickled, (task.key, sent), scans_folders

    def _accept(self, task: Task, draw: Draw, reply: Reply) -> Reply:
        """Raises if the worker has other code. Takes the task off the cluster if it must."""
        if not self._inspector.inspect(reply.inventory):
            self._same_cpu = False
            self._context.warn(
                "A Dask worker has another CPU than this machine. Its values can differ in "
                "their last digits, and were not kept for --claims-reuse."
            )
        if reply.status == "differs":
            self._keep_here(task, f"{reply.text} has been changed since it was imported")
        for name, theirs in reply.accesses.variables.items():
            if theirs is None and name in os.environ:
                self._keep_here(task, f"it reads ${name}, which is set only here")
            elif theirs != variable_state(name):
                call = task.experiment.text
                self._context.warn(f"{call} reads ${name}, which differs on a Dask worker.")
        if reply.result is None:
            return reply
        result = self._complete(task, draw, reply.result, reply.accesses, self.check_id)
        return replace(reply, result=result)

    def _keep_here(self, task: Task, reason: str) -> None:
        self._pickled.pop(task.key, None)
        if not task.experiment.local:
            call = task.experiment.text
            self._context.warn(f"{call} ran here and not on the cluster, because {reason}.")


def _result(reply: Reply, task: Task, draw: Draw) -> Result:
    __tracebackhide__ = True
    if reply.result is None:
        raise ClaimError(_explain(reply, task, draw))
    return reply.result


def _explain(reply: Reply, task: Task, draw: Draw) -> str:
    call = task.experiment.text
    if reply.status == "unloadable":
        return (
            f"A Dask worker can't load {call}: {reply.text}. Install the project and its "
            "libraries on every worker."
        )
    if reply.status == "raised":
        hint = _MOVE_IT if "pickle" in reply.text.lower().rpartition("  File ")[2] else ""
        return f"On {draw.label}, {call} failed on a Dask worker:\n{reply.text.rstrip()}{hint}"
    return f"On {draw.label}, {call} ended its process on every attempt ({reply.text})."
