"""Getting the results of a check's trials, in this process. Other runners build on this one."""

import math
import multiprocessing
import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from pytest_claims.settings import Settings
from pytest_claims.trials import gpu
from pytest_claims.trials.draws import Draw
from pytest_claims.trials.file_writers import FileWriters
from pytest_claims.trials.identity.dependencies import DependencyTracker
from pytest_claims.trials.identity.keys import Keys, Task
from pytest_claims.trials.identity.project import CannotIdentify
from pytest_claims.trials.isolation import run_isolated
from pytest_claims.trials.processes.child import Reply
from pytest_claims.trials.processes.launch import Startup, loaded_modules
from pytest_claims.trials.processes.new_process import Job, NewProcesses
from pytest_claims.trials.processes.packer import CannotSend, Packer
from pytest_claims.trials.processes.pickled import PickledExperiments
from pytest_claims.trials.results import Result
from pytest_claims.trials.store import Store
from pytest_claims.trials.watch.accesses import Accesses
from pytest_claims.trials.watch.trial import TrialWatcher
from pytest_claims.trials.write_locks import WriteLocks, WritePattern

# Storing a trial and checking it later takes about this long, so a quicker one is never borrowed.
WORTH_STORING_SECONDS = 0.001

# A new process has nothing to do that this one has not done. It is taken to hang once it needs this
# many seconds, and five times what the imports or the slowest trial took here.
SECONDS_TO_LOAD, SECONDS_FOR_A_TRIAL = 60, 15

T = TypeVar("T")
Stream = Generator[tuple[int, list[Result]], None, None]


@dataclass(frozen=True)
class RunnerContext:
    """What every runner works with."""

    settings: Settings
    keys: Keys
    store: Store
    tracker: DependencyTracker
    locks: WriteLocks
    packer: Packer
    warn: Callable[[str], None]


def in_turn(tasks: Sequence[T], position: int) -> Sequence[T]:
    """The sides take turns to run first, since the second may find its data already loaded."""
    return tasks[::-1] if position % 2 else tasks


class Upcoming(NamedTuple):
    """A trial that a check will need at this position of its sample."""

    position: int
    task: Task
    draw: Draw


def upcoming(tasks: Sequence[Task], seeds: Iterable[int]) -> Iterator[Upcoming]:
    """In the order in which they are needed. A batch comes once, with its first seed."""
    latest: dict[str, str] = {}
    for position, seed in enumerate(seeds):
        for task in in_turn(tasks, position):
            if (draw := task.draws[seed]).name != latest.get(task.key):
                latest[task.key] = draw.name
                yield Upcoming(position, task, draw)


def most_ahead(tasks: Sequence[Task]) -> float:
    """How many positions a check may compute beyond the one that it needs."""
    lists = (task.experiment.examples for task in tasks)
    return min((each.ahead for each in lists if each is not None), default=math.inf)


