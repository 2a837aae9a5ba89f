"""Testing whether a check's size has moved between two runs.

A check stops as soon as it is decided. So its whole sample is biased, and an ordinary test of two
such samples would raise false alarms. But the first k values are not biased: they don't depend on
when the check stopped.

So the test reads only the first values: 8 (`FIRST_LOOK`), 16, 32, ..., whichever is the largest of
these counts that both runs have reached. The counts get a half, a quarter, an eighth, ... of alpha.
Whichever count is used, the chance of a false alarm is at most the sum, which is alpha.

docs/explanations/history.md has a table of the test that each kind of check gets. scipy is imported
only where it is needed, since it is slow to load.
"""

import math
from collections.abc import Iterable
from functools import cache

import numpy as np

from pytest_claims.record import Check, as_interval
from pytest_claims.rules import ranges
from pytest_claims.rules.samples import FIRST_LOOK, Interval, Values, mean_and_spread

# The chance of a false alarm in one comparison, for all checks together. The aim is a false alarm
# on at most 1 night in 100. This and `drifts.FALSE_ALARMS` use half of that, and the other half is
# left for verdicts that get worse by chance.
FALSE_ALARMS = 0.004

# On the same seeds, even the smallest change is significant. A change is put down to rounding if it
# is below this share of the seeds' standard deviation, or of a published figure's tolerance.
_NEGLIGIBLE_SHARE = 0.01
# For values that never vary, the limit is this share of the value itself.
_RELATIVE_ROUNDING = 1e-12


def count_tests(checks: Iterable[Check]) -> int:
    """Count the checks among which the chance of a false alarm is divided. Return at least 1.

    A `reproduces` check is not counted, since it keeps its seeds and can't move by chance.
    """
    return max(sum(check.verb != "reproduces" for check in checks), 1)


def is_paired(old: Check, new: Check) -> bool:
    """Return whether two checks read the same seeds in the same order, as far as both went."""
    common_count = min(len(old.seeds), len(new.seeds))
    return old.seeds[:common_count] == new.seeds[:common_count]


def has_moved(old: Check, new: Check, test_count: int) -> bool:
    """Return whether a check's size differs significantly between two runs.

    Both checks must have an estimate, on one scale. `test_count` comes from `count_tests`.

    A `reproduces` check is judged by its mean, a check on recorded runs by its range, and any other
    by its first values.
    """
    alpha = FALSE_ALARMS / test_count
    if new.verb == "reproduces":
        return _has_reproduction_moved(old, new)
    reads_recorded_runs = bool(old.rows or new.rows)
    if reads_recorded_runs:
        # The rows of recorded runs have no order, and the record may hold only some of them.
        return _are_ranges_apart(old, new, alpha)
    return _have_first_values_moved(old, new, alpha)


def has_risen(old: Check, new: Check) -> bool:
    """Return whether the new check's estimate is above the old one's. Both must have one."""
    return (new.mean or 0.0) > (old.mean or 0.0)


def _has_reproduction_moved(old: Check, new: Check) -> bool:
    """Return whether a `reproduces` check got another mean from the same seeds.

    A change counts if it is more than a negligible share of the check's tolerance. Means from
    different seeds are not compared, and give False.
    """
    if sorted(old.seeds) != sorted(new.seeds):
        return False
    low, high = new.region
    # The region is the published figure plus or minus the tolerance. Its ends and the means are
    # never None here, and `or 0` only satisfies their types.
    tolerance = ((high or 0) - (low or 0)) / 2
    change = abs((new.mean or 0) - (old.mean or 0))
    return change > _NEGLIGIBLE_SHARE * tolerance


def _are_ranges_apart(old: Check, new: Check, alpha: float) -> bool:
    """Return whether the two checks' ranges don't overlap, even when widened to this alpha."""
    alpha_per_end = alpha / 4  # two ranges have four ends
    old_low, old_high = _widened_range(old, alpha_per_end)
    new_low, new_high = _widened_range(new, alpha_per_end)
    return new_low > old_high or new_high < old_low


def _widened_range(check: Check, alpha_per_end: float) -> Interval:
    """Return the check's range, widened so that each end errs with only this chance.

    A range with an open end stays as it is, and a share of independent rows gets exact binomial
    ends. Any other range is stretched as a t interval.
    """
    low, high = as_interval(check.range)
    if None in check.range:  # with an open end, it has no width to scale
        return low, high
    has_independent_rows = not check.basis  # with a basis, an observation is a group or the like
    if check.is_share and has_independent_rows:
        yes_count, row_count = check.hits, check.size
        return ranges.exact_share_interval(yes_count, row_count, alpha_per_end)
    # A t interval's width is in proportion to its t quantile.
    freedom = degrees_of_freedom(check)
    quoted_quantile = ranges.t_quantile(freedom, (1 - check.level) / 2)
    wanted_quantile = ranges.t_quantile(freedom, alpha_per_end)
    half_width = (high - low) / 2 * wanted_quantile / quoted_quantile
    mean = check.mean or 0.0
    return mean - half_width, mean + half_width


def degrees_of_freedom(check: Check) -> float:
    """Return the degrees of freedom of a check's standard error.

    The record states them for some checks, such as those on groups. Otherwise they are one less
    than the number of observations, on the smaller side if the sides are independent.
    """
    if check.basis and check.basis.freedom:
        return check.basis.freedom
    # Recorded runs have one count for paired sides, and two for independent samples.
    smallest_sample = min(check.rows.counts) if check.rows else check.size
    return max(smallest_sample - 1, 1)


