"""The rule that may stop after any seed, and the two rules that infer nothing.

`SequentialRule` turns a confidence sequence into a verdict: supported once the interval lies inside
the claimed region, and refuted once it lies outside. Support has more hurdles than a refutation,
since wrong support does more harm: it waits for `seeds_before_support`, and may allow for skew.

A confidence sequence is an interval that stays valid however often it is looked at. `TSequence` is
for roughly normal values, and `BettingSequence` for values with known bounds.

Each rule has the methods of `Rule`. `fewest_seeds` is the smallest sample that could give support,
`is_decided` says whether the check may stop early, and `conclude` gives the verdict on a sample `x`
whose values may each be off by `rounding`.

A sample is "stuck" while all its values are the same, such as 0.9, 0.9, 0.9. It gets no verdict,
since that is what an experiment gives if it ignores its seed. A yes or no is never stuck.
"""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_claims.rules.bisection import smallest_size
from pytest_claims.rules.samples import OPEN, Interval, Values, is_constant, mean_and_spread
from pytest_claims.rules.sequences import BettingSequence, TSequence

# A check gives up on values that have all been identical for this many seeds. A variation that
# strikes one seed in ten would by then have shown with a chance of 99.9%.
MAX_IDENTICAL = 64

_ConfidenceSequence = TSequence | BettingSequence
_Mask = NDArray[np.bool_]


class Conclusion(NamedTuple):
    """What a rule makes of a whole sample."""

    verdict: Literal["supported", "refuted", "inconclusive", "measured"]
    interval: Interval = OPEN  # on which the verdict, or the lack of one, rests
    more_seeds: int | None = None  # a forecast of what an inconclusive check would still need
    identical: bool = False  # whether all the values were the same
    allows_for_skew: bool = False  # whether the interval has been widened for skew
    # Only a rule for one look fills in the last two.
    p_value: float | None = None  # of support
    detectable: float | None = None  # how far inside the region an estimate must be for support


class NoVerdictRule:
    """The rule of a measurement, which reads all its seeds and asserts nothing."""

    def fewest_seeds(self) -> int:
        return 1  # a table's cell may be a single run

    def is_decided(self, x: Values, rounding: float) -> bool:
        return False

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        return Conclusion("measured", identical=len(x) > 1 and is_constant(x, rounding))


@dataclass(frozen=True)
class FixedSeedsRule:
    """The rule of `reproduces`: the mean of exactly these seeds must lie inside the region.

    It infers nothing about other seeds.
    """

    region: Interval

    def fewest_seeds(self) -> int:
        return 1

    def is_decided(self, x: Values, rounding: float) -> bool:
        return False

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        mean, _ = mean_and_spread(x)
        low, high = self.region
        is_inside = low - rounding <= mean <= high + rounding
        return Conclusion("supported" if is_inside else "refuted")


class _BoundaryTest(NamedTuple):
    """Tests on which side of a boundary the mean lies, with one sequence and at one alpha.

    `size` is the number of values to assume. With `len(x)`, the answer is about the sample `x`. A
    larger size gives a forecast, which assumes that further values look like those of `x`.

    No mean is ever shown to be above or below an infinite boundary.
    """

    sequence: _ConfidenceSequence
    alpha: float

    def shows_above(self, x: Values, boundary: float, size: int) -> bool:
        return math.isfinite(boundary) and self.sequence.above(x, boundary, self.alpha, size)

    def shows_below(self, x: Values, boundary: float, size: int) -> bool:
        return math.isfinite(boundary) and self.sequence.below(x, boundary, self.alpha, size)

    def running_intervals(self, samples: Values) -> tuple[Values, Values]:
        """Return the low ends and the high ends of each row's interval, after each value."""
        assert isinstance(self.sequence, TSequence)
        return self.sequence.running_intervals(samples, self.alpha)


