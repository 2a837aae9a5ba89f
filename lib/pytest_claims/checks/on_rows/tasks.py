"""Reading the runs of each task of a check's `across`, and estimating the statistic across them.

The statistic is the mean or the interquartile mean (IQM). The tasks are fixed, so its error comes
only from the runs within them. `summary_check.py` makes the verdict of these estimates.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pytest_claims.checks.limits import as_measurement
from pytest_claims.checks.on_rows import task_runs
from pytest_claims.checks.on_rows.sides import evaluate_side
from pytest_claims.checks.on_rows.task_runs import TaskRuns
from pytest_claims.checks.on_trials.trial_checks import TrialChecks
from pytest_claims.checks.question import Question
from pytest_claims.checks.yes_or_no import are_zero_or_one
from pytest_claims.errors import ClaimError
from pytest_claims.frames import pairing
from pytest_claims.frames.choosing.chooser import RowChooser
from pytest_claims.frames.groups import grouping
from pytest_claims.frames.reading import ColumnReading, read_column
from pytest_claims.quantities.inputs import Summary
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.summary_kinds import Across
from pytest_claims.record import Basis, Check
from pytest_claims.rules.across import across_tasks
from pytest_claims.rules.estimate import Estimate, Groups

__tracebackhide__ = True

# The fewest runs, of all tasks together, that an IQM accepts. It is a judgement: an IQM keeps only
# the middle half of the runs, and a handful of those say little of its error.
_MIN_RUNS_FOR_IQM = 15


class TaskSamples:
    """The runs of every task of a check, for each of its `across` summaries.

    Attributes
    ----------
    readings
        The recorded columns of all the tasks.
    trial_checks
        For each task that is made of trials, the measurement that has run them.
    task_estimates
        For each summary, the estimated mean of each of its tasks, by the name of the task.
    basis
        The number of tasks and of their runs, for the record.
    count
        The number of runs in all the tasks of the first summary. A group counts as one run.
    """

    def __init__(
        self,
        question: Question,
        summaries: Sequence[Across],
        chooser: RowChooser,
        trials: TrialChecks,
    ) -> None:
        """Read or run every task of every summary.

        Refuses summaries that are across different tasks, and tasks with too few runs. `chooser`
        picks the rows of recorded tasks, and `trials` runs the others.
        """
        self._question = question
        self._chooser = chooser
        self._trials = trials
        self.readings: list[ColumnReading] = []  # `_read_task` adds to this
        self.trial_checks: list[Check] = []  # `_run_task` adds to this
        self._tasks_of = {summary: self._obtain_tasks(summary) for summary in summaries}
        self.task_estimates = {
            summary: _estimate_each_task(tasks) for summary, tasks in self._tasks_of.items()
        }
        refuse_different_tasks(self.task_estimates)

        counts_of = self._checked_run_counts()
        all_counts = [count for counts in counts_of.values() for count in counts]
        first = summaries[0]
        self.basis = basis_of_tasks(first, len(self._tasks_of[first]), all_counts)
        self.count = sum(counts_of[first])

    def _checked_run_counts(self) -> dict[Across, list[int]]:
        """Count for each summary the runs of each of its tasks, and refuse too few."""
        counts_of = {}
        for summary, tasks in self._tasks_of.items():
            counts = _count_runs(tasks)
            if self._question.verb != "reproduces":  # that verb needs no standard error
                _refuse_too_few_runs(summary, tasks, counts)
            counts_of[summary] = counts
        return counts_of

    @property
    def noun(self) -> str:
        """The word that sentences use for one run."""
        if self.readings:
            return "run"
        if any(experiment.examples is not None for experiment in self._question.experiments):
            return "example"
        return "seed"

    @property
    def are_yes_or_no(self) -> bool:
        """Whether every run of every task is 0 or 1."""
        all_tasks = [task for tasks in self._tasks_of.values() for task in tasks]
        return all(are_zero_or_one(task.values) for task in all_tasks)

    def groups_to_try(self, group_by: grouping.GroupBy) -> Groups | None:
        """Group the runs by a column or by its periods, to look for groups that were not named.

        Returns the group of each run, task after task, for the first summary whose runs can
        usefully be grouped so. Returns None if there is no such summary.
        """
        for tasks in self._tasks_of.values():
            groups_by_task = task_runs.tried_groups(tasks, group_by)
            if groups_by_task is not None:
                return np.concatenate(groups_by_task)
        return None

    def estimates(self, group_by: grouping.GroupBy | None = None) -> dict[Summary, Estimate]:
        """Estimate each summary, with the groups that the author has named.

        With `group_by`, a summary whose runs can usefully be grouped by it gets those groups
        instead.
        """
        estimates: dict[Summary, Estimate] = {}
        for summary, tasks in self._tasks_of.items():
            tried = task_runs.tried_groups(tasks, group_by) if group_by else None
            groups_by_task = task_runs.named_groups(tasks) if tried is None else tried
            task_values = task_runs.as_task_values(tasks, groups_by_task)
            estimates[summary] = across_tasks(task_values, is_iqm=summary.statistic == "iqm")
        return estimates

    def _obtain_tasks(self, summary: Across) -> list[TaskRuns]:
        """Read or run all the tasks of one summary, and return them in the order of their names."""
        if summary.column is not None:
            # One recorded quantity has all the runs, and this column names the task of each.
            all_runs = self._read_task(name="", quantity=summary.parts[0])
            tasks = _split_into_tasks(all_runs, summary.column)
        else:
            # Each task has a name and a quantity of its own.
            tasks = []
            for name, quantity in zip(summary.tasks, summary.parts, strict=True):
                if quantity.experiments:
                    tasks.append(self._run_task(name, quantity))
                else:
                    tasks.append(self._read_task(name, quantity))
        return sorted(tasks, key=lambda task: task.name)

    def _run_task(self, name: str, quantity: Quantity) -> TaskRuns:
        """Run the trials of one task, and add their measurement to `trial_checks`."""
        question = _question_for_task(self._question, quantity)
        check, sample = self._trials.decide(question, with_remarks=False)
        assert sample is not None
        self.trial_checks.append(check)
        # A seed may affect all tasks alike, so tasks on the same seeds or examples get the same
        # key, whatever their names. `pairing` stands for those seeds or examples.
        key = (sample.pairing, len(sample.values))
        return TaskRuns(name, sample.values, key)

    def _read_task(self, name: str, quantity: Quantity) -> TaskRuns:
        """Read the recorded runs of one task, and add its columns to `readings`. Refuse folds.

        The key includes the task's name, since the recorded runs of different tasks are
        independent.
        """
        readings = [read_column(column, self._chooser) for column in quantity.columns]
        self.readings += readings
        _refuse_folds(readings)
        aligned = pairing.align(readings, self._chooser.notes)
        # The same runs get the same key and order in another summary, so that the two can be
        # paired. Once aligned, all readings have the same runs, so the first stands for them all.
        runs_key, order = pairing.identify_runs(readings[0], aligned)
        values = evaluate_side(quantity, aligned).values[order]
        source = grouping.source_rows(readings, aligned, order)
        return TaskRuns(name, values, key=(name, runs_key), source=source)


def _estimate_each_task(tasks: Sequence[TaskRuns]) -> dict[str, Estimate]:
    """Estimate the mean of each task alone, by its name, with the groups that the author named."""
    estimates = {}
    for task, groups in zip(tasks, task_runs.named_groups(tasks), strict=True):
        [(key, values, own_groups)] = task_runs.as_task_values([task], [groups])
        estimates[task.name] = Estimate.of_mean(key, values, own_groups)
    return estimates


def _refuse_folds(readings: Sequence[ColumnReading]) -> None:
    """Refuse a task whose recorded rows are the folds of a cross-validation."""
    if pairing.cross_validation_k(readings):
        raise ClaimError(
            "A check with across needs independent runs, not folds. To count each data set "
            'once, give recorded by="dataset", average=True.'
        )


def _question_for_task(question: Question, quantity: Quantity) -> Question:
    """Make a question whose only purpose is to run the trials of one task of `question`.

    A task of `reproduces` keeps that verb and its fixed seeds. Any other is measured on as many
    seeds as the author has asked for. Only on examples may that number be left out.
    """
    measurement = Question(
        question.key, question.label, verb="measure", sides=[quantity], seeds=question.seeds
    )
    if question.seeds:  # only `reproduces` lists its very seeds
        return replace(measurement, verb="reproduces")
    if measurement.examples is None and not question.max_seeds:
        raise ClaimError("Across these tasks, say how many seeds to run on each, as in seeds=10.")
    return as_measurement(measurement, question.max_seeds)


def _split_into_tasks(all_runs: TaskRuns, column: str) -> list[TaskRuns]:
    """Sort recorded runs into tasks, by the task that each run's row names in `column`."""
    assert all_runs.source is not None
    reading, rows = all_runs.source
    positions_by_name = defaultdict(list)
    for position, row in enumerate(rows.tolist()):
        name = str(reading.frame[column].value(row))
        positions_by_name[name].append(position)

    tasks = []
    for name, positions in positions_by_name.items():
        source = grouping.SourceRows(reading, rows[positions])
        values = all_runs.values[positions]
        tasks.append(TaskRuns(name, values, key=(name, all_runs.key), source=source))
    return tasks


