"""Getting the results of one check's trials, in order, while later ones may already be running.

The problem: a check reads one seed at a time, and can't know which will be its last. To run one
trial at a time would leave idle workers unused. But to run ahead must not change the verdict, and
a seed that the check never reads must not be able to fail it.

The approach: the `Runner` turns each seed into a `Job` for each experiment. A job is the work of
one process: one trial, or several for a repeat. The jobs of the seed that the check has asked for
are *needed*. Where that pays, the runner also plans the jobs of *later* seeds, which *run ahead*.
The `Scheduler` finishes the needed jobs, and starts later ones where there is room. Results are
handed out strictly in the order of their seeds, and a job's error is raised only once it is needed.

The limits: the trials that are still running ahead when the check stops are wasted. Nothing runs
ahead without xdist, Dask, or the `ahead=` of `sampled_from`, which says how many examples may.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import NamedTuple, Self

from pytest_claims.trials.backends.interface import Backend
from pytest_claims.trials.backends.threads import limited_threads
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.scheduling.job import Job
from pytest_claims.trials.scheduling.pool import ProcessKind
from pytest_claims.trials.scheduling.running_jobs import RunningJobs
from pytest_claims.trials.scheduling.scheduler import Scheduler

__tracebackhide__ = True

# How many trials of each experiment are planned beyond those that can run at once. This is a
# judgement: more would keep workers busy behind one slow seed, and waste more when the check stops.
_MAX_TRIALS_AHEAD = 32


class TrialSequence(NamedTuple):
    """Draws of one experiment that are to run in this order, in one process."""

    keyed: KeyedExperiment
    draws: Sequence[Draw]


class _SeedJobs(NamedTuple):
    """A seed, with the job of each of the check's experiments that gives its result."""

    seed: int
    jobs: list[Job]


class _SeedQueue:
    """The seeds that are planned and not yet read, in order, with their jobs.

    To plan a seed is to make its jobs, without starting them.

    Attributes
    ----------
    planned
        Each of those seeds with its jobs. The check will read the first one next.
    jobs
        All their jobs in one collection, in order and each only once, though a job for a batch
        serves several seeds. Only the dict's keys matter.
    """

    def __init__(self, seeds: Iterable[int], keyed_experiments: Sequence[KeyedExperiment]) -> None:
        """`seeds` is consumed only as far as seeds are planned."""
        self._unplanned = iter(seeds)
        self._keyed_experiments = keyed_experiments
        # By key, each experiment's job for the seed that was planned last. If that job runs a batch
        # of seeds, it may serve the next seed too.
        self._latest_jobs: dict[str, Job] = {}
        self.planned: deque[_SeedJobs] = deque()
        self.jobs: dict[Job, None] = {}

    def plan_next(self) -> bool:
        """Queue the next seed, with a job for each experiment. Return False if none is left."""
        seed = next(self._unplanned, None)
        if seed is None:
            return False
        jobs_by_key = {keyed.key: self._job_for(keyed, seed) for keyed in self._keyed_experiments}
        self._latest_jobs = jobs_by_key
        jobs = list(jobs_by_key.values())
        self.planned.append(_SeedJobs(seed, jobs))
        self.jobs.update(dict.fromkeys(jobs))
        return True

    def ensure_one_is_planned(self) -> bool:
        """Plan a seed if the queue is empty, and tell whether the queue now has one."""
        return bool(self.planned) or self.plan_next()

    def _job_for(self, keyed: KeyedExperiment, seed: int) -> Job:
        """Return the job that gives an experiment's result on a seed.

        That is usually a new job. But with `SEEDS(4)`, the job of seed 0 also serves seeds 1 to 3.
        """
        draws = [keyed.draws[seed]]
        latest = self._latest_jobs.get(keyed.key)
        if latest is not None and latest.draws == draws:
            return latest
        return Job(keyed, draws)

    def pop_first(self) -> _SeedJobs:
        """Remove the first planned seed and its jobs from the queue, and return them."""
        first = self.planned.popleft()
        for job in first.jobs:
            self.jobs.pop(job, None)
        return first


