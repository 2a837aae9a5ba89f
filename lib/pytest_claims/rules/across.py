"""Estimates the mean or the interquartile mean (IQM) of the runs of several tasks.

Each task has the same weight, however many runs it has. The tasks themselves are fixed, so the
error comes only from the runs within each. The plain mean is computed as an IQM that cuts nothing.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from pytest_claims.rules.estimate import Estimate, Groups, LeaveOutShifts, shifts_of_mean
from pytest_claims.rules.samples import Interval, Values

# One task: a key that names its observations, the value of each run, and the runs' groups if any.
# Tasks with the same key share their observations, as when one seed was run on all of them.
TaskValues = tuple[Hashable, Values, Groups | None]

# A run that keeps less than this share of an ordinary run's weight has it only through rounding.
_NEGLIGIBLE_WEIGHT = 1e-9


def across_tasks(tasks: Sequence[TaskValues], is_iqm: bool) -> Estimate:
    """Estimate the mean of all the tasks' runs, or with `is_iqm` the mean of their middle half.

    The `Estimate` holds the value, and how it shifts when each observation is left out, from which
    its error follows.
    """
    values_by_task = [values for _key, values, _groups in tasks]
    runs = np.concatenate(values_by_task)
    weights = np.concatenate([_run_weights(values, len(tasks)) for values in values_by_task])
    # The share that is cut from each end. It is a whole number of runs, as in scipy's trim_mean.
    cut = (len(runs) // 4) / len(runs) if is_iqm else 0.0

    # The runs are sorted by value. Equal values go by weight, so the tasks' order doesn't matter.
    order = np.lexsort([weights, runs])
    sorted_runs = runs[order]
    kept_weights = _weights_after_cut(weights[order], cut)
    value = float(kept_weights @ sorted_runs)
    cut_points = _cut_points(sorted_runs, kept_weights)
    return Estimate(value, _shifts_by_key(tasks, cut_points, cut))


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


def _cut_points(sorted_runs: Values, kept_weights: Values) -> Interval:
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


def _shifts_by_key(
    tasks: Sequence[TaskValues], cut_points: Interval, cut: float
) -> dict[Hashable, LeaveOutShifts]:
    """Return, for each of the tasks' keys, how the estimate shifts without each observation.

    Tasks with the same key share their observations, such as seeds. A shared seed is left out of
    all those tasks at once, so their shifts add up.
    """
    group_counts = _group_counts_by_key(tasks)
    shifts_by_key: dict[Hashable, LeaveOutShifts] = {}
    for key, values, groups in tasks:
        # A run beyond a cut point moves the estimate as if it lay on that point.
        clipped = values.clip(*cut_points)
        # A task has 1 / len(tasks) of the weight, and the cut scales up the weight that is kept.
        contributions = clipped / len(tasks) / (1 - 2 * cut)
        shifts = shifts_of_mean(contributions, groups, group_counts[key])
        if key in shifts_by_key:
            # These tasks share their observations, so the degrees of freedom don't add up. Those
            # of this task stand for all.
            summed = shifts.values + shifts_by_key[key].values
            shifts = LeaveOutShifts(summed, shifts.freedom)
        shifts_by_key[key] = shifts
    return shifts_by_key


def _group_counts_by_key(tasks: Sequence[TaskValues]) -> defaultdict[Hashable, int]:
    """Count the groups among all the tasks of each key. A key without groups has a count of 0.

    If one task has runs in the groups 0 to 2, and another in 0 to 4, the count is 5. Both tasks
    then get five shifts, which can be added.
    """
    group_counts: defaultdict[Hashable, int] = defaultdict(int)
    for key, _, groups in tasks:
        if groups is not None:
            group_counts[key] = max(group_counts[key], int(groups.max()) + 1)
    return group_counts
