"""The rules: from a sample and a claimed region to a verdict."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from pytest_claims.rules.sequences import (
    OPEN,
    BettingSequence,
    Interval,
    TSequence,
    Values,
    first,
    mean_and_spread,
)

# Values that have all been identical for this long are not going to give a verdict.
MOST_IDENTICAL = 64

# Given a point and an alpha: does the evidence put the mean on one side of that point?
_Shows = Callable[[float, float], Any]


class Conclusion(NamedTuple):
    """What a rule makes of a whole sample."""

    verdict: Literal["supported", "refuted", "inconclusive", "measured"]
    interval: Interval = OPEN  # on which the verdict, or the lack of one, rests
    more_seeds: int | None = None
    identical: bool = False
    # Of a fixed-size test: the p-value of support, and how far inside the region the estimate of
    # a sample like this one has to be.
    p_value: float | None = None
    detectable: float | None = None


class NoVerdictRule:
    """For a measurement, which reads all its seeds and asserts nothing."""

    def fewest_seeds(self) -> int:
        return 2

    def is_decided(self, x: Values, rounding: float) -> bool:
        return False

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        return Conclusion("measured", identical=float(x.max()) - float(x.min()) <= 2 * rounding)


@dataclass(frozen=True)
class FixedSeedsRule:
    """Is the mean of the whole sample inside the region? It infers nothing about other seeds."""

    region: Interval

    def fewest_seeds(self) -> int:
        return 1

    def is_decided(self, x: Values, rounding: float) -> bool:
        return False

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        inside = self.region[0] - rounding <= mean_and_spread(x)[0] <= self.region[1] + rounding
        return Conclusion("supported" if inside else "refuted")


@dataclass(frozen=True)
class SequentialRule:
    """Is the mean inside the region? May be asked after every seed."""

    sequence: TSequence | BettingSequence
    region: Interval
    alpha: float
    # Identical values are what an ignored seed looks like, so only a yes or no is decided on them.
    needs_spread: bool = True

    @property
    def refuting_alpha(self) -> float:
        """Either end of a two-sided region can refute wrongly, so each gets half."""
        return self.alpha / 2 if all(map(math.isfinite, self.region)) else self.alpha

    def fewest_seeds(self) -> int | None:
        return self.sequence.fewest_seeds(self.region, self.alpha)

    def is_decided(self, x: Values, rounding: float) -> bool:
        if self.is_stuck(x, rounding):
            # A bounded value may be constant but for rare events, and is worth waiting for.
            rare = isinstance(self.sequence, BettingSequence) and abs(x[0]) > rounding
            return len(x) >= MOST_IDENTICAL and not rare
        return self.verdict(x, rounding) is not None

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        verdict = self.verdict(x, rounding)
        if self.is_stuck(x, rounding):
            return Conclusion("inconclusive", identical=True)
        alpha = self.refuting_alpha if verdict == "refuted" else self.alpha
        interval = self.sequence.interval(x, alpha, len(x))
        needed = None if verdict else self.seeds_to_decide(x)
        return Conclusion(verdict or "inconclusive", interval, needed and needed - len(x))

    def is_stuck(self, x: Values, rounding: float = 0.0) -> bool:
        return self.needs_spread and float(x.max()) - float(x.min()) <= 2 * rounding

    def verdict(
        self, x: Values, rounding: float = 0.0, n: int | None = None
    ) -> Literal["supported", "refuted"] | None:
        """None while undecided. The mean has to clear a boundary by more than `rounding`."""
        if self.is_stuck(x, rounding):
            return None
        sequence, n = self.sequence, n or len(x)
        supported, refuted = self._judge(
            lambda point, alpha: math.isfinite(point) and sequence.above(x, point, alpha, n),
            lambda point, alpha: math.isfinite(point) and sequence.below(x, point, alpha, n),
            rounding,
        )
        return "supported" if supported else "refuted" if refuted else None

    def verdicts_of_runs(self, runs: Values) -> dict[str, Values]:
        """Which rows the t rule would support and refute, if each stopped once it was decided."""
        assert isinstance(self.sequence, TSequence)
        ends = {a: self.sequence.intervals(runs, a) for a in {self.alpha, self.refuting_alpha}}
        supported, refuted = self._judge(
            lambda point, alpha: ends[alpha][0] > point, lambda point, alpha: ends[alpha][1] < point
        )
        at_the_stop = np.arange(len(runs)), (supported | refuted).argmax(axis=1)
        return {"supported": supported[at_the_stop], "refuted": refuted[at_the_stop]}

    def _judge(self, above: _Shows, below: _Shows, rounding: float = 0.0) -> tuple[Any, Any]:
        """Whether it is supported and whether it is refuted, as single answers or as arrays."""
        low, high = self.region
        clears_low = math.isinf(low) or above(low + rounding, self.alpha)
        clears_high = math.isinf(high) or below(high - rounding, self.alpha)
        too_low = below(low - rounding, self.refuting_alpha)
        return clears_low & clears_high, too_low | above(high + rounding, self.refuting_alpha)

    def seeds_to_decide(self, x: Values) -> int | None:
        """The seeds in all that would decide a sample like this one.

        None when the mean is within a standard error of a boundary: any forecast would be noise.
        """
        mean, spread = mean_and_spread(x)
        if min(abs(mean - end) for end in self.region) <= spread / math.sqrt(len(x)):
            return None
        return first(lambda n: self.verdict(x, n=n) is not None, start=len(x) + 1)


@cache
def seeds_for_most(alpha: float) -> float:
    """How many seeds in a row show that something holds on more than half of all seeds."""
    return BettingSequence().fewest_seeds((0.5, math.inf), alpha) or math.inf