class Runner:
    """Gets the results of one check. Leaving its `with` block ends all its processes."""

    def __init__(
        self, engine: Engine, keyed_experiments: Sequence[KeyedExperiment], producer: str
    ) -> None:
        """Set up a pool of processes for each experiment, and a scheduler for all their jobs.

        `producer` identifies this call of a verb, and marks the results that are computed here.
        """
        self._engine = engine
        self._keyed_experiments = keyed_experiments
        self._pools = {keyed.key: engine.make_pool(keyed) for keyed in keyed_experiments}
        # How many examples may run before they are needed, or None for a check on seeds.
        self._examples_ahead = _examples_ahead(keyed_experiments)
        runs_examples_ahead = self._examples_ahead is not None and self._examples_ahead > 0
        # Trials can overlap under xdist or Dask, and also when examples run ahead.
        self._is_parallel = engine.is_parallel or runs_examples_ahead
        self._running = RunningJobs(engine, self._pools, producer, is_parallel=self._is_parallel)
        self._scheduler = Scheduler(engine, self._pools, self._running, self._examples_ahead)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        """Prepare the claim's process for running trials, until the `with` block ends."""
        experiments = [keyed.experiment for keyed in self._keyed_experiments]
        # It is an error if the user's code changes an experiment's files after `trial` was called.
        # From here on, changes are made by trials, so the guard must allow them.
        self._cleanup.enter_context(self._engine.change_guard.running_trials(experiments))
        runs_trials_itself = any(pool.backend.is_local for pool in self._pools.values())
        if not runs_trials_itself:
            # This process then only starts others. A fork loses its parent's threads, so the
            # numerical libraries here should run as few as possible.
            self._cleanup.enter_context(limited_threads(1))
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            self.end_processes()

    def results(
        self, seeds: Iterable[int], announce: Callable[[int, int], None]
    ) -> Iterator[tuple[int, list[TrialResult]]]:
        """Yield each seed with the result of each experiment, borrowed or computed.

        `announce` is called with the seed's position, from 0, and the seed, before it is waited
        for. Later seeds may run ahead, but raise their errors only when they are reached.
        """
        queue = _SeedQueue(seeds, self._keyed_experiments)
        for position, (seed, needed) in enumerate(self._take_seeds(queue)):
            announce(position, seed)
            if position == 0:  # The first trials may download data or fill a cache.
                self._finish_one_by_one(needed)
            else:
                jobs_of_later_seeds = list(queue.jobs)
                self._scheduler.finish(needed, later=jobs_of_later_seeds)
            yield seed, [job.result_on(seed) for job in needed]

    def _take_seeds(self, queue: _SeedQueue) -> Iterator[_SeedJobs]:
        """Take each seed with its jobs from the queue, leaving there the seeds that may run ahead.

        Nothing is planned behind the first seed. Its trials run alone, and their times then show
        whether running ahead pays.
        """
        if queue.ensure_one_is_planned():
            yield queue.pop_first()
        while queue.ensure_one_is_planned():
            self._plan_ahead(queue)
            yield queue.pop_first()

    def _finish_one_by_one(self, jobs: list[Job]) -> None:
        """Run these jobs one after another, with nothing beside them."""
        for job in jobs:
            self._scheduler.finish([job], later=[])

    def _plan_ahead(self, queue: _SeedQueue) -> None:
        """Plan later seeds, as far as it is worth running them before they are needed."""
        while self._may_plan_another(queue):
            if not queue.plan_next():
                return

    def _may_plan_another(self, queue: _SeedQueue) -> bool:
        """Tell whether to add one more seed or example to the queue."""
        if self._examples_ahead is not None:  # On examples, the author's `ahead=` alone decides.
            planned_ahead = len(queue.planned) - 1  # The first in the queue is needed now.
            return planned_ahead < self._examples_ahead
        capacity = self._scheduler.capacity()  # how many jobs the backends can run at once
        max_jobs = _MAX_TRIALS_AHEAD * len(self._keyed_experiments) + capacity
        return self._running_ahead_pays(capacity) and len(queue.jobs) < max_jobs

    def _running_ahead_pays(self, capacity: int) -> bool:
        """Tell whether a later seed could get a process of its own, and would be worth one."""
        # Even at a capacity of 1, a slow trial may get the slot of a worker that has finished.
        has_slow_trials = any(pool.is_worth_running_ahead() for pool in self._pools.values())
        return self._is_parallel and (capacity > 1 or has_slow_trials)

    def run_outside_sample(
        self,
        process_kind: ProcessKind,
        sequences: Sequence[TrialSequence],
        without_caches: bool = False,
    ) -> list[list[TrialResult]]:
        """Run each sequence's trials in one process of this kind, and return the results of each.

        These trials run even if the store has their results. `without_caches` makes Hugging
        Face's `datasets` compute what it would otherwise load from its cache.
        """
        jobs = [
            Job(keyed, draws, process_kind, is_outside_sample=True, without_caches=without_caches)
            for keyed, draws in sequences
        ]
        self._scheduler.finish(jobs, later=[])
        return [job.results for job in jobs]

    def run_one(self, keyed: KeyedExperiment, seed: int) -> TrialResult:
        """Run one seed outside the sample, even if the store has its result, and return the result.

        Its process may be one that has run trials of the sample.
        """
        job = Job(keyed, [keyed.draws[seed]], is_outside_sample=True)
        self._scheduler.finish([job], later=[])
        return job.result_on(seed)

    def end_processes(self) -> None:
        """Interrupt the trials that run ahead, and end all processes. New ones start as needed."""
        # The stack makes each step run even if another raises. It runs them from the bottom up:
        # interrupt the running jobs, end the idle processes, and only then give back the slots.
        with ExitStack() as ending:
            ending.callback(self._scheduler.release_slots)
            for pool in self._pools.values():
                ending.callback(pool.close)
            ending.callback(self._running.interrupt_all)

    def backend_of(self, keyed: KeyedExperiment) -> Backend:
        """Return the backend that is running the experiment's trials."""
        return self._pools[keyed.key].backend

    def paths_written_by(self, keyed: KeyedExperiment) -> set[str]:
        """Return the files that the experiment's trials have left, and the folders they made."""
        return self._running.paths_written[keyed.key]

    @property
    def started_outside_sample(self) -> int:
        """How many trials have been started to verify the sample, or to explain a difference."""
        return self._running.started_outside_sample

    @property
    def examples_started(self) -> int:
        """How many trials on examples have been started, for whatever purpose."""
        return self._running.examples_started


def _examples_ahead(keyed_experiments: Sequence[KeyedExperiment]) -> int | None:
    """Return the smallest `ahead=` of the experiments' lists, or None if none is on examples."""
    lists = [keyed.experiment.examples for keyed in keyed_experiments]
    return min((examples.ahead for examples in lists if examples is not None), default=None)
