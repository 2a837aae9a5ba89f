"""Getting the results of one check's trials: from the store, or from its experiments' processes."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Self

from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends.interface import (
    Backend,
    Process,
    Reply,
    Request,
    Unavailable,
    news,
)
from pytest_claims.trials.backends.isolation import limited_threads
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.scheduling.pool import Purpose
from pytest_claims.trials.scheduling.slots import Slots
from pytest_claims.trials.scheduling.write_locks import WritePattern

_MAX_TRIALS_AHEAD = 32  # of each experiment, beyond what its backend can run at once
_POLL_SECONDS = 0.02  # for locks and slots, whose release sends no news


@dataclass(eq=False)
class _Job:
    """Trials that run in order in one process. A check's own trials are a job each."""

    keyed: KeyedExperiment
    draws: Sequence[Draw]
    purpose: Purpose = Purpose.SAMPLE
    may_borrow: bool = True
    without_caches: bool = False
    results: list[TrialResult] = field(default_factory=list)
    error: BaseException | None = None
    # Of its latest start:
    backend: Backend | None = None
    pattern: WritePattern = WritePattern.NO_WRITES
    locks: ExitStack = field(default_factory=ExitStack)
    started: float = 0.0
    had_company: bool = False  # whether it ran ahead or beside another job

    @property
    def is_done(self) -> bool:
        return len(self.results) == len(self.draws)


