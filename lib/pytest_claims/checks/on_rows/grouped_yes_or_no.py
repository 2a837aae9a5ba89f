"""Confirming by an exact test the verdict on a yes or no whose rows are in groups or in time.

The problem: neither of the two tests at hand is safe alone. The t test on groups allows for rows
that depend on each other, but is too bold where one answer is rare. The exact test is right for a
rare answer, but takes the rows for independent.

The approach: a verdict stands only if both tests give it, and the interval spans both of theirs.

`dependent_rows.py` has made the check by the t test, and calls this module last. In the functions
here, `samples` holds one sample, or one for each of two independent sides.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.build_check import concluded_check
from pytest_claims.checks.choose_rule import rule_of
from pytest_claims.checks.on_rows import streaks
from pytest_claims.checks.question import Question
from pytest_claims.record import Check, StoredInterval, as_interval, as_stored_interval
from pytest_claims.rules import ranges
from pytest_claims.rules.estimate import Groups
from pytest_claims.rules.exact import ExactPValues
from pytest_claims.rules.fixed import ExactTest
from pytest_claims.rules.samples import Interval, Values
from pytest_claims.rules.verdicts import Conclusion

__tracebackhide__ = True


class GroupedValues(NamedTuple):
    """The values of one sample, with the group or period of each, if it has any."""

    values: Values
    groups: Groups | None


def confirm(
    question: Question, by_groups: Check, by_rows: Check, samples: Sequence[GroupedValues]
) -> Check:
    """Combine the t test on groups, `by_groups`, with the exact test on rows, `by_rows`.

    A verdict stands only if both tests give it.

    The exception is a single sample in which each group is all yes or all no, so that the group is
    really one answer. The groups are independent, so an exact test on one answer per group decides
    alone.
    """
    values, groups = samples[0]
    if len(samples) == 1 and groups is not None:
        answers = _one_answer_per_group(values, groups)
        if answers is not None:
            return _exact_check(question, [answers], by_groups)
    return _where_both_agree(question, by_groups, by_rows)


def confirm_in_time(
    question: Question, by_periods: Check, samples: Sequence[GroupedValues]
) -> Check:
    """Combine the t test on periods of time, `by_periods`, with an exact test on fewer rows.

    A rare answer comes in streaks, so each sample is first shrunk to the number of independent rows
    that it is worth. A verdict stands only if both tests give it.
    """
    alpha = question.alpha or _tail_of_range(question)  # a measurement has no alpha
    thinned_samples = [
        values if periods is None else streaks.thinned(values, periods, alpha)
        for values, periods in samples
    ]
    exact = _exact_check(question, thinned_samples, by_periods)
    t_test_has_no_spread = by_periods.identical  # as when every row is a yes
    if t_test_has_no_spread:
        return exact
    return _where_both_agree(question, by_periods, exact)


def _one_answer_per_group(values: Values, groups: Groups) -> Values | None:
    """Reduce each group to its one answer, or return None if that would lose something.

    The values [1, 1, 0, 0] in the groups [0, 0, 1, 1] give [1, 0]. Nothing is lost if the rows
    within each group agree, and the mean of the answers is the mean of the rows.
    """
    _, first_row_of_each_group = np.unique(groups, return_index=True)
    answers = values[first_row_of_each_group]
    answer_of_each_rows_group = answers[groups]
    rows_agree_with_their_group = (values == answer_of_each_rows_group).all()
    group_sizes = np.bincount(groups)
    are_groups_of_one_size = group_sizes.min() == group_sizes.max()
    are_all_values_equal = values.min() == values.max()
    has_same_mean = are_groups_of_one_size or are_all_values_equal
    return answers if rows_agree_with_their_group and has_same_mean else None


def _exact_check(question: Question, samples: Sequence[Values], by_t_test: Check) -> Check:
    """Decide the question by its exact rule, on samples that were shrunk to independent values.

    Each sample has one answer per group, or is what `streaks.thinned` has left of rows in time.
    Reports should still describe the real rows, so the check takes its mean and its basis from
    `by_t_test`.
    """
    conclusion, exact_range = _test_exactly(question, samples)
    conclusion = conclusion._replace(
        identical=False,  # a yes or no may rightly never vary, so reports need not warn of that
        detectable=None,  # the smallest effect that these samples could show is not the rows'
    )
    check = concluded_check(
        question, conclusion, estimate=by_t_test.mean, quoted_range=exact_range, sd=None
    )
    return replace(check, basis=by_t_test.basis)


def _test_exactly(question: Question, samples: Sequence[Values]) -> tuple[Conclusion, Interval]:
    """Return the exact conclusion and range for one sample, or for two independent ones."""
    rule = rule_of(question)
    if len(samples) == 1:
        exact_range = ranges.range_of(samples[0], _bounds_of(question), question.level)
        return rule.conclude(samples[0], rounding=0.0), exact_range

    first, second = samples
    exact_range = ExactPValues.of_independent(first, second).interval(_tail_of_range(question))
    if isinstance(rule, ExactTest):
        return rule.compare(first, second, rounding=0.0), exact_range
    # Any other rule is that of a measurement, which has nothing to decide.
    return Conclusion("measured"), exact_range


def _where_both_agree(question: Question, by_t_test: Check, exact: Check) -> Check:
    """Return the t test's check, but with a verdict only if the exact test gives the same.

    Its interval and its range span those of both tests, and its p-value is the larger of the two.
    It has no `detectable`, the smallest effect that could be shown, which holds for one test only.
    """
    bounds = _bounds_of(question)
    p_values = [check.p_value for check in (by_t_test, exact) if check.p_value is not None]
    return replace(
        by_t_test,
        verdict=exact.verdict if exact.verdict == by_t_test.verdict else "inconclusive",
        interval=_spanning(by_t_test.interval, exact.interval, bounds),
        range=_spanning(by_t_test.range, exact.range, bounds),
        p_value=max(p_values, default=None),
        detectable=None,
    )


def _spanning(first: StoredInterval, second: StoredInterval, bounds: Interval) -> StoredInterval:
    """Return the interval that covers two others, cut off at the bounds of the values."""
    first_low, first_high = as_interval(first)
    second_low, second_high = as_interval(second)
    low = min(first_low, second_low)
    high = max(first_high, second_high)
    return as_stored_interval((max(low, bounds[0]), min(high, bounds[1])))


def _bounds_of(question: Question) -> Interval:
    """Return the least and the greatest value that a row can have.

    A question of `usually` has no `bounds`, since its rows are always 0 or 1.
    """
    return question.bounds or (0.0, 1.0)


def _tail_of_range(question: Question) -> float:
    """Return the chance that the truth lies beyond one end of the range: 0.025 for a 95% range."""
    return (1 - question.level) / 2
