"""The runner of an xdist worker."""

import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice, tee
from typing import NamedTuple

from pytest_claims.trials.ahead.requests import TRIALS_AHEAD, PrefetchBoard, PrefetchRequest
from pytest_claims.trials.draws import Draw, SingleSeeds
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.identity.keys import Task, trial_name
from pytest_claims.trials.processes.child import Child, Reply
from pytest_claims.trials.processes.launch import loaded_modules
from pytest_claims.trials.processes.packer import CannotSend
from pytest_claims.trials.processes.pickled import PickledExperiments
from pytest_claims.trials.runner import (
    Runner,
    RunnerContext,
    Stream,
    Upcoming,
    most_ahead,
    upcoming,
)
from pytest_claims.trials.store import run_folder

# Handing over a quicker trial, or starting a process for a quicker check, only costs time.
_WORTH_HELP_TRIAL, _WORTH_HELP_CHECK = 0.02, 0.25
_PATIENCE_WITH_IMPORTS = 60


class _Offer(NamedTuple):
    """A check's experiments, for the workers that help it. They must not load the experiments."""

    check: str
    pickled: PickledExperiments
    tasks: dict[str, Task]  # by key, each with a stand-in for its experiment
    functions: dict[str, str]
    modules: list[str]  # the libraries' that are worth importing beforehand


