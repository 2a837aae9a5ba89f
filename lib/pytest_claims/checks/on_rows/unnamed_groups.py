"""Asking the author about rows that cluster by a column which they have not named as a group."""

from collections.abc import Callable, Sequence

import numpy as np

from pytest_claims.checks.on_rows.estimates import MIN_GROUPS, conclusion_on
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.frames.groups import grouping
from pytest_claims.frames.groups.dependence import BEYOND_CHANCE
from pytest_claims.frames.groups.grouping import GroupBy
from pytest_claims.frames.groups.periods import Periods
from pytest_claims.frames.reading import ColumnReading
from pytest_claims.record import Check
from pytest_claims.rules.estimate import Estimate, Groups

# The estimate if the rows were grouped by a column, with those groups. None if it can't be had.
ByColumn = Callable[[GroupBy], tuple[Estimate, Groups] | None]


def refuse_unnamed_groups(
    question: Question,
    check: Check,
    readings: Sequence[ColumnReading],
    estimate: Estimate,
    by_column: ByColumn,
) -> None:
    """If the values cluster by a column, and counting by that column would not give this verdict.

    A measurement has none. There the error would have to be twice as large.
    """
    from scipy.special import fdtrc

    if check.verdict == "inconclusive" or question.verb == "reproduces" or not estimate.error:
        return
    for group_by in grouping.possible_groupings(readings):
        if not (found := by_column(group_by)):
            continue
        other, sizes = found[0], np.bincount(found[1])
        # Leaving out one of few or unequal groups overstates the variance of independent rows so.
        inflation = (1 - 1 / len(sizes)) * (sizes / (sizes.sum() - sizes)).sum()
        ratio = (other.error / estimate.error) ** 2 / inflation
        if fdtrc(other.freedom, estimate.freedom, ratio) >= BEYOND_CHANCE:
            continue
        verdict = conclusion_on(question, other, 0.0).verdict
        if ratio > 4 if check.is_measurement else verdict != check.verdict:
            raise _unnamed_group(group_by, len(sizes), check)


def _unnamed_group(group_by: GroupBy, count: int, check: Check) -> ClaimError:
    outcome = (
        "its range would be over twice as wide"
        if check.is_measurement
        else f"it would not be {check.verdict}"
    )
    if isinstance(group_by, Periods):
        return ClaimError(
            f"The values of this check follow each other in time: rows that are close in "
            f"{group_by.column!r} are alike far beyond chance. Counted in {count} periods of "
            f"consecutive rows, {outcome}. Give recorded time={group_by.column!r}, in place of any "
            "group=. If the rows are independent all the same, give recorded independent=True."
        )
    name = group_by
    group = f"group={name!r}" if count >= MIN_GROUPS else f"by={name!r}, average=True"
    return ClaimError(
        f"The values of this check cluster by {name!r} far beyond chance, and counted by its "
        f"{count:,} values {outcome}. Say what the claim is about. For others like these, give "
        f"recorded {group}. For just these {count:,}, write .across({name!r}) on each side. If "
        "the rows are independent all the same, give recorded independent=True."
    )
