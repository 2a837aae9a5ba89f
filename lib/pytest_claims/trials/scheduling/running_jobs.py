"""The life of one job: borrowing its result, or else taking its locks, running it and saving it.

A `Job` is the work of one process: one trial, or several for a repeat. The `Scheduler` says which
job is next. Nothing here waits. A job that can't have its locks is left as it is, and the scheduler
offers it again.

A job takes up to two locks. One keeps other workers from computing the same trial. The other keeps
away trials that may write to the same files. That one depends on the experiment's `WritePattern`,
which is learnt from its trials: it writes nothing, or to other paths on each seed, or to shared
ones. A trial that writes unexpectedly lacked that lock, so it may have been *disturbed* by another.
"""

import time
from contextlib import ExitStack, suppress
from dataclasses import replace

from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends.interface import Process, Reply, Request, Unavailable
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.scheduling.job import Job
from pytest_claims.trials.scheduling.pool import Pool, ProcessKind
from pytest_claims.trials.scheduling.write_locks import WritePattern

__tracebackhide__ = True

# Files that C code writes are found only by scanning folders, which is too slow for every trial.
# The first two trials of an experiment show whether it writes any, and whether it does so again.
_TRIALS_SCANNED = 2


class RunningJobs:
    """Starts the jobs of one check, holds those that are running, and takes in their replies.

    Attributes
    ----------
    paths_written
        By key, the files that an experiment's trials have left and the folders that they have made.
    repeats_started, examples_started
        How many trials have been started as repeats, and how many on examples.
    """

    def __init__(
        self, engine: Engine, pools: dict[str, Pool], producer: str, is_parallel: bool
    ) -> None:
        """`pools` has each experiment's pool by its key, and `producer` marks the results.

        `is_parallel` says that other trials, of this check or another, may run at the same time.
        """
        self.paths_written: dict[str, set[str]] = {key: set() for key in pools}
        self.repeats_started = 0
        self.examples_started = 0
        self._engine = engine
        self._store = engine.store
        self._write_locks = engine.write_locks
        self._pools = pools
        self._producer = producer
        self._is_parallel = is_parallel
        self._processes: dict[Job, Process] = {}  # of the jobs that are running
        self._trials_started = dict.fromkeys(pools, 0)  # by key

    def __len__(self) -> int:
        return len(self._processes)

    def __contains__(self, job: Job) -> bool:
        return job in self._processes

    # Starting

    def try_borrow(self, job: Job) -> bool:
        """Finish the job with a result from the store, and tell whether there was one."""
        if not self._uses_store(job):
            return False
        result = self._store.load(job.keyed.trial_name(job.draws[0]))
        if result is None:
            return False
        job.results = [result]
        self._pools[job.keyed.key].note_time(result.seconds)
        return True

    def _uses_store(self, job: Job) -> bool:
        """Tell whether the job's result is of the kind that is looked up and saved in the store."""
        return not job.is_repeat and self._engine.is_worth_storing(job.keyed)

    def write_pattern_of(self, job: Job) -> WritePattern:
        """Return the pattern of writes that decides which locks the job needs."""
        if not self._is_parallel:
            return WritePattern.NO_WRITES  # whatever it writes, no other trial can meet it
        pattern = self._write_locks.pattern_of(job.keyed.digest)
        if pattern is WritePattern.BY_SEED and len(job.draws) > 1:
            return WritePattern.SHARED  # the lock of one seed would not cover its other seeds
        return pattern

    def try_start(self, job: Job) -> None:
        """Start the job if it can have its locks, and otherwise leave it as it is.

        If another worker has just saved the job's result, the job is finished with that instead.
        If the backend can't start a process, its `Unavailable` becomes the job's error.
        """
        pool = self._pools[job.keyed.key]
        pattern = self.write_pattern_of(job)
        with ExitStack() as locks:
            if not self._reserve_or_borrow_trial(job, locks):
                return
            if not self._lock_writes(job, pattern, locks):
                return
            job.backend = pool.backend
            job.write_pattern = pattern
            job.started = time.monotonic()
            try:
                self._processes[job] = pool.take(job.process_kind)
            except Unavailable as refusal:
                job.error = refusal
                return
            job.locks = locks.pop_all()  # so they outlast this block, until the job ends
        self._mark_jobs_with_company()
        self._submit_current_draw(job)

    def _mark_jobs_with_company(self) -> None:
        """If several jobs are running, mark each, so that one that fails is tried again alone."""
        if len(self._processes) > 1:
            for job in self._processes:
                job.had_company = True

    def _reserve_or_borrow_trial(self, job: Job, locks: ExitStack) -> bool:
        """Keep other workers from computing the same trial, by adding its lock to `locks`.

        Return whether the job should run. It should not if another worker is computing the trial,
        or has just done so. In the second case, the job is finished with that result.
        """
        others_may_compute_it = self._uses_store(job) and self._engine.is_parallel
        if not others_may_compute_it:
            return True
        trial_name = job.keyed.trial_name(job.draws[0])
        is_locked = locks.enter_context(self._store.try_lock(trial_name))
        if not is_locked:
            return False
        # The last holder may have saved the result since the scheduler looked for it.
        was_borrowed = self.try_borrow(job)
        return not was_borrowed

    def _lock_writes(self, job: Job, pattern: WritePattern, locks: ExitStack) -> bool:
        """Add the lock that the pattern calls for to `locks`, and tell whether the job may run."""
        function_id = job.keyed.experiment.function_id
        lock = self._write_locks.try_lock(pattern, function_id, job.draws[0].seed)
        may_run = locks.enter_context(lock)
        # Another worker may have learnt a new pattern meanwhile, which calls for another lock.
        return may_run and pattern is self.write_pattern_of(job)

    def _submit_current_draw(self, job: Job) -> None:
        """Send the job's next trial to its process, and count it as started."""
        scans = self._needs_scan(job)
        self._trials_started[job.keyed.key] += 1
        draw = job.current_draw
        if job.is_repeat:
            # A result may leave out the slow properties of a dataclass that the trial returns. A
            # repeat must not, since the check may have read any of them.
            draw = draw.with_all_properties()
        request = Request(
            draw, scans=scans, is_repeat=job.is_repeat, without_caches=job.without_caches
        )
        self._processes[job].submit(request)
        if draw.is_example:
            self.examples_started += 1
        if job.is_repeat:
            self.repeats_started += 1

    def _needs_scan(self, job: Job) -> bool:
        """Tell whether to scan folders for the files that the job's next trial writes from C."""
        is_among_first = self._trials_started[job.keyed.key] < _TRIALS_SCANNED
        # After one trial has written, the next one's writes decide the pattern. None may be missed.
        decides_pattern = job.write_pattern is WritePattern.WROTE_ONCE
        return is_among_first or decides_pattern

    # Taking in replies

    def collect_replies(self) -> None:
        """Take in the reply of each trial that has ended."""
        for job, process in list(self._processes.items()):
            reply = process.poll()
            if reply is not None:
                self._take_in_reply(job, reply)

    def _take_in_reply(self, job: Job, reply: Reply) -> None:
        """Learn from what a trial has accessed, and give its job the result or the error.

        A job with a good result and further draws goes on to the next. Any other job ends. If the
        trial may have been disturbed, the job may end with neither a result nor an error, and the
        scheduler then starts it again.
        """
        self._engine.trials_computed += 1
        self._note_paths_written(job, reply)
        # This notes what the trial wrote, and gives an error if it has read state from a file.
        state_error = self._engine.file_state.note_and_find_state(
            job.keyed, job.current_draw, reply.accesses
        )
        was_undisturbed = self._learn_write_pattern(job, reply)

        if reply.has_died or reply.result is None:
            self._note_failure(job, reply, was_undisturbed)
        elif state_error is not None:
            job.error = state_error
        elif was_undisturbed:
            self._keep_result(job, reply.result, reply)
            if not job.is_done:
                self._submit_current_draw(job)
                return
        self._end_job(job, trial_returned=reply.result is not None)

    def _note_failure(self, job: Job, reply: Reply, was_undisturbed: bool) -> None:
        """Give the job the error of a trial that died or raised, unless others may be to blame."""
        if reply.has_died:
            call = job.keyed.experiment.text
            job.error = ClaimError(f"On {job.current_draw.label}, {call} {reply.error}.")
            return
        # An ordinary exception may be due to another trial's writes. An exit or a skip is not.
        may_be_due_to_others = not was_undisturbed and isinstance(reply.error, Exception)
        if not may_be_due_to_others:
            job.error = reply.error

    def _note_paths_written(self, job: Job, reply: Reply) -> None:
        """Add to `paths_written` the files that a trial has left, and the folders that it made."""
        self.paths_written[job.keyed.key].update(reply.accesses.left, reply.accesses.made)

    def _learn_write_pattern(self, job: Job, reply: Reply) -> bool:
        """Tell the write locks what the trial wrote. Return False if it may have been disturbed."""
        if not self._is_parallel or job.is_repeat:
            return True
        seed = job.current_draw.seed
        return self._write_locks.learn(job.keyed.digest, job.write_pattern, seed, reply.accesses)

    def _keep_result(self, job: Job, result: TrialResult, reply: Reply) -> None:
        """Mark the result with this run and producer, and add it to the job.

        Unless it is a repeat's, also tell the pool how long it took, and offer it to the store.
        """
        draw = job.current_draw
        result = replace(result, run=self._engine.settings.run_id, producer=self._producer)
        job.results.append(result)
        if not job.is_repeat:
            waited = time.monotonic() - job.started
            self._pools[job.keyed.key].note_time(result.seconds, waited)
            self._engine.save_result(job.keyed, draw, result, reply)

    # Ending

    def _end_job(self, job: Job, trial_returned: bool) -> None:
        """Return the job's process to its pool or end it, and only then release the job's locks.

        `trial_returned` is False if the last trial raised or died. Its process is then never kept.
        """
        process = self._processes.pop(job)
        with job.locks:
            if trial_returned and self._may_keep_process(job):
                self._pools[job.keyed.key].give_back(process)
            else:
                process.end()

    def _may_keep_process(self, job: Job) -> bool:
        """Tell whether the job's process may wait for its experiment's next trial."""
        backend = self._pools[job.keyed.key].backend
        if job.process_kind is not ProcessKind.SHARED:
            return False
        if job.backend is not backend:  # The pool has moved on to another backend since.
            return False
        return backend.is_local or not self._must_free_gpu_memory()

    def _must_free_gpu_memory(self) -> bool:
        """Tell whether `--claims-one-at-a-time` is on, and another experiment could run next.

        A child then has to end, since that is the only way in which TensorFlow and JAX free a GPU.
        """
        another_may_run_next = self._is_parallel or len(self._pools) > 1
        return self._engine.settings.one_at_a_time and another_may_run_next

    def interrupt_all(self) -> None:
        """End every running job's process, and release its locks. The jobs can be started again."""
        # The stack unwinds in reverse, so each process ends before its locks are released.
        with ExitStack() as ending:
            while self._processes:
                job, process = self._processes.popitem()
                job.results = []
                ending.push(job.locks)
                ending.callback(process.end)

    def show_where_interrupted(self, jobs: list[Job], error: BaseException) -> None:
        """End these jobs' processes, and make an error such as Ctrl-C show where their trials were.

        A child that is interrupted replies with its traceback, which replaces the error's own.
        """
        for job in jobs:
            process = self._processes.get(job)
            if process is None:
                continue
            error.add_note(f"{job.keyed.experiment.text} was running on {job.current_draw.label}.")
            process.end()
            with suppress(Exception):
                reply = process.poll()
                if reply is not None and reply.error and not reply.has_died:
                    error.__traceback__ = reply.error.__traceback__
