"""Running planned repeats, each in a fresh process, and none of them twice for one verb."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from pytest_claims.checks.on_trials.repeat_plan import PlannedRepeat
from pytest_claims.checks.on_trials.sample import TrialOrigin, TrialSample
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.scheduling.pool import ProcessKind
from pytest_claims.trials.scheduling.runner import Runner, TrialSequence

__tracebackhide__ = True


class RepeatedTrial(NamedTuple):
    """One trial of a sample, and the result that its repeat gave."""

    origin: TrialOrigin
    repeated_before: list[TrialOrigin]  # the trials that the repeat's process had run first
    result: TrialResult


RepeatsByExperiment = dict[KeyedExperiment, list[RepeatedTrial]]


class RepeatRuns:
    """Runs the repeats of one call of a verb, whose checks have one set-up and so share them."""

    def __init__(self, announce: Callable[[int], None]) -> None:
        """`announce` shows a seed that is about to be repeated in the progress display."""
        self._announce = announce
        # The results of each process so far, by the names of the trials that it ran.
        self._results: dict[tuple[str, ...], list[TrialResult]] = {}

    def run(
        self, plan: list[PlannedRepeat], sample: TrialSample, runner: Runner
    ) -> RepeatsByExperiment:
        """Return the planned trials with their repeats' results, running those that are new."""
        self._run_new(plan, sample, runner)
        repeats = defaultdict(list)
        for planned in plan:
            names = _trial_names(_as_sequence(planned, sample))
            results = self._results[names]
            for turn, result in enumerate(results):
                repeat = RepeatedTrial(planned.trials[turn], planned.trials[:turn], result)
                repeats[planned.keyed].append(repeat)
        return repeats

    def _run_new(self, plan: list[PlannedRepeat], sample: TrialSample, runner: Runner) -> None:
        """Run the planned repeats that no earlier check has run, and keep their results."""
        sequence_by_names = {}
        for planned in plan:
            sequence = _as_sequence(planned, sample)
            names = _trial_names(sequence)
            if names not in self._results:
                sequence_by_names[names] = sequence
                self._announce(sample.first_seed(planned.trials[0]))
        # The runner takes all the sequences in one call. Caches are off, since a cache on disk
        # would serve the repeat what it has served the check, right or wrong.
        new_results = runner.run_outside_sample(
            ProcessKind.REPEAT, list(sequence_by_names.values()), without_caches=True
        )
        self._results.update(zip(sequence_by_names.keys(), new_results, strict=True))


def _as_sequence(planned: PlannedRepeat, sample: TrialSample) -> TrialSequence:
    """Turn a planned repeat into what a `Runner` takes, by looking up the draw of each trial."""
    draws = [planned.keyed.draws[sample.first_seed(trial)] for trial in planned.trials]
    return TrialSequence(planned.keyed, draws)


def _trial_names(sequence: TrialSequence) -> tuple[str, ...]:
    """Name the trials of a sequence, so that another check can tell that it has been run."""
    return tuple(sequence.keyed.trial_name(draw) for draw in sequence.draws)
