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

    The fields come in three groups: what to run, how far it has got, and how it was last started.

    Attributes
    ----------
    keyed, draws
        The experiment, and the draws to run it on.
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
    may_retry_alone
        Whether it gets a second try, with no other job running, if it fails. That is so if it ran
        beside another job or before it was needed, since other jobs may then be to blame.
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
    may_retry_alone: bool = False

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

        That draw may be a batch of seeds, as with `SEEDS(4)`, and its one result then has a value
        for each. The first call splits it into a result for each seed, and later calls use those.
        """
        only_draw = self.draws[0]
        if not self._results_by_seed:
            only_result = self.results[0]
            self._results_by_seed = only_result.split_by_seed()
        return self._results_by_seed[only_draw.index_in_batch(seed)]

    def reset(self) -> None:
        """Forget a failed start, so that the job is started again."""
        self.error = None
        self.results = []
        self.may_retry_alone = False
