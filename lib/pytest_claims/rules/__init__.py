"""Pure statistics. A `Rule` says when a sample is enough, and what it shows."""

from typing import Protocol

from pytest_claims.rules.fixed import BinomialTest, BoundedTest, ExactTest, TTest
from pytest_claims.rules.sequences import BettingSequence, Interval, TSequence, Values
from pytest_claims.rules.verdicts import Conclusion, FixedSeedsRule, NoVerdictRule, SequentialRule


class Rule(Protocol):
    """Each value may be off by `rounding`, and so much is never evidence."""

    def fewest_seeds(self) -> int | None:
        """The smallest sample that could give support. None if no practical one could."""

    def is_decided(self, x: Values, rounding: float) -> bool:
        """Whether sampling may stop here."""

    def conclude(self, x: Values, rounding: float) -> Conclusion: ...


def rule_for(
    verb: str,
    region: Interval,
    alpha: float,
    resolution: float | None,
    bounds: Interval | None,
    one_look: bool = False,
    is_yes_or_no: bool = False,
    allows_for_skew: bool = False,
    least: int | None = None,
) -> Rule:
    if verb == "measure":
        return NoVerdictRule()
    if verb == "reproduces":
        return FixedSeedsRule(region)
    if one_look and verb == "usually":
        return BinomialTest(region[0], alpha)
    if one_look and bounds and is_yes_or_no:
        return ExactTest(bounds, region, alpha)
    if one_look and bounds:
        return BoundedTest(BettingSequence(*bounds), region, alpha)
    if one_look:
        return TTest(region, alpha, resolution or 0.0)
    if verb == "usually":
        return SequentialRule(BettingSequence(), region, alpha, needs_spread=False)
    sequence = BettingSequence(*bounds) if bounds else TSequence(resolution or 0.0, allows_for_skew)
    return SequentialRule(sequence, region, alpha, not is_yes_or_no, least or 0)
