"""The rule that may stop after any seed, and the two rules that infer nothing.

`SequentialRule` turns a confidence sequence into a verdict: supported once the interval lies inside
the claimed region, and refuted once it lies outside. Support has more hurdles than a refutation,
since wrong support does more harm: it waits for a least number of seeds, and may allow for skew.

A confidence sequence is an interval that stays valid however often it is looked at. `TSequence` is
for roughly normal values, and `BettingSequence` for values with known bounds.

Each rule has the methods of `Rule`. `fewest_seeds` is the smallest sample that could give support,
`is_decided` says whether the check may stop early, and `conclude` gives the verdict on a sample `x`
whose values may each be off by `rounding`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from pytest_claims.rules.bisection import smallest_size
from pytest_claims.rules.samples import OPEN, Interval, Values, is_constant, mean_and_spread
from pytest_claims.rules.sequences import BettingSequence, TSequence

# A check gives up on values that have all been identical for this many seeds. A variation that
# strikes one seed in ten would by then have shown with a chance of 99.9%.
MAX_IDENTICAL = 64

_ConfidenceSequence = TSequence | BettingSequence
# Takes a point and the verdict at stake, and says whether the mean is shown to be beyond the point.
# The answer is a bool, or an array of them for many samples at once.
_IsBeyond = Callable[[float, str], Any]


class Conclusion(NamedTuple):
    """What a rule makes of a whole sample."""

    verdict: Literal["supported", "refuted", "inconclusive", "measured"]
    interval: Interval = OPEN  # on which the verdict, or the lack of one, rests
    more_seeds: int | None = None  # a forecast of what an inconclusive check would still need
    identical: bool = False  # whether all the values were the same
    allows_for_skew: bool = False  # whether the interval has been widened for skew
    # These two are only for one look: the p-value of support, and how far inside the region the
    # estimate of a sample like this one would have to be.
    p_value: float | None = None
    detectable: float | None = None


class NoVerdictRule:
    """The rule of a measurement, which reads all its seeds and asserts nothing."""

    def fewest_seeds(self) -> int:
        return 2  # for a standard deviation

    def is_decided(self, x: Values, rounding: float) -> bool:
        return False

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        return Conclusion("measured", identical=is_constant(x, rounding))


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


@dataclass(frozen=True)
class SequentialRule:
    """Tests whether the mean is inside the region, and may be asked after every seed.

    The `sequence` gives the intervals, each end of which is wrong with a chance of `alpha`.
    """

    sequence: _ConfidenceSequence
    region: Interval
    alpha: float
    # Whether a verdict needs values that differ. Identical ones are what an ignored seed looks
    # like, so this is false only for a yes or no.
    needs_spread: bool = True
    least: int = 0  # the least number of seeds for support. A refutation may come sooner.

    def fewest_seeds(self) -> int | None:
        return self.sequence.fewest_seeds(self.region, self.alpha)

    def is_decided(self, x: Values, rounding: float) -> bool:
        """Say whether the check may stop: it has a verdict, or its values have long been stuck."""
        if self.is_stuck(x, rounding):
            return self._gives_up_on_identical(x, rounding)
        return self.verdict(x, rounding) is not None

    def _gives_up_on_identical(self, x: Values, rounding: float) -> bool:
        """Say whether to stop reading values that have all been the same so far."""
        has_bounds = isinstance(self.sequence, BettingSequence)
        # Bounded values may still bring rare events, so they get the whole budget. But values that
        # are all 0 are more likely the differences of two sides that are the same.
        are_nonzero = abs(x[0]) > rounding  # the first value stands for all
        if has_bounds and are_nonzero:
            return False
        return len(x) >= MAX_IDENTICAL

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        """Give the verdict with its interval, and a forecast if there is no verdict yet.

        Values that are stuck are inconclusive, with neither an interval nor a forecast.
        """
        if self.is_stuck(x, rounding):
            return Conclusion("inconclusive", identical=True)
        verdict = self.verdict(x, rounding)
        sequence, alpha = self._sequence_and_alpha_for(verdict)
        seeds_needed = self.seeds_to_decide(x) if verdict is None else None
        return Conclusion(
            verdict=verdict or "inconclusive",
            interval=sequence.interval(x, alpha, len(x)),
            more_seeds=None if seeds_needed is None else seeds_needed - len(x),
            allows_for_skew=isinstance(sequence, TSequence) and sequence.allows_for_skew,
        )

    def is_stuck(self, x: Values, rounding: float = 0.0) -> bool:
        """Say whether no verdict is possible because the values are all the same."""
        return self.needs_spread and is_constant(x, rounding)

    def verdict(
        self, x: Values, rounding: float = 0.0, n: int | None = None
    ) -> Literal["supported", "refuted"] | None:
        """Return the verdict on this sample, or None while it is undecided.

        The mean has to clear a boundary by more than `rounding`. With `n`, the answer is a forecast
        for a sample that looks like `x` and has n values.
        """
        if self.is_stuck(x, rounding):
            return None
        size = n or len(x)

        def is_above(point: float, at_stake: str) -> bool:
            """Say whether the mean is shown to be above a point, for the verdict `at_stake`."""
            if not math.isfinite(point):  # the region has no boundary on this side
                return False
            sequence, alpha = self._sequence_and_alpha_for(at_stake)
            return sequence.above(x, point, alpha, size)

        def is_below(point: float, at_stake: str) -> bool:
            """Say whether the mean is shown to be below a point, for the verdict `at_stake`."""
            if not math.isfinite(point):
                return False
            sequence, alpha = self._sequence_and_alpha_for(at_stake)
            return sequence.below(x, point, alpha, size)

        supported, refuted = self._is_supported_and_is_refuted(is_above, is_below, size, rounding)
        if supported:
            return "supported"
        return "refuted" if refuted else None

    def _sequence_and_alpha_for(self, verdict: str | None) -> tuple[_ConfidenceSequence, float]:
        """Return the sequence and the alpha by which this verdict is tested.

        For support, and for no verdict, they are the rule's own. A refutation never allows for
        skew, and gets half of alpha if the region is two-sided.
        """
        if verdict != "refuted":
            return self.sequence, self.alpha
        low, high = self.region
        is_two_sided = math.isfinite(low) and math.isfinite(high)
        alpha = self.alpha / 2 if is_two_sided else self.alpha  # either end can refute wrongly
        if isinstance(self.sequence, TSequence):
            return replace(self.sequence, allows_for_skew=False), alpha
        return self.sequence, alpha

    def only_waits(self, x: Values, rounding: float) -> bool:
        """Say whether the evidence is enough for support, and only more seeds are lacking."""
        return len(x) < self.least and replace(self, least=0).verdict(x, rounding) == "supported"

    def seeds_to_decide(self, x: Values) -> int | None:
        """Forecast how many seeds in all would decide a sample like this one.

        The answer is None if the mean is within a standard error of a boundary, since any forecast
        would then be noise.
        """
        mean, spread = mean_and_spread(x)
        distance_to_boundary = min(abs(mean - end) for end in self.region)
        if distance_to_boundary <= spread / math.sqrt(len(x)):
            return None
        return smallest_size(lambda n: self.verdict(x, n=n) is not None, start=len(x) + 1)

    def verdicts_of_runs(self, samples: Values) -> dict[str, Values]:
        """Simulate this rule on many samples at once. Its sequence must be a `TSequence`.

        Each row of `samples` stops at its first verdict. The result has a mask of the rows for
        each verdict, such as {"supported": [True, False], "refuted": [False, False]}.
        """
        supported, refuted = self._judge_after_each_value(samples)
        rows = np.arange(len(samples))
        # The column of each row's first verdict. A row with none gets 0, where both are false.
        stops = (supported | refuted).argmax(axis=1)
        return {"supported": supported[rows, stops], "refuted": refuted[rows, stops]}

    def _judge_after_each_value(self, samples: Values) -> tuple[Any, Any]:
        """Return two masks in the shape of `samples`: where there is support, and refutation."""
        # Support and refutation are tested by different intervals, so both kinds are computed.
        lows: dict[str, Values] = {}
        highs: dict[str, Values] = {}
        for at_stake in ("supported", "refuted"):
            sequence, alpha = self._sequence_and_alpha_for(at_stake)
            assert isinstance(sequence, TSequence)
            lows[at_stake], highs[at_stake] = sequence.intervals(samples, alpha)
        return self._is_supported_and_is_refuted(
            is_above=lambda point, at_stake: lows[at_stake] > point,
            is_below=lambda point, at_stake: highs[at_stake] < point,
            n=np.arange(1, samples.shape[1] + 1),
        )

    def _is_supported_and_is_refuted(
        self, is_above: _IsBeyond, is_below: _IsBeyond, n: Any, rounding: float = 0
    ) -> tuple[Any, Any]:
        """Return whether the claim is supported, and whether it is refuted, after n seeds.

        It is supported if the mean is shown to be inside both ends of the region, and n is enough.
        It is refuted if the mean is shown to be beyond either end.

        `is_above(0.5, "refuted")` says whether the interval that is used for refutations lies above
        0.5. `is_below` is its mirror image. For one sample they give bools. For many they give
        arrays, and `n` is an array too, which is why this uses & and |.
        """
        low, high = self.region
        clears_low = math.isinf(low) or is_above(low + rounding, "supported")
        clears_high = math.isinf(high) or is_below(high - rounding, "supported")
        supported = clears_low & clears_high & (n >= self.least)
        refuted = is_below(low - rounding, "refuted") | is_above(high + rounding, "refuted")
        return supported, refuted


@cache
def seeds_for_most(alpha: float) -> float:
    """Return the seeds that it takes to show that a condition holds on most seeds.

    "Most" is over half, and the condition is taken to hold on every seed that is read. The answer
    is a whole number, or infinity if no allowed number of seeds is enough at this alpha.
    """
    return BettingSequence().fewest_seeds((0.5, math.inf), alpha) or math.inf
