"""Reading the runs of each task of a check's `across`, and estimating the statistic across them.

The statistic is the mean or the interquartile mean (IQM). The tasks are fixed, so its error comes
only from the runs within them. `summary_check.py` makes the verdict of these estimates.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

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
from pytest_claims.record import Basis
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
    """

    def __init__(self, question: Question, obtained: Mapping[Across, Sequence[TaskRuns]]) -> None:
        """Sort the runs in `obtained` into tasks.

        `obtained` has a `TaskRuns` for each quantity that a summary was given. Usually that is one
        task. But `runs.across("dataset")` has a single quantity, which is split by that column
        here.
        """
        all_runs = [runs for of_summary in obtained.values() for runs in of_summary]
        self.readings = [reading for runs in all_runs for reading in runs.readings]
        self.trial_checks = [runs.trial_check for runs in all_runs if runs.trial_check is not None]
        self._question = question
        self._tasks_of = {
            summary: _one_entry_per_task(summary, runs) for summary, runs in obtained.items()
        }

    @cached_property
    def task_estimates(self) -> dict[Across, dict[str, Estimate]]:
        """For each summary, the estimated mean of each of its tasks, by the name of the task."""
        return {summary: _estimate_each_task(tasks) for summary, tasks in self._tasks_of.items()}

    @cached_property
    def _run_counts_of(self) -> dict[Across, list[int]]:
        """For each summary, the number of runs of each of its tasks. A group counts as one run."""
        return {summary: _count_runs(tasks) for summary, tasks in self._tasks_of.items()}

    @property
    def _first_summary(self) -> Across:
        return next(iter(self._tasks_of))

    @property
    def count(self) -> int:
        """The number of runs that reports quote: those of the first summary, in all its tasks."""
        return sum(self._run_counts_of[self._first_summary])

    @property
    def basis(self) -> Basis:
        """The number of tasks and of their runs, for the record."""
        task_count = len(self._tasks_of[self._first_summary])  # all summaries have the same tasks
        all_counts = [count for counts in self._run_counts_of.values() for count in counts]
        return basis_of_tasks(self._first_summary, task_count, all_counts)

    def refuse_too_few_runs(self) -> None:
        """Refuse any summary whose tasks have too few runs to give a standard error."""
        for summary, tasks in self._tasks_of.items():
            _refuse_too_few_runs(summary, tasks, self._run_counts_of[summary])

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

    def unnamed_groups_by(self, group_by: grouping.GroupBy) -> Groups | None:
        """Return each run's group by a column that the author has not given as `group=`.

        A check tries columns such as "machine" in this way, and is refused if the runs of a group
        are so alike that its verdict would change. The runs are listed task after task.

        A column is tried only if some runs share a value in it, and each task has several values.
        The groups are those of the first summary for which that holds. If none, the result is None.
        """
        for tasks in self._tasks_of.values():
            groups_by_task = task_runs.groups_by_column(tasks, group_by)
            if groups_by_task is not None:
                return np.concatenate(groups_by_task)
        return None

    def estimates(self, group_by: grouping.GroupBy | None = None) -> dict[Summary, Estimate]:
        """Estimate each summary, with the groups that the author has named.

        With `group_by`, a summary gets the groups of that column instead, on the condition that
        `unnamed_groups_by` describes.
        """
        estimates: dict[Summary, Estimate] = {}
        for summary, tasks in self._tasks_of.items():
            task_values = task_runs.as_task_values(tasks, _groups_of_tasks(tasks, group_by))
            estimates[summary] = across_tasks(task_values, is_iqm=summary.statistic == "iqm")
        return estimates


def _groups_of_tasks(
    tasks: Sequence[TaskRuns], group_by: grouping.GroupBy | None
) -> Sequence[Groups | None]:
    """Group each task's runs by `group_by`, or else by the author's `group=` or `time=`.

    `group_by` is passed over if it puts no two runs together, or leaves a task with one group.
    """
    if group_by:
        by_column = task_runs.groups_by_column(tasks, group_by)
        if by_column is not None:
            return by_column
    return task_runs.named_groups(tasks)


def obtain_tasks(
    question: Question, summaries: Sequence[Across], chooser: RowChooser, trials: TrialChecks
) -> TaskSamples:
    """Read or run every task of every summary. Refuse different tasks, and too few runs.

    `chooser` picks the rows of recorded tasks, and `trials` runs the others.
    """
    obtained = {summary: _obtain_runs(question, summary, chooser, trials) for summary in summaries}
    samples = TaskSamples(question, obtained)
    task_names_of = {summary: list(tasks) for summary, tasks in samples.task_estimates.items()}
    refuse_different_tasks(task_names_of)
    if question.verb != "reproduces":  # that verb needs no standard error
        samples.refuse_too_few_runs()
    return samples


