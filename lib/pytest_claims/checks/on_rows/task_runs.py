"""The runs of the tasks of one `across`, and which of those runs make one observation.

The error of a statistic across tasks comes from leaving out each observation in turn. That may be:

- a run within its task, if the runs are recorded and in no groups;
- a group within its task, such as the questions on one passage;
- a group in all tasks at once, such as one trained model that was scored on each;
- a seed in all tasks at once, if the runs are trials.

`across_tasks` tells these apart by an id: tasks with equal ids share their observations. This
module finds the groups, and chooses those ids.

`Groups` is an array with the number of each run's group, counted from 0.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from pytest_claims.checks.on_rows.estimates import id_of_sample
from pytest_claims.frames.groups import grouping
from pytest_claims.frames.reading import ColumnReading
from pytest_claims.record import Check
from pytest_claims.rules.across import TaskValues
from pytest_claims.rules.estimate import Groups, count_groups
from pytest_claims.rules.samples import Values


class TaskRuns(NamedTuple):
    """The runs of one task, which are either recorded or trials."""

    name: str
    values: Values  # one for each run
    runs_id: Hashable  # tasks with equal ids have the same runs in the same order
    source: grouping.SourceRows | None = None  # the row of each run, if they are recorded
    readings: Sequence[ColumnReading] = ()  # the columns that were read, if they are recorded
    trial_check: Check | None = None  # the measurement that has run them, if they are trials


class _GroupedTask(NamedTuple):
    """A task with the group of each of its runs."""

    task: TaskRuns
    groups: Groups


def named_groups(tasks: Sequence[TaskRuns]) -> list[Groups | None]:
    """Return for each task the group of each run, by the author's `group=` or `time=`.

    A task without groups gets None, as a task of trials always does. A group that occurs in several
    tasks has the same number in each: two tasks on the passages (a, a, b) and (b, c) give [0, 0, 1]
    and [1, 2].
    """
    sources = [task.source for task in tasks if task.source]
    # This is one array, with the runs of all recorded tasks one after another.
    groups = grouping.named_groups(sources) if sources else None
    if groups is None:
        return [None] * len(tasks)
    recorded_tasks = [task for task in tasks if task.source]
    names = [task.name for task in recorded_tasks]
    groups_by_name = dict(zip(names, _split_by_task(groups, recorded_tasks), strict=True))
    return [groups_by_name.get(task.name) for task in tasks]


def groups_by_column(tasks: Sequence[TaskRuns], group_by: grouping.GroupBy) -> list[Groups] | None:
    """Return for each task the group of each run by `group_by`, such as the column "passage".

    This serves the search for groups that the author has not named. The result is None if the
    groups are not worth trying: if no two runs share a group, or if some task has only one group.
    """
    sources = [task.source for task in tasks if task.source]
    if len(sources) < len(tasks):
        return None  # some task is made of trials, which have no columns
    groups = grouping.unnamed_groups_by(sources, group_by)
    if groups is None:
        return None
    some_runs_share_a_group = count_groups(groups) < len(groups)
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
    """Give each task the form that `across_tasks` takes, with an id for its observations.

    Tasks with equal ids have each observation left out of them all at once. So if a group has runs
    in several tasks, as one trained model that was scored on each does, all grouped tasks get the
    same id. Otherwise each task's id follows from its own runs and groups.
    """
    ungrouped = []
    grouped = []
    for task, groups in zip(tasks, groups_by_task, strict=True):
        if groups is None:
            ungrouped.append(TaskValues(task.runs_id, task.values, groups=None))
        else:
            grouped.append(_GroupedTask(task, groups))
    if grouped and _some_group_spans_tasks([groups for _, groups in grouped]):
        return ungrouped + _as_one_sample(grouped)
    return ungrouped + [as_sample_of_its_own(task, groups) for task, groups in grouped]


def _some_group_spans_tasks(groups_by_task: Sequence[Groups]) -> bool:
    """Tell whether any group has runs in more than one task."""
    counted_task_by_task = sum(len(set(groups)) for groups in groups_by_task)
    counted_once = count_groups(np.concatenate(groups_by_task))
    return counted_task_by_task > counted_once


def _as_one_sample(grouped: Sequence[_GroupedTask]) -> list[TaskValues]:
    """Give all the tasks one id, so that each group is left out of them all at once.

    The id is made of all the tasks' runs and groups. So another summary on the same runs and groups
    gets the same id, and is paired with this one.
    """
    runs_ids = frozenset(task.runs_id for task, _ in grouped)
    all_groups = np.concatenate([groups for _, groups in grouped])
    sample_id = id_of_sample(runs_ids, all_groups)
    return [TaskValues(sample_id, task.values, groups) for task, groups in grouped]


def as_sample_of_its_own(task: TaskRuns, groups: Groups | None) -> TaskValues:
    """Give a task the form that `across_tasks` takes, where it shares no group with other tasks.

    Its groups were numbered across all tasks, and so are numbered afresh: [4, 4, 7] becomes [0, 0,
    1].
    """
    if groups is None:
        return TaskValues(task.runs_id, task.values, groups=None)
    renumbered = grouping.renumbered(groups)
    return TaskValues(id_of_sample(task.runs_id, renumbered), task.values, renumbered)
