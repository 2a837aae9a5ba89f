"""Laying out the plot that shows a check task by task, with a horizontal bar for each."""

from typing import NamedTuple

from pytest_claims.record import Check, TaskSize, as_interval
from pytest_claims.reports import sides
from pytest_claims.reports.estimates import interval_text


class Stretch(NamedTuple):
    """Where a bar or a line lies, in per cent of the plot's width: (50, 50) is the right half."""

    left: float
    width: float


class TaskBar(NamedTuple):
    """One task's size, drawn as a horizontal bar with a line across it for its range."""

    name: str
    size: str
    range: str | None  # such as "1.1 to 5.0", or None if the task has no range
    bar: Stretch
    range_line: Stretch | None
    falls_short: bool  # whether the task's mean lies outside the claimed region


class _TaskAxis:
    """The horizontal axis that a check's tasks share. It fits all their bars and ranges."""

    def __init__(self, check: Check) -> None:
        self.origin = _origin_of_bars(check)
        # The sign is -1 where the check's sentence says "5 points less". That mirrors the axis, so
        # that a task which also has less gets a bar to the right.
        self._sign = sides.plot_scale(check).sign
        values = [self.origin]
        for task in check.tasks:
            values += [task.mean, *(end for end in task.range if end is not None)]
        self._leftmost = min(self._sign * value for value in values)
        self._length = max(values) - min(values) or 1  # 1 avoids dividing by 0 if all are equal

    def stretch_between(self, first: float, second: float) -> Stretch:
        """Return the stretch of the axis that lies between two values, in either order."""
        left, right = sorted([self._percent_at(first), self._percent_at(second)])
        return Stretch(round(left, 1), round(right - left, 1))

    def _percent_at(self, value: float) -> float:
        """Return where a value lies, from 0 at the left end of the axis to 100 at the right."""
        return 100 * (self._sign * value - self._leftmost) / self._length


def task_bars(check: Check) -> list[TaskBar]:
    """Return a bar for each task of a check, in the order in which the page lists them.

    A bar runs from one origin, usually the claim's boundary, to the task's mean.
    """
    scale = sides.plot_scale(check)
    axis = _TaskAxis(check)
    bars = []
    for task in _tasks_in_order(check):
        has_range = None not in task.range
        bar = TaskBar(
            name=task.name,
            size=scale.text(task.mean),
            range=interval_text(scale, task.range, apart_from=[]),
            bar=axis.stretch_between(axis.origin, task.mean),
            range_line=axis.stretch_between(*as_interval(task.range)) if has_range else None,
            falls_short=_room_in_region(task, check) <= 0,
        )
        bars.append(bar)
    return bars


def _tasks_in_order(check: Check) -> list[TaskSize]:
    """Return a check's tasks, starting with the one that is most against the claim.

    A measurement claims nothing, so its tasks start with the bar that reaches farthest left.
    """
    claims_nothing = check.region == (None, None)
    if claims_nothing:
        sign = sides.plot_scale(check).sign  # -1 if the axis is mirrored, and otherwise 1
        return sorted(check.tasks, key=lambda task: sign * task.mean)
    return sorted(check.tasks, key=lambda task: _room_in_region(task, check))


def _origin_of_bars(check: Check) -> float:
    """Return where bars start: at the region's one boundary, midway between two, or else at 0."""
    boundaries = [end for end in check.region if end is not None]
    return sum(boundaries) / len(boundaries) if boundaries else 0.0


def _room_in_region(task: TaskSize, check: Check) -> float:
    """Return a task's distance to the region's nearer end, which is negative outside the region."""
    low, high = as_interval(check.region)
    return min(task.mean - low, high - task.mean)
