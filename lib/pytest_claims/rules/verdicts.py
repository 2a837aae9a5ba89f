"""The rules: from a sample and a claimed region to a verdict."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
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
MAX_IDENTICAL = 64

_Sequence = TSequence | BettingSequence
# Given a point and the verdict at stake: does the evidence put the mean on one side of that point?
_Shows = Callable[[float, str], Any]


class Conclusion(NamedTuple):
    """What a rule makes of a whole sample."""

    verdict: Literal["supported", "refuted", "inconclusive", "measured"]
    interval: Interval = OPEN  # on which the verdict, or the lack of one, rests
    more_seeds: int | None = None
    identical: bool = False
    allows_for_skew: bool = False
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

    sequence: _Sequence
    region: Interval
    alpha: float
    # Identical values are what an ignored seed looks like, so only a yes or no is decided on them.
    needs_spread: bool = True
    least: int = 0  # seeds before it may say "supported"

    def terms(self, verdict: str | None) -> tuple[_Sequence, float]:
        """The sequence and the alpha on which this verdict rests. Only support allows for skew.

        Either end of a two-sided region can refute wrongly, so each gets half of alpha.
        """
        if verdict != "refuted":
            return self.sequence, self.alpha
        alpha = self.alpha / 2 if all(map(math.isfinite, self.region)) else self.alpha
        if isinstance(self.sequence, TSequence):
            return replace(self.sequence, allows_for_skew=False), alpha
        return self.sequence, alpha

    def fewest_seeds(self) -> int | None:
        return self.sequence.fewest_seeds(self.region, self.alpha)

    def is_decided(self, x: Values, rounding: float) -> bool:
        if self.is_stuck(x, rounding):
            # A bounded value may be constant but for rare events, and is worth waiting for.
            rare = isinstance(self.sequence, BettingSequence) and abs(x[0]) > rounding
            return len(x) >= MAX_IDENTICAL and not rare
        return self.verdict(x, rounding) is not None

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        verdict = self.verdict(x, rounding)
        if self.is_stuck(x, rounding):
            return Conclusion("inconclusive", identical=True)
        sequence, alpha = self.terms(verdict)
        interval = sequence.interval(x, alpha, len(x))
        needed = None if verdict else self.seeds_to_decide(x)
        found = Conclusion(verdict or "inconclusive", interval, needed and needed - len(x))
        return found._replace(
            allows_for_skew=isinstance(sequence, TSequence) and sequence.allows_for_skew
        )

    def is_stuck(self, x: Values, rounding: float = 0.0) -> bool:
        return self.needs_spread and float(x.max()) - float(x.min()) <= 2 * rounding

    def verdict(
        self, x: Values, rounding: float = 0.0, n: int | None = None
    ) -> Literal["supported", "refuted"] | None:
        """None while undecided. The mean has to clear a boundary by more than `rounding`."""
        if self.is_stuck(x, rounding):
            return None
        size = n or len(x)

        def above(point: float, verdict: str) -> bool:
            sequence, alpha = self.terms(verdict)
            return math.isfinite(point) and sequence.above(x, point, alpha, size)

        def below(point: float, verdict: str) -> bool:
            sequence, alpha = self.terms(verdict)
            return math.isfinite(point) and sequence.below(x, point, alpha, size)

        supported, refuted = self._judge(above, below, size, rounding)
        return "supported" if supported else "refuted" if refuted else None

    def only_waits(self, x: Values, rounding: float) -> bool:
        """Whether it would be supported by now, but for its least number of seeds."""
        return len(x) < self.least and replace(self, least=0).verdict(x, rounding) == "supported"

    def verdicts_of_runs(self, runs: Values) -> dict[str, Values]:
        """Which rows the t rule would support and refute, if each stopped once it was decided."""
        ends = {}
        for verdict in ("supported", "refuted"):
            sequence, alpha = self.terms(verdict)
            assert isinstance(sequence, TSequence)
            ends[verdict] = sequence.intervals(runs, alpha)
        supported, refuted = self._judge(
            lambda point, verdict: ends[verdict][0] > point,
            lambda point, verdict: ends[verdict][1] < point,
            np.arange(1, runs.shape[1] + 1),
        )
        at_the_stop = np.arange(len(runs)), (supported | refuted).argmax(axis=1)
        return {"supported": supported[at_the_stop], "refuted": refuted[at_the_stop]}

    def _judge(self, above: _Shows, below: _Shows, n: Any, rounding: float = 0) -> tuple[Any, Any]:
        """Whether it is supported and whether it is refuted, as single answers or as arrays."""
        low, high = self.region
        clears_low = math.isinf(low) or above(low + rounding, "supported")
        clears_high = math.isinf(high) or below(high - rounding, "supported")
        refuted = below(low - rounding, "refuted") | above(high + rounding, "refuted")
        return clears_low & clears_high & (n >= self.least), refuted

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
