"""The runs of the tasks of one `across`, and which of those runs make one observation.

The error of a statistic across tasks comes from leaving out each observation in turn. That may be:

- a run within its task, if the runs are recorded and in no groups;
- a group within its task, such as the questions on one passage;
- a group in all tasks at once, such as one trained model that was scored on each;
- a seed in all tasks at once, if the runs are trials.

`across_tasks` tells these apart by the keys of the tasks: those with equal keys share their
observations. This module finds the groups, and chooses the keys.

`Groups` is an array with the number of each run's group. The numbers count from 0 without gaps, so
the greatest plus 1 is the number of groups.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from pytest_claims.checks.on_rows.estimates import sample_identity
from pytest_claims.frames.groups import grouping
from pytest_claims.rules.across import TaskValues
from pytest_claims.rules.estimate import Groups
from pytest_claims.rules.samples import Values


class TaskRuns(NamedTuple):
    """The runs of one task."""

    name: str
    values: Values  # one for each run
    key: Hashable  # tasks with equal keys have the same runs in the same order
    source: grouping.SourceRows | None = None  # the row of each run, or None if they are trials


def named_groups(tasks: Sequence[TaskRuns]) -> list[Groups | None]:
    """Return for each task the groups that the author has named, or None if it has none.

    A group that occurs in several tasks has the same number in each. Trials have no groups.
    """
    sources = [task.source for task in tasks if task.source]
    groups = grouping.named_groups(sources) if sources else None
    if groups is None:
        return [None] * len(tasks)
    recorded_tasks = [task for task in tasks if task.source]
    # `groups` covers only the recorded tasks. A task of trials is not in the dict, and gets None.
    names = [task.name for task in recorded_tasks]
    groups_by_name = dict(zip(names, _split_by_task(groups, recorded_tasks), strict=True))
    return [groups_by_name.get(task.name) for task in tasks]


def tried_groups(tasks: Sequence[TaskRuns], group_by: grouping.GroupBy) -> list[Groups] | None:
    """Group each task's runs by a column or by its periods, or return None if that is of no use.

    This serves the search for groups that the author has not named. The groups are of use if all
    tasks are recorded, some runs share a group, and each task keeps at least two groups.
    """
    sources = [task.source for task in tasks if task.source]
    if len(sources) < len(tasks):
        return None
    groups = grouping.groups_to_try(sources, group_by)
    if groups is None:
        return None
    some_runs_share_a_group = groups.max() + 1 < len(groups)
    groups_by_task = _split_by_task(groups, tasks)
    each_task_has_several = all(of_task.min() < of_task.max() for of_task in groups_by_task)
    return groups_by_task if some_runs_share_a_group and each_task_has_several else None


def _split_by_task(groups: Groups, tasks: Sequence[TaskRuns]) -> list[Groups]:
    """Cut an array with the group of every run, task after task, into one array for each task."""
    task_ends = np.cumsum([len(task.values) for task in tasks])
    return np.split(groups, task_ends[:-1])


def as_task_values(
    tasks: Sequence[TaskRuns], groups_by_task: Sequence[Groups | None]
) -> list[TaskValues]:
    """Give each task the form that `across_tasks` takes: its key, its values and its groups.

    The tasks without groups come first, and keep their keys. The others all get one key if some
    group has runs in several of them, and otherwise a key each.
    """
    ungrouped: list[TaskValues] = []
    grouped_tasks = []
    their_groups = []
    for task, groups in zip(tasks, groups_by_task, strict=True):
        if groups is None:
            ungrouped.append((task.key, task.values, None))
        else:
            grouped_tasks.append(task)
            their_groups.append(groups)
    if not grouped_tasks:
        return ungrouped
    if _some_group_spans_tasks(their_groups):
        return ungrouped + _as_one_sample(grouped_tasks, their_groups)
    return ungrouped + _as_separate_samples(grouped_tasks, their_groups)


def _some_group_spans_tasks(groups_by_task: Sequence[Groups]) -> bool:
    """Tell whether any group has runs in more than one task."""
    counted_task_by_task = sum(len(set(groups)) for groups in groups_by_task)
    counted_once = max(int(groups.max()) for groups in groups_by_task) + 1
    return counted_task_by_task > counted_once


def _as_one_sample(tasks: Sequence[TaskRuns], groups_by_task: Sequence[Groups]) -> list[TaskValues]:
    """Give all the tasks one key, so that each group is left out of them all at once."""
    key = sample_identity(frozenset(task.key for task in tasks), np.concatenate(groups_by_task))
    return [(key, task.values, groups) for task, groups in zip(tasks, groups_by_task, strict=True)]


def _as_separate_samples(
    tasks: Sequence[TaskRuns], groups_by_task: Sequence[Groups]
) -> list[TaskValues]:
    """Give each task a key of its own, and number its groups from 0."""
    task_values: list[TaskValues] = []
    for task, groups in zip(tasks, groups_by_task, strict=True):
        renumbered = grouping.renumbered(groups)
        task_values.append((sample_identity(task.key, renumbered), task.values, renumbered))
    return task_values
