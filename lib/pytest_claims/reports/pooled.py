"""Putting into words what a check's values from many nights say about it.

One night has too few seeds to show rare outliers, or how often a check will run out of seeds. The
pooled values of a history can. `history/soundness.py` and `history/budgets.py` compute these
things, and the history's page shows the sentences as advice.

A check is *fragile* if it may well use up its budget of seeds and end as inconclusive.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_claims.history import budgets, soundness
from pytest_claims.history.trends import Trend
from pytest_claims.record import Check
from pytest_claims.reports.sides import scale_of

# The condition with which `claim.usually` can stand in for each verb on a mean.
CONDITION_BY_VERB = {
    "greater": "a - b > margin",
    "less": "b - a > margin",
    "equal": "abs(a - b) < margin",
}


class PooledRemarks(NamedTuple):
    """The advice on one check that its pooled values give. Each field is a text, or else None."""

    wrong_rate: str | None = None  # how often its rule would be wrong on such values
    unsuitable_rule: str | None = None  # if that is too often: the same sentence, and a remedy
    outliers: str | None = None  # which seeds lay far from the others
    fragile: str | None = None  # on how many nights the check may run out of seeds


def pooled_remarks(trend: Trend, last_night: int) -> PooledRemarks:
    """Return the remarks on a trend, from its values on all nights since the check last changed.

    `last_night` is the index of the history's last night. The remarks are advice on the check as it
    is now, so there are none unless it had an estimate on that night.
    """
    check_by_night = trend.estimates
    check = check_by_night.get(last_night)
    if check is None:
        return PooledRemarks()
    if check.counted_rows:  # it reads recorded runs, which have no seeds to pool
        return PooledRemarks()
    values_by_seed = trend.pooled_values()
    values = np.array(list(values_by_seed.values()))

    remarks_on_rule = _remarks_on_rule(check, values)
    fragility = budgets.fragility(check, values)
    return remarks_on_rule._replace(
        outliers=_describe_outliers(check, values_by_seed),
        fragile=None if fragility is None else _describe_fragility(check, fragility),
    )


def _remarks_on_rule(check: Check, values: NDArray[np.float64]) -> PooledRemarks:
    """Say how often the check's rule would be wrong on such values. If too often, add a remedy."""
    wrong = soundness.wrong_verdict_rate(check, values)
    if wrong is None:  # no rate can be computed for this check
        return PooledRemarks()
    sentence = _describe_wrong_rate(check, wrong, value_count=len(values))
    if not wrong.is_too_often:
        return PooledRemarks(wrong_rate=sentence)
    condition = CONDITION_BY_VERB[check.verb]
    remedy = (
        f"Use claim.usually({condition}, share=0.5), where a and b are the check's first and "
        "second side. That is a claim about most seeds, and assumes nothing of the values."
    )
    return PooledRemarks(wrong_rate=sentence, unsuitable_rule=f"{sentence} {remedy}")


def _describe_wrong_rate(check: Check, wrong: soundness.WrongVerdictRate, value_count: int) -> str:
    """Say how often the check's rule gave a wrong verdict in simulated runs, beside its alpha."""
    return (
        f"If its true effect lay on the boundary, values like its latest {value_count:,} would be "
        f"wrongly {wrong.verdict} in {100 * wrong.rate:.3g}% of {soundness.RESAMPLES:,} resampled "
        f"runs. Its alpha is {100 * check.alpha:g}%."
    )


def _describe_outliers(check: Check, values_by_seed: dict[int, float]) -> str | None:
    """Say how many seeds gave outliers and how to replay the farthest, or return None."""
    outliers = soundness.find_outliers(check, values_by_seed)
    if outliers is None:
        return None
    farthest_seed = outliers.seeds[0]
    farthest_value = values_by_seed[farthest_seed]
    scale = scale_of(check)
    # `apart_from` adds digits until the two numbers look different.
    usual = scale.text(outliers.median, apart_from=[farthest_value])
    farthest = scale.text(farthest_value, apart_from=[outliers.median])
    return (
        f"{len(outliers.seeds):,} of its latest {len(values_by_seed):,} seeds lay far from the "
        f"usual {usual}. The farthest gave {farthest}: see it with --claims-replay={farthest_seed}."
    )


def _describe_fragility(check: Check, fragility: budgets.Fragility) -> str:
    """Say how often the check may run out of seeds, and which budget would be enough."""
    if fragility.sufficient_budget:
        cure = f"max_seeds={fragility.sufficient_budget} would cure it"
    else:
        cure = "No practical budget would cure it: the effect sits on the boundary, or is constant"
    return (
        f"Its budget of {check.max_seeds} seeds may run out on {fragility.risk:.0%} of nights. "
        f"{cure}."
    )
