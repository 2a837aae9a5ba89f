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

    # Tasks with equal ids share their observations, as when the same seeds were run on each.
    sample_id: Hashable
    values: Values  # one for each run
    groups: Groups | None  # the group of each run, or None if each run is an observation


def across_tasks(tasks: Sequence[TaskValues], is_iqm: bool) -> Estimate:
    """Estimate the mean of all the tasks' runs, or with `is_iqm` the mean of their middle half."""
    runs, weights = _sorted_runs_and_weights(tasks)
    # The share that is cut from each end. It is a whole number of runs, as in scipy's trim_mean.
    cut = (len(runs) // 4) / len(runs) if is_iqm else 0.0
    kept_weights = _weights_after_cut(weights, cut)
    value = float(kept_weights @ runs)

    limits = _limits_for_clipping(runs, kept_weights)
    contributions_by_sample = defaultdict(list)
    for task in tasks:
        # A task has 1 / len(tasks) of the weight, and the cut scales up the weight that is kept.
        contributions = task.values.clip(*limits) / len(tasks) / (1 - 2 * cut)
        contributions_by_sample[task.sample_id].append(task._replace(values=contributions))
    shifts_by_sample = {
        sample_id: _shifts_of_sum(sharing) for sample_id, sharing in contributions_by_sample.items()
    }
    return Estimate(value, shifts_by_sample)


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
    values are those of the runs just below and just above the runs that are kept. If nothing is
    cut, they are the least and the greatest value, and clipping changes nothing.
    """
    kept = np.flatnonzero(kept_weights > _NEGLIGIBLE_WEIGHT / len(sorted_runs))
    # It is more usual to clip to the outermost kept runs, but with few runs that makes the error
    # too small.
    below = max(kept[0] - 1, 0)
    above = min(kept[-1] + 1, len(sorted_runs) - 1)
    return sorted_runs[below], sorted_runs[above]


def _shifts_of_sum(tasks: Sequence[TaskValues]) -> LeaveOutShifts:
    """Return how the sum of these tasks' means shifts without each observation that they share.

    A shared seed or group is left out of all the tasks at once, so their shifts add up.
    """
    # One task may have runs in the groups 0 to 2, and another in 0 to 4. Both need five shifts.
    group_counts = [count_groups(task.groups) for task in tasks if task.groups is not None]
    group_count = max(group_counts, default=0)
    of_tasks = [shifts_of_mean(task.values, task.groups, group_count) for task in tasks]
    summed = reduce(np.add, [shifts.values for shifts in of_tasks])
    # The observations are the same ones, so the degrees of freedom of one task stand for all.
    return LeaveOutShifts(summed, of_tasks[-1].freedom)
