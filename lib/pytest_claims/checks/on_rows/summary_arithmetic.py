"""Computing the sides of a check from the summaries in them.

A side may be arithmetic on summaries, such as `metric(...) / metric(...)`. Its value follows from
their values. Its error follows from the same arithmetic on their values without each observation.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from pytest_claims.checks.on_rows.for_reports import MAX_TASKS_SHOWN
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.base import Evaluator, Summary
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.summary_kinds import Across
from pytest_claims.quantities.values import read_numbers
from pytest_claims.record import TaskSize
from pytest_claims.rules.estimate import Estimate
from pytest_claims.rules.samples import Values
from pytest_claims.rules.scores import Score

__tracebackhide__ = True

# For each `across` of a check, the mean or the metric of each of its tasks, by the task's name.
TaskMeans = Mapping[Across, Mapping[str, float]]


def estimate_quantities(
    quantities: Sequence[Quantity], known: Mapping[Summary, Estimate]
) -> list[Estimate]:
    """Estimate each of the quantities, from the `known` estimates of the summaries in them.

    `Estimate.combined(function, estimates)` applies a function to the estimates' values, and to
    their values without each observation, and so gives the result with its error.

    An `across` whose tasks are metrics is not in `known`. Its `parts`, one for each task, are
    estimated in the same way, and then averaged.
    """
    # A metric's estimate is a `Score`, which allows for the metric's limits. Arithmetic keeps that.
    has_scores = any(isinstance(estimate, Score) for estimate in known.values())
    estimate_type = Score if has_scores else Estimate

    estimates = []
    for quantity in quantities:
        of_summaries = []
        for summary in quantity.summaries:
            if summary in known:
                of_summaries.append(known[summary])
            else:
                of_tasks = estimate_quantities(summary.parts, known)
                of_summaries.append(estimate_type.combined(_elementwise_mean, of_tasks))
        estimates.append(estimate_type.combined(partial(_evaluate, quantity), of_summaries))
    return estimates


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


def sizes_by_task(question: Question, means: TaskMeans) -> list[TaskSize]:
    """Compute the first side less any second on each task alone, for the plot of the check.

    The sizes are in ascending order. Of too many tasks, only the lowest and the highest are kept.
    """
    means_of_first_summary = next(iter(means.values()))
    names = list(means_of_first_summary)  # all summaries have the same tasks
    # Each summary is replaced by the array of its tasks' means, so that a side gives one per task.
    values_of = {}
    for summary, mean_by_name in means.items():
        values_of[summary] = np.array([mean_by_name[name] for name in names])

    evaluator = Evaluator(result_of=lambda summary: values_of[summary], rows=len(names))
    try:
        first, *others = [evaluator.read(side, read_numbers).value for side in question.sides]
    except ClaimError:
        # A side may fail on one task, as a ratio to a mean of 0 does. That only costs the plot.
        return []
    differences = (first - sum(others)).tolist()
    sizes = [TaskSize(name, mean) for name, mean in zip(names, differences, strict=True)]
    sizes.sort(key=lambda size: size.mean)
    if len(sizes) <= MAX_TASKS_SHOWN:
        return sizes
    half = MAX_TASKS_SHOWN // 2
    return sizes[:half] + sizes[-half:]
