"""Computing the sides of a check from the summaries in them.

A side may be arithmetic on summaries, such as `metric(...) / metric(...)`. Its value follows from
their values. Its error follows from the same arithmetic on their values without each observation.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from pytest_claims.checks.on_rows.estimates import first_less_second
from pytest_claims.checks.on_rows.for_reports import MAX_TASKS_SHOWN
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.base import Evaluator
from pytest_claims.quantities.inputs import Summary
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.summary_kinds import Across
from pytest_claims.quantities.values import read_numbers, rounding_in
from pytest_claims.record import StoredInterval, TaskSize, as_stored_interval
from pytest_claims.rules.estimate import Estimate
from pytest_claims.rules.samples import Values
from pytest_claims.rules.scores import Score

__tracebackhide__ = True

# For each `across` of a check, the mean or the metric of each of its tasks, by the task's name.
TaskEstimates = Mapping[Across, Mapping[str, Estimate]]


def estimate_quantities(
    quantities: Sequence[Quantity], known: Mapping[Summary, Estimate]
) -> list[Estimate]:
    """Estimate each of the quantities, from the `known` estimates of the summaries in them."""
    return [_estimate_quantity(quantity, known) for quantity in quantities]


def _estimate_quantity(quantity: Quantity, known: Mapping[Summary, Estimate]) -> Estimate:
    """Estimate a quantity such as `f1_a / f1_b`, from the estimates of the summaries in it."""
    summary_estimates = [_estimate_summary(summary, known) for summary in quantity.summaries]
    return _combine(partial(_evaluate_on_arrays, quantity), summary_estimates, known)


def estimate_difference(question: Question, known: Mapping[Summary, Estimate]) -> Estimate:
    """Estimate the question's first side less any second, from the estimates of its summaries."""
    return first_less_second(estimate_quantities(question.sides, known))


def _estimate_summary(summary: Summary, known: Mapping[Summary, Estimate]) -> Estimate:
    """Return the estimate of one summary.

    `known` has every metric, and every `across` of runs. It lacks only an `across` of metrics,
    whose estimate is the mean of those of its tasks.
    """
    if summary in known:
        return known[summary]
    task_estimates = estimate_quantities(summary.parts, known)
    return _combine(_elementwise_mean, task_estimates, known)


def _combine(
    arithmetic: Callable[..., Values],
    estimates: Sequence[Estimate],
    known: Mapping[Summary, Estimate],
) -> Estimate:
    """Apply `arithmetic`, such as a division, to estimates, and return the result with its error.

    The estimate of a metric is a `Score`, which allows for the metric's limits, such as 0 and 1 for
    F1. If any of the check's `known` estimates is a `Score`, the result is one too.
    """
    has_scores = any(isinstance(estimate, Score) for estimate in known.values())
    result_type = Score if has_scores else Estimate
    return result_type.combined(arithmetic, estimates)


def _elementwise_mean(*arrays: Values) -> Values:
    """Average arrays of equal length, position by position."""
    return np.asarray(np.mean(arrays, axis=0))


def _evaluate_on_arrays(quantity: Quantity, *summary_values: Values) -> Values:
    """Compute a quantity element by element, given an array of values for each of its summaries.

    For `a / b`, the arrays [6, 8] and [2, 4] give [3, 2]. Each array holds a summary's value,
    followed by its value without each observation in turn, so one call computes all those cases. A
    plain number has no summaries, and gives an array of length one.
    """
    values_of = dict(zip(quantity.summaries, summary_values, strict=True))
    length = len(summary_values[0]) if summary_values else 1
    evaluator = Evaluator(result_of=lambda summary: values_of[summary], row_count=length)
    return np.atleast_1d(evaluator.read(quantity, read_numbers).value)


def sizes_by_task(question: Question, estimates: TaskEstimates) -> list[TaskSize]:
    """Compute the first side less any second on each task alone, for the plot of the check.

    The sizes are in ascending order. Of too many tasks, only the lowest and the highest are kept.
    The list is empty if a side can't be computed on some task.
    """
    tasks_of_first_summary = next(iter(estimates.values()))
    names = list(tasks_of_first_summary)  # all summaries have the same tasks
    try:
        first, *others = _sides_on_each_task(question, estimates, names)
    except ClaimError:
        # A side may fail on one task, as a ratio to a mean of 0 does. That only costs the plot.
        return []
    second_or_zero = sum(others)  # there is at most one other side
    differences = (first - second_or_zero).tolist()
    all_sizes = [TaskSize(name, mean) for name, mean in zip(names, differences, strict=True)]
    # Only the tasks that are shown need a range.
    return [
        TaskSize(size.name, size.mean, _range_on_task(question, estimates, size.name))
        for size in _lowest_and_highest(all_sizes)
    ]


def _sides_on_each_task(
    question: Question, estimates: TaskEstimates, names: list[str]
) -> list[Values]:
    """Compute each side as an array with one value for each task, in the order of `names`."""
    values_of = {}
    for summary, estimate_by_name in estimates.items():
        values_of[summary] = np.array([estimate_by_name[name].value for name in names])
    evaluator = Evaluator(result_of=lambda summary: values_of[summary], row_count=len(names))
    return [evaluator.read(side, read_numbers).value for side in question.sides]


def _range_on_task(question: Question, estimates: TaskEstimates, name: str) -> StoredInterval:
    """Return the range of the first side less any second, from the runs of one task alone.

    Both ends are None if those runs don't vary, since a range of no width would claim certainty.
    """
    known: dict[Summary, Estimate] = {summary: tasks[name] for summary, tasks in estimates.items()}
    try:
        estimate = estimate_difference(question, known)
    except ClaimError:  # a side may fail once a run is left out, as by dividing by 0
        return None, None
    if estimate.error <= rounding_in(np.float64(estimate.value)):
        return None, None
    return as_stored_interval(estimate.range(question.level))


def _lowest_and_highest(sizes: list[TaskSize]) -> list[TaskSize]:
    """Sort the sizes, and drop those in the middle if there are too many to show."""
    sizes = sorted(sizes, key=lambda size: size.mean)
    if len(sizes) <= MAX_TASKS_SHOWN:
        return sizes
    half = MAX_TASKS_SHOWN // 2
    return sizes[:half] + sizes[-half:]
