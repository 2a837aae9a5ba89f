"""Refusing a verdict on rows that cluster by a column which the author has not named as a group.

The problem: an author who forgets `group=` or `time=` gets too narrow an interval, and no sign of
it. But to group the rows unasked would be to guess what the claim is about.

The approach: each column that may hold groups is tried in turn. The check ends in an error that
asks the author only if both of these hold: the values cluster by that column far beyond chance, and
counting its groups would change the answer.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pytest_claims.checks.on_rows.estimates import MIN_GROUPS, conclude_estimate
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.frames.groups import grouping
from pytest_claims.frames.groups.dependence import BEYOND_CHANCE
from pytest_claims.frames.groups.periods import Periods
from pytest_claims.frames.reading import ColumnReading
from pytest_claims.record import Check
from pytest_claims.rules.estimate import Estimate, Groups

__tracebackhide__ = True

# A measurement has no verdict that could change, so it is refused if its variance would grow by
# more than this factor. Its range would then be over twice as wide.
_MOST_VARIANCE_RATIO_OF_A_MEASUREMENT = 4


class Regrouped(NamedTuple):
    """The estimate that a check would have if its rows were in other groups, with those groups."""

    estimate: Estimate
    groups: Groups


def refuse_unnamed_groups(
    question: Question,
    check: Check,
    readings: Sequence[ColumnReading],
    estimate: Estimate,
    regroup: Callable[[grouping.GroupBy], Regrouped | None],
) -> None:
    """Refuse a check whose values cluster by a column, if counting by it would change the answer.

    `estimate` is that of the check as it stands. `regroup` estimates again with the rows grouped by
    a column or by its periods, and returns None if they can't be grouped so.
    """
    if check.verdict == "inconclusive":
        return  # there is no verdict to lose
    if question.verb == "reproduces":
        return  # that verb uses no standard error
    if not estimate.error:
        return  # an error of 0 gives no ratio of variances
    for group_by in grouping.possible_groupings(readings):
        regrouped = regroup(group_by)
        if regrouped is None:
            continue
        variance_ratio = _variance_ratio(regrouped, estimate)
        if _could_be_chance(variance_ratio, regrouped.estimate, estimate):
            continue
        if _changes_the_answer(question, check, regrouped.estimate, variance_ratio):
            group_count = int(regrouped.groups.max()) + 1
            raise ClaimError(_ask_about_groups(group_by, group_count, check))


def _changes_the_answer(
    question: Question, check: Check, by_groups: Estimate, variance_ratio: float
) -> bool:
    """Tell whether the groups would change a check's verdict, or widen a measurement too much."""
    if check.is_measurement:
        return variance_ratio > _MOST_VARIANCE_RATIO_OF_A_MEASUREMENT
    # Rounding is left out, so that only the wider error can take the verdict away.
    verdict_by_groups = conclude_estimate(question, by_groups, rounding=0.0).verdict
    return verdict_by_groups != check.verdict


def _variance_ratio(regrouped: Regrouped, estimate: Estimate) -> float:
    """Return how many times the new groups raise the variance: about 1 for independent rows.

    The ratio is corrected for groups of unequal sizes, which raise the variance by themselves.
    """
    sizes = np.bincount(regrouped.groups)
    # If group g has n_g of the N rows, the mean without it varies around the whole mean by
    # n_g / (N - n_g) times that mean's variance. The jackknife sums this over the G groups, and
    # multiplies by 1 - 1/G. The result is 1 if the groups are equal.
    overstatement = (1 - 1 / len(sizes)) * (sizes / (sizes.sum() - sizes)).sum()
    return float((regrouped.estimate.error / estimate.error) ** 2 / overstatement)


def _could_be_chance(variance_ratio: float, by_groups: Estimate, estimate: Estimate) -> bool:
    """Tell by an F test whether independent rows could well give so large a ratio of variances."""
    from scipy.special import fdtrc  # it is slow to load

    # `fdtrc` is the upper tail of the F distribution with these two degrees of freedom.
    p_value = fdtrc(by_groups.freedom, estimate.freedom, variance_ratio)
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