def _obtain_runs(
    question: Question, summary: Across, chooser: RowChooser, trials: TrialChecks
) -> list[TaskRuns]:
    """Read or run each quantity that a summary was given."""
    if summary.column is not None:
        # As in `runs.across("dataset")`, one quantity has the runs of all tasks. They get the names
        # of their tasks later, when they are split by that column.
        return [_read_task(name="", quantity=summary.parts[0], chooser=chooser)]
    obtained = []
    for name, quantity in zip(summary.tasks, summary.parts, strict=True):
        if quantity.experiments:
            obtained.append(_run_task(name, _question_for_task(question, quantity), trials))
        else:
            obtained.append(_read_task(name, quantity, chooser))
    return obtained


def _one_entry_per_task(summary: Across, obtained: Sequence[TaskRuns]) -> list[TaskRuns]:
    """Return one `TaskRuns` for each task of a summary, in the order of the tasks' names."""
    tasks = obtained
    if summary.column is not None:  # the runs of all tasks were read as one
        tasks = _split_into_tasks(obtained[0], summary.column)
    return sorted(tasks, key=lambda task: task.name)


def _run_task(name: str, question: Question, trials: TrialChecks) -> TaskRuns:
    """Run the trials of one task, by deciding a question that measures that task alone."""
    check, sample = trials.decide(question, with_remarks=False)
    assert sample is not None
    # A seed may affect all tasks alike, so it must be left out of them all at once. For that, tasks
    # on the same seeds or examples get the same id, whatever their names.
    id_of_seeds_or_examples = sample.pairing
    runs_id = (id_of_seeds_or_examples, len(sample.values))
    return TaskRuns(name, sample.values, runs_id, trial_check=check)


def _read_task(name: str, quantity: Quantity, chooser: RowChooser) -> TaskRuns:
    """Read the recorded runs of one task. Refuse folds."""
    readings = [read_column(column, chooser) for column in quantity.columns]
    _refuse_folds(readings)
    aligned = pairing.align(readings, chooser.notes)
    # `order` rearranges the aligned rows. If another summary reads the same runs, they get the same
    # id there and end up in the same order, so that the two summaries can be paired.
    runs_id, order = pairing.identify_runs(readings[0], aligned)
    return TaskRuns(
        name,
        values=evaluate_side(quantity, aligned).values[order],
        runs_id=(name, runs_id),  # the recorded runs of different tasks are independent
        source=grouping.source_rows(readings, aligned, order),
        readings=readings,
    )


def _estimate_each_task(tasks: Sequence[TaskRuns]) -> dict[str, Estimate]:
    """Estimate the mean of each task alone, by its name, with the groups that the author named."""
    estimates = {}
    for task, groups in zip(tasks, task_runs.named_groups(tasks), strict=True):
        alone = task_runs.as_sample_of_its_own(task, groups)
        estimates[task.name] = Estimate.of_mean(alone.sample_id, alone.values, alone.groups)
    return estimates


def _refuse_folds(readings: Sequence[ColumnReading]) -> None:
    """Refuse a task whose recorded rows are the folds of a cross-validation."""
    if pairing.cross_validation_k(readings):
        raise ClaimError(
            "A check with across needs independent runs, not folds. To count each data set "
            'once, give recorded by="dataset", average=True.'
        )


def _question_for_task(question: Question, quantity: Quantity) -> Question:
    """Make a question whose only purpose is to run the trials of one task of `question`."""
    if question.verb == "reproduces":
        return Question(
            question.key, question.label, "reproduces", sides=[quantity], seeds=question.seeds
        )
    measurement = Question(question.key, question.label, "measure", sides=[quantity])
    seed_count = question.max_seeds  # for one look, this field holds the author's `seeds=`
    # A task on examples needs no `seeds=`, since it can read all the examples in its list.
    runs_on_seeds = measurement.examples is None
    if runs_on_seeds and not seed_count:
        raise ClaimError("Across these tasks, say how many seeds to run on each, as in seeds=10.")
    return as_measurement(measurement, seed_count)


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
        tasks.append(TaskRuns(name, values, runs_id=(name, all_runs.runs_id), source=source))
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
