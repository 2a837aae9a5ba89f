"""When two results of one trial count as the same, and how many seeds it takes to be sure."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from pytest_claims.checks.on_trials.sample import TrialSample
from pytest_claims.rules.sequences import Values, mean_and_spread
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.experiments.results import TrialResult

_NEGLIGIBLE = 0.01  # of the spread between seeds
_RARE_TIES = 0.25  # the chance that two seeds tie, below which one repeat will do
_MAX_REPEATS = 10


class Agreement:
    """Compares only what the check reads, so a duration elsewhere in a result may differ."""

    def __init__(self, sample: TrialSample) -> None:
        self._sample = sample
        columns = np.array([[o.value, *o.operands] for o in sample.observations]).T
        self._negligible = _NEGLIGIBLE * np.array([_finite_spread(column) for column in columns])

    def agree(
        self, keyed: KeyedExperiment, position: int, one: TrialResult, other: TrialResult
    ) -> bool:
        if one.text == other.text:
            return True
        try:
            a, b = self.numbers(keyed, position, [one, other])
        except Exception:  # such as a NaN in only one of them
            return False
        return bool((abs(a - b) <= 1).all())

    def numbers(
        self, keyed: KeyedExperiment, position: int, results: Sequence[TrialResult]
    ) -> Values:
        """A row for each result: what the check reads of it, in units of what is negligible."""
        read = self._sample.observations[position]
        others = self._sample.results(read.seed)
        observed = [self._sample.observe(read.seed, others | {keyed.key: r}) for r in results]
        sizes = [abs(x) if math.isfinite(x) else 0.0 for x in read.operands]
        rounding = [2 * max(o.rounding for o in observed), *(1e-6 * size for size in sizes)]
        rows = np.array([[o.value, *o.operands] for o in observed])
        with np.errstate(over="ignore", invalid="ignore"):
            # Two runs that both diverged agree, though infinity less infinity is NaN.
            differences = np.where(rows == rows[0], 0.0, rows - rows[0])
            scaled = differences / np.maximum(self._negligible + rounding, 1e-300)
        return np.asarray(np.clip(scaled, -1e300, 1e300))

    def chance_of_a_tie(self, keyed: KeyedExperiment) -> float:
        counts, n = Counter(self._sample.outcomes(keyed).values()), len(self._sample.observations)
        return sum(count * (count - 1) for count in counts.values()) / max(n * (n - 1), 1)

    def repeats_needed(self, keyed: KeyedExperiment) -> int:
        """Where seeds often tie, as with a yes or no, one repeat could agree by chance."""
        if (tie := self.chance_of_a_tie(keyed)) <= _RARE_TIES:
            return 1
        return min(_MAX_REPEATS, math.ceil(math.log(0.001, tie))) if tie < 1 else _MAX_REPEATS


def _finite_spread(column: Values) -> float:
    """Return the spread between those seeds that did not diverge."""
    finite = column[np.isfinite(column)]
    return mean_and_spread(finite)[1] if len(finite) else 0.0
