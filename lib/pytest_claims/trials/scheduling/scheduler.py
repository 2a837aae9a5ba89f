"""Deciding which of a check's jobs starts next, and what to do when one fails.

A `Job` is the work of one process: one trial, or several for a repeat. It is *needed* if the check
is waiting for its result. It is *later* if the check may yet ask for it, and to start it early is
to *run ahead*. Needed jobs come first, and one of them can always run. Later jobs use the room that
is left: what the backend can run at once, and the slots of xdist workers that have finished.

Running side by side must not change an outcome. So a needed job that fails beside others is run
again alone, and the rest of the check then runs one job at a time.
"""

from pytest_claims.trials.backends.interface import Unavailable, reply_may_be_ready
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
        """`pools` has each experiment's pool by its key, and `running` starts and holds the jobs.

        `examples_ahead` is how many examples the author lets run ahead, or None for a check on
        seeds.
        """
        self._engine = engine
        self._pools = pools
        self._running = running
        self._examples_ahead = examples_ahead
        self._slots = Slots(engine.store)
        self._runs_one_at_a_time = False  # set once a job has failed beside others

    def capacity(self) -> int:
        """Return how many jobs may run at once without another worker's slot.

        That is as many as the largest backend can run: 1 on this machine, or the number of workers
        on a cluster. It is more if the author has asked for more with `ahead=`.
        """
        capacities = [pool.backend.capacity() for pool in self._pools.values()]
        return max(self._examples_ahead or 1, *capacities)

    def release_slots(self) -> None:
        """Give back all the slots that were taken from finished workers."""
        self._slots.keep_at_most(0)

    def finish(self, needed: list[Job], later: list[Job]) -> None:
        """Return once the needed jobs are done. Meanwhile, later ones run where there is room.

        Raise the error of a needed job that has failed, unless another try may help.
        """
        while not _are_done(needed):
            for job in needed:
                if job.error is not None:
                    self._retry_or_raise(job, job.error)
            self._start_jobs(needed, later)
            if _are_done(needed):  # Their results were in the store.
                return
            self._wait_for_a_reply(needed)
            self._running.collect_replies()

    def _wait_for_a_reply(self, needed: list[Job]) -> None:
        """Sleep until a process may have replied, or for `_POLL_SECONDS` at most.

        There is no sleep if a needed job has failed to start, since `finish` can deal with that at
        once. If the sleep is interrupted, the needed jobs are ended, and the error is raised with
        the traceback of the trial that was running.
        """
        try:
            if not any(job.error for job in needed):
                reply_may_be_ready.wait(_POLL_SECONDS)
        except BaseException as error:  # Ctrl-C, or pytest-timeout's limit
            self._running.end_and_note_where_interrupted(needed, error)
            raise error from None  # It may now have the trial's traceback.
        # A process sets this event when it replies. Clear it, so that the next call sleeps again.
        reply_may_be_ready.clear()

    def _start_jobs(self, needed: list[Job], later: list[Job]) -> None:
        """Borrow or start the waiting jobs, needed ones first, until there is no more room.

        Afterwards, give back the slots that no running job uses.
        """
        capacity = self.capacity()
        all_had_room = self._start_needed(needed, capacity)
        # If all needed results were in the store, the check gets them at once and may stop. So
        # later jobs are started only while it has to wait anyway.
        check_must_wait = not _are_done(needed)
        if all_had_room and check_must_wait and not self._runs_one_at_a_time:
            self._run_ahead(later, capacity)
        slots_in_use = max(len(self._running) - capacity, 0)
        self._slots.keep_at_most(slots_in_use)

    def _start_needed(self, needed: list[Job], capacity: int) -> bool:
        """Borrow or start each needed job that is waiting. Stop with False if one has no room."""
        for job in filter(self._is_waiting_to_start, needed):
            if self._running.try_borrow(job):
                continue
            # One needed job may always run, so that a later one that hangs can't block the check.
            no_needed_job_is_running = not any(other in self._running for other in needed)
            has_room = no_needed_job_is_running or self._has_room_or_takes_slot(job, capacity)
            if not has_room:
                return False
            self._running.try_start(job)
        return True

    def _run_ahead(self, later: list[Job], capacity: int) -> None:
        """Borrow or start the later jobs that are waiting, for as long as there is room."""
        for job in filter(self._is_waiting_to_start, later):
            if self._running.try_borrow(job):
                continue
            if not self._may_run_ahead(job, capacity):
                continue  # A job of another experiment may still be fit to run ahead.
            if not self._has_room_or_takes_slot(job, capacity):
                return
            self._running.try_start(job)
            job.may_retry_alone = True  # Running early must not be what fails the check.

    def _is_waiting_to_start(self, job: Job) -> bool:
        """Tell whether a job has neither finished nor failed, and is not running."""
        return not job.is_done and job.error is None and job not in self._running

    def _may_run_ahead(self, job: Job, capacity: int) -> bool:
        """Tell whether it is both useful and safe to start a job before it is needed."""
        pool = self._pools[job.keyed.key]
        # Spare capacity is there to be used. Another worker's slot pays only for slow trials.
        is_worth_it = capacity > 1 or pool.is_worth_running_ahead()
        if not is_worth_it:
            return False
        if pool.backend.is_local:  # It would occupy the claim's process, and delay the check.
            return False
        # It is safe once the experiment's seeds are known not to write to the same files.
        return self._running.write_pattern_of(job).allows_parallel

    def _has_room_or_takes_slot(self, job: Job, capacity: int) -> bool:
        """Tell whether one more job can run. If there is no room, try to take a slot for the job.

        The check has room for `capacity` jobs, and for one more with each slot that it has taken
        from an xdist worker that has run out of tests.
        """
        if self._runs_one_at_a_time:
            return False
        max_running = capacity + len(self._slots)
        if len(self._running) < max_running:
            return True
        is_worth_a_slot = self._pools[job.keyed.key].is_worth_running_ahead()
        return self._engine.is_parallel and is_worth_a_slot and self._slots.try_take()

    def _retry_or_raise(self, job: Job, error: BaseException) -> None:
        """Reset a needed job that has failed, so that it starts again, or else raise its error.

        There are two reasons to try again: another backend may work, or the job may work alone.
        """
        if isinstance(error, Unavailable):
            self._leave_backend_of(job, error)
        elif job.may_retry_alone and isinstance(error, Exception):
            # It may have lacked memory, a port or a quota that other jobs had.
            self._running.interrupt_all()
            self._runs_one_at_a_time = True
        else:
            raise error
        job.reset()

    def _leave_backend_of(self, job: Job, refusal: Unavailable) -> None:
        """Move the job's pool on to its next backend, unless another job has done so already."""
        pool = self._pools[job.keyed.key]
        if job.backend is pool.backend:
            self._running.interrupt_all()
            pool.switch_backend(refusal)


def _are_done(jobs: list[Job]) -> bool:
    return all(job.is_done for job in jobs)
