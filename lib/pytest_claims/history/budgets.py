"""Forecasting which checks may run out of seeds before they are decided.

A check's values from many nights are resampled into simulated nights, and the check's own rule is
asked about each of those. The result is advice on the history's page, and never a verdict.
"""

from typing import NamedTuple

import numpy as np

from pytest_claims.record import Check
from pytest_claims.rules.samples import Values
from pytest_claims.rules.verdicts import SequentialRule

# A check is *fragile* if its budget leaves it undecided on more than this share of nights.
_FRAGILE_RISK = 0.01
# A recommended budget has to do clearly better, so that the check is not soon flagged again.
_RECOMMENDED_RISK = _FRAGILE_RISK / 4
_MAX_PRACTICAL_BUDGET = 10_000

# The numbers of simulated nights and seeds are judgements. They trade the precision of the forecast
# against the time that the history's page takes.
_RESAMPLES = 400
_QUICK_RESAMPLES = 50
_MIN_QUICK_BUDGET = 8
_MAX_QUICK_BUDGET = 256


class Fragility(NamedTuple):
    """How likely a fragile check is to run out of seeds, and which budget would be enough."""

    risk: float  # the share of nights on which its budget would leave it undecided
    sufficient_budget: int | None  # None if no practical budget is enough


def fragility(check: Check, values: Values) -> Fragility | None:
    """Forecast how often a check will run out of seeds, if that is on more than 1% of nights.

    Return None for a check that is safer than that, or that has no budget to run out of. `check` is
    from the latest night. `values` are pooled from the nights since it last changed.
    """
    rule = check.sequential_rule()
    budget = check.max_seeds
    if rule is None or not budget or len(values) == 0:
        return None
    if rule.is_stuck(values):  # the values never vary, and the rule needs them to
        return _fragility_without_variation(check)
    if _has_seeds_to_spare(rule, values, budget):
        return None
    risk = risk_of_running_out(rule, values, budget)
    if risk <= _FRAGILE_RISK:
        return None
    return Fragility(risk, _sufficient_budget(rule, values, budget))


def _fragility_without_variation(check: Check) -> Fragility | None:
    """Return the forecast for a check whose values never vary, so that every night is alike."""
    if check.verdict == "supported":  # its budget was enough, and will be again
        return None
    return Fragility(risk=1.0, sufficient_budget=None)  # more of the same values would add nothing


def risk_of_running_out(
    rule: SequentialRule, values: Values, budget: int, resamples: int = _RESAMPLES
) -> float:
    """Return the share of simulated nights that are undecided after `budget` seeds.

    The rule is asked only at the last seed. So the share errs on the high side, since some of those
    nights would have been decided on the way.
    """
    rng = np.random.default_rng(0)  # fixed, so that one history always gives the same page
    nights = (rng.choice(values, size=budget) for _ in range(resamples))
    undecided_count = sum(rule.verdict(night) is None for night in nights)
    return undecided_count / resamples


def _has_seeds_to_spare(rule: SequentialRule, values: Values, budget: int) -> bool:
    """Return whether a quarter of the budget decides every one of a few simulated nights.

    This quick test saves the full simulation for a check that is far from fragile.
    """
    small_budget = min(budget // 4, _MAX_QUICK_BUDGET)
    if small_budget < _MIN_QUICK_BUDGET:  # too few seeds for a verdict
        return False
    return risk_of_running_out(rule, values, small_budget, _QUICK_RESAMPLES) == 0


def _sufficient_budget(rule: SequentialRule, values: Values, budget: int) -> int | None:
    """Double the budget until the risk is low, and return it, or None if it gets impractical."""
    if _is_hopeless(rule, values):  # this saves the slow simulations
        return None
    larger_budget = 2 * budget
    while larger_budget <= _MAX_PRACTICAL_BUDGET:
        if risk_of_running_out(rule, values, larger_budget) <= _RECOMMENDED_RISK:
            return larger_budget
        larger_budget *= 2
    return None


def _is_hopeless(rule: SequentialRule, values: Values) -> bool:
    """Return whether a typical night would need over half of the largest practical budget.

    That leaves too little room for unlucky nights, which a sufficient budget must decide too.
    """
    # With `n`, the rule forecasts its verdict on n values that look like these.
    forecast_verdict = rule.verdict(values, n=_MAX_PRACTICAL_BUDGET // 2)
    return forecast_verdict is None  # still undecided
