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

import itertools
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
    """The seeds that are planned and not yet read, in order, with their jobs."""

    def __init__(self, seeds: Iterable[int], keyed_experiments: Sequence[KeyedExperiment]) -> None:
        """`seeds` is consumed only as far as seeds are planned."""
        self._unplanned = iter(seeds)
        self._keyed_experiments = keyed_experiments
        self._latest_jobs: dict[str, Job] = {}  # each experiment's latest, by its key
        self.planned: deque[_SeedJobs] = deque()
        self.jobs: dict[Job, None] = {}  # those of the planned seeds, as an ordered set

    def plan_next(self) -> bool:
        """Queue the next seed, with a job for each experiment. Return False if none is left."""
        seed = next(self._unplanned, None)
        if seed is None:
            return False
        jobs = self._assign_jobs(seed)
        self.planned.append(_SeedJobs(seed, jobs))
        self.jobs.update(dict.fromkeys(jobs))
        return True

    def _assign_jobs(self, seed: int) -> list[Job]:
        """Give each experiment a job for this seed, and return the jobs in the experiments' order.

        That is usually a new job, which replaces the experiment's entry in `_latest_jobs`. But a
        trial on `SEEDS(n)` runs a batch of seeds, so the job for a batch's first seed stays for the
        others.
        """
        for keyed in self._keyed_experiments:
            self._latest_jobs[keyed.key] = self._job_for(keyed, seed)
        return list(self._latest_jobs.values())  # A dict keeps its keys in their first order.

    def _job_for(self, keyed: KeyedExperiment, seed: int) -> Job:
        """Return the experiment's latest job if its batch has this seed, and else a new job."""
        draw = keyed.draws[seed]
        latest = self._latest_jobs.get(keyed.key)
        if latest is not None:
            (latest_draw,) = latest.draws  # A job of the sample has only one.
            if latest_draw == draw:
                return latest
        return Job(keyed, [draw])

    def pop_first(self) -> _SeedJobs:
        """Remove the first planned seed and its jobs from the queue, and return them."""
        first = self.planned.popleft()
        for job in first.jobs:
            self.jobs.pop(job, None)
        return first


class _ResultPicker:
    """Picks one seed's results out of finished jobs, some of which may have run a whole batch.

    A batch's job is needed again for each of its seeds. So that its result is split by seed only
    once, the split results of the latest seed's jobs are kept.
    """

    def __init__(self) -> None:
        self._split_results: dict[Job, list[TrialResult]] = {}

    def results_on(self, seed: int, jobs: list[Job]) -> list[TrialResult]:
        """Return each job's result on this seed."""
        previous = self._split_results
        # Only these jobs are kept, since a batch that has been passed is not needed again.
        self._split_results = {
            job: previous.get(job) or job.results[0].split_by_seed() for job in jobs
        }
        results = []
        for job in jobs:
            index = job.draws[0].index_in_batch(seed)
            results.append(self._split_results[job][index])
        return results


