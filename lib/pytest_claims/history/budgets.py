"""Which checks are likely to run out of seeds. A forecast for planning, and never a verdict."""

from typing import NamedTuple

import numpy as np

from pytest_claims.record import Check
from pytest_claims.rules.sequences import Values
from pytest_claims.rules.verdicts import SequentialRule

FRAGILE = 0.01
_RESAMPLES = 400
_MAX_BUDGET = 10_000


class Fragility(NamedTuple):
    """Of a check whose budget may run out."""

    risk: float  # that a night's budget does not decide the check
    cure: int | None  # None if no practical budget would


def risk(rule: SequentialRule, values: Values, budget: int, resamples: int = _RESAMPLES) -> float:
    """The share of resampled nights that are undecided at their last seed.

    It errs high: some of them would have been decided on the way.
    """
    rng = np.random.default_rng(0)
    undecided = sum(rule.verdict(rng.choice(values, budget)) is None for _ in range(resamples))
    return undecided / resamples


def fragility(latest: Check, values: Values) -> Fragility | None:
    """`values` are those of the recent nights on which the effect was as it is now."""
    rule, budget = latest.sequential_rule(), latest.max_seeds
    if not (rule and budget and len(values)):
        return None
    if rule.is_stuck(values):
        return None if latest.verdict == "supported" else Fragility(1.0, None)
    # A check that a quarter of its budget would almost always decide needs no closer look.
    if budget >= 32 and risk(rule, values, min(budget // 4, 256), _RESAMPLES // 8) == 0:
        return None
    if (now := risk(rule, values, budget)) <= FRAGILE:
        return None
    if rule.verdict(values, n=_MAX_BUDGET // 2) is not None:
        while (budget := 2 * budget) <= _MAX_BUDGET:
            if risk(rule, values, budget) <= FRAGILE / 4:
                return Fragility(now, budget)
    return Fragility(now, None)
