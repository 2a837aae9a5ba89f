"""The interface for computing trials, and its two forms on one machine."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from typing import Protocol

from pytest_claims.trials.board import SEEDS_AHEAD, Board, Notice
from pytest_claims.trials.helper import Helper
from pytest_claims.trials.job import Packer
from pytest_claims.trials.keys import Task
from pytest_claims.trials.results import Result
from pytest_claims.trials.sources import Uncertain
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


class TeamRunner(LocalRunner):
    """An xdist worker: also asks the others for the seeds ahead, and helps while it waits."""

    def __init__(
        self,
        store: Store,
        compute: Callable[[Task, int], Result],
        packer: Packer,
        board: Board,
        helper: Helper,
        name: str,
    ) -> None:
        super().__init__(store, compute)
        self._packer, self._board, self._helper, self._name = packer, board, helper, name

    def results(self, tasks: list[Task], seeds: Sequence[int]) -> Stream:
        __tracebackhide__ = True
        keys = [task.key for task in tasks if task.shared and self._offer(task)]
        since, posted_at, posted_position = time.time(), 0.0, 0
        seconds = 0.0
        try:
            for position, seed in enumerate(seeds):
                stale = (
                    time.time() - posted_at > 0.05 or position - posted_position > SEEDS_AHEAD / 2
                )
                if keys and stale:
                    ahead = list(seeds[position : position + SEEDS_AHEAD])
                    pace = seconds / (position * len(tasks)) if position else None
                    self._board.post(self._name, Notice(keys, ahead, since, pace))
                    posted_at, posted_position = time.time(), position
                results = self.obtain(tasks, seed)
                seconds += sum(result.seconds for result in results)
                yield results
        finally:
            if keys:
                self._board.post(self._name, Notice())

    def help_others(self, tick: Callable[[], None]) -> None:
        """Compute ahead until every worker is out of tests."""
        if self._board.take_down(self._name):
            while self._board.notices():
                for _ in range(8):
                    self._wait()
                tick()

    def close(self) -> None:
        self._board.take_down(self._name)
        self._helper.close()

    def _offer(self, task: Task) -> bool:
        if task.pinned:
            return False
        if not self._board.has_job(task.key):
            with suppress(Uncertain):
                self._board.put_job(task.key, self._packer.pack(task))
        return self._board.has_job(task.key)

    def _wait(self) -> None:
        self._helper.idle()
