"""Estimates the mean or the interquartile mean (IQM) of the runs of several tasks.

Each task has the same weight, however many runs it has. The tasks themselves are fixed, so the
error comes only from the runs within each. The plain mean is computed as an IQM that cuts nothing.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from pytest_claims.rules.estimate import (
    Estimate,
    Groups,
    LeaveOutShifts,
    count_groups,
    shifts_of_mean,
)
from pytest_claims.rules.samples import Interval, Values

# A run that keeps less than this share of an ordinary run's weight has it only through rounding.
_NEGLIGIBLE_WEIGHT = 1e-9


class TaskValues(NamedTuple):
    """The runs of one task."""

    # Names the seeds or groups that the runs were made on. If two tasks were run on the same seeds,
    # they have equal ids, and their runs are paired seed by seed.
    sample_id: Hashable
    values: Values  # one for each run
    groups: Groups | None  # the group of each run, or None if each run is an observation


def across_tasks(tasks: Sequence[TaskValues], is_iqm: bool) -> Estimate:
    """Estimate the mean of all the tasks' runs, or with `is_iqm` the mean of their middle half.

    The value is a weighted mean of the runs that are not cut. The error is that of a mean in which
    the cut runs are clipped instead: each is replaced by a value next to the runs that are kept.
    """
    runs, weights = _sorted_runs_and_weights(tasks)
    cut = _share_cut_from_each_end(len(runs)) if is_iqm else 0.0
    kept_weights = _weights_after_cut(weights, cut)
    value = float(kept_weights @ runs)

    limits = _limits_for_clipping(runs, kept_weights)
    return Estimate(value, _shifts_by_sample(tasks, limits, cut))


def _share_cut_from_each_end(run_count: int) -> float:
    """Return a quarter, rounded down to whole runs as in scipy's trim_mean: 0.2 for 10 runs."""
    return (run_count // 4) / run_count


def _shifts_by_sample(
    tasks: Sequence[TaskValues], limits: Interval, cut: float
) -> dict[Hashable, LeaveOutShifts]:
    """Return how the estimate shifts without each observation, by the id of its sample.

    Each task's runs are clipped to the `limits`, and scaled by the task's weight in the estimate.
    The estimate then moves as the plain sum of the tasks' means does.
    """
    scaled_tasks_by_sample = defaultdict(list)
    for task in tasks:
        # A task has 1 / len(tasks) of the weight. Cutting leaves 1 - 2 * cut of the whole weight,
        # which is scaled back up to 1.
        scaled_values = task.values.clip(*limits) / len(tasks) / (1 - 2 * cut)
        scaled_tasks_by_sample[task.sample_id].append(task._replace(values=scaled_values))
    return {
        sample_id: _shifts_of_sum(scaled_tasks)
        for sample_id, scaled_tasks in scaled_tasks_by_sample.items()
    }


def _sorted_runs_and_weights(tasks: Sequence[TaskValues]) -> tuple[Values, Values]:
    """Return the runs of all tasks in ascending order, and the weight of each."""
    runs = np.concatenate([task.values for task in tasks])
    weights = np.concatenate([_run_weights(task.values, len(tasks)) for task in tasks])
    order = np.lexsort([weights, runs])  # ties go by weight, so the tasks' order doesn't matter
    return runs[order], weights[order]


def _run_weights(values: Values, task_count: int) -> Values:
    """Return the weight of each of one task's runs, so that the weights of all tasks sum to 1."""
    return np.full(len(values), 1 / len(values) / task_count)


def _weights_after_cut(sorted_weights: Values, cut: float) -> Values:
    """Take the share `cut` of the total weight off each end, and scale the rest to sum to 1.

    Four weights of 0.25 with a cut of 0.25 become 0, 0.5, 0.5 and 0.
    """
    # Lay the weights end to end from 0 to 1. Each keeps its part between `cut` and 1 - `cut`.
    edges = np.append(0, np.cumsum(sorted_weights))
    remaining_weights = np.diff(edges.clip(cut, 1 - cut))
    return np.asarray(remaining_weights / (1 - 2 * cut))


def _limits_for_clipping(sorted_runs: Values, kept_weights: Values) -> Interval:
    """Return the low and the high value to which the runs are clipped when the error is computed.

    An IQM does not depend on how far out a cut run lies, so its error must not either. The two
    values are those of the runs just below and just above the runs that are kept. Of the runs 1 to
    8, an IQM keeps 3 to 6, so the limits are 2 and 7.

    If nothing is cut, the limits are the least and the greatest run, and clipping changes nothing.
    """
    negligible_weight = _NEGLIGIBLE_WEIGHT / len(sorted_runs)
    kept_indices = np.flatnonzero(kept_weights > negligible_weight)
    # It is more usual to clip to the outermost kept runs, but with few runs that makes the error
    # too small.
    index_below = max(kept_indices[0] - 1, 0)
    index_above = min(kept_indices[-1] + 1, len(sorted_runs) - 1)
    return sorted_runs[index_below], sorted_runs[index_above]


def _shifts_of_sum(tasks: Sequence[TaskValues]) -> LeaveOutShifts:
    """Return how the sum of these tasks' means shifts when each seed or group is left out.

    The tasks were all run on the same seeds or groups. Each of those is left out of all the tasks
    at once, so the tasks' shifts add up.
    """
    # One task may have runs in the groups 0 to 2, and another in 0 to 4. Both need five shifts.
    group_counts = [count_groups(task.groups) for task in tasks if task.groups is not None]
    group_count = max(group_counts, default=0)
    shifts_of_each_task = [shifts_of_mean(task.values, task.groups, group_count) for task in tasks]
    summed = reduce(np.add, [shifts.values for shifts in shifts_of_each_task])
    # The tasks share their observations, so the last task's degrees of freedom stand for all.
    freedom = shifts_of_each_task[-1].freedom
    return LeaveOutShifts(summed, freedom)
