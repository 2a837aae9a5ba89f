"""Measuring the points of a line, from the value of each run at each of them."""

import math
from collections.abc import Sequence
from dataclasses import replace as replace_fields
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.build_check import check_of_sample
from pytest_claims.checks.question import Question
from pytest_claims.checks.table_measuring import question_on_divergence
from pytest_claims.checks.yes_or_no import YesOrNoEvidence, are_zero_or_one, exact_question
from pytest_claims.record import Check, CurvePoint, X, as_stored_interval
from pytest_claims.rules import ranges
from pytest_claims.rules.samples import Interval, Values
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

    A line from a log stops where its shortest run does. If other runs went on, `longest_run_end` is
    the last step of the longest run. Otherwise it is None.
    """

    points: list[CurvePoint]
    last_check: Check
    longest_run_end: int | float | None = None


def measure_points(question: Question, runs: RunValues) -> MeasuredPoints:
    """Compute each point's mean and range, and make the check of the last point.

    Values that are yes or no get an exact range, as in `claim.measure`. Whether they are yes or no
    is decided for all points together. So an accuracy that reaches 1 on every seed at the last step
    is not taken for a yes there.
    """
    finite_values = runs.values[np.isfinite(runs.values)]
    evidence = YesOrNoEvidence(
        values_by_side=[finite_values],
        are_conditions=runs.are_conditions,
        operand_count=max(len(runs.operands), 1),
        are_operands_zero_or_one=are_zero_or_one(*runs.operands),
    )
    for_exact_rule = exact_question(question, evidence) if len(finite_values) else None
    if for_exact_rule is not None:  # the values are yes or no
        question = for_exact_rule
    points = _points_of(question, runs)
    at_last_point = runs.values[:, -1]
    return MeasuredPoints(points, _check_of_point(question, at_last_point, evidence))


def _points_of(question: Question, runs: RunValues) -> list[CurvePoint]:
    """Compute each point's mean, standard deviation and range, or count its diverged runs."""
    run_count = len(runs.values)
    is_finite = np.isfinite(runs.values)
    diverged_counts = (~is_finite).sum(axis=0).tolist()
    # The values are sorted so that not even the rounding of a sum depends on the runs' order. The
    # zeros only keep the arithmetic finite, at points whose numbers are not used.
    values = np.sort(np.where(is_finite, runs.values, 0.0), axis=0)
    means, sds = _means_and_deviations(values)
    t_quantile = ranges.t_quantile(run_count - 1, (1 - question.level) / 2)

    points = []
    for column, x in enumerate(runs.x):
        if diverged_counts[column]:
            points.append(_diverged_point(x, run_count, diverged_counts[column]))
            continue
        mean, sd = means[column], sds[column]
        if question.is_yes_or_no and question.bounds:
            ends = _exact_range(tuple(values[:, column].tolist()), question.bounds, question.level)
        else:
            half_range = t_quantile * sd / math.sqrt(run_count)
            ends = mean - half_range, mean + half_range
        low, high = as_stored_interval(ends)
        stored_sd = sd if math.isfinite(sd) else None
        points.append(CurvePoint(x, mean, stored_sd, low, high, run_count, diverged=0))
    return points


def _diverged_point(x: X, run_count: int, diverged_count: int) -> CurvePoint:
    """Make a point at which runs have diverged. A mean of the others would flatter."""
    return CurvePoint(
        x, mean=None, sd=None, low=None, high=None, runs=run_count, diverged=diverged_count
    )


def _means_and_deviations(values: Values) -> tuple[list[float], list[float]]:
    """Return the mean and the standard deviation of each column of finite values.

    Each column is first scaled to near 1 by a power of two, which is exact, and which keeps the
    square of an exploding loss from overflowing.
    """
    _, exponents = np.frexp(np.abs(values).max(axis=0))
    scaled = np.ldexp(values, -exponents)
    # The mean is the first run plus the mean distance from that run. If all runs are 0.1, this
    # gives exactly 0.1, whereas summing them would add a rounding error.
    distances = scaled - scaled[0]
    means = scaled[0] + distances.mean(axis=0)
    deviations = distances.std(axis=0, ddof=1)
    with np.errstate(over="ignore"):
        return np.ldexp(means, exponents).tolist(), np.ldexp(deviations, exponents).tolist()


@lru_cache(maxsize=1000)
def _exact_range(sorted_values: tuple[float, ...], bounds: Interval, level: float) -> Interval:
    """Return the range of a yes or no. It is slow to compute, and many points have the same."""
    return ranges.range_of(np.array(sorted_values), bounds, level)


def _check_of_point(question: Question, values: Values, evidence: YesOrNoEvidence) -> Check:
    """Make the check of one point, from the value of each run at that point.

    If runs have diverged, the check measures their share, as the cell of a table does. The runs'
    seeds are not known here, so the check numbers the runs 0, 1, 2, ... A caller that knows the
    seeds replaces those numbers.
    """
    has_diverged = ~np.isfinite(values)
    if not has_diverged.any():
        return _check_of_values(question, values, evidence)
    ones_where_diverged = has_diverged.astype(float)
    on_divergence = replace_fields(
        question_on_divergence(question), is_yes_or_no=True, bounds=(0, 1)
    )
    as_condition = YesOrNoEvidence([ones_where_diverged], are_conditions=True, operand_count=1)
    check = _check_of_values(on_divergence, ones_where_diverged, as_condition)
    return replace(check, diverged=int(has_diverged.sum()))


def _check_of_values(question: Question, values: Values, evidence: YesOrNoEvidence) -> Check:
    """Make the measurement of finite values, with 0, 1, 2, ... in place of their seeds."""
    check = check_of_sample(question, Conclusion("measured"), np.sort(values), evidence)
    return replace(check, seeds=list(range(len(values))), values=values.tolist(), diverged=0)


def point_of_check(check: Check, x: X) -> CurvePoint:
    """Reduce an ordinary measurement to the point at `x`."""
    runs, _ = check.observations
    if check.diverged:
        return _diverged_point(x, runs, check.diverged)
    low, high = check.range
    return CurvePoint(x, check.mean, check.sd, low, high, runs, diverged=0)
