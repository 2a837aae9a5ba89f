"""Estimates the mean or the interquartile mean (IQM) of the runs of several tasks.

Each task has the same weight, however many runs it has. The tasks themselves are fixed, so the
error comes only from the runs within each. The plain mean is computed as an IQM that cuts nothing.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from pytest_claims.rules.estimate import Estimate, Groups, LeaveOutShifts, shifts_of_mean
from pytest_claims.rules.samples import Interval, Values

# One task: the key of its sample, the value of each run, and the runs' groups if they have any.
# Tasks with the same key share their observations, as when one seed was run on all of them.
TaskValues = tuple[Hashable, Values, Groups | None]

# A run that keeps less than this share of an ordinary run's weight has it only through rounding.
_NEGLIGIBLE_WEIGHT = 1e-9


def across_tasks(tasks: Sequence[TaskValues], is_iqm: bool) -> Estimate:
    """Estimate the mean of all the tasks' runs, or with `is_iqm` the mean of their middle half."""
    runs = np.concatenate([values for _, values, _ in tasks])
    weights = np.concatenate([_run_weights(values, len(tasks)) for _, values, _ in tasks])
    # The share that is cut from each end. It is a whole number of runs, as in scipy's trim_mean.
    cut = (len(runs) // 4) / len(runs) if is_iqm else 0.0

    order = np.lexsort([weights, runs])  # by value, and equal values by weight
    sorted_runs = runs[order]
    kept_weights = _weights_after_cut(weights[order], cut)
    value = float(kept_weights @ sorted_runs)
    return Estimate(value, _shifts_by_sample(tasks, _cut_points(sorted_runs, kept_weights), cut))


def _run_weights(values: Values, task_count: int) -> Values:
    """Return the weight of each of one task's runs, so that the weights of all tasks sum to 1."""
    return np.full(len(values), 1 / len(values) / task_count)


def _weights_after_cut(sorted_weights: Values, cut: float) -> Values:
    """Take the share `cut` of the total weight off each end, and scale the rest to sum to 1."""
    cumulative = np.append(0, np.cumsum(sorted_weights))
    return np.asarray(np.diff(cumulative.clip(cut, 1 - cut)) / (1 - 2 * cut))


def _cut_points(sorted_runs: Values, kept_weights: Values) -> Interval:
    """Return the values of the nearest run that is cut at each end, or else of the outermost run.

    The last runs that are kept would be the usual choice, but make few runs look too steady.
    """
    kept = np.flatnonzero(kept_weights > _NEGLIGIBLE_WEIGHT / len(sorted_runs))
    below = max(kept[0] - 1, 0)
    above = min(kept[-1] + 1, len(sorted_runs) - 1)
    return sorted_runs[below], sorted_runs[above]


def _shifts_by_sample(
    tasks: Sequence[TaskValues], cut_points: Interval, cut: float
) -> dict[Hashable, LeaveOutShifts]:
    """Return how the estimate shifts when each observation is left out, of all tasks that have it.

    A run beyond a cut point moves the estimate as if it lay on that point.
    """
    group_counts: dict[Hashable, int] = defaultdict(int)
    for key, _, groups in tasks:
        if groups is not None:
            group_counts[key] = max(group_counts[key], int(groups.max()) + 1)

    samples: dict[Hashable, LeaveOutShifts] = {}
    for key, values, groups in tasks:
        contributions = values.clip(*cut_points) / len(tasks) / (1 - 2 * cut)
        shifts = shifts_of_mean(contributions, groups, group_counts[key])
        if key in samples:
            shifts = LeaveOutShifts(shifts.values + samples[key].values, shifts.freedom)
        samples[key] = shifts
    return samples
