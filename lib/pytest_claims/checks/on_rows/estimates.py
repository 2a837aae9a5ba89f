"""Turning an `Estimate` into a verdict and a `Check`.

Groups, folds, metrics and statistics across tasks all end here, since each gives an estimate.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from pytest_claims.checks.build_check import concluded_check
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.record import Basis, Check
from pytest_claims.rules.estimate import Estimate, Groups, effective_count
from pytest_claims.rules.fixed import TTest
from pytest_claims.rules.verdicts import Conclusion, FixedSeedsRule

__tracebackhide__ = True

# The fewest groups that a check accepts. It is a judgement: a lower number would admit smaller data
# sets, but so few groups say little of how much groups vary.
MIN_GROUPS = 5


def sample_identity(rows_id: Hashable, groups: Groups | None) -> Hashable:
    """Identify a sample, so that two estimates from the same one are paired.

    `rows_id` is any value that is equal for the same rows, such as a task's `key`. Pairing is right
    only if those rows are also in the same groups, so the result includes the groups.
    """
    return rows_id, b"" if groups is None else groups.tobytes()


def first_less_second(estimates: Sequence[Estimate]) -> Estimate:
    """Return the difference of two estimates, or the estimate itself if there is only one."""
    if len(estimates) == 2:
        return estimates[0] - estimates[1]
    return estimates[0]


def conclude_estimate(question: Question, estimate: Estimate, rounding: float) -> Conclusion:
    """Judge an estimate by the t test, unless the question's verb infers nothing.

    `reproduces` only asks whether the value lies in the region. A measurement only notes whether
    the values were identical, as they are if the standard error is within the rounding.
    """
    if question.verb == "reproduces":
        return FixedSeedsRule(question.region).conclude(np.array([estimate.value]), rounding)
    if question.verb == "measure":
        return Conclusion("measured", identical=estimate.error <= rounding)
    resolution = question.resolution or 0  # the step of a discrete metric, or 0 if none was given
    rule = TTest(question.region, question.alpha, resolution)
    return rule.conclude_estimate(estimate, rounding)


def check_of_estimate(
    question: Question, estimate: Estimate, rounding: float, basis: Basis | None
) -> Check:
    """Judge an estimate, and return the question's check with that verdict and the range.

    `basis` says what one observation is. In the check, it also records the standard error and the
    degrees of freedom. An author's `bounds=` is refused, since the t test can't use it.
    """
    _refuse_bounds(question)
    conclusion = conclude_estimate(question, estimate, rounding)
    check = concluded_check(question, conclusion, estimate.range(question.level), sd=None)
    if basis is not None:
        basis = replace(basis, error=estimate.error, freedom=estimate.freedom)
    # If there is a test at all, it is the t test, even for a yes or no. `reproduces` has none.
    test_used = None if check.test is None else "t"
    return replace(check, test=test_used, estimate=estimate.value, basis=basis)


def _refuse_bounds(question: Question) -> None:
    """Refuse an author's `bounds=`, which the t test can't use."""
    # A yes or no has bounds too, but those were set automatically.
    has_bounds_from_author = question.bounds and not question.is_yes_or_no
    if has_bounds_from_author:
        raise ClaimError(
            "The option bounds= is for the mean of independent values, and not for groups, folds, "
            "a metric or across. To bound the means of groups, give recorded by= and average=True."
        )


def equivalent_count(sizes: NDArray[Any]) -> float:
    """Return how many things of equal size these are worth: sum(sizes)² / sum(sizes²).

    The sizes [10, 10, 10] are worth 3, and [28, 1, 1] little more than 1.
    """
    return effective_count(np.sqrt(sizes))  # `effective_count` squares what it is given


def refuse_too_few_groups(groups: Groups, noun: str, subject: str) -> None:
    """Refuse groups that are too few to give an error, or of which one outweighs all the others.

    For the message, `noun` is the word for one group, and `subject` names what has the rows.
    """
    group_sizes = np.bincount(groups)
    count = len(group_sizes)
    if count < MIN_GROUPS:
        nouns = f"{noun}s" if count > 1 else noun
        raise ClaimError(
            f"{subject} has {count} {nouns}, and a check by groups needs {MIN_GROUPS}. For a claim "
            "about just these, use across."
        )
    if equivalent_count(group_sizes) < 2:
        raise ClaimError(
            f"One {noun} has {group_sizes.max():,} of the {len(groups):,} rows of {subject}, so it "
            "outweighs the others, and there are too few groups in effect. To count each once, "
            "give recorded by= and average=True."
        )