class Runner:
    """Gets the results of one check. Leaving its `with` block ends all its processes."""

    def __init__(
        self, engine: Engine, keyed_experiments: Sequence[KeyedExperiment], producer: str
    ) -> None:
        """`producer` marks the results that it computes."""
        self._engine = engine
        self._keyed_experiments = keyed_experiments
        self._pools = {keyed.key: engine.make_pool(keyed) for keyed in keyed_experiments}
        self._examples_ahead = _examples_ahead(keyed_experiments)
        has_examples_ahead = self._examples_ahead not in (None, 0)  # It is None on seeds.
        self._is_parallel = engine.is_parallel or has_examples_ahead
        self._running = RunningJobs(engine, self._pools, producer, is_parallel=self._is_parallel)
        self._scheduler = Scheduler(engine, self._pools, self._running, self._examples_ahead)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        """Prepare the claim's process for running trials, until the `with` block ends."""
        experiments = [keyed.experiment for keyed in self._keyed_experiments]
        # The guard refuses an experiment whose files have changed since `trial` was called. This
        # tells it that changes from here on are made by trials, and are allowed.
        self._cleanup.enter_context(self._engine.change_guard.running_trials(experiments))
        if not any(pool.backend.is_local for pool in self._pools.values()):
            # A fork loses its parent's threads, so this process should have as few as possible.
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
        picker = _ResultPicker()
        for position in itertools.count():
            has_another_seed = bool(queue.planned) or queue.plan_next()
            if not has_another_seed:
                return
            # The first seed's trials run alone, since they may download data or fill a cache.
            runs_alone = position == 0
            if not runs_alone:
                self._plan_ahead(queue)
            seed, needed = queue.pop_first()
            announce(position, seed)
            if runs_alone:
                self._finish_one_by_one(needed)
            else:
                self._scheduler.finish(needed, later=list(queue.jobs))
            yield seed, picker.results_on(seed, needed)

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
        """Tell whether to plan one more seed. On examples, the author's `ahead=` alone decides."""
        if self._examples_ahead is not None:
            planned_ahead = len(queue.planned) - 1  # The first in the queue is needed now.
            return planned_ahead < self._examples_ahead
        return self._may_run_seed_ahead(queue)

    def _may_run_seed_ahead(self, queue: _SeedQueue) -> bool:
        """Tell whether trials can run in parallel, that is worth it, and the queue has room.

        Even at a capacity of 1, a slow trial is worth planning, since it may get the slot of an
        xdist worker that has finished.
        """
        capacity = self._scheduler.capacity()  # how many jobs the backends can run at once
        has_slow_trials = any(pool.is_worth_running_ahead() for pool in self._pools.values())
        is_worth_it = capacity > 1 or has_slow_trials
        max_jobs = _MAX_TRIALS_AHEAD * len(self._keyed_experiments) + capacity
        return self._is_parallel and is_worth_it and len(queue.jobs) < max_jobs

    def run_outside_sample(
        self,
        process_kind: ProcessKind,
        sequences: Sequence[TrialSequence],
        without_caches: bool = False,
    ) -> list[list[TrialResult]]:
        """Run each sequence's trials in one process of this kind, and return the results of each.

        These trials run even if the store has their results. Their jobs are marked `is_repeat`, as
        all jobs outside the sample are, even one on a new seed. `without_caches` makes Hugging
        Face's `datasets` compute what it would otherwise load from its cache.
        """
        jobs = [
            Job(keyed, draws, process_kind, is_repeat=True, without_caches=without_caches)
            for keyed, draws in sequences
        ]
        self._scheduler.finish(jobs, later=[])
        return [job.results for job in jobs]

    def run_one(self, keyed: KeyedExperiment, seed: int) -> TrialResult:
        """Run one seed outside the sample, even if the store has its result, and return the result.

        Its process may be one that has run trials of the sample.
        """
        draw = keyed.draws[seed]
        (results,) = self.run_outside_sample(ProcessKind.SHARED, [TrialSequence(keyed, [draw])])
        return results[0].split_by_seed()[draw.index_in_batch(seed)]

    def end_processes(self) -> None:
        """Interrupt the trials that run ahead, and end all processes. New ones start as needed."""
        # The callbacks run from the last to the first, and each runs even if another raises.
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
    def repeats_started(self) -> int:
        """How many trials have been started outside the sample."""
        return self._running.repeats_started

    @property
    def examples_started(self) -> int:
        """How many trials on examples have been started, for whatever purpose."""
        return self._running.examples_started


def _examples_ahead(keyed_experiments: Sequence[KeyedExperiment]) -> int | None:
    """Return the smallest `ahead=` of the experiments' lists, or None if none is on examples."""
    lists = [keyed.experiment.examples for keyed in keyed_experiments]
    return min((examples.ahead for examples in lists if examples is not None), default=None)
