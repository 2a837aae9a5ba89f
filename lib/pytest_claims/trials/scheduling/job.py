"""The job, which is the unit of work that a `Runner` plans and a process carries out."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from pytest_claims.trials.backends.interface import Backend
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.scheduling.pool import ProcessKind
from pytest_claims.trials.scheduling.write_locks import WritePattern


@dataclass(eq=False)
class Job:
    """Trials of one experiment that run in order in one process.

    Each trial of a check's sample is a job by itself. Only a repeat has several draws. A job that
    fails or is interrupted may be started again, from its first draw.

    Attributes
    ----------
    process_kind
        Which kind of process it needs.
    is_outside_sample
        Whether it serves to verify the sample, as a repeat does. It then does not use the store.
    without_caches
        Whether Hugging Face's `datasets` has to compute what it would load from its cache.
    results
        The result of each draw that has run so far.
    error
        What ended it early, until the scheduler raises that or starts the job again.
    backend, start_time
        Where it was last started, and when, by `time.monotonic`.
    write_pattern
        Where its experiment was then known to write files, which decided the locks that it took.
    locks
        The locks that it holds while it runs. Closing the stack releases them.
    ran_in_parallel
        Whether it ran beside another job, or before it was needed. If it fails, other jobs may be
        to blame, so it gets a second try alone.
    """

    keyed: KeyedExperiment
    draws: Sequence[Draw]
    process_kind: ProcessKind = ProcessKind.REUSABLE
    is_outside_sample: bool = False
    without_caches: bool = False
    results: list[TrialResult] = field(default_factory=list)
    error: BaseException | None = None
    backend: Backend | None = None
    start_time: float = 0.0
    write_pattern: WritePattern = WritePattern.NO_WRITES
    locks: ExitStack = field(default_factory=ExitStack)
    ran_in_parallel: bool = False
    _results_by_seed: list[TrialResult] = field(default_factory=list)  # filled by `result_on`

    @property
    def is_done(self) -> bool:
        return len(self.results) == len(self.draws)

    @property
    def current_draw(self) -> Draw:
        """The first draw that has no result yet, which is running or is next to run."""
        return self.draws[len(self.results)]

    def result_on(self, seed: int) -> TrialResult:
        """Return one seed's result, from a finished job that has a single draw.

        That draw may be a batch of seeds. Its result is then split only once, for all of them.
        """
        if not self._results_by_seed:
            self._results_by_seed = self.results[0].split_by_seed()
        index = self.draws[0].index_in_batch(seed)
        return self._results_by_seed[index]

    def reset(self) -> None:
        """Forget a failed start, so that the job is started again."""
        self.error = None
        self.results = []
        self.ran_in_parallel = False
