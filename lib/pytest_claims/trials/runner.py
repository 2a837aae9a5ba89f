"""The interface for computing trials, and its plainest form."""

import time
from collections.abc import Callable, Generator, Sequence
from typing import Protocol

from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.results import Result
from pytest_claims.trials.store import Store

Stream = Generator[list[Result], None, None]


class Runner(Protocol):
    def results(self, tasks: list[Task], seeds: Sequence[int]) -> Stream:
        """Yield the tasks' results seed by seed, raising only for the seed that is asked for.

        Later seeds may be computed ahead. Closing the stream says that they are not needed.
        """

    def close(self) -> None: ...


class LocalRunner:
    """Computes each needed trial in this process, unless the store has it or soon will."""

    def __init__(self, store: Store, compute: Callable[[Task, int], Result]) -> None:
        self._store = store
        self._compute = compute

    def results(self, tasks: list[Task], seeds: Sequence[int]) -> Stream:
        __tracebackhide__ = True
        for seed in seeds:
            yield self.obtain(tasks, seed)

    def obtain(self, tasks: list[Task], seed: int) -> list[Result]:
        __tracebackhide__ = True
        found: dict[str, Result] = {}
        while True:
            for task in tasks:
                if task.key not in found and (result := self._attempt(task, seed)):
                    found[task.key] = result
            if len(found) == len(tasks):
                return [found[task.key] for task in tasks]
            self._wait()

    def close(self) -> None:
        """Nothing outlives a call here."""

    def _attempt(self, task: Task, seed: int) -> Result | None:
        """None while another process holds the trial."""
        __tracebackhide__ = True
        if not task.shared:
            return self._compute(task, seed)
        name = task.trial(seed)
        if result := self._store.load(name):
            return result
        with self._store.holding(name) as ours:
            # The holder before us may have finished between our look and our lock.
            if ours and (result := self._store.load(name)) is None:
                result = self._compute(task, seed)
                self._store.save(name, result)
        return result

    def _wait(self) -> None:
        time.sleep(0.005)
