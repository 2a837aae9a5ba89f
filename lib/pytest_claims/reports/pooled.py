"""What the seeds of many nights together say of a check, in words."""

from typing import NamedTuple

import numpy as np

from pytest_claims.history import budgets, soundness
from pytest_claims.history.trends import Trend
from pytest_claims.record import Check
from pytest_claims.reports import sizes

_CONDITIONS = {"greater": "a - b > margin", "less": "b - a > margin"}


class Remarks(NamedTuple):
    """Sentences on one check, each None where there is nothing to say."""

    wrong_rate: str | None = None
    unsound: str | None = None
    outliers: str | None = None
    fragile: str | None = None


def remarks(trend: Trend, tonight: int) -> Remarks:
    if (check := trend.checks.get(tonight)) is None or check.mean is None or check.rows:
        return Remarks()
    by_seed = trend.pooled_values()
    values = np.array(list(by_seed.values()))
    wrong = soundness.wrong_verdict_rate(check, values)
    rate = wrong and _wrong_rate(check, wrong, len(values))
    unsound = None
    if wrong and wrong.is_too_often:
        condition = _CONDITIONS.get(check.verb, "abs(a - b) < margin")
        unsound = f"{rate} Use claim.usually({condition}), which assumes nothing of the values."
    fragile = _fragile(check, budgets.fragility(check, values))
    return Remarks(rate, unsound, _outliers(check, by_seed), fragile)


def _wrong_rate(check: Check, wrong: soundness.WrongVerdictRate, count: int) -> str:
    return (
        f"If its true effect lay on the boundary, values like its latest {count:,} would be "
        f"wrongly {wrong.verdict} in {100 * wrong.rate:.3g}% of {soundness.RESAMPLES:,} resampled "
        f"runs. Its alpha is {100 * check.alpha:g}%."
    )


def _outliers(check: Check, by_seed: dict[int, float]) -> str | None:
    if (found := soundness.find_outliers(check, by_seed)) is None:
        return None
    values = found.median, by_seed[seed := found.seeds[0]]
    usual, farthest = (sizes.scale_of(check).text(value, values) for value in values)
    return (
        f"{len(found.seeds):,} of its latest {len(by_seed):,} seeds lay far from the usual "
        f"{usual}. The farthest gave {farthest}: see it with --claims-replay={seed}."
    )


def _fragile(check: Check, found: budgets.Fragility | None) -> str | None:
    if found is None:
        return None
    cure = "No practical budget would cure it: the effect sits on the boundary, or is constant"
    if found.sufficient_budget:
        cure = f"max_seeds={found.sufficient_budget} would cure it"
    return (
        f"Its budget of {check.max_seeds} seeds may run out on {found.risk:.0%} of nights. {cure}."
    )
