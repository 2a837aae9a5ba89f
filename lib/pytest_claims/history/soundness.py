"""Finding outliers among a check's values, and measuring whether its rule suits those values.

The t rule assumes values that are roughly normal. One verdict sees too few seeds to tell whether
they are, but the pooled values of many nights can. The results are advice on the history's page,
and never a verdict.

A *simulated run* is one made-up use of the check, on values that are drawn from the pooled ones.
"""

import math
from typing import NamedTuple

import numpy as np

from pytest_claims.record import Check
from pytest_claims.rules.samples import Values, mean_and_spread
from pytest_claims.rules.verdicts import SequentialRule

# The limits below are judgements. They trade missed warnings against needless ones and time.

# With fewer pooled values than this, nothing is said about their shape.
_MIN_VALUES = 100

RESAMPLES = 2000  # the number of simulated runs
# A simulated run has at most this many seeds. By then it has usually met its outliers, and is
# seldom wrong.
_MAX_SIMULATED_SEEDS = 256
# A rule does not suit the values if it is wrong this many times as often as its alpha allows.
_TOLERATED_MULTIPLE_OF_ALPHA = 10
# With a tiny alpha, this many wrong runs may still be chance.
_TOLERATED_WRONG_RUNS = 10

# An outlier lies more than this many standard deviations from the median.
_OUTLIER_DEVIATIONS = 6
# The middle 80% of a normal distribution is this many standard deviations wide: twice 1.2816.
_DEVIATIONS_IN_MIDDLE_80_PERCENT = 2.563


class Outliers(NamedTuple):
    """The seeds whose values lie far from the median."""

    seeds: list[int]  # the farthest first
    median: float


class WrongVerdictRate(NamedTuple):
    """How often a rule gives a wrong verdict in simulated runs.

    The runs have their true mean on a boundary of the region, where either verdict is wrong.
    """

    rate: float  # the share of the runs that got `verdict`
    verdict: str  # "supported" or "refuted", whichever was commoner
    is_too_often: bool  # over 10 times as often as alpha allows, and in over 10 runs


class _VerdictCount(NamedTuple):
    """How many simulated runs ended with one verdict."""

    runs: int
    verdict: str


def find_outliers(check: Check, values_by_seed: dict[int, float]) -> Outliers | None:
    """Return the outliers among a check's pooled values, or None if there are none.

    Values that are only yes or no have no outliers, and too few values can't show any.
    """
    # `is_share` means that the values are yes or no, and `yes_or_no` that each side's values are.
    if check.is_share or check.yes_or_no or len(values_by_seed) < _MIN_VALUES:
        return None
    quantiles = np.quantile(list(values_by_seed.values()), [0.1, 0.5, 0.9])
    low, median, high = map(float, quantiles)
    # The standard deviation is estimated from the middle 80% of the values, since outliers would
    # inflate the usual formula. For discrete values, it is at least their step, the `resolution`.
    deviation = max((high - low) / _DEVIATIONS_IN_MIDDLE_80_PERCENT, check.resolution or 0)
    limit = _OUTLIER_DEVIATIONS * deviation
    distances = {seed: abs(value - median) for seed, value in values_by_seed.items()}
    seeds = [seed for seed, distance in distances.items() if distance > limit]
    if not seeds:
        return None
    seeds.sort(key=lambda seed: distances[seed], reverse=True)
    return Outliers(seeds, median)


def wrong_verdict_rate(check: Check, values: Values) -> WrongVerdictRate | None:
    """Simulate how often the check's rule would be wrong on values like these pooled ones.

    Return None if there are too few values, if they never vary, or if the check does not use the t
    rule. The other sequential rule, the betting rule, keeps its alpha on any values.
    """
    rule = check.sequential_rule()
    if rule is None or check.rule != "t" or not check.max_seeds:
        return None
    if len(values) < _MIN_VALUES or rule.is_stuck(values):  # stuck: the values never vary
        return None
    seeds_per_run = min(check.max_seeds, _MAX_SIMULATED_SEEDS)
    commonest_wrong = _commonest_wrong_verdict(rule, values, seeds_per_run)
    # Of the `RESAMPLES` simulated runs, alpha itself allows `alpha * RESAMPLES` to be wrong.
    tolerated_runs = max(
        _TOLERATED_MULTIPLE_OF_ALPHA * rule.alpha * RESAMPLES, _TOLERATED_WRONG_RUNS
    )
    return WrongVerdictRate(
        rate=commonest_wrong.runs / RESAMPLES,
        verdict=commonest_wrong.verdict,
        is_too_often=commonest_wrong.runs > tolerated_runs,
    )


def _commonest_wrong_verdict(
    rule: SequentialRule, values: Values, seeds_per_run: int
) -> _VerdictCount:
    """Resample runs whose true mean is on a boundary of the region, and count their verdicts.

    On a boundary, both "supported" and "refuted" are wrong. The largest count is returned, of
    either verdict on either boundary.
    """
    mean, _ = mean_and_spread(values)
    rng = np.random.default_rng(0)  # fixed, so that one history always gives the same page
    # Each row is one simulated run with a true mean of 0. Adding a boundary moves its mean there.
    centred_runs = rng.choice(values - mean, size=(RESAMPLES, seeds_per_run))
    counts = []
    for boundary in filter(math.isfinite, rule.region):
        # For each verdict, an array that is true for the runs which got it.
        flags_by_verdict = rule.simulate_verdicts(boundary + centred_runs)
        for verdict, has_verdict in flags_by_verdict.items():
            counts.append(_VerdictCount(int(has_verdict.sum()), verdict))
    never_wrong = _VerdictCount(0, "supported")  # for a region without a finite boundary
    return max(counts, default=never_wrong)  # they compare by `runs`, their first field
