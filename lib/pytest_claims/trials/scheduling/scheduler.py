"""Deciding which of a check's jobs starts next, and what to do when one fails.

A job is *needed* if the check is waiting for its result, and *later* if it only may be read.
Needed jobs come first, and one of them can always run. Later jobs use the room that is left: what
the backend can run at once, and the slots of xdist workers that have finished.

Running side by side must not change an outcome. So a needed job that fails beside others is run
again alone, and the rest of the check then runs one job at a time.
"""

from itertools import chain

from pytest_claims.trials.backends.interface import Unavailable, news
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.scheduling.job import Job
from pytest_claims.trials.scheduling.pool import Pool
from pytest_claims.trials.scheduling.running_jobs import RunningJobs
from pytest_claims.trials.scheduling.slots import Slots

__tracebackhide__ = True

# A process that replies wakes the scheduler at once. A lock or a slot that comes free does not, so
# the scheduler also looks this often, which is little delay beside a trial worth running ahead.
_POLL_SECONDS = 0.02


class Scheduler:
    """Drives the jobs of one check until those that are needed are done."""

    def __init__(
        self,
        engine: Engine,
        pools: dict[str, Pool],
        running: RunningJobs,
        examples_ahead: int | None,
    ) -> None:
        """`pools` are by key, and `examples_ahead` is the `ahead=` of the check's list, if any."""
        self._engine = engine
        self._pools = pools
        self._running = running
        self._examples_ahead = examples_ahead
        self._slots = Slots(engine.store)
        self._runs_one_at_a_time = False  # set once a job has failed beside others

    def capacity(self) -> int:
        """Return how many jobs may run at once without another worker's slot."""
        capacities = [pool.backend.capacity() for pool in self._pools.values()]
        return max(self._examples_ahead or 1, *capacities)

    def release_slots(self) -> None:
        """Give back all the slots that were taken from finished workers."""
        self._slots.keep_at_most(0)

    def finish(self, needed: list[Job], later: list[Job]) -> None:
        """Return once the needed jobs are done. Meanwhile, later ones run where there is room."""
        while True:
            for job in needed:
                if job.error is not None:
                    self._retry_or_raise(job, job.error)
            if not _are_done(needed):
                self._start_jobs(needed, later)
            if _are_done(needed):  # they may just have been borrowed
                return
            self._wait_for_news(needed)
            self._running.collect_replies()

    def _wait_for_news(self, needed: list[Job]) -> None:
        """Sleep until a process may have replied, unless a needed job has failed to start."""
        try:
            if not any(job.error for job in needed):
                news.wait(_POLL_SECONDS)
        except BaseException as error:  # Ctrl-C, or pytest-timeout's limit
            self._running.show_where_interrupted(needed, error)
            raise error from None
        news.clear()

    def _start_jobs(self, needed: list[Job], later: list[Job]) -> None:
        """Borrow or start jobs in order, until there is no more room."""
        capacity = self.capacity()
        candidates = needed if self._runs_one_at_a_time else chain(needed, later)
        for job in candidates:
            if job.is_done or job.error is not None or job in self._running:
                continue
            is_needed = job in needed
            if not is_needed and _are_done(needed):
                break  # the check can go on at once, and may stop here
            if self._running.try_borrow(job):
                continue
            if not is_needed and not self._may_run_ahead(job, capacity):
                continue
            # One needed job can always run, so that a later one that hangs never blocks the check.
            is_entitled = is_needed and not any(other in self._running for other in needed)
            if not is_entitled and not self._find_room(job, capacity):
                break
            self._running.try_start(job)
            if not is_needed:
                job.had_company = True
        self._slots.keep_at_most(len(self._running) - capacity)

    def _may_run_ahead(self, job: Job, capacity: int) -> bool:
        """Tell whether it is both useful and safe to start a job before it is needed."""
        pool = self._pools[job.keyed.key]
        is_worth_it = capacity > 1 or pool.is_worth_running_ahead()
        if not is_worth_it or pool.backend.is_local:
            return False
        return self._running.write_pattern_of(job).allows_parallel

    def _find_room(self, job: Job, capacity: int) -> bool:
        """Tell whether one more job can run. Takes a finished worker's slot for it if need be."""
        if self._runs_one_at_a_time:
            return False
        if len(self._running) < capacity + len(self._slots):
            return True
        is_worth_a_slot = self._pools[job.keyed.key].is_worth_running_ahead()
        return self._engine.is_parallel and is_worth_a_slot and self._slots.try_take()

    def _retry_or_raise(self, job: Job, error: BaseException) -> None:
        """Raise a needed job's error, unless its backend or the jobs beside it may be to blame."""
        pool = self._pools[job.keyed.key]
        if isinstance(error, Unavailable):
            if job.backend is pool.backend:  # otherwise another job has made the pool move on
                self._running.interrupt_all()
                pool.switch_backend(error)
        elif job.had_company and isinstance(error, Exception):
            # It may have lacked memory, a port or a quota that the others had.
            self._running.interrupt_all()
            self._runs_one_at_a_time = True
        else:
            raise error
        job.reset()


def _are_done(jobs: list[Job]) -> bool:
    return all(job.is_done for job in jobs)
