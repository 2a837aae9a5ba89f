"""Turning an `Estimate` into a verdict and a `Check`.

Groups, folds, metrics and statistics across tasks all end here, since each gives an estimate.
"""

from collections.abc import Hashable, Sequence

import numpy as np
from msgspec.structs import replace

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


def id_of_sample(rows_id: Hashable, groups: Groups | None) -> Hashable:
    """Combine the id of some rows with their groups into the id of a sample.

    `rows_id` is any value that is equal for the same rows in the same order. Two samples then get
    equal ids if they also have the same groups, and only then are their estimates compared in
    pairs.
    """
    grouping = b"" if groups is None else groups.tobytes()
    return rows_id, grouping


def first_less_second(estimates: Sequence[Estimate]) -> Estimate:
    """Return the difference of two estimates, or the estimate itself if there is only one."""
    if len(estimates) == 2:
        return estimates[0] - estimates[1]
    return estimates[0]


def conclude_estimate(question: Question, estimate: Estimate, rounding: float) -> Conclusion:
    """Give the verdict on an estimate: by the t test, if the verb tests anything.

    `reproduces` only asks whether the estimate lies in the region, and `measure` asks nothing.
    """
    if question.verb == "reproduces":
        return FixedSeedsRule(question.region).conclude(np.array([estimate.value]), rounding)
    if question.verb == "measure":
        has_no_spread = estimate.error <= rounding
        return Conclusion("measured", identical=has_no_spread)
    rule = TTest(question.region, question.alpha, question.resolution or 0)
    return rule.conclude_estimate(estimate, rounding)


def check_of_estimate(
    question: Question, estimate: Estimate, rounding: float, sd: float | None = None
) -> Check:
    """Judge an estimate, and return the question's check. Refuse an author's `bounds=`.

    `sd` is the standard deviation of the rows, which the record keeps. It is None where the rows
    have no values of their own, as for a metric.
    """
    _refuse_bounds(question)
    check = concluded_check(
        question,
        conclude_estimate(question, estimate, rounding),
        estimate=estimate.value,
        quoted_range=estimate.range(question.level),
        sd=sd,
    )
    if question.verb == "reproduces":
        return check  # that verb uses no statistical test
    # The record names the test. An estimate always gets the t test, even that of a yes or no.
    return replace(check, test="t")


def with_standard_error(basis: Basis, estimate: Estimate) -> Basis:
    """Add the estimate's standard error and degrees of freedom to a basis, for the record."""
    return replace(basis, error=estimate.error, freedom=estimate.freedom)


def _refuse_bounds(question: Question) -> None:
    """Refuse an author's `bounds=`, which the t test can't use."""
    # A yes or no has bounds too, but those were set automatically.
    has_bounds_from_author = question.bounds and not question.is_yes_or_no
    if has_bounds_from_author:
        raise ClaimError(
            "The option bounds= is for the mean of independent values, and not for groups, folds, "
            "a metric or across. To bound the means of groups, give recorded by= and average=True."
        )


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
    # Groups of 28, 1 and 1 rows are worth little more than one group.
    worth_in_equal_groups = effective_count(group_sizes)
    if worth_in_equal_groups < 2:
        raise ClaimError(
            f"One {noun} has {group_sizes.max():,} of the {len(groups):,} rows of {subject}, so it "
            "outweighs the others, and there are too few groups in effect. To count each once, "
            "give recorded by= and average=True."
        )
