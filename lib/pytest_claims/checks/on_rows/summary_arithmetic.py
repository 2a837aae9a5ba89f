"""Computing the sides of a check from the summaries in them.

A side may be arithmetic on summaries, such as `metric(...) / metric(...)`. Its value follows from
their values. Its error follows from the same arithmetic on their values without each observation.
"""

from collections.abc import Mapping, Sequence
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
    """Do a quantity's arithmetic, such as `a / b`, on the estimates of its summaries."""
    of_summaries = [_estimate_summary(summary, known) for summary in quantity.summaries]
    arithmetic = partial(_evaluate, quantity)
    return _type_of(known).combined(arithmetic, of_summaries)


def estimate_difference(question: Question, known: Mapping[Summary, Estimate]) -> Estimate:
    """Estimate the question's first side less any second, from the estimates of its summaries."""
    return first_less_second(estimate_quantities(question.sides, known))


def _estimate_summary(summary: Summary, known: Mapping[Summary, Estimate]) -> Estimate:
    """Look up a summary's estimate, or for an `across` of metrics, average those of its tasks."""
    if summary in known:
        return known[summary]
    of_tasks = estimate_quantities(summary.parts, known)
    return _type_of(known).combined(_elementwise_mean, of_tasks)


def _type_of(known: Mapping[Summary, Estimate]) -> type[Estimate]:
    """Return `Score` if any of the estimates is one, and otherwise `Estimate`.

    A `Score` allows for a metric's limits, such as 0 and 1 for F1, and so must arithmetic on it.
    """
    has_scores = any(isinstance(estimate, Score) for estimate in known.values())
    return Score if has_scores else Estimate


def _elementwise_mean(*arrays: Values) -> Values:
    """Average arrays of equal length, position by position."""
    return np.asarray(np.mean(arrays, axis=0))


def _evaluate(quantity: Quantity, *summary_values: Values) -> Values:
    """Compute a quantity element by element, given an array of values for each of its summaries.

    `Estimate.combined` passes such arrays, to have all the cases with one observation left out
    computed at once. A plain number has no summaries, and gives an array of length one.
    """
    values_of = dict(zip(quantity.summaries, summary_values, strict=True))
    length = len(summary_values[0]) if summary_values else 1
    evaluator = Evaluator(result_of=lambda summary: values_of[summary], rows=length)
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
    differences = (first - sum(others)).tolist()
    sizes = [TaskSize(name, mean) for name, mean in zip(names, differences, strict=True)]
    return [
        TaskSize(size.name, size.mean, _range_on_task(question, estimates, size.name))
        for size in _lowest_and_highest(sizes)
    ]


def _sides_on_each_task(
    question: Question, estimates: TaskEstimates, names: list[str]
) -> list[Values]:
    """Compute each side as an array with one value for each task, in the order of `names`."""
    values_of = {}
    for summary, estimate_by_name in estimates.items():
        values_of[summary] = np.array([estimate_by_name[name].value for name in names])
    evaluator = Evaluator(result_of=lambda summary: values_of[summary], rows=len(names))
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