class Runner:
    """Computes each needed trial here, unless the store has it or soon will."""

    has_helpers = False  # whether other processes compute trials for it

    def __init__(self, context: RunnerContext) -> None:
        self._context, self._settings = context, context.settings
        self._store, self._locks = context.store, context.locks
        self._writers = FileWriters(self._store, self._settings)
        ours = os.environ.get("PYTHONHASHSEED", "")
        self._hash_seed = ours if ours.isdigit() else str(self._settings.hash_seed or 1)
        self._new_processes = NewProcesses(Startup.here(self._hash_seed), self._settings.fork)
        self._import_seconds, self._slowest = time.process_time(), 0.0
        self._latest_seconds: dict[str, float] = {}  # by key, of those that have run here
        self.computed = 0
        # Of the latest check:
        self.check_id = self.producer = ""
        self._tasks: list[Task] = []
        self._for_repeats: PickledExperiments | None = None

    def begin(self, tasks: list[Task], setup: list[str], producer: str | None = None) -> None:
        """Start a check. `setup` names the claim's test file and conftest modules.

        Its results are marked with its id, or with `producer` if it continues a `prefetch`.
        """
        self.check_id, self._tasks, self._for_repeats = os.urandom(8).hex(), tasks, None
        self.producer = producer or self.check_id
        self._context.packer.begin(tasks, setup)

    def end(self) -> None:
        self._context.packer.end()
        self._tasks, self._for_repeats = [], None
        gpu.release_memory()

    def results(
        self, tasks: list[Task], seeds: Iterable[int], announce: Callable[[int, int], None]
    ) -> Stream:
        """Yield each seed with its results, raising only for the seed that is asked for.

        Later seeds may be computed ahead. Closing the stream says that they are not needed.
        """
        __tracebackhide__ = True
        held: dict[str, tuple[str, list[Result]]] = {}  # by key: the latest trial, and its results
        for position, seed in enumerate(seeds):
            announce(position, seed)
            if position < 2 and self._settings.verify:  # the first seed may import more
                self._warm_up()
            draws = {task.key: task.draws[seed] for task in tasks}
            held = {key: own for key, own in held.items() if own[0] == draws[key].name}
            while True:
                for task in in_turn(tasks, position):
                    draw = draws[task.key]
                    if task.key not in held and (result := self._obtain(task, draw)):
                        held[task.key] = draw.name, result.parts()
                        self._slowest = max(self._slowest, result.seconds)
                if len(held) == len(tasks):
                    break
                self.wait()
            yield seed, [held[key][1][draw.place_of(seed)] for key, draw in draws.items()]

    def prefetch(
        self, tasks: list[Task], seeds: Iterable[int], announce: Callable[[int, int], None]
    ) -> None:
        """Get all these trials into the store."""
        deque(self.results(tasks, seeds, announce), maxlen=0)

    def compute(self, task: Task, draw: Draw) -> Result:
        """Run the trial where this check's own trials run, whatever is stored."""
        __tracebackhide__ = True
        while (computed := self._compute_in_turn(task, draw)) is None:
            self.wait()
        return computed[0]

    def in_new_process(
        self, trials: list[tuple[Task, Draw]], put_back: list[str]
    ) -> tuple[Result, Accesses]:
        """Run these of the check's trials in order, and give the last. Raises `CannotSend`."""
        self._for_repeats = self._for_repeats or self._pack_for_repeats()

        def job(pickled: PickledExperiments) -> Job:
            return Job(
                pickled,
                [(task.key, self._context.packer.draw(draw, pickled)) for task, draw in trials],
                SECONDS_TO_LOAD + 5 * self._import_seconds,
                SECONDS_FOR_A_TRIAL + 5 * self._slowest,
                put_back,
            )

        replies = self._run_job_in_turn(job(self._for_repeats))
        if replies[-1].status == "unloadable" and self._for_repeats.surroundings:
            # Perhaps only pytest can import the test file, so what it defines is sent along.
            by_value = self._context.packer.for_this_machine(self._tasks, imports_tests=False)
            replies = self._run_job_in_turn(job(by_value))
            self._for_repeats = by_value
        for _ in range(sum((r.status != "unloadable") + r.lost_calls for r in replies)):
            self._count_call(trials[-1][1])
        for (task, draw), reply in zip(trials, replies, strict=False):
            if reply.result is None:
                line = reply.text.strip().partition("\nRaised by ")[0].rpartition("\n")[2]
                raise CannotSend(f"it failed there ({line[:200]})")
            result = self._complete(task, draw, reply.result, reply.accesses, "")
        return result, replies[-1].accesses

    def wait(self) -> None:
        """Let a moment pass, while another process holds something that this one needs."""
        time.sleep(0.005)

    def close(self) -> None:
        """The fork server stays for the process's next run."""

    def _warm_up(self) -> None:
        self._new_processes.preload(loaded_modules(self._context.packer.packages(self._tasks)))

    def _pack_for_repeats(self) -> PickledExperiments:
        return self._context.packer.for_this_machine(self._tasks)

    def _run_job_in_turn(self, job: Job) -> list[Reply]:
        writes = any(
            self._locks.pattern(key) is not WritePattern.NO_WRITES for key, _ in job.trials
        )
        while True:
            pattern = WritePattern.SHARED if writes else WritePattern.NO_WRITES
            with self._locks.taking(pattern, "", 0) as now:
                if now:
                    return self._run_job(job)
            self.wait()

    def _run_job(self, job: Job) -> list[Reply]:
        return self._new_processes.run(job)

    def _obtain(self, task: Task, draw: Draw) -> Result | None:
        """None while another process holds the trial, or it is not this one's turn."""
        __tracebackhide__ = True
        if not self._is_worth_storing(task):
            computed = self._compute_in_turn(task, draw)
            return computed[0] if computed else None
        name = task.trial(draw)
        if result := self._store.load(name):
            return result
        with self._store.holding(name) as ours:
            # The holder before us may have finished between our look and our lock.
            if not ours or (result := self._store.load(name)):
                return result
            if computed := self._compute_in_turn(task, draw):
                self._save(task, draw, *computed)
        return computed[0] if computed else None

    def _compute_in_turn(self, task: Task, draw: Draw) -> tuple[Result, Accesses] | None:
        __tracebackhide__ = True
        pattern = self._locks.pattern(task.key)
        is_unsettled = pattern in (WritePattern.UNKNOWN, WritePattern.WROTE_ONCE)
        watcher = TrialWatcher(task.names if is_unsettled else ())
        with self._locks.taking(pattern, task.experiment.function, draw.seed) as now:
            if not now or pattern is not self._locks.pattern(task.key):
                return None
            try:
                result = self._run(task, draw, watcher)
            except Exception:
                # It may have failed on a file that another trial was writing.
                if not watcher.accesses.written or self._locks.learn(
                    task.key, pattern, draw.seed, watcher.accesses
                ):
                    raise
                return None
            self.computed += 1
            if not self._locks.learn(task.key, pattern, draw.seed, watcher.accesses):
                return None
        return result, watcher.accesses

    def _run(self, task: Task, draw: Draw, watcher: TrialWatcher) -> Result:
        __tracebackhide__ = True
        started = time.time_ns()
        self._count_call(draw)
        result = run_isolated(task.experiment, draw, self._settings.threads, watcher)
        if self._settings.one_at_a_time:
            gpu.release_memory()
        self._writers.note_span(task, draw, started, time.time_ns())
        result = replace(result, is_first=task.key not in self._latest_seconds)
        self._latest_seconds[task.key] = result.seconds
        if self._settings.reuse and multiprocessing.active_children():
            self._context.warn(
                f"{task.experiment.text} keeps worker processes, as joblib does. --claims-reuse "
                "can't see the files that only they read, so run without it after editing one."
            )
        return self._complete(task, draw, result, watcher.accesses, self.producer)

    def _complete(
        self, task: Task, draw: Draw, result: Result, accesses: Accesses, producer: str
    ) -> Result:
        """Add what only the run knows to a result that any process has just computed."""
        inherited = self._writers.written_by_others(task, draw, accesses)
        self._writers.note_writes(task, draw, accesses)
        return replace(
            result,
            run=self._settings.run_id,
            producer=producer,
            rewritten=sorted(accesses.rewritten - accesses.appended),
            inherited=inherited,
        )

    def _save(
        self, task: Task, draw: Draw, result: Result, accesses: Accesses, keep: bool = True
    ) -> None:
        if not self._is_worth_storing(task):
            return
        try:
            dependencies = self._context.tracker.of_trial(task, accesses, result.is_first)
        except CannotIdentify as reason:
            dependencies, keep = {}, False
            if self._settings.reuse:
                self._context.warn(f"Some trials were not kept for reuse, because {reason}.")
        self._store.save(task.trial(draw), result, dependencies, keep and task.shared)

    def _is_worth_storing(self, task: Task) -> bool:
        """An answer to an example always is, since it may have been paid for."""
        is_slow = self._latest_seconds.get(task.key, 1) >= WORTH_STORING_SECONDS
        return task.is_on_examples or (task.shared and is_slow)

    def _count_call(self, draw: Draw, name: str = "") -> None:
        if draw.is_example:
            self._store.count_call(name)