class Runner:
    """Serves one check. Leaving its `with` block ends every process that it has started."""

    def __init__(
        self, engine: Engine, keyed_experiments: Sequence[KeyedExperiment], producer: str
    ) -> None:
        """`producer` marks the results that it computes."""
        self._engine, self._store, self._locks = engine, engine.store, engine.locks
        self._keyed_experiments, self._producer = keyed_experiments, producer
        self.pools = {keyed.key: engine.pool(keyed) for keyed in keyed_experiments}
        self._running: dict[_Job, Process] = {}
        self._slots, self._cleanup = Slots(engine.store), ExitStack()
        lists = [
            t.experiment.examples for t in keyed_experiments if t.experiment.examples is not None
        ]
        self._ahead = min((each.ahead for each in lists), default=None)
        self._is_parallel = engine.is_parallel or bool(self._ahead)
        self._one_at_a_time = False
        self._scans = dict.fromkeys(self.pools, 2)  # the first trials look for what C code writes
        self.written: dict[str, set[str]] = {key: set() for key in self.pools}
        self.repeated = self.calls = 0

    def __enter__(self) -> Self:
        experiments = [keyed.experiment for keyed in self._keyed_experiments]
        self._cleanup.enter_context(self._engine.changes.running_trials(experiments))
        if not any(pool.backend.is_local for pool in self.pools.values()):
            self._cleanup.enter_context(limited_threads(1))  # fewer threads for a fork to lose
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            self.end_processes()

    def results(
        self, seeds: Iterable[int], announce: Callable[[int, int], None]
    ) -> Iterator[tuple[int, list[TrialResult]]]:
        """Yield each seed with its results. Later ones may run ahead, but raise only if read."""
        __tracebackhide__ = True
        upcoming, planned = self._jobs_by_seed(seeds), deque[tuple[int, list[_Job]]]()
        later: dict[_Job, None] = {}  # in the order in which they will be needed
        parts: dict[_Job, list[TrialResult]] = {}
        for position in range(2**63):
            # The first trials run one by one, since they may download data or fill a cache.
            while not planned or (position and self._may_plan(len(planned), len(later))):
                if (entry := next(upcoming, None)) is None:
                    break
                planned.append(entry)
                later |= dict.fromkeys(entry[1])
            if not planned:
                return
            seed, needed = planned.popleft()
            announce(position, seed)
            for job in needed:
                later.pop(job, None)
            for jobs in [needed] if position else [[job] for job in needed]:
                self._finish(jobs, list(later))
            parts = {job: parts.get(job) or job.results[0].parts() for job in needed}
            yield seed, [parts[job][job.draws[0].index_of(seed)] for job in needed]

    def run(
        self,
        purpose: Purpose,
        lists: Sequence[tuple[KeyedExperiment, Sequence[Draw]]],
        without_caches: bool = False,
    ) -> list[list[TrialResult]]:
        """Run each list of trials in order in one process, whatever is stored.

        `without_caches` makes `datasets` compute what it would otherwise load from its cache.
        """
        __tracebackhide__ = True
        jobs = [
            _Job(keyed, draws, purpose, may_borrow=False, without_caches=without_caches)
            for keyed, draws in lists
        ]
        self._finish(jobs, [])
        return [job.results for job in jobs]

    def end_processes(self) -> None:
        """Trials that are running ahead are interrupted."""
        with ExitStack() as ending:
            ending.callback(self._slots.keep, 0)
            for pool in self.pools.values():
                ending.callback(pool.close)
            ending.callback(self._interrupt)

    def _jobs_by_seed(self, seeds: Iterable[int]) -> Iterator[tuple[int, list[_Job]]]:
        """The seeds of one batch have the same job."""
        jobs: dict[str, _Job] = {}
        for seed in seeds:
            for keyed in self._keyed_experiments:
                draw = keyed.draws[seed]
                if keyed.key not in jobs or jobs[keyed.key].draws[0] != draw:
                    jobs[keyed.key] = _Job(keyed, [draw])
            yield seed, list(jobs.values())

    def _may_plan(self, seeds: int, jobs: int) -> bool:
        if self._ahead is not None:
            return seeds <= self._ahead
        capacity = self._capacity()
        is_worth_it = capacity > 1 or any(p.is_worth_running_ahead() for p in self.pools.values())
        has_room = jobs < _MAX_TRIALS_AHEAD * len(self._keyed_experiments) + capacity
        return self._is_parallel and is_worth_it and has_room

    def _capacity(self) -> int:
        """How many jobs may run at once without another worker's slot."""
        return max(self._ahead or 1, *(pool.backend.capacity() for pool in self.pools.values()))

    def _finish(self, needed: list[_Job], later: list[_Job]) -> None:
        """Return once the needed jobs are done. Meanwhile, later ones run where there is room."""
        __tracebackhide__ = True
        while True:
            for job in needed:
                if job.error is not None:
                    self._retry_or_raise(job, job.error)
            if not all(job.is_done for job in needed):
                self._start_jobs(needed, later)
            if all(job.is_done for job in needed):
                return
            try:
                if not any(job.error for job in needed):
                    news.wait(_POLL_SECONDS)
            except BaseException as error:  # Ctrl-C, or pytest-timeout's limit
                raise self._with_traceback_of_trial(needed, error) from None
            news.clear()
            for job, process in list(self._running.items()):
                if reply := process.poll():
                    self._accept(job, process, reply)

    def _start_jobs(self, needed: list[_Job], later: list[_Job]) -> None:
        capacity = self._capacity()
        for job in chain(needed, () if self._one_at_a_time else later):
            if job.is_done or job.error is not None or job in self._running:
                continue
            is_needed = job in needed
            if not is_needed and all(each.is_done for each in needed):
                break
            if self._borrow(job) or not (is_needed or self._may_run_ahead(job, capacity)):
                continue
            # Nothing that merely runs ahead, and may hang, keeps a needed job waiting.
            is_first = is_needed and not any(each in self._running for each in needed)
            if not (is_first or self._has_room(job, capacity)):
                break
            self._start(job)
            job.had_company |= not is_needed
        self._slots.keep(len(self._running) - capacity)

    def _may_run_ahead(self, job: _Job, capacity: int) -> bool:
        pool = self.pools[job.keyed.key]
        is_worth_it = capacity > 1 or pool.is_worth_running_ahead()
        return is_worth_it and not pool.backend.is_local and self._pattern(job).allows_parallel

    def _has_room(self, job: _Job, capacity: int) -> bool:
        if self._one_at_a_time:
            return False
        if len(self._running) < capacity + len(self._slots):
            return True
        is_worth_it = self.pools[job.keyed.key].is_worth_running_ahead()
        return self._engine.is_parallel and is_worth_it and self._slots.take()

    def _pattern(self, job: _Job) -> WritePattern:
        if not self._is_parallel:
            return WritePattern.NO_WRITES
        pattern = self._locks.pattern(job.keyed.digest)
        is_by_several_seeds = pattern is WritePattern.BY_SEED and len(job.draws) > 1
        return WritePattern.SHARED if is_by_several_seeds else pattern

    def _is_stored(self, job: _Job) -> bool:
        return job.may_borrow and self._engine.is_worth_storing(job.keyed)

    def _borrow(self, job: _Job) -> bool:
        if self._is_stored(job) and (result := self._store.load(job.keyed.trial(job.draws[0]))):
            job.results = [result]
            self.pools[job.keyed.key].note_time(result.seconds)
        return job.is_done

    def _start(self, job: _Job) -> None:
        """Unless another worker is computing the same trial, or it is not this one's turn."""
        keyed, pool, pattern = job.keyed, self.pools[job.keyed.key], self._pattern(job)
        with ExitStack() as locks:
            if self._is_stored(job) and self._engine.is_parallel:
                is_ours = locks.enter_context(self._store.holding(keyed.trial(job.draws[0])))
                # The holder before us may have finished between our look and our lock.
                if not is_ours or self._borrow(job):
                    return
            turn = self._locks.taking(pattern, keyed.experiment.function, job.draws[0].seed)
            if not locks.enter_context(turn) or pattern is not self._pattern(job):
                return
            job.backend, job.pattern, job.started = pool.backend, pattern, time.monotonic()
            try:
                self._running[job] = pool.take(job.purpose)
            except Unavailable as refusal:
                job.error = refusal
                return
            job.locks = locks.pop_all()
        for each in self._running:
            each.had_company |= len(self._running) > 1
        self._submit(job)

    def _submit(self, job: _Job) -> None:
        key, draw = job.keyed.key, job.draws[len(job.results)]
        scans = self._scans[key] > 0 or job.pattern is WritePattern.WROTE_ONCE
        self._scans[key] -= 1
        is_repeat = not job.may_borrow
        if is_repeat:  # it must have whichever property the check has read
            draw = draw.with_all_properties()
        request = Request(draw, scans, is_repeat, without_caches=job.without_caches)
        self._running[job].submit(request)
        self.calls += draw.is_example
        self.repeated += is_repeat

    def _accept(self, job: _Job, process: Process, reply: Reply) -> None:
        keyed, draw, pool = job.keyed, job.draws[len(job.results)], self.pools[job.keyed.key]
        self._engine.computed += 1
        self.written[keyed.key] |= reply.accesses.left.keys() | reply.accesses.made
        state = self._engine.files.check(keyed, draw, reply.accesses)
        stands = not (self._is_parallel and job.may_borrow) or self._locks.learn(
            keyed.digest, job.pattern, draw.seed, reply.accesses
        )
        if reply.has_died:
            job.error = ClaimError(f"On {draw.label}, {keyed.experiment.text} {reply.error}.")
        elif reply.result is None:
            # It may have failed on a file that another trial was writing, and is then run again.
            job.error = reply.error if stands or not isinstance(reply.error, Exception) else None
        elif state:
            job.error = state
        elif stands:
            result = replace(
                reply.result, run=self._engine.settings.run_id, producer=self._producer
            )
            job.results.append(result)
            if job.may_borrow:
                pool.note_time(result.seconds, time.monotonic() - job.started)
                self._engine.save(keyed, draw, result, reply)
            if not job.is_done:
                return self._submit(job)
        del self._running[job]
        with job.locks:
            if reply.result and self._may_stay_idle(job):
                return pool.give_back(process)
            return process.end()

    def _may_stay_idle(self, job: _Job) -> bool:
        """Say whether the job's process may wait for its experiment's next trial.

        TensorFlow and JAX free a GPU's memory only as their process ends. So where trials are to
        run one at a time, it ends while it still has its turn, if any other could run next.
        """
        backend = self.pools[job.keyed.key].backend
        if job.purpose is not Purpose.SAMPLE or job.backend is not backend:
            return False
        has_company = self._is_parallel or len(self.pools) > 1
        return backend.is_local or not (self._engine.settings.one_at_a_time and has_company)

    def _retry_or_raise(self, job: _Job, error: BaseException) -> None:
        __tracebackhide__ = True
        pool = self.pools[job.keyed.key]
        if isinstance(error, Unavailable):
            if job.backend is pool.backend:
                self._interrupt()
                pool.give_up(error)
        elif job.had_company and isinstance(error, Exception):
            # It may have lacked memory, a port or a quota that the others had.
            self._interrupt()
            self._one_at_a_time = True
        else:
            raise error
        job.error, job.results, job.had_company = None, [], False

    def _interrupt(self) -> None:
        with ExitStack() as ending:
            while self._running:
                job, process = self._running.popitem()
                job.results = []
                ending.push(job.locks)
                ending.callback(process.end)

    def _with_traceback_of_trial(self, needed: list[_Job], error: BaseException) -> BaseException:
        """Show where the trial was: a child that is interrupted replies with its traceback."""
        for job in filter(self._running.__contains__, needed):
            label = job.draws[len(job.results)].label
            error.add_note(f"{job.keyed.experiment.text} was running on {label}.")
            (process := self._running[job]).end()
            with suppress(Exception):
                if (reply := process.poll()) and reply.error and not reply.has_died:
                    error.__traceback__ = reply.error.__traceback__
        return error