@dataclass(frozen=True)
class SequentialRule:
    """Tests whether the mean is inside the region, and may be asked after every seed.

    The `sequence` gives the intervals, each end of which is wrong with a chance of `alpha`.
    """

    sequence: _ConfidenceSequence
    region: Interval
    alpha: float
    # Whether a verdict needs values that differ. It is false only for a yes or no, which may
    # rightly be the same on every seed.
    needs_spread: bool = True
    seeds_before_support: int = 0  # a refutation may come sooner

    def fewest_seeds(self) -> int | None:
        """Return the fewest seeds whose interval could fit the region, or None if none could.

        This is about the interval's width alone, and ignores `seeds_before_support`.
        """
        return self.sequence.fewest_seeds(self.region, self.alpha)

    def is_decided(self, x: Values, rounding: float) -> bool:
        """Say whether the check may stop: it has a verdict, or gives up on identical values."""
        if self.is_stuck(x, rounding):
            return self._gives_up_on_identical(x, rounding)
        return self.verdict(x, rounding) is not None

    def _gives_up_on_identical(self, x: Values, rounding: float) -> bool:
        """Say whether the check should stop waiting for a stuck sample to show another value."""
        has_waited_long_enough = len(x) >= MAX_IDENTICAL
        if abs(x[0]) <= rounding:  # all are 0, most likely because the two sides are the same
            return has_waited_long_enough
        if isinstance(self.sequence, BettingSequence):
            return False  # bounded values may still bring a rare event, so read the whole budget
        return has_waited_long_enough

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        """Give the verdict with its interval, and a forecast if there is no verdict yet."""
        if self.is_stuck(x, rounding):
            return Conclusion("inconclusive", identical=True)
        verdict = self.verdict(x, rounding)
        # The two tests can have different intervals. Report the one behind the verdict, or, with no
        # verdict, the one that support would have to rest on.
        test = self._refutation_test if verdict == "refuted" else self._support_test
        return Conclusion(
            verdict=verdict or "inconclusive",
            interval=test.sequence.interval(x, test.alpha, len(x)),
            more_seeds=None if verdict else self._forecast_more_seeds(x),
            allows_for_skew=isinstance(test.sequence, TSequence) and test.sequence.allows_for_skew,
        )

    def _forecast_more_seeds(self, x: Values) -> int | None:
        """Forecast how many further seeds would decide the sample, or None if that is unknown."""
        seeds_in_all = self.seeds_to_decide(x)
        return None if seeds_in_all is None else seeds_in_all - len(x)

    def is_stuck(self, x: Values, rounding: float = 0.0) -> bool:
        """Say whether no verdict is possible because the values are all the same."""
        return self.needs_spread and is_constant(x, rounding)

    def verdict(
        self, x: Values, rounding: float = 0.0, n: int | None = None
    ) -> Literal["supported", "refuted"] | None:
        """Return the verdict on the sample `x`, or None while it is undecided.

        The mean has to clear a boundary by more than `rounding`. Pass `n` for a forecast: `n=100`
        asks what the verdict would be after 100 seeds, if their values looked like those of `x`.
        """
        if self.is_stuck(x, rounding):
            return None
        size = n or len(x)
        if size >= self.seeds_before_support and self._is_inside_region(x, rounding, size):
            return "supported"
        if self._is_outside_region(x, rounding, size):
            return "refuted"
        return None

    def _is_inside_region(self, x: Values, rounding: float, size: int) -> bool:
        """Say whether the mean is shown to clear each boundary that the region has."""
        low, high = self.region
        clears_low = math.isinf(low) or self._support_test.shows_above(x, low + rounding, size)
        clears_high = math.isinf(high) or self._support_test.shows_below(x, high - rounding, size)
        return clears_low and clears_high

    def _is_outside_region(self, x: Values, rounding: float, size: int) -> bool:
        """Say whether the mean is shown to be below the region, or above it."""
        low, high = self.region
        is_too_low = self._refutation_test.shows_below(x, low - rounding, size)
        is_too_high = self._refutation_test.shows_above(x, high + rounding, size)
        return is_too_low or is_too_high

    @cached_property
    def _support_test(self) -> _BoundaryTest:
        """The test for support, which has the rule's own sequence and alpha."""
        return _BoundaryTest(self.sequence, self.alpha)

    @cached_property
    def _refutation_test(self) -> _BoundaryTest:
        """The test for a refutation, which never allows for skew.

        Either end of a two-sided region can refute wrongly, so there each gets half of alpha.
        """
        low, high = self.region
        is_two_sided = math.isfinite(low) and math.isfinite(high)
        alpha = self.alpha / 2 if is_two_sided else self.alpha
        if isinstance(self.sequence, TSequence):
            return _BoundaryTest(replace(self.sequence, allows_for_skew=False), alpha)
        return _BoundaryTest(self.sequence, alpha)

    def only_waits_for_seeds(self, x: Values, rounding: float) -> bool:
        """Say whether this sample would be supported if it did not need `seeds_before_support`."""
        if len(x) >= self.seeds_before_support:
            return False
        without_waiting = replace(self, seeds_before_support=0)
        return without_waiting.verdict(x, rounding) == "supported"

    def seeds_to_decide(self, x: Values) -> int | None:
        """Forecast how many seeds in all would decide a sample like this one.

        The answer is None if the mean is within a standard error of a boundary, since any forecast
        would then be noise.
        """
        mean, spread = mean_and_spread(x)
        distance_to_boundary = min(abs(mean - end) for end in self.region)
        if distance_to_boundary <= spread / math.sqrt(len(x)):
            return None

        def would_be_decided(seed_count: int) -> bool:
            return self.verdict(x, n=seed_count) is not None

        return smallest_size(would_be_decided, start=len(x) + 1)

    def simulate_verdicts(self, samples: Values) -> dict[str, _Mask]:
        """Simulate this rule on many samples at once. Its sequence must be a `TSequence`.

        Each row of `samples` stops at its first verdict. The result has a mask of the rows for
        each verdict, such as {"supported": [True, False], "refuted": [False, False]}.
        """
        supported = self._where_supported(samples)
        refuted = self._where_refuted(samples)
        rows = np.arange(len(samples))
        # `argmax` finds each row's first True, the column of its first verdict. A row with
        # none gets column 0, where both masks are false, so it counts as neither.
        stop_columns = (supported | refuted).argmax(axis=1)
        return {"supported": supported[rows, stop_columns], "refuted": refuted[rows, stop_columns]}

    def _where_supported(self, samples: Values) -> _Mask:
        """Return a mask whose item [i, j] says that row i is supported after j + 1 values."""
        low_ends, high_ends = self._support_test.running_intervals(samples)
        low, high = self.region
        sizes = np.arange(1, samples.shape[1] + 1)
        has_enough_seeds = sizes >= self.seeds_before_support
        # An infinite end of the region is no boundary, so it counts as cleared in the whole mask.
        clears_low = math.isinf(low) | (low_ends > low)
        clears_high = math.isinf(high) | (high_ends < high)
        return has_enough_seeds & clears_low & clears_high

    def _where_refuted(self, samples: Values) -> _Mask:
        """Return a mask whose item [i, j] says that row i is refuted after j + 1 values."""
        low_ends, high_ends = self._refutation_test.running_intervals(samples)
        low, high = self.region
        return (high_ends < low) | (low_ends > high)


@cache
def fewest_seeds_to_show_a_majority(alpha: float) -> float:
    """Return the fewest seeds that can show that a condition holds on over half of all seeds.

    That is in the best case, in which it holds on every seed that is read. The answer is a whole
    number, or infinity if even `MAX_SEEDS` are too few at this alpha.
    """
    return BettingSequence().fewest_seeds((0.5, math.inf), alpha) or math.inf
