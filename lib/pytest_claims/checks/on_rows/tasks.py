"""The runs of each task behind a check's `across`, and their estimates."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace as replace_fields
from typing import NamedTuple

import numpy as np

from pytest_claims.checks.on_rows.recorded_check import MAX_TASKS_SHOWN, evaluate
from pytest_claims.checks.question import Question
from pytest_claims.checks.yes_or_no import are_zero_or_one
from pytest_claims.errors import ClaimError
from pytest_claims.frames import grouping, pairing
from pytest_claims.frames.frame import Chooser
from pytest_claims.frames.reading import ChosenColumn, read_column
from pytest_claims.quantities.quantity import Evaluator, Quantity, Summary
from pytest_claims.quantities.summaries import Across
from pytest_claims.quantities.values import numbers
from pytest_claims.record import Basis, TaskSize
from pytest_claims.rules.across import across_tasks
from pytest_claims.rules.best import CheckSample
from pytest_claims.rules.estimate import Estimate, Groups
from pytest_claims.rules.sequences import Values

MIN_FOR_IQM = 15  # runs in all


class _TaskRuns(NamedTuple):
    """Tasks with equal keys have the same runs in the same order."""

    values: Values
    key: Hashable
    source: grouping.SourceRows | None = None


class TaskSamples:
    """Of all the `across` of one check. `run` gives the trials of one task."""

    def __init__(
        self,
        question: Question,
        summaries: Sequence[Across],
        chooser: Chooser,
        run: Callable[[Quantity], CheckSample],
    ) -> None:
        __tracebackhide__ = True
        self._question, self._chooser, self._run = question, chooser, run
        self.readings: list[ChosenColumn] = []
        self._tasks = {each: dict(sorted(self._read(each).items())) for each in summaries}
        refuse_other_tasks(self._tasks)
        self.means = {
            each: {name: float(task.values.mean()) for name, task in tasks.items()}
            for each, tasks in self._tasks.items()
        }
        runs = [n for each in summaries for n in self._count_runs(each)]
        self.basis = basis_of(summaries[0], len(self._tasks[summaries[0]]), runs)
        self.count = sum(runs[: self.basis.count])
        self.are_yes_or_no = are_zero_or_one(
            *(t.values for own in self._tasks.values() for t in own.values())
        )
        lists = (e.examples is not None for e in question.experiments)
        self.noun = "run" if self.readings else "example" if any(lists) else "seed"

    def _read(self, summary: Across) -> dict[str, _TaskRuns]:
        __tracebackhide__ = True
        if summary.column is None:
            return {
                name: self._task(name, p)
                for name, p in zip(summary.tasks, summary.parts, strict=True)
            }
        whole = self._task("", summary.parts[0])
        assert whole.source
        reading, rows = whole.source
        places = defaultdict(list)
        for place, row in enumerate(rows.tolist()):
            places[str(reading.rows[summary.column].value(row))].append(place)
        return {
            name: _TaskRuns(
                whole.values[own], (name, whole.key), grouping.SourceRows(reading, rows[own])
            )
            for name, own in places.items()
        }

    def _task(self, name: str, part: Quantity) -> _TaskRuns:
        """Trials of one seed may be alike in all tasks, so there the seed is the observation."""
        __tracebackhide__ = True
        if part.experiments:
            ran = self._run(part)
            return _TaskRuns(ran.values, (ran.pairing, len(ran.values)))
        self.readings += (
            readings := [read_column(column, self._chooser) for column in part.columns]
        )
        if pairing.folds_of(readings):
            raise ClaimError(
                'across needs independent runs, not folds: give by="dataset", average=True.'
            )
        sample = pairing.side_by_side(readings, self._chooser.notes)
        key, order = pairing.identity_of_runs(readings[0], sample)
        values = evaluate(replace_fields(self._question, verb="measure"), part, sample).values
        return _TaskRuns(values[order], (name, key), grouping.source_rows(readings, sample, order))

    def _count_runs(self, summary: Across) -> list[int]:
        tasks = self._tasks[summary]
        counts = [
            len(t.values) if g is None else len(set(g))
            for t, g in zip(tasks.values(), _groups(tasks, None), strict=True)
        ]
        if self._question.verb == "reproduces":
            return counts
        if single := [name for name, count in zip(tasks, counts, strict=True) if count < 2]:
            raise ClaimError(
                f"In {summary.text}, {_listed(single)} has a single run, which says nothing of how "
                "much its runs vary. Add runs. Or make the claim about tasks like these, with "
                'recorded(..., by="task", average=True).'
            )
        if summary.statistic == "iqm" and sum(counts) < MIN_FOR_IQM:
            raise ClaimError(
                f"{summary.text} has {sum(counts)} runs in all, and the error of an IQM needs "
                f'{MIN_FOR_IQM}. Add runs, or use "mean".'
            )
        return counts

    def groups_by(self, column: grouping.GroupBy) -> Groups | None:
        """Those of the first side whose runs this column groups, within tasks or across them."""
        for tasks in self._tasks.values():
            if (groups := _by_column(tasks, column)) is not None:
                return groups
        return None

    def estimates(self, column: grouping.GroupBy | None = None) -> dict[Summary, Estimate]:
        found: dict[Summary, Estimate] = {}
        for summary, tasks in self._tasks.items():
            samples = _samples(list(tasks.values()), _groups(tasks, column))
            found[summary] = across_tasks(samples, summary.statistic == "iqm")
        return found


def _by_column(tasks: Mapping[str, _TaskRuns], column: grouping.GroupBy) -> Groups | None:
    """Only if each task keeps two groups, and some rows share one."""
    sources = [task.source for task in tasks.values() if task.source]
    if len(sources) < len(tasks) or (groups := grouping.groups_by(sources, column)) is None:
        return None
    is_usable = groups.max() + 1 < len(groups) and all(map(np.ptp, _split(groups, tasks)))
    return groups if is_usable else None


def _groups(
    tasks: Mapping[str, _TaskRuns], column: grouping.GroupBy | None
) -> Sequence[Groups | None]:
    """For each task, by this column or else as the author has named them, in one numbering."""
    sources = [task.source for task in tasks.values() if task.source]
    groups = _by_column(tasks, column) if column else None
    if groups is not None:
        return _split(groups, tasks)
    # Tasks of trials have no groups.
    recorded = {name: task for name, task in tasks.items() if task.source}
    named = grouping.named_groups(sources) if sources else None
    if named is None:
        return [None] * len(tasks)
    by_task = dict(zip(recorded, _split(named, recorded), strict=True))
    return [by_task.get(name) for name in tasks]


def _split(groups: Groups, tasks: Mapping[str, _TaskRuns]) -> list[Groups]:
    return np.split(groups, np.cumsum([len(task.values) for task in tasks.values()])[:-1])


def _samples(
    tasks: Sequence[_TaskRuns], groups: Sequence[Groups | None]
) -> list[tuple[Hashable, Values, Groups | None]]:
    """Groups that reach across tasks, as a trained model's do, make all the tasks one sample."""
    own = [each for each in groups if each is not None]
    if not own:
        return [(task.key, task.values, None) for task in tasks]
    if len(own) < len(tasks):
        pairs = list(zip(tasks, groups, strict=True))
        of_trials = [task for task, each in pairs if each is None]
        recorded = [task for task, each in pairs if each is not None]
        return _samples(of_trials, []) + _samples(recorded, own)
    if sum(len(set(each)) for each in own) > max(each.max() for each in own) + 1:
        key = frozenset(task.key for task in tasks), np.concatenate(own).tobytes()
        return [(key, task.values, each) for task, each in zip(tasks, own, strict=True)]
    local = map(grouping.renumbered, own)
    return [((t.key, each.tobytes()), t.values, each) for t, each in zip(tasks, local, strict=True)]