def _have_first_values_moved(old: Check, new: Check, alpha: float) -> bool:
    """Return whether two checks on seeds differ significantly in their first values.

    If neither check could stop early, nothing biases their values, and as many are tested as both
    have. Otherwise the first 8, 16, 32, ... are tested, and fewer than 8 give False.
    """
    common_count = min(len(old.numbers), len(new.numbers))
    could_stop_early = bool(old.rule or new.rule)  # `rule` is set only for a sequential rule
    has_a_spread = common_count > 1
    if not could_stop_early and has_a_spread:
        return _p_value_of_first_values(old, new, common_count) < alpha
    if common_count < FIRST_LOOK:  # too few for the smallest test
        return False
    count, alpha_for_count = _count_to_test_and_its_alpha(common_count, alpha)
    return _p_value_of_first_values(old, new, count) < alpha_for_count


def _count_to_test_and_its_alpha(available: int, alpha: float) -> tuple[int, float]:
    """Return how many of the available values to test, and the share of alpha for that test.

    8 to 15 values give (8, alpha / 2), 16 to 31 give (16, alpha / 4), and so on.
    """
    count = FIRST_LOOK
    alpha_for_count = alpha / 2
    while 2 * count <= available:
        count *= 2
        alpha_for_count /= 2
    return count, alpha_for_count


def _p_value_of_first_values(old: Check, new: Check, count: int) -> float:
    """Return the two-sided p-value for a change in the first `count` values of a check."""
    before = np.array(old.numbers[:count])
    after = np.array(new.numbers[:count])
    if is_paired(old, new):
        return _paired_p_value(before, after, new)
    return _unpaired_p_value(before, after, new)


def _paired_p_value(before: Values, after: Values, check: Check) -> float:
    """Return the p-value for a change between two runs' values on the same seeds.

    A change so small that it may be rounding gives 1. Values that are yes or no, or that have
    `bounds`, are not assumed to be normal, and get the sign test. Others get a paired t-test.
    """
    changes = after - before
    mean_change, spread_of_changes = mean_and_spread(changes)
    mean_before, spread_before = mean_and_spread(before)
    negligible = max(_NEGLIGIBLE_SHARE * spread_before, _RELATIVE_ROUNDING * abs(mean_before))
    if abs(mean_change) <= negligible:
        return 1.0
    if check.is_share or check.bounds:
        return _sign_test_p_value(changes)
    return _t_test_p_value(
        mean_change, spread_of_changes, len(changes), sample_count=1, resolution=check.resolution
    )


def _unpaired_p_value(before: Values, after: Values, check: Check) -> float:
    """Return the p-value for a difference between two independent samples of one size.

    Values that are yes or no get Fisher's exact test. Values with `bounds` are not assumed to be
    normal, and get the Mann-Whitney test of ranks. Others get a t-test.
    """
    if check.is_share:
        return _fisher_p_value(int(before.sum()), int(after.sum()), len(before))
    if check.bounds:
        from scipy.stats import mannwhitneyu

        return float(mannwhitneyu(before, after).pvalue)
    mean_before, spread_before = mean_and_spread(before)
    mean_after, spread_after = mean_and_spread(after)
    change = mean_after - mean_before
    # The root of the mean of the two variances.
    pooled_spread = math.hypot(spread_before, spread_after) / math.sqrt(2)
    return _t_test_p_value(
        change, pooled_spread, len(before), sample_count=2, resolution=check.resolution
    )


def _t_test_p_value(
    change: float, spread: float, count: int, *, sample_count: int, resolution: float | None
) -> float:
    """Return the two-sided p-value of Student's t-test for a change in the mean.

    `sample_count` is 1 for one sample of differences, and 2 for two samples of `count` values each.
    `spread` is their standard deviation, with a divisor of `count`. `resolution` is the step
    between the possible values, if they are discrete.
    """
    from scipy.special import stdtr as t_distribution

    # Discrete values can all be equal by chance, so their spread counts as at least half a step.
    spread = max(spread, (resolution or 0) / 2)
    # The variances of the samples' means add up. Dividing by `count - 1` corrects the divisor.
    standard_error = spread * math.sqrt(sample_count / (count - 1))
    if standard_error == 0:
        return 0.0 if change else 1.0
    freedom = sample_count * (count - 1)
    return float(2 * t_distribution(freedom, -abs(change) / standard_error))


def _sign_test_p_value(changes: Values) -> float:
    """Return the two-sided p-value for rises and falls being equally likely. Ties don't count."""
    from scipy.special import bdtr as binomial_distribution

    rises = int((changes > 0).sum())
    falls = int((changes < 0).sum())
    return float(2 * binomial_distribution(min(rises, falls), rises + falls, 0.5))


@cache  # a long history asks about the same few counts again and again
def _fisher_p_value(old_hits: int, new_hits: int, count: int) -> float:
    """Return the p-value of Fisher's exact test for two counts of yes, each out of `count`."""
    from scipy.stats import fisher_exact

    counts = [[old_hits, count - old_hits], [new_hits, count - new_hits]]
    return float(fisher_exact(counts).pvalue)
