"""The runner of an xdist worker."""

import pickle
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice, tee

from pytest_claims.trials.ahead.wishes import SEEDS_AHEAD, Wish, WishList
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.identity.keys import Task, trial_name
from pytest_claims.trials.identity.project import Uncertain
from pytest_claims.trials.processes.child import Child, Reply
from pytest_claims.trials.runner import Equipment, Runner, Stream
from pytest_claims.trials.store import run_folder

# Handing over a quicker trial, or starting a process for a quicker check, only costs time.
_WORTH_HELP_TRIAL, _WORTH_HELP_CHECK = 0.02, 0.25
_PATIENCE_WITH_IMPORTS = 60


class AheadRunner(Runner):
    """Asks the other workers for the seeds ahead, and computes theirs while it has to wait.

    It helps in a child process, and waits for that child, so the two never compute at once. Only
    results are passed on: a trial that raises or crashes is left to the claim that needs it, if one
    ever does, which then meets the failure in its own process.
    """

    def __init__(self, equipment: Equipment, name: str) -> None:
        super().__init__(equipment)
        self._name, self._has_tests = name, True
        self._wishes = WishList(run_folder(self._settings.cache, self._settings.run_id))
        self._wishes.post(name, Wish())
        self._child = Child(list(sys.path), self._hash_seed(), quiet=True)
        self._offered: dict[str, tuple[Task, str]] = {}
        self._stored: set[str] = set()

    def results(
        self, tasks: list[Task], seeds: Iterable[int], announce: Callable[[int, int], None]
    ) -> Stream:
        __tracebackhide__ = True
        seeds, later = tee(seeds)
        ahead = deque(islice(later, SEEDS_AHEAD))
        started, slowest = time.monotonic(), 0.0
        sendable = [task for task in tasks if task.shared and not task.local_reason]
        posted = False
        try:
            with closing(super().results(tasks, seeds, announce)) as stream:
                for seed, results in stream:
                    yield seed, results
                    ahead.popleft()
                    ahead += islice(later, 1)
                    latest = max(result.seconds for result in results)
                    slowest = max(slowest, latest)
                    is_long = time.monotonic() - started > _WORTH_HELP_CHECK
                    if posted := posted or (is_long and latest > _WORTH_HELP_TRIAL):
                        sendable = [task for task in sendable if self._offer(task)]
                        keys = [task.key for task in sendable]
                        self._wishes.post(self._name, Wish(keys, list(ahead), slowest))
        finally:
            if posted:
                self._wishes.post(self._name, Wish())

    def help_others(self, tick: Callable[[], None]) -> None:
        """Compute ahead until every worker is out of tests."""
        self._has_tests = False
        if self._wishes.take_down(self._name):
            while self._wishes.posted():
                self._wait()
                tick()

    def close(self) -> None:
        self._wishes.take_down(self._name)
        self._child.end()

    def _offer(self, task: Task) -> bool:
        if not self._wishes.has_parcel(task.key):
            with suppress(Uncertain):
                # The helper stamps and stores the result, but must not load the experiment.
                label = replace(task, experiment=Experiment(print, {}, task.experiment.text))
                offer = label, task.experiment.function, self._equipment.packer.pack(task)
                self._wishes.put_parcel(task.key, pickle.dumps(offer))
        return self._wishes.has_parcel(task.key)

    def _wait(self) -> None:
        if not any(self._help(*trial) for trial in self._wanted()):
            time.sleep(0.01)

    def _wanted(self) -> Iterator[tuple[str, int, float]]:
        """Keys and seeds, the soonest needed first, with the seconds that such a trial may take."""
        wishes = self._wishes.posted() if self._store.working else []
        open_to_help = {
            key
            for wish in wishes
            for key in wish.keys
            if self._turns.habit(key).allows_company and not self._wishes.is_given_up(key)
        }
        for distance in range(SEEDS_AHEAD):
            for wish in wishes:
                for key in wish.keys:
                    if key in open_to_help and distance < len(wish.seeds):
                        yield key, wish.seeds[distance], 1 + 3 * wish.slowest

    def _help(self, key: str, seed: int, patience: float) -> bool:
        """Return whether time has passed, so that everything should be looked at again."""
        name = trial_name(key, seed)
        if name in self._stored or self._wishes.is_given_up(name):
            return False
        if self._store.load(name):
            self._stored.add(name)
            return False
        if not self._child.has(key):
            # Imports take seconds, and no lock is held meanwhile that a claim might wait for.
            self._load(key)
            return True
        (task, function), habit = self._offered[key], self._turns.habit(key)
        with self._store.holding(name) as ours, self._turns.taking(habit, function, seed) as now:
            if not (ours and now and habit.allows_company) or self._store.load(name):
                return False
            reply = self._ask(key, None, seed, patience).of_run(self._settings.run_id)
            if self._turns.learn(key, habit, seed, reply.footprint) and reply.result:
                self._save(task, seed, reply.result, reply.footprint)
                self.computed += 1
            else:
                self._wishes.give_up(name)
        return True

    def _load(self, key: str) -> None:
        if offer := self._wishes.parcel(key):
            task, function, parcel = pickle.loads(offer)
            self._offered[key] = task, function
            if self._ask(key, parcel, None, _PATIENCE_WITH_IMPORTS).status == "done":
                return
        self._wishes.give_up(key)

    def _ask(self, key: str, parcel: bytes | None, seed: int | None, patience: float) -> Reply:
        """A worker with tests of its own can't wait for ever on a trial that may have hung."""
        deadline = time.monotonic() + patience

        def wanted() -> bool:
            if self._has_tests and time.monotonic() > deadline:
                return False
            wishes = self._wishes.posted()
            if seed is None:
                return bool(wishes)  # the imports will serve the next parcel too
            return any(key in wish.keys and seed in wish.seeds for wish in wishes)

        return self._child.ask(
            key, parcel, seed, wanted, hopeless=lambda: not self._wishes.posted()
        )