def refuse_other_tasks(sides: Mapping[Across, Collection[str]]) -> None:
    """Each comes with the names of its tasks."""
    everything = set().union(*sides.values())
    for summary, own in sides.items():
        if lacking := sorted(everything - set(own)):
            raise ClaimError(
                f"{summary.text} lacks {_listed(lacking)}, which the other side has. Both must be "
                "across the same tasks: add its runs, or leave it out of both."
            )


def _listed(names: Sequence[str]) -> str:
    return f"the task {names[0]!r}" + f" (and {len(names) - 1} more)" * (len(names) > 1)


def basis_of(summary: Across, count: int, runs: Sequence[int]) -> Basis:
    return Basis(
        kind="tasks",
        noun="task",
        count=count,
        statistic=summary.statistic,
        runs=(min(runs), max(runs)),
    )


def sizes(question: Question, means: Mapping[Across, Mapping[str, float]]) -> list[TaskSize]:
    """The first side less any second, on each task's means. Of many tasks, the two extremes."""
    names = list(next(iter(means.values())))
    columns = {each: np.array([own[name] for name in names]) for each, own in means.items()}
    try:
        evaluator = Evaluator(columns.__getitem__, rows=len(names))
        first, *second = (evaluator.read(side, numbers).value for side in question.sides)
    except ClaimError:  # such as a ratio to a task's mean of 0, which only the plot would need
        return []
    found = sorted(map(TaskSize, names, (first - sum(second)).tolist()), key=lambda task: task.mean)
    half = MAX_TASKS_SHOWN // 2
    return found if len(found) <= MAX_TASKS_SHOWN else found[:half] + found[-half:]
