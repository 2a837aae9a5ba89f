"""Computing trials on a Dask cluster."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from itertools import tee
from typing import Any, NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.identity.project import Uncertain, is_project_file
from pytest_claims.trials.processes.child import Reply
from pytest_claims.trials.processes.dask_connection import Connection, Inspector
from pytest_claims.trials.processes.dask_worker import run_in_new_child, run_trial
from pytest_claims.trials.results import Result
from pytest_claims.trials.runner import Equipment, Runner, Stream, in_turn
from pytest_claims.trials.turns import Habit
from pytest_claims.trials.watch import Footprint, Watch, variable_state

_MOVE_IT = (
    "\nA test file can't be imported on a Dask worker. Move what the experiment pickles or gives "
    "to multiprocessing out of the test file, into a module of your project."
)


class _Flight(NamedTuple):
    task: Task
    seed: int
    habit: Habit
    future: Any


class DaskRunner(Runner):
    """Keeps as many trials in flight as the cluster has workers, in the order of their seeds.

    A trial that has to take its turn, and any repeat, is sent singly and waited for.
    """

    def __init__(self, equipment: Equipment) -> None:
        super().__init__(equipment)
        assert self._settings.dask
        self._connection = Connection(self._settings.dask)
        self._inspector = Inspector()
        self._path = [entry for entry in sys.path if entry and is_project_file(entry)]
        self._same_cpu = True
        # Of the latest check: parcels by key, and the rest by trial.
        self._parcels: dict[str, bytes] = {}
        self._flying: dict[str, _Flight] = {}
        self._landed: dict[str, Reply] = {}
        self._upcoming: Iterator[tuple[int, Task, int]] = iter(())
        self._held_back: tuple[int, Task, int] | None = None
        self._reached = 0

    def results(
        self, tasks: list[Task], seeds: Iterable[int], announce: Callable[[int, int], None]
    ) -> Stream:
        __tracebackhide__ = True
        self._parcels, self._held_back, self._reached = {}, None, 0
        for task in tasks:
            try:
                self._parcels[task.key] = self._equipment.packer.pack(task)
            except Uncertain as reason:
                self._keep_here(task, str(reason))
        seeds, ahead = tee(seeds)
        self._upcoming = ((p, t, seed) for p, seed in enumerate(ahead) for t in in_turn(tasks, p))
        try:
            with closing(super().results(tasks, seeds, announce)) as stream:
                for seed, results in stream:
                    self._reached += 1
                    for task in tasks:
                        self._landed.pop(task.trial(seed), None)
                    yield seed, results
        finally:
            with suppress(ClaimError):
                self._collect()
            for flight in self._flying.values():
                flight.future.release()
            self._flying, self._landed, self._upcoming, self._held_back = {}, {}, iter(()), None

    def origin(self, task: Task) -> str:
        return f"{self._settings.run_id}-child" if task.key in self._parcels else self._origin

    def close(self) -> None:
        self._connection.close()

    def _obtain(self, task: Task, seed: int) -> Result | None:
        __tracebackhide__ = True
        name = task.trial(seed)
        if name in self._flying:
            return None
        if task.key in self._parcels and (reply := self._landed.get(name)):
            return _result(reply, task, seed)
        if task.key not in self._parcels or not self._turns.habit(task.key).allows_company:
            return super()._obtain(task, seed)
        if stored := self._store.load(name):
            return stored
        self._launch(0, task, seed)
        return None

    def _run(self, task: Task, seed: int, watch: Watch) -> Result:
        __tracebackhide__ = True
        if parcel := self._parcels.get(task.key):
            (reply,) = self._ask(run_trial, self._arguments(task, parcel, seed, watch.looks))
            reply = self._accept(task, reply)
            if task.key in self._parcels:
                watch.footprint = reply.footprint
                return _result(reply, task, seed)
        return super()._run(task, seed, watch)

    def _run_afresh(self, parcels: dict[str, bytes], calls: list[tuple[str, int]]) -> list[Reply]:
        if not parcels.keys() <= self._parcels.keys():
            return super()._run_afresh(parcels, calls)
        return self._ask(run_in_new_child, (self._path, self._hash_seed(), parcels, calls))

    def _save(
        self, task: Task, seed: int, result: Result, footprint: Footprint, keep: bool = True
    ) -> None:
        super()._save(task, seed, result, footprint, keep and self._same_cpu)

    def _wait(self) -> None:
        self._collect()
        while len(self._flying) < self._connection.workers():
            if (ahead := self._held_back or next(self._upcoming, None)) is None:
                break
            position, task, seed = self._held_back = ahead
            name = task.trial(seed)
            known = position < self._reached or name in self._flying or name in self._landed
            wanted = task.key in self._parcels and not known and not self._store.load(name)
            if wanted and not self._launch(position, task, seed):
                break
            self._held_back = None
        time.sleep(0.002)

    def _launch(self, position: int, task: Task, seed: int) -> bool:
        habit = self._turns.habit(task.key)
        beside = any(f.seed == seed and f.habit is Habit.BY_SEED for f in self._flying.values())
        if not habit.allows_company or (habit is Habit.BY_SEED and beside):
            return False
        # Dask trusts a key blindly, so the run's id is in it. Within a run, xdist workers that
        # want the same trial arrive at the same key, and the scheduler computes it once.
        key = f"trial-{self._settings.run_id}-{task.trial(seed)}"
        arguments = self._arguments(task, self._parcels[task.key], seed, look=False)
        future = self._connection.submit(run_trial, arguments, key, priority=-position)
        self._flying[task.trial(seed)] = _Flight(task, seed, habit, future)
        return True

    def _collect(self) -> None:
        """Store every trial that has finished, needed yet or not."""
        for name, (task, seed, habit, future) in list(self._flying.items()):
            if future.done():
                del self._flying[name]
                for reply in self._connection.replies(future) or ():
                    reply = self._accept(task, reply)
                    self.computed += 1
                    stands = self._turns.learn(task.key, habit, seed, reply.footprint)
                    if stands and task.key in self._parcels:
                        self._landed[name] = reply
                        if reply.result and task.shared:
                            self._save(task, seed, reply.result, reply.footprint)

    def _ask(self, fn: Callable[..., list[Reply]], arguments: tuple[Any, ...]) -> list[Reply]:
        while True:
            future = self._connection.submit(fn, arguments, f"single-{os.urandom(8).hex()}", 1)
            try:
                while not future.done():
                    self._wait()
                if replies := self._connection.replies(future):
                    return replies
            finally:
                future.release()

    def _arguments(self, task: Task, parcel: bytes, seed: int, look: bool) -> tuple[Any, ...]:
        return self._settings.run_id, self._path, self._hash_seed(), task.key, parcel, seed, look

    def _accept(self, task: Task, reply: Reply) -> Reply:
        """Raises if the worker has other code. Takes the task off the cluster if it must."""
        if not self._inspector.inspect(reply.inventory):
            self._same_cpu = False
            self._equipment.warn(
                "A Dask worker has another CPU than this machine. Its values can differ in "
                "their last digits, and were not kept for --claims-reuse."
            )
        if reply.status == "differs":
            self._keep_here(task, f"{reply.text} has been changed since it was imported")
        for name, theirs in reply.footprint.variables.items():
            if theirs is None and name in os.environ:
                self._keep_here(task, f"it reads ${name}, which is set only here")
            elif theirs != variable_state(name):
                call = task.experiment.text
                self._equipment.warn(f"{call} reads ${name}, which differs on a Dask worker.")
        return reply.of_run(self._settings.run_id)

    def _keep_here(self, task: Task, reason: str) -> None:
        self._parcels.pop(task.key, None)
        if not task.experiment.local:
            call = task.experiment.text
            self._equipment.warn(f"{call} ran here and not on the cluster, because {reason}.")


def _result(reply: Reply, task: Task, seed: int) -> Result:
    __tracebackhide__ = True
    if reply.result is None:
        raise ClaimError(_explain(reply, task, seed))
    return reply.result


def _explain(reply: Reply, task: Task, seed: int) -> str:
    call = task.experiment.text
    if reply.status == "unloadable":
        return (
            f"A Dask worker can't load {call}: {reply.text}. Install the project and its "
            "libraries on every worker."
        )
    if reply.status == "raised":
        hint = _MOVE_IT if "pickle" in reply.text.lower().rpartition("  File ")[2] else ""
        return f"On seed {seed}, {call} failed on a Dask worker:\n{reply.text.rstrip()}{hint}"
    return f"On seed {seed}, {call} ended its process on every attempt ({reply.text})."
