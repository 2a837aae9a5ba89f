"""Getting the results of a check's trials, in this process. Other runners build on this one."""

import math
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from pytest_claims.settings import Settings
from pytest_claims.trials.identity.keys import Keys, Task
from pytest_claims.trials.identity.project import Uncertain
from pytest_claims.trials.identity.stamps import Stamper
from pytest_claims.trials.isolation import Isolation
from pytest_claims.trials.processes.child import Reply, run_afresh
from pytest_claims.trials.processes.parcel import Packer
from pytest_claims.trials.results import Result
from pytest_claims.trials.store import Store
from pytest_claims.trials.turns import Habit, Turns
from pytest_claims.trials.watch import Footprint, Watch

# Storing a trial and checking it later takes about this long, so a quicker one is never borrowed.
WORTH_STORING_SECONDS = 0.001

T = TypeVar("T")
Stream = Generator[tuple[int, list[Result]], None, None]


@dataclass(frozen=True)
class Equipment:
    """What every runner works with."""

    settings: Settings
    keys: Keys
    store: Store
    stamper: Stamper
    turns: Turns
    packer: Packer
    warn: Callable[[str], None]


def in_turn(tasks: Sequence[T], position: int) -> Sequence[T]:
    """The sides take turns to run first, since the second may find its data already loaded."""
    return tasks[::-1] if position % 2 else tasks


class Runner:
    """Computes each needed trial here, unless the store has it or soon will."""

    def __init__(self, equipment: Equipment) -> None:
        self._equipment, self._settings = equipment, equipment.settings
        self._store, self._turns = equipment.store, equipment.turns
        self._isolation = Isolation(self._settings.threads)
        self._latest_seconds: dict[str, float] = {}
        self._origin = ""
        self.computed = 0
        self.run_here: Counter[str] = Counter()  # by key, in this very process

    def results(
        self, tasks: list[Task], seeds: Iterable[int], announce: Callable[[int, int], None]
    ) -> Stream:
        """Yield each seed with its results, raising only for the seed that is asked for.

        Later seeds may be computed ahead. Closing the stream says that they are not needed.
        """
        __tracebackhide__ = True
        self._origin = os.urandom(8).hex()
        for position, seed in enumerate(seeds):
            announce(position, seed)
            found: dict[str, Result] = {}
            while True:
                for task in in_turn(tasks, position):
                    if task.key not in found and (result := self._obtain(task, seed)):
                        found[task.key] = result
                if len(found) == len(tasks):
                    break
                self._wait()
            yield seed, [found[task.key] for task in tasks]

    def origin(self, task: Task) -> str:
        """Of what `compute` gives for the latest check. A result with any other is borrowed."""
        return self._origin

    def compute(self, task: Task, seed: int) -> Result:
        """Run the trial where this check's own trials run, whatever is stored."""
        __tracebackhide__ = True
        while (computed := self._compute_in_turn(task, seed)) is None:
            self._wait()
        return computed[0]

    def pack(self, tasks: list[Task], most_bytes: float = math.inf) -> dict[str, bytes]:
        """The tasks as they stand now, by key, for `afresh`. Raises Uncertain if one can't be."""
        return self._equipment.packer.pack_together(tasks, most_bytes)

    def afresh(self, parcels: dict[str, bytes], calls: list[tuple[str, int]]) -> list[Result]:
        """Run these keys and seeds in order in one new process. Raises Uncertain if they fail."""
        quiet = all(self._turns.habit(key) is Habit.NO_WRITES for key in parcels)
        while True:
            with self._turns.taking(Habit.NO_WRITES if quiet else Habit.SHARED, "", 0) as now:
                if now:
                    replies = self._run_afresh(parcels, calls)
                    break
            self._wait()
        if replies[-1].result is None:
            last_line = replies[-1].text.strip().partition("\nRaised by ")[0].rpartition("\n")[2]
            raise Uncertain(f"it failed there ({last_line})")
        return [reply.result for reply in replies if reply.result]

    def close(self) -> None:
        """Nothing outlives a call here."""

    def _obtain(self, task: Task, seed: int) -> Result | None:
        """None while another process holds the trial, or it is not this one's turn."""
        __tracebackhide__ = True
        if not task.shared or self._latest_seconds.get(task.key, 1) < WORTH_STORING_SECONDS:
            computed = self._compute_in_turn(task, seed)
            return computed[0] if computed else None
        name = task.trial(seed)
        if result := self._store.load(name):
            return result
        with self._store.holding(name) as ours:
            # The holder before us may have finished between our look and our lock.
            if not ours or (result := self._store.load(name)):
                return result
            if computed := self._compute_in_turn(task, seed):
                self._save(task, seed, *computed)
        return computed[0] if computed else None

    def _compute_in_turn(self, task: Task, seed: int) -> tuple[Result, Footprint] | None:
        __tracebackhide__ = True
        habit = self._turns.habit(task.key)
        watch = Watch(task.names if habit in (Habit.UNKNOWN, Habit.WROTE_ONCE) else ())
        with self._turns.taking(habit, task.experiment.function, seed) as now:
            if not now or habit is not self._turns.habit(task.key):
                return None
            try:
                result = self._run(task, seed, watch)
            except Exception:
                # It may have failed on a file that another trial was writing.
                if not watch.footprint.written or self._turns.learn(
                    task.key, habit, seed, watch.footprint
                ):
                    raise
                return None
            self.computed += 1
            if not self._turns.learn(task.key, habit, seed, watch.footprint):
                return None
        return replace(result, carried=sorted(watch.footprint.carried)), watch.footprint

    def _run(self, task: Task, seed: int, watch: Watch) -> Result:
        __tracebackhide__ = True
        result = self._isolation.run(task.experiment, seed, watch)
        if watch.footprint.variables_set:
            self._equipment.keys.adopt(watch.footprint.variables_set)
        predecessors = self.run_here[task.key]
        self.run_here[task.key] += 1
        self._latest_seconds[task.key] = result.seconds
        return replace(
            result, run=self._settings.run_id, origin=self._origin, predecessors=predecessors
        )

    def _run_afresh(self, parcels: dict[str, bytes], calls: list[tuple[str, int]]) -> list[Reply]:
        return run_afresh(list(sys.path), self._hash_seed(), parcels, calls)

    def _hash_seed(self) -> str:
        ours = os.environ.get("PYTHONHASHSEED", "")
        return ours if ours.isdigit() else str(self._settings.hash_seed or 1)

    def _save(
        self, task: Task, seed: int, result: Result, footprint: Footprint, keep: bool = True
    ) -> None:
        if self._latest_seconds.get(task.key, 1) < WORTH_STORING_SECONDS:
            return
        try:
            stamp = self._equipment.stamper.stamp(task, footprint, result.is_first)
        except Uncertain as reason:
            stamp, keep = {}, False
            if self._settings.reuse:
                self._equipment.warn(f"Some trials were not kept for reuse, because {reason}.")
        self._store.save(task.trial(seed), result, stamp, keep)

    def _wait(self) -> None:
        time.sleep(0.005)
