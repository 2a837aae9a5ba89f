"""Refusing a verdict on rows that cluster by a column which the author has not named as a group.

The problem: an author who forgets `group=` or `time=` gets too narrow an interval, and no sign of
it. But to group the rows unasked would be to guess what the claim is about.

The approach: each column that may hold groups is tried in turn. The check ends in an error that
asks the author only if both of these hold: the values cluster by that column far beyond chance, and
counting its groups would change the answer.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pytest_claims.checks.on_rows.estimates import MIN_GROUPS, conclude_estimate
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.frames.groups import grouping
from pytest_claims.frames.groups.dependence import BEYOND_CHANCE
from pytest_claims.frames.groups.periods import Periods
from pytest_claims.record import Check
from pytest_claims.rules.estimate import Estimate, Groups, count_groups

__tracebackhide__ = True

# A measurement has no verdict that could change, so it is refused if its variance would grow by
# more than this factor. Its range would then be over twice as wide.
_MOST_VARIANCE_RATIO_OF_A_MEASUREMENT = 4


class Regrouped(NamedTuple):
    """What a check would have estimated if the author had named other groups."""

    group_by: grouping.GroupBy  # a column, or its periods of time
    groups: Groups  # the group of each row
    estimate: Estimate


def refuse_unnamed_groups(
    question: Question, check: Check, estimate: Estimate, alternatives: Iterable[Regrouped]
) -> None:
    """Refuse a check whose values cluster by a column, if counting by it would change the answer.

    `estimate` is the check's estimate with the groups that the author has named, if any. Each of
    the `alternatives` is the same estimate with the rows grouped by one other column.
    """
    if check.verdict == "inconclusive":
        return  # there is no verdict to lose
    if question.verb == "reproduces":
        return  # that verb uses no standard error
    if not estimate.error:
        return  # an error of 0 gives no ratio of variances
    for regrouped in alternatives:
        variance_ratio = _variance_ratio(regrouped, as_named=estimate)
        if _could_be_chance(variance_ratio, by_groups=regrouped.estimate, as_named=estimate):
            continue
        if _changes_the_answer(question, check, regrouped.estimate, variance_ratio):
            group_count = count_groups(regrouped.groups)
            raise ClaimError(_ask_about_groups(regrouped.group_by, group_count, check))


def _changes_the_answer(
    question: Question, check: Check, by_groups: Estimate, variance_ratio: float
) -> bool:
    """Tell whether the groups would change a check's verdict, or widen a measurement too much."""
    if check.is_measurement:
        return variance_ratio > _MOST_VARIANCE_RATIO_OF_A_MEASUREMENT
    # An allowance for rounding could change the verdict too, and the groups would get the blame.
    verdict_by_groups = conclude_estimate(question, by_groups, rounding=0.0).verdict
    return verdict_by_groups != check.verdict


def _variance_ratio(regrouped: Regrouped, as_named: Estimate) -> float:
    """Return the variance with the new groups, divided by the variance that the check has now.

    Groups of unequal sizes raise the variance even if the rows are independent. That effect is
    divided out, so that the ratio is about 1 unless the values really cluster.
    """
    plain_ratio = (regrouped.estimate.error / as_named.error) ** 2
    return float(plain_ratio / _inflation_by_unequal_sizes(regrouped.groups))


def _inflation_by_unequal_sizes(groups: Groups) -> float:
    """Return how many times these groups raise the variance even if the rows are independent.

    It is 1 for groups of equal size.
    """
    sizes = np.bincount(groups)
    # Leaving out one group of independent rows shifts their mean. The variance of that shift is the
    # mean's own variance times (rows left out) / (rows that remain).
    remaining_sizes = sizes.sum() - sizes
    relative_variances = sizes / remaining_sizes
    # The jackknife adds up the variances of all groups' shifts, and scales the sum by this factor.
    jackknife_factor = 1 - 1 / len(sizes)
    return float(jackknife_factor * relative_variances.sum())


def _could_be_chance(variance_ratio: float, by_groups: Estimate, as_named: Estimate) -> bool:
    """Tell by an F test whether independent rows could well give so large a ratio of variances."""
    from scipy.special import fdtrc  # it is slow to load

    # `fdtrc` is the upper tail of the F distribution with these two degrees of freedom.
    p_value = fdtrc(by_groups.freedom, as_named.freedom, variance_ratio)
    return bool(p_value >= BEYOND_CHANCE)


def _ask_about_groups(group_by: grouping.GroupBy, group_count: int, check: Check) -> str:
    """Write the message that says how the rows cluster, and how the author can settle it."""
    if check.is_measurement:
        consequence = "its range would be over twice as wide"
    else:
        consequence = f"it would not be {check.verdict}"

    if isinstance(group_by, Periods):
        return (
            "The values of this check follow each other in time: rows that are close in "
            f"{group_by.column!r} are alike far beyond chance. Counted in {group_count} periods of "
            f"consecutive rows, {consequence}. Give recorded time={group_by.column!r}, in place of "
            "any group=. If the rows are independent all the same, give recorded independent=True."
        )
    if group_count >= MIN_GROUPS:
        option = f"group={group_by!r}"
    else:  # `group=` would be refused for so few groups
        option = f"by={group_by!r}, average=True"
    return (
        f"The values of this check cluster by {group_by!r} far beyond chance, and counted by its "
        f"{group_count:,} values {consequence}. Say what the claim is about. For others like "
        f"these, give recorded {option}. For just these {group_count:,}, write "
        f".across({group_by!r}) on each side. If the rows are independent all the same, give "
        "recorded independent=True."
    )