class AheadRunner(Runner):
    """Asks the other workers for the seeds ahead, and computes theirs while it has to wait.

    It helps in a child process, and waits for that child, so the two never compute at once. Each
    check gets a child of its own, so that nothing leaks from one check to another. Only results
    are passed on: a trial that raises or crashes is left to the claim that needs it, if one ever
    does, which then meets the failure in its own process.
    """

    has_helpers = True

    def __init__(self, context: RunnerContext, name: str) -> None:
        super().__init__(context)
        self._name, self._has_tests = name, True
        self._board = PrefetchBoard(run_folder(self._settings.cache, self._settings.run_id))
        self._board.post(name, PrefetchRequest())
        self._child = Child(self._new_processes.start)
        self._helping: _Offer | None = None
        self._stored: set[str] = set()
        self._offered: list[str] = []  # the keys that `prefetch` has offered for the next stream

    def results(
        self, tasks: list[Task], seeds: Iterable[int], announce: Callable[[int, int], None]
    ) -> Stream:
        __tracebackhide__ = True
        seeds, later = tee(seeds)
        coming, window = upcoming(tasks, later), deque[Upcoming]()
        started, slowest, reach = time.monotonic(), 0.0, most_ahead(tasks)
        keys, self._offered = self._offered or (None if reach else []), []
        try:
            with closing(super().results(tasks, seeds, announce)) as stream:
                for position, (seed, results) in enumerate(stream):
                    yield seed, results
                    latest = max(result.seconds for result in results)
                    slowest = max(slowest, latest)
                    is_long = time.monotonic() - started > _WORTH_HELP_CHECK
                    if keys is None and is_long and latest > _WORTH_HELP_TRIAL:
                        keys = self._offer(tasks)
                    if keys and not (window and window[0].position > position):
                        while window and window[0].position <= position:
                            window.popleft()
                        left = (u for u in coming if u.position > position and u.task.key in keys)
                        window += islice(left, TRIALS_AHEAD * len(keys) - len(window))
                        self._post(
                            (u for u in window if u.position <= position + 1 + reach), slowest
                        )
        finally:
            if keys:
                self._board.post(self._name, PrefetchRequest())
                self._board.remove_offer(self.check_id)

    def prefetch(
        self, tasks: list[Task], seeds: Iterable[int], announce: Callable[[int, int], None]
    ) -> None:
        self._offered = self._offer(tasks)  # at once: one seed of them all may take long
        if self._offered:
            seeds = list(seeds)
            self._post(islice(upcoming(tasks, seeds), TRIALS_AHEAD * len(tasks)), 0.0)
            super().prefetch(tasks, seeds, announce)

    def _post(self, wanted: Iterable[Upcoming], slowest: float) -> None:
        with suppress(CannotSend):
            trials = [(u.task.key, self._context.packer.draw(u.draw, None)) for u in wanted]
            self._board.post(self._name, PrefetchRequest(self.check_id, trials, slowest))

    def help_others(self, tick: Callable[[], None]) -> None:
        """Compute ahead until every worker is out of tests."""
        self._has_tests = False
        if self._board.take_down(self._name):
            while self._board.posted():
                self.wait()
                tick()

    def wait(self) -> None:
        if not any(self._help(*trial) for trial in self._wanted()):
            time.sleep(0.01)

    def close(self) -> None:
        self._board.take_down(self._name)
        self._child.end()

    def _offer(self, tasks: list[Task]) -> list[str]:
        """Gives the keys of those that other workers may compute."""
        with suppress(CannotSend):
            if tasks := [task for task in tasks if task.shared and not task.local_reason]:
                pickled = self._context.packer.for_this_machine(tasks, must_match=True)
                labels = {
                    t.key: replace(
                        t,
                        experiment=Experiment(print, {}, t.experiment.text),
                        reached={},
                        draws=SingleSeeds(),
                    )
                    for t in tasks
                }
                functions = {task.key: task.experiment.function for task in tasks}
                modules = loaded_modules(pickled.packages)
                offer = _Offer(self.check_id, pickled, labels, functions, modules)
                self._board.put_offer(self.check_id, pickle.dumps(offer))
                return list(labels)
        return []

    def _wanted(self) -> Iterator[tuple[PrefetchRequest, str, Draw]]:
        """Keys and draws, the soonest needed first. The check that has our child comes first."""
        requests = self._board.posted() if self._store.working else []
        current = self._helping and self._helping.check
        for request in sorted(requests, key=lambda request: request.check != current):
            if request.trials and not self._board.is_given_up(request.check):
                keys = {key for key, _ in request.trials}
                keys = {key for key in keys if self._locks.pattern(key).allows_parallel}
                yield from ((request, key, draw) for key, draw in request.trials if key in keys)

    def _help(self, request: PrefetchRequest, key: str, draw: Draw) -> bool:
        """Return whether time has passed, so that everything should be looked at again."""
        name = trial_name(key, draw)
        if name in self._stored or self._board.is_given_up(name):
            return False
        if self._store.load(name):
            self._stored.add(name)
            return False
        offer = self._helping
        if not (offer and offer.check == request.check and self._child.has(offer.pickled)):
            # Imports take seconds, and no lock is held meanwhile that a claim might wait for.
            self._load(request.check)
            return True
        pattern, function, seed = self._locks.pattern(key), offer.functions[key], draw.seed
        with self._store.holding(name) as ours, self._locks.taking(pattern, function, seed) as now:
            if not (ours and now and pattern.allows_parallel) or self._store.load(name):
                return False
            self._count_call(draw)
            reply = self._ask(offer, (key, draw), 1 + 3 * request.slowest)
            if self._locks.learn(key, pattern, seed, reply.accesses) and reply.result:
                task, result = offer.tasks[key], replace(reply.result, is_ahead=True, after=[])
                result = self._complete(task, draw, result, reply.accesses, offer.check)
                self._save(task, draw, result, reply.accesses)
                self.computed += 1
            else:
                self._board.give_up(name)
        return True

    def _load(self, check: str) -> None:
        self._child.end()
        if packed := self._board.offer(check):
            self._helping = offer = pickle.loads(packed)
            self._new_processes.preload(offer.modules)
            if self._ask(offer, None, _PATIENCE_WITH_IMPORTS).status == "done":
                return
        self._board.give_up(check)

    def _ask(self, offer: _Offer, trial: tuple[str, Draw] | None, patience: float) -> Reply:
        """A worker with tests of its own can't wait for ever on a trial that may have hung."""
        deadline = time.monotonic() + patience

        def is_wanted() -> bool:
            if self._has_tests and time.monotonic() > deadline:
                return False
            requests = self._board.posted()
            if trial is None:
                return any(request.check == offer.check for request in requests)
            return any(trial in request.trials for request in requests)

        return self._child.ask(offer.pickled, trial, is_wanted, lambda: not self._board.posted())
