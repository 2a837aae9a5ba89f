"""Running one trial alone in many fresh processes, to learn how much it varies by noise alone.

No other trial has run in such a process, so no state in memory can have affected these runs. They
are the yardstick by which `mismatch.py` judges a result: the runs *explain* it if it lies near
enough to them that it could have been one of them.
"""

from collections.abc import Sequence

import numpy as np

from pytest_claims.checks.on_trials.agreement import Agreement
from pytest_claims.checks.on_trials.sample import TrialSample
from pytest_claims.errors import ClaimError
from pytest_claims.errors import explain as describe_error
from pytest_claims.rules.samples import Values
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.scheduling.pool import ProcessKind
from pytest_claims.trials.scheduling.runner import Runner, TrialSequence

__tracebackhide__ = True

# The width of the runs is the distance from the lowest to the highest. A result that is explained
# may lie this many widths outside them. The strict limit is for a difference that could change the
# verdict. The lenient one is for any other, so that an outlier among timings is not taken for
# state. Both are judgements.
_STRICT_WIDTHS = 0.5
_LENIENT_WIDTHS = 10
# Differences are measured in tolerances, so a difference of up to this is negligible.
_ONE_TOLERANCE = 1


class RunsAlone:
    """The results of one experiment on one seed of a sample, each from a process of its own.

    Differences are measured in the tolerances of `Agreement`, so that up to 1 is negligible.
    """

    def __init__(
        self,
        keyed: KeyedExperiment,
        position: int,
        sample: TrialSample,
        runner: Runner,
        agreement: Agreement,
    ) -> None:
        """Start with no runs of the trial at this position of the sample."""
        self.seed = sample.seeds[position]
        self.draw = keyed.draws[self.seed]
        self._keyed = keyed
        self._position = position
        self._sample = sample
        self._runner = runner
        self._agreement = agreement
        self._results: list[TrialResult] = []

    def add(self, result: TrialResult) -> None:
        """Count a result that was computed elsewhere, and likewise alone, as one of the runs."""
        self._results.append(result)

    def run_until_explained(self, results: Sequence[TrialResult], max_runs: int) -> None:
        """Add runs until they explain all of these results, or until there are `max_runs`."""
        while len(self._results) < max_runs:
            if self._results and all(self.can_explain(result) for result in results):
                return
            self._results += self.run_in_one_process([self.draw])

    def run_in_one_process(
        self,
        draws: Sequence[Draw],
        process_kind: ProcessKind = ProcessKind.FRESH,
        without_caches: bool = False,
    ) -> list[TrialResult]:
        """Run the draws in order in one process, and return only the results on `self.draw`.

        The draws [A, T, A, T], where T is `self.draw`, give the two results of T. Those show how
        earlier trials affect T, and are not added to the runs alone. `without_caches` turns off the
        cache of Hugging Face's `datasets`.
        """
        sequence = TrialSequence(self._keyed, draws)
        (results,) = self._runner.run_outside_sample(
            process_kind, [sequence], without_caches=without_caches
        )
        index = self.draw.index_in_batch(self.seed)  # a batch gives a result for each of its seeds
        return [
            result.split_by_seed()[index]
            for draw, result in zip(draws, results, strict=True)
            if draw == self.draw
        ]

    def vary(self) -> bool:
        """Tell whether the runs differ among themselves by more than is negligible."""
        if len(self._results) < 2:
            return False
        highest_less_lowest = np.ptp(self._differences(self._results), axis=0)
        return bool((highest_less_lowest > _ONE_TOLERANCE).any())

    def rise_or_fall_steadily(self) -> bool:
        """Tell whether some number rises with every run, or falls with every run."""
        steps = np.diff(self._differences(self._results), axis=0)
        always_rises = (steps > 0).all(axis=0)
        always_falls = (steps < 0).all(axis=0)
        return bool((always_rises | always_falls).any())

    def can_explain(self, result: TrialResult) -> bool:
        """Tell whether the runs vary enough that the result could have been one of them.

        Runs from 10 to 12 explain a result from 9 to 13. If the difference is too small to change
        the verdict, the limit is much wider.
        """
        distance_outside, width_of_runs = self._distance_and_width(result)
        max_widths = _STRICT_WIDTHS if self.could_change_verdict(result) else _LENIENT_WIDTHS
        return _is_near_runs(distance_outside, width_of_runs, max_widths)

    def are_far_from(self, result: TrialResult) -> bool:
        """Tell whether the result lies beyond even the lenient limit around the runs."""
        distance_outside, width_of_runs = self._distance_and_width(result)
        return not _is_near_runs(distance_outside, width_of_runs, _LENIENT_WIDTHS)

    def _distance_and_width(self, result: TrialResult) -> tuple[Values, Values]:
        """Measure how far the result lies outside the runs, and how far apart the runs lie.

        Runs from 10 to 12 and a result of 15 give 3 and 2, if the tolerance is 1. Both arrays have
        an entry for each number that the check reads.
        """
        result_numbers, *numbers_by_run = self._differences([result, *self._results])
        lowest = np.min(numbers_by_run, axis=0)
        highest = np.max(numbers_by_run, axis=0)
        distance_outside = np.maximum(
            lowest - result_numbers, result_numbers - highest
        )  # negative inside
        return distance_outside, highest - lowest

    def could_change_verdict(self, result: TrialResult) -> bool:
        """Tell whether the result differs from the runs by enough to matter to the check.

        It matters if the same difference on every seed would move the sample's mean halfway to the
        margin. With a mean of 3 and `by=1`, that is a difference of 1 or more.
        """
        sample = self._sample
        result_observation, *run_observations = sample.observe_substitutes(
            self.seed, self._keyed, [result, *self._results]
        )
        difference = result_observation.value - np.mean([run.value for run in run_observations])
        sample_mean = np.mean([observation.value for observation in sample.observations])
        distance_to_margin = min(abs(sample_mean - end) for end in sample.question.region)
        return bool(abs(difference) >= distance_to_margin / 2)

    def _differences(self, results: list[TrialResult]) -> Values:
        """Return a row for each result, with its differences from the first in tolerances."""
        try:
            return self._agreement.scaled_differences(self._keyed, self._position, results)
        except Exception as error:
            raise ClaimError(f"A repeat's result can't be read. {describe_error(error)}") from None


def _is_near_runs(distance_outside: Values, width_of_runs: Values, max_widths: float) -> bool:
    """Tell whether no number lies further outside the runs than `max_widths` times their width.

    One tolerance is allowed on top of that, since a difference so small is negligible anyway.
    """
    allowed = _ONE_TOLERANCE + max_widths * width_of_runs
    return bool((distance_outside <= allowed).all())
