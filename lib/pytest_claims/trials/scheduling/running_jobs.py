"""The life of one job: borrowing its result, or else taking its locks, running it and saving it.

A `Job` is the work of one process: one trial, or several for a repeat. The `Scheduler` says which
job is next. Nothing here waits. A job that can't have its locks is left as it is, and the scheduler
offers it again.

A job takes up to two locks. One keeps other workers from computing the same trial. The other keeps
away trials that may write to the same files. That one depends on the experiment's `WritePattern`,
which is learnt from its trials: it writes nothing, or to other paths on each seed, or to the same
ones. A trial that writes unexpectedly lacked that lock, so it may have *clashed* with another.
"""

import time
from contextlib import ExitStack, suppress
from dataclasses import replace

from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends.interface import Process, Reply, Request, Unavailable
from pytest_claims.trials.cache.dependencies import states_for_record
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
    started_outside_sample, examples_started
        How many trials have been started outside the sample, and how many on examples.
    """

    def __init__(
        self, engine: Engine, pools: dict[str, Pool], producer: str, is_parallel: bool
    ) -> None:
        """`pools` has each experiment's pool by its key, and `producer` marks the results.

        `is_parallel` says that other trials, of this check or another, may run at the same time.
        """
        self.paths_written: dict[str, set[str]] = {key: set() for key in pools}
        self.started_outside_sample = 0
        self.examples_started = 0
        self._engine = engine
        self._store = engine.store
        self._saver = engine.result_saver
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
        return not job.is_outside_sample and self._saver.is_worth_storing(job.keyed)

    def write_pattern_of(self, job: Job) -> WritePattern:
        """Return the pattern of writes that decides which locks the job needs."""
        if not self._is_parallel:
            return WritePattern.NO_WRITES  # whatever it writes, no other trial can meet it
        pattern = self._write_locks.pattern_of(job.keyed.digest)
        if pattern is WritePattern.BY_SEED and len(job.draws) > 1:
            return WritePattern.SAME_PLACE  # the lock of one seed would not cover its other seeds
        return pattern

    def try_start(self, job: Job) -> None:
        """Start the job if it can have its locks, and otherwise leave it as it is.

        If another worker has just saved the job's result, the job is finished with that instead.
        """
        pattern = self.write_pattern_of(job)
        has_other_workers = self._engine.is_parallel
        others_may_compute_it = self._uses_store(job) and has_other_workers
        # Leaving this block releases the locks, unless `_start` has handed them to the job.
        with ExitStack() as locks:
            if others_may_compute_it:
                if not self._try_lock_trial(job, locks):  # Another worker is computing it now.
                    return
                if self.try_borrow(job):  # The lock's last holder has saved the result.
                    return
            if self._try_lock_writes(job, pattern, locks):
                self._start(job, pattern, locks)

    def _start(self, job: Job, pattern: WritePattern, locks: ExitStack) -> None:
        """Give the job a process and these locks, and submit its first trial.

        If the backend can't start a process, its `Unavailable` becomes the job's error instead.
        """
        pool = self._pools[job.keyed.key]
        job.backend = pool.backend
        job.write_pattern = pattern
        job.start_time = time.monotonic()
        try:
            self._processes[job] = pool.take(job.process_kind)
        except Unavailable as refusal:
            job.error = refusal
            return
        job.locks = locks.pop_all()  # They are now held until the job ends.
        self._allow_retries_if_side_by_side()
        self._submit_current_draw(job)

    def _allow_retries_if_side_by_side(self) -> None:
        """If several jobs are running, mark each, so that one that fails is tried again alone."""
        if len(self._processes) > 1:
            for job in self._processes:
                job.may_retry_alone = True

    def _try_lock_trial(self, job: Job, locks: ExitStack) -> bool:
        """Add the trial's own lock to `locks`. Return False if another worker is computing it."""
        trial_name = job.keyed.trial_name(job.draws[0])
        return locks.enter_context(self._store.try_lock(trial_name))

    def _try_lock_writes(self, job: Job, pattern: WritePattern, locks: ExitStack) -> bool:
        """Try to take the lock that keeps clashing writers away, and tell whether the job may run.

        The job's write `pattern` decides which lock that is. It is added to `locks`.
        """
        function_id = job.keyed.experiment.function_id
        lock = self._write_locks.try_lock(pattern, function_id, job.draws[0].seed)
        may_run = locks.enter_context(lock)
        # Another worker may have learnt a new pattern meanwhile, which calls for another lock.
        return may_run and pattern is self.write_pattern_of(job)

    def _submit_current_draw(self, job: Job) -> None:
        """Send the job's next trial to its process, and count it as started."""
        request = self._next_request(job)
        self._processes[job].submit(request)
        self._trials_started[job.keyed.key] += 1
        if request.draw.is_example:
            self.examples_started += 1
        if job.is_outside_sample:
            self.started_outside_sample += 1

    def _next_request(self, job: Job) -> Request:
        """Make the request for the job's next trial."""
        draw = job.current_draw
        if job.is_outside_sample:
            # If a trial returns a dataclass, its properties are part of the result, but slow ones
            # may be skipped to save time. A repeat computes them all, since it has to match
            # whichever of them the check has read.
            draw = draw.with_all_properties()
        return Request(
            draw,
            scans_folders=self._needs_scan(job),
            shows_output=not job.is_outside_sample,
            without_caches=job.without_caches,
        )

    def _needs_scan(self, job: Job) -> bool:
        """Tell whether to scan folders around the job's next trial, to find the files it writes.

        Writes by Python code are seen anyway. Only a scan finds those of a library written in C.
        """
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
        """Learn from the files that a finished trial has used, and then move its job on.

        The job fails if the trial has failed, or has read a file that another trial left behind.
        The job is run again if its writes may have clashed with another trial's. Otherwise the
        result is accepted.
        """
        self._engine.trials_computed += 1
        self._note_paths_written(job, reply)
        # This is an error if the trial has read another trial's file, and otherwise None.
        state_error = self._engine.file_state.note_and_find_state(
            job.keyed, job.current_draw, reply.accesses
        )
        self._learn_write_pattern(job, reply)

        if reply.result is None:
            # A job that ends with neither a result nor an error is started again by the scheduler.
            deserves_retry = self._may_have_failed_by_clash(job, reply)
            job.error = None if deserves_retry else _error_of_failed_trial(job, reply)
            self._end_job(job, trial_returned=False)
        elif state_error is not None:
            job.error = state_error
            self._end_job(job, trial_returned=True)
        elif self._may_have_clashed(job, reply):
            # The result is dropped, so the scheduler starts the job again, with the right lock.
            self._end_job(job, trial_returned=True)
        else:
            self._accept_result(job, reply.result, reply)
            self._continue_or_end(job)

    def _continue_or_end(self, job: Job) -> None:
        """After a good result, submit the job's next trial, or end the job if that was its last."""
        if job.is_done:
            self._end_job(job, trial_returned=True)
        else:
            self._submit_current_draw(job)

    def _may_have_failed_by_clash(self, job: Job, reply: Reply) -> bool:
        """Tell whether another trial's writes may be to blame for this trial's failure."""
        # They may cause an ordinary exception, but not the death of a process, an exit or a skip.
        raised_ordinary_error = not reply.how_it_died and isinstance(reply.error, Exception)
        return raised_ordinary_error and self._may_have_clashed(job, reply)

    def _note_paths_written(self, job: Job, reply: Reply) -> None:
        """Add to `paths_written` the files that a trial has left, and the folders that it made."""
        self.paths_written[job.keyed.key].update(
            reply.accesses.changed, reply.accesses.made_folders
        )

    def _learn_write_pattern(self, job: Job, reply: Reply) -> None:
        """Tell the write locks what a trial of the sample wrote, if trials run in parallel."""
        if self._is_parallel and not job.is_outside_sample:
            seed = job.current_draw.seed
            self._write_locks.learn(job.keyed.digest, job.write_pattern, seed, reply.accesses)

    def _may_have_clashed(self, job: Job, reply: Reply) -> bool:
        """Tell whether a trial of the sample wrote files without a lock, while others could run."""
        wrote_unexpectedly = bool(reply.accesses.written) and not job.write_pattern.expects_writes
        return wrote_unexpectedly and self._is_parallel and not job.is_outside_sample

    def _accept_result(self, job: Job, result: TrialResult, reply: Reply) -> None:
        """Mark a result as computed by this run and producer, and add it to its job.

        For a trial of the sample, also tell the pool how long it took, and offer it to the store.
        """
        draw = job.current_draw
        result = self._with_inputs_if_first(result, reply)
        result = replace(result, run=self._engine.settings.run_id, producer=self._producer)
        job.results.append(result)
        if not job.is_outside_sample:
            pool = self._pools[job.keyed.key]
            waited = time.monotonic() - job.start_time
            pool.note_time(result.seconds, waited)
            self._saver.save(job.keyed, draw, result, reply, pool.backend)

    def _with_inputs_if_first(self, result: TrialResult, reply: Reply) -> TrialResult:
        """Add to a process's first result the states of the files and variables that it has read.

        The history uses them to show which inputs have changed. Later results are left as they are,
        since their trials may find those inputs in memory, and so not be seen to read them.
        """
        is_first_in_process = result.turn == 0
        if not is_first_in_process:
            return result
        read_states = states_for_record(reply.accesses, self._engine.settings.root)
        return replace(result, read_states=read_states)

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
        if job.process_kind is not ProcessKind.REUSABLE:  # It was started for this job alone.
            return False
        if job.backend is not backend:  # The pool has moved on to another backend since.
            return False
        if backend.is_local:  # The claim's own process can't be ended to free anything.
            return True
        return not self._must_free_gpu_memory()

    def _must_free_gpu_memory(self) -> bool:
        """Tell whether `--claims-one-at-a-time` is on, and another experiment could run next.

        A child then has to end, since that is the only way in which TensorFlow and JAX free a GPU.
        """
        another_may_run_next = self._is_parallel or len(self._pools) > 1
        return self._engine.settings.one_at_a_time and another_may_run_next

    def interrupt_all(self) -> None:
        """End every running job's process, and release its locks. The jobs can be started again."""
        # The stack makes each step run even if another raises. It runs them in reverse order, so
        # each process has ended, and has stopped writing, before its locks are released.
        with ExitStack() as ending:
            while self._processes:
                job, process = self._processes.popitem()
                job.results = []
                ending.push(job.locks)  # releases the locks
                ending.callback(process.end)

    def end_and_note_where_interrupted(self, jobs: list[Job], error: BaseException) -> None:
        """End these jobs' processes after an interruption such as Ctrl-C, and say where they were.

        `error` is the interruption. It gets a note that names each running trial, and that trial's
        traceback if the process can still send it.
        """
        for job in jobs:
            if job in self._processes:
                call = job.keyed.experiment.text
                error.add_note(f"{call} was running on {job.current_draw.label}.")
                _interrupt_and_copy_traceback(self._processes[job], to=error)


def _error_of_failed_trial(job: Job, reply: Reply) -> BaseException:
    """Return what a trial has raised, or make an error that says how its process died."""
    if reply.how_it_died:
        call = job.keyed.experiment.text
        return ClaimError(f"On {job.current_draw.label}, {call} {reply.how_it_died}.")
    error: BaseException = reply.error
    return error


def _interrupt_and_copy_traceback(process: Process, to: BaseException) -> None:
    """End a process. If its trial replies with where it was interrupted, copy that traceback."""
    process.end()
    with suppress(Exception):
        reply = process.poll()
        if reply is not None and reply.error:
            to.__traceback__ = reply.error.__traceback__
