"""The sequential test that a recorded check stands for."""

from pytest_claims.record import Check, as_interval
from pytest_claims.stats import BettingRule, SequentialTest, TRule


def sequential_test(check: Check) -> SequentialTest:
    rule: TRule | BettingRule
    if check.verb == "usually":
        rule = BettingRule()
    elif check.bounds:
        rule = BettingRule(*check.bounds)
    else:
        rule = TRule(check.resolution or 0.0)
    return SequentialTest(rule, as_interval(check.region), check.alpha, check.verb != "usually")
