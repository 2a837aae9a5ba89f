"""Judging whether two results of one trial count as the same.

The problem: a repeat rarely has to match bit for bit. A result may hold a duration that the check
never reads, and a sum on a GPU may differ in its last digits. Neither can change a verdict. On the
other hand, results that are a yes or no often match by chance.

The approach: compare only what the check reads, which is its value and each of its operands. Each
of those numbers has a tolerance: a hundredth of its spread between seeds, plus its rounding. Two
results agree if no number differs by more than its tolerance. Where seeds often tie, several
trials are repeated.

The limits: state whose effect stays within the tolerance goes unnoticed, and so does state in a
part of the result that this check does not read.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from pytest_claims.checks.on_trials.observation import Observation
from pytest_claims.checks.on_trials.sample import TrialSample
from pytest_claims.rules.samples import Values, mean_and_spread
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.experiments.results import TrialResult

__tracebackhide__ = True

# A difference of this share of the spread between seeds is too small to matter to a verdict.
_NEGLIGIBLE_SHARE_OF_SPREAD = 0.01
# An operand may be off by this share of its size, which is some eight epsilons of float32.
_OPERAND_ROUNDING = 1e-6
# These keep a tolerance above 0, and a difference in tolerances finite.
_TINY = 1e-300
_HUGE = 1e300

# If two seeds tie with at most this chance, one repeat will do. Otherwise there are as many as it
# takes for all to agree by luck once in 1,000 checks, up to a limit on their cost.
_RARE_TIES = 0.25
_CHANCE_OF_LUCKY_AGREEMENT = 0.001
_MAX_REPEATS = 10


class Agreement:
    """Compares results of the trials of one finished sample, by what its check reads of them."""

    def __init__(self, sample: TrialSample) -> None:
        """Work out how small a difference is negligible, from the spread between the seeds."""
        self._sample = sample
        # The check's value and each operand get a row here, with an entry for each seed.
        seed_values_by_number = _numbers_read(sample.observations).T
        spreads = [_spread_of_finite(seed_values) for seed_values in seed_values_by_number]
        self._negligible_differences = _NEGLIGIBLE_SHARE_OF_SPREAD * np.array(spreads)

    def agree(
        self, keyed: KeyedExperiment, position: int, one: TrialResult, other: TrialResult
    ) -> bool:
        """Tell whether two results of the experiment, on the seed at this position, agree."""
        if one.text == other.text:
            return True
        try:
            differences = self.scaled_differences(keyed, position, [one, other])
        except Exception:  # the check can't read one of the two results, as when it is NaN
            return False
        difference_of_other = differences[1]  # row 0 compares `one` with itself
        return bool((abs(difference_of_other) <= 1).all())

    def scaled_differences(
        self, keyed: KeyedExperiment, position: int, results: Sequence[TrialResult]
    ) -> Values:
        """Measure how far each of several results of one trial lies from the first of them.

        The array has a row for each result, and a column for each number that the check reads.
        Each entry is a signed difference, divided by that number's tolerance. So the first row is
        all 0, and entries between -1 and 1 are negligible.
        """
        in_sample = self._sample.observations[position]
        observations = self._sample.observe_substitutes(in_sample.seed, keyed, results)
        rows = _numbers_read(observations)
        with np.errstate(over="ignore", invalid="ignore"):
            # Two runs that both diverged agree, though infinity less infinity is NaN.
            differences = np.where(rows == rows[0], 0.0, rows - rows[0])
            scaled = differences / self._tolerances(in_sample, observations)
        return np.asarray(np.clip(scaled, -_HUGE, _HUGE))

    def _tolerances(self, in_sample: Observation, of_same_seed: list[Observation]) -> Values:
        """Return the tolerance of the check's value, followed by the tolerance of each operand.

        A tolerance is a small share of the number's spread between seeds, plus the number's
        rounding. `in_sample` is what the check has seen on one seed. `of_same_seed` are the
        observations that are being compared with each other.
        """
        # Either of two values may be off by its rounding, so their difference by twice that.
        value_rounding = 2 * max(observation.rounding for observation in of_same_seed)
        magnitudes = [
            abs(operand) if math.isfinite(operand) else 0.0 for operand in in_sample.operands
        ]
        operand_roundings = [_OPERAND_ROUNDING * magnitude for magnitude in magnitudes]
        rounding = np.array([value_rounding, *operand_roundings])
        return np.asarray(np.maximum(self._negligible_differences + rounding, _TINY))

    def chance_of_a_tie(self, keyed: KeyedExperiment) -> float:
        """Return the share of all pairs of seeds on which the experiment gave the same operands."""
        size = len(self._sample.observations)
        counts = Counter(self._sample.operands_by_seed(keyed).values())
        tied_pairs = sum(math.comb(count, 2) for count in counts.values())
        return tied_pairs / max(math.comb(size, 2), 1)

    def seeds_often_tie(self, keyed: KeyedExperiment) -> bool:
        """Tell whether seeds tie so often that one repeat could well agree by chance."""
        return self.chance_of_a_tie(keyed) > _RARE_TIES

    def repeats_needed(self, keyed: KeyedExperiment) -> int:
        """Return how many trials must be repeated, so that they can hardly all agree by chance."""
        chance = self.chance_of_a_tie(keyed)
        if chance <= _RARE_TIES:
            return 1
        if chance >= 1:  # all seeds tie, so no number of repeats could rule out luck
            return _MAX_REPEATS
        # All of n repeats agree by luck with the probability chance ** n. Solve that for n.
        needed = math.ceil(math.log(_CHANCE_OF_LUCKY_AGREEMENT) / math.log(chance))
        return min(needed, _MAX_REPEATS)


def _numbers_read(observations: Sequence[Observation]) -> Values:
    """Return an array with a row for each observation: its value, and then its operands."""
    return np.array([[observation.value, *observation.operands] for observation in observations])


def _spread_of_finite(values: Values) -> float:
    """Return the spread between those seeds that did not diverge."""
    finite = values[np.isfinite(values)]
    if len(finite) == 0:
        return 0.0
    _, spread = mean_and_spread(finite)
    return spread