def _count_runs(tasks: Sequence[TaskRuns]) -> list[int]:
    """Count the runs of each task. The runs of one group count as one."""
    return [
        len(task.values) if groups is None else len(set(groups))
        for task, groups in zip(tasks, task_runs.named_groups(tasks), strict=True)
    ]


def _refuse_too_few_runs(summary: Across, tasks: Sequence[TaskRuns], counts: Sequence[int]) -> None:
    """Refuse a summary whose tasks have too few runs for its error. `counts` has their numbers."""
    with_one_run = [task.name for task, count in zip(tasks, counts, strict=True) if count < 2]
    if with_one_run:
        raise ClaimError(
            f"In {summary.text}, {_name_tasks(with_one_run)} has a single run, which says nothing "
            "of how much its runs vary. Add runs. Or make the claim about tasks like these, with "
            'recorded(..., by="task", average=True).'
        )
    if summary.statistic == "iqm" and sum(counts) < _MIN_RUNS_FOR_IQM:
        raise ClaimError(
            f"{summary.text} has {sum(counts)} runs in all, and the error of an IQM needs "
            f'{_MIN_RUNS_FOR_IQM}. Add runs, or use "mean".'
        )


def refuse_different_tasks(task_names_of: Mapping[Across, Collection[str]]) -> None:
    """Refuse the summaries of a check unless they are all across the same tasks."""
    all_names = set().union(*task_names_of.values())
    for summary, names in task_names_of.items():
        lacking = sorted(all_names - set(names))
        if lacking:
            raise ClaimError(
                f"{summary.text} lacks {_name_tasks(lacking)}, which the other side has. Both must "
                "be across the same tasks: add its runs, or leave it out of both."
            )


def _name_tasks(names: Sequence[str]) -> str:
    """Name the first task for a message, and count the others: "the task 'a' (and 2 more)"."""
    first = f"the task {names[0]!r}"
    return f"{first} (and {len(names) - 1} more)" if len(names) > 1 else first


def basis_of_tasks(summary: Across, task_count: int, run_counts: Sequence[int]) -> Basis:
    """Describe a check's tasks for the record. `run_counts` has the number of runs of each."""
    return Basis(
        kind="tasks",
        noun="task",
        count=task_count,
        statistic=summary.statistic,
        runs=(min(run_counts), max(run_counts)),
    )
