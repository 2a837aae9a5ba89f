"""Measuring the points of a line, from the value of each run at each of them."""

from collections.abc import Sequence
from dataclasses import replace as replace_fields
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.build_check import check_of_sample
from pytest_claims.checks.question import Question
from pytest_claims.checks.table_measuring import question_on_divergence
from pytest_claims.checks.yes_or_no import SideValues, are_zero_or_one, exact_question
from pytest_claims.record import Check, CurvePoint, X, as_stored_interval
from pytest_claims.rules import ranges
from pytest_claims.rules.samples import Interval, Values, mean_and_spread
from pytest_claims.rules.verdicts import Conclusion


class RunValues(NamedTuple):
    """The values of several runs at several points.

    Attributes
    ----------
    x
        Where each point lies.
    values
        An array with a row for each run and a column for each point. NaN and infinity mean that the
        run has diverged there.
    are_conditions
        Whether the values were `True` and `False` before they were made floats.
    operands
        The raw numbers that they were computed from, with an array for each operand.
    """

    x: Sequence[X]
    values: Values
    are_conditions: bool
    operands: Sequence[Values]


class MeasuredPoints(NamedTuple):
    """Some points of a line, and the measurement of the last of them.

    `longest_run_end` is as in `CurveLine`.
    """

    points: list[CurvePoint]
    last_check: Check
    longest_run_end: int | float | None = None


def measure_points(question: Question, runs: RunValues) -> MeasuredPoints:
    """Compute each point's mean and range, as `claim.measure` does.

    That gives an exact range to values that are yes or no. Here this is decided for all points
    together, so an accuracy that reaches 1 on every seed is not taken for a yes.
    """
    finite_values = runs.values[np.isfinite(runs.values)]
    evidence = SideValues(
        sides=[finite_values],
        are_conditions=runs.are_conditions,
        operand_count=max(len(runs.operands), 1),
        are_operands_zero_or_one=are_zero_or_one(*runs.operands),
    )
    if len(finite_values):
        question = exact_question(question, evidence) or question
    points = [
        _measure_point(question, x, values) for x, values in zip(runs.x, runs.values.T, strict=True)
    ]
    return MeasuredPoints(points, _check_of_point(question, runs.values[:, -1], evidence))


def _measure_point(question: Question, x: X, values: Values) -> CurvePoint:
    """Measure one point. If a run has diverged it gets no mean, since that of the rest flatters."""
    diverged = int((~np.isfinite(values)).sum())
    if diverged:
        return CurvePoint(x, None, None, None, None, len(values), diverged)
    # The values are sorted so that not even the rounding of their sum depends on their order.
    values = np.sort(values)
    mean, _ = mean_and_spread(values)
    if question.is_yes_or_no and question.bounds:
        quoted_range = _exact_range(tuple(values.tolist()), question.bounds, question.level)
    else:
        quoted_range = ranges.mean_range(values, question.level)
    low, high = as_stored_interval(quoted_range)
    sd = ranges.standard_deviation(values)
    return CurvePoint(x, mean, sd if np.isfinite(sd) else None, low, high, len(values), 0)


@lru_cache(maxsize=1000)
def _exact_range(sorted_values: tuple[float, ...], bounds: Interval, level: float) -> Interval:
    """Return the range of a yes or no. It is slow to compute, and many points have the same."""
    return ranges.range_of(np.array(sorted_values), bounds, level)


def _check_of_point(question: Question, values: Values, evidence: SideValues) -> Check:
    """Make the measurement of one point. Its seeds are positions, until the caller fills them in.

    If runs have diverged, it measures their share, as the cell of a table does.
    """
    has_diverged = ~np.isfinite(values)
    if has_diverged.any():
        values = has_diverged.astype(float)
        evidence = SideValues([values], are_conditions=True, operand_count=1)
        question = replace_fields(
            question_on_divergence(question), is_yes_or_no=True, bounds=(0, 1)
        )
    check = check_of_sample(question, Conclusion("measured"), np.sort(values), evidence)
    return replace(
        check,
        seeds=list(range(len(values))),
        values=values.tolist(),
        diverged=int(has_diverged.sum()),
    )


def point_of_check(check: Check, x: X) -> CurvePoint:
    """Reduce an ordinary measurement to the point at `x`."""
    runs, _ = check.observations
    if check.diverged:
        return CurvePoint(x, None, None, None, None, runs, check.diverged)
    low, high = check.range
    return CurvePoint(x, check.mean, check.sd, low, high, runs, diverged=0)
