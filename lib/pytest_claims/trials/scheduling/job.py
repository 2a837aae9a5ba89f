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
    is_repeat
        Whether it runs outside the sample, to verify or to probe it, in any kind of process.
        It then borrows nothing from the store, and its results are not saved there.
    without_caches
        Whether Hugging Face's `datasets` has to compute what it would load from its cache.
    results
        Those of the draws that have been run so far.
    error
        What ended it early, until the scheduler raises that or starts the job again.
    """

    keyed: KeyedExperiment
    draws: Sequence[Draw]
    process_kind: ProcessKind = ProcessKind.SHARED
    is_repeat: bool = False
    without_caches: bool = False
    results: list[TrialResult] = field(default_factory=list)
    error: BaseException | None = None

    # These describe its latest start.
    backend: Backend | None = None
    # Where its experiment was then known to write files, which decided the locks that it took.
    write_pattern: WritePattern = WritePattern.NO_WRITES
    locks: ExitStack = field(default_factory=ExitStack)  # closing this releases them
    started: float = 0.0  # by `time.monotonic`
    # Whether it ran before it was needed, or beside another job. If so, a failure may be due to
    # other jobs, and it gets a second try alone.
    had_company: bool = False

    @property
    def is_done(self) -> bool:
        return len(self.results) == len(self.draws)

    @property
    def current_draw(self) -> Draw:
        """The first draw that has no result yet, which is running or is next to run."""
        return self.draws[len(self.results)]

    def reset(self) -> None:
        """Forget a failed start, so that the job is started again."""
        self.error = None
        self.results = []
        self.had_company = False
