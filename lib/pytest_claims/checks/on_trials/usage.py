"""Counting the trials that a claim has used, for the totals in the run's record."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.scheduling.runner import Runner


class TrialUse(NamedTuple):
    """One entry of `TrialUsage.uses`: a check or a figure has read one trial's result.

    Attributes
    ----------
    trial
        Names the trial and the process that ran it. Two uses of one result have the same name, so
        that the totals can count it once.
    seconds, cpu_seconds
        How long the trial took when it was computed.
    reused
        Whether it was computed in an earlier run.
    shareable
        Whether its experiment has a key under which others can borrow it.
    """

    trial: str
    seconds: float
    cpu_seconds: float
    reused: bool
    shareable: bool

    @classmethod
    def from_result(
        cls, keyed: KeyedExperiment, draw: Draw, result: TrialResult, run_id: str
    ) -> "TrialUse":
        """Describe a use of `result` in the run that has the id `run_id`."""
        return cls(
            trial=f"{keyed.trial_name(draw)}-{result.process}",
            seconds=result.seconds,
            cpu_seconds=result.cpu_seconds,
            reused=result.run != run_id,
            shareable=keyed.is_shared,
        )


@dataclass
class TrialUsage:
    """The totals of one claim: all the trials that its checks and figures have used.

    Attributes
    ----------
    uses
        The results that they have read.
    repeated
        How many further trials ran only to verify those results.
    calls
        How many trials on examples were started, for whatever purpose. They are counted apart,
        since each may be a paid call of an API.
    """

    uses: list[TrialUse] = field(default_factory=list)
    repeated: int = 0
    calls: int = 0

    def add_repeats_and_calls(self, runner: Runner) -> None:
        """Add a finished runner's counts to `repeated` and `calls`.

        `uses` is left to the caller, which knows which of the runner's results were read.
        """
        self.repeated += runner.started_outside_sample
        self.calls += runner.examples_started  # each trial on an example is one call
