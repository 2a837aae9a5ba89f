"""Deciding what the pages' plots show: a check's values, its tasks, or its nights.

`canvas.py` turns positions and values into pixels. The first argument of each drawing method there
is a CSS class, such as "mean" or "range", to which `templates/style.css` gives its look.

*Positions* 1, 2, 3, ... run along the foot of a plot. Each is the middle of a column, which reaches
half a position to either side. `check.numbers` are a check's finite values, `check.rows` is set if
they come from recorded runs, and `check.identical` says that they are all the same.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pytest_claims.history.trends import Trend
from pytest_claims.record import Check, TaskSize, as_interval
from pytest_claims.reports import sides, sizes, words
from pytest_claims.reports.canvas import (
    BOTTOM,
    TOP,
    WIDTH,
    Canvas,
    Plot,
    Tick,
    round_numbers_between,
)
from pytest_claims.rules.samples import OPEN

# These limits are judgements. They trade detail against the size of the page and its legibility.
_MAX_DOTS = 400
_MAX_LARGE_DOTS = 60  # if there are more, they are drawn smaller
_MAX_LINE_POINTS = 40  # at which the running mean and the deciding interval are drawn
_MAX_SEED_STEPS = 7  # between the ticks along the foot
_MAX_NAME_IN_LABEL = 30  # characters
_MAX_NAME_IN_TICK = 18

_HALF_DATE_WIDTH = 36  # pixels


# One check


def check_plot(check: Check) -> Plot | None:
    """Plot a check against its claimed region, or return None if it has nothing to show.

    Independent sides get a column each, a summary shows only its estimate, and any other check
    shows its values in turn.
    """
    has_both_means = len(check.means) == 2  # which the plot of independent sides is drawn from
    # `rows.samples` has each side's values, and is filled only if the sides are independent.
    if check.rows and check.rows.samples and has_both_means:
        return _independent_samples_plot(check, check.rows.samples)
    if check.is_summary:
        return _estimate_plot(check)
    if check.numbers:
        return _values_plot(check)
    return None


def _values_plot(check: Check) -> Plot:
    """Plot each value in turn, with the mean so far and the interval narrowing around it.

    Recorded rows have no order, so they get only a flat mean and the final interval.
    """
    values = check.numbers
    count = len(values)
    x_label = sizes.sample_size_text(check) if check.rows else f"{check.noun}s used"
    canvas = _canvas_for(check, count, values, x_label)
    canvas.draw_region(check.region, first=1, last=count)

    sample_sizes = _evenly_spaced_sample_sizes(count)
    _draw_narrowing_interval(canvas, check, sample_sizes)
    _draw_running_mean(canvas, check, sample_sizes)
    _draw_interval_and_range(canvas, check, position=count)
    _draw_values_in_turn(canvas, values)
    if not check.rows:  # recorded runs have no order, so their positions mean nothing
        _label_positions(canvas, count)
    return canvas.plot


def _evenly_spaced_sample_sizes(count: int) -> list[int]:
    """Return at most `_MAX_LINE_POINTS` whole numbers from 1 to `count`, to draw lines through."""
    rounded = np.linspace(1, count, _MAX_LINE_POINTS).round()
    return sorted({int(size) for size in rounded})


def _draw_values_in_turn(canvas: Canvas, values: list[float]) -> None:
    """Draw the values as dots from left to right, skipping some if there are too many."""
    points = list(enumerate(values, start=1))
    shown_points = points[:: _dot_stride(len(values))]
    canvas.draw_dots(_class_for_count("value", len(values)), shown_points)


def _label_positions(canvas: Canvas, count: int) -> None:
    """Put round numbers between 1 and `count` along the foot of the plot."""
    for position in round_numbers_between(1, count, _MAX_SEED_STEPS, min_step=1):
        canvas.add_x_tick(position, f"{position:.0f}")


def _draw_narrowing_interval(canvas: Canvas, check: Check, sample_sizes: Sequence[int]) -> None:
    """Draw a band through the deciding interval at each sample size, if the rule is sequential."""
    rule = check.sequential_rule()
    if rule is None or check.identical:  # values that never vary have no interval to show
        return
    # The interval that the rule had after the first n values, for each n of `sample_sizes`.
    intervals = rule.sequence.trace(np.array(check.numbers), check.alpha, sample_sizes)
    has_final_interval = check.mean is not None  # a check that ended in an error has none
    if has_final_interval:
        # A traced interval may be rough, so the band ends on the very one that gave the verdict.
        intervals[-1] = as_interval(check.interval)
    _draw_band(canvas, sample_sizes, intervals)


def _draw_band(
    canvas: Canvas, sample_sizes: Sequence[int], intervals: Sequence[tuple[float, float]]
) -> None:
    """Shade the area between the intervals' ends, each at the position of its sample size.

    The first few intervals are infinite, since the rule knows nothing yet. They are skipped, and
    the band opens to the plot's full height just before the first finite one.
    """
    lower_edge: list[tuple[float, float]] = []
    upper_edge: list[tuple[float, float]] = []
    for sample_size, (low, high) in zip(sample_sizes, intervals, strict=True):
        if math.isfinite(low):
            lower_edge.append((sample_size, low))
            upper_edge.append((sample_size, high))
    if not lower_edge:
        return
    first_finite_position, _ = lower_edge[0]
    start = max(first_finite_position - 1, 0.5)  # 0.5 is the plot's left edge
    open_low, open_high = OPEN  # minus and plus infinity, which are drawn on the plot's edges
    # The outline goes right along the lower edge, and back along the upper edge.
    corners = [(start, open_low), *lower_edge, *reversed(upper_edge), (start, open_high)]
    canvas.draw_area("band", corners)


def _draw_running_mean(canvas: Canvas, check: Check, sample_sizes: Sequence[int]) -> None:
    """Draw the mean of the first n values. Recorded runs have no order, and get a flat line."""
    values = np.array(check.numbers)
    count = len(values)
    if check.rows:
        means = np.full(count, check.mean)
    else:
        # This is cumsum(values) / counts_so_far. Dividing by `count` before the sum, and
        # multiplying by it afterwards, keeps a sum of huge values from overflowing.
        counts_so_far = np.arange(1, count + 1)
        means = np.cumsum(values / count) * (count / counts_so_far)
    canvas.draw_line("mean", [(n, means[n - 1]) for n in sample_sizes])


def _independent_samples_plot(check: Check, samples: list[list[float]]) -> Plot:
    """Plot two independent samples in a column each, and their difference in a third.

    Each run is shown by its distance from the second side's mean, so that all three share an axis.
    """
    second_mean = check.means[1]
    first_distances = [value - second_mean for value in samples[0]]
    second_distances = [value - second_mean for value in samples[1]]
    first_name, second_name = _names_of_two_sides(check)
    x_label = f"each run, from the mean of {sides.shortened(second_name, _MAX_NAME_IN_LABEL)}"

    first_column, second_column, difference_column = 1, 2, 3
    distances = first_distances + second_distances
    canvas = _canvas_for(check, position_count=3, values=distances, x_label=x_label)
    canvas.draw_region(check.region, first=difference_column, last=difference_column)
    _draw_sample(canvas, first_distances, first_column)
    _draw_sample(canvas, second_distances, second_column)
    _draw_interval_and_range(canvas, check, difference_column)
    canvas.add_x_tick(first_column, sides.shortened(first_name, _MAX_NAME_IN_TICK))
    canvas.add_x_tick(second_column, sides.shortened(second_name, _MAX_NAME_IN_TICK))
    canvas.add_x_tick(difference_column, "difference")
    return canvas.plot


def _names_of_two_sides(check: Check) -> tuple[str, str]:
    """Return the names of the check's two sides, with "" for any that a damaged record lacks."""
    names = [side.name for side in sides.sides_of(check)] + ["", ""]
    return names[0], names[1]


def _draw_sample(canvas: Canvas, sample: list[float], position: int) -> None:
    """Draw a sample's values as dots, spread across one column so that they don't overlap."""
    values = sample[:: _dot_stride(len(sample))]
    positions = np.linspace(position - 0.3, position + 0.3, len(values)).tolist()
    canvas.draw_dots(_class_for_count("value", len(values)), zip(positions, values, strict=True))


def _estimate_plot(check: Check) -> Plot:
    """Plot only the estimate and its intervals, for a summary, which has no values of its own."""
    canvas = _canvas_for(check, 1, [check.mean], x_label=sizes.sample_size_text(check))
    canvas.draw_region(check.region, first=1, last=1)
    mean = check.mean or 0.0
    canvas.draw_line("mean", [(0.8, mean), (1.2, mean)])  # a dash across the only column
    _draw_interval_and_range(canvas, check, position=1)
    return canvas.plot


def _canvas_for(
    check: Check, position_count: int, values: Iterable[float | None], x_label: str
) -> Canvas:
    """Return a canvas that fits these values, and the check's region, interval and range."""
    values_to_fit = [*values, *check.region, *check.interval, *check.range]
    scale = sides.plot_scale(check)
    y_label = sides.axis_label(check, scale)
    return Canvas(position_count, values_to_fit, scale, x_label=x_label, y_label=y_label)


def _draw_interval_and_range(canvas: Canvas, check: Check, position: int) -> None:
    """Draw bars for the check's deciding interval and its range, as far as it has them."""
    if check.mean is None or check.identical:  # values that never vary have no interval to show
        return
    if check.has_inference:  # `measure` and `reproduces` have no deciding interval
        canvas.draw_interval("interval", position, check.interval)
    if None not in check.range:
        canvas.draw_interval("range", position, check.range)


def _dot_stride(count: int) -> int:
    """Return n such that drawing every nth of this many values gives at most `_MAX_DOTS`."""
    return max(math.ceil(count / _MAX_DOTS), 1)


def _class_for_count(css_class: str, count: int) -> str:
    """Return the CSS class for this many dots or bars. With "many" added, they are drawn finer."""
    return f"{css_class} many" if count > _MAX_LARGE_DOTS else css_class


# The tasks of one check


class Stretch(NamedTuple):
    """A horizontal stretch, in per cent of the width that the plot of tasks has."""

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
        # Where the check's sentence says "5 points less", the sign is -1, so that a task with 5
        # points less points to the right.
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
            range=sizes.ends_text(scale, task.range, apart_from=[]),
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
        sign = sides.plot_scale(check).sign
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


# One check over many nights


def nights_plot(trend: Trend, dates: list[str], version_changes: Iterable[int]) -> Plot:
    """Plot a trend's estimate and range on each night, against the region claimed on that night.

    `dates` has the date of each night of the history. `version_changes` are the nights on which the
    machine or a package had changed.
    """
    # These are the nights with an estimate or, if there are none, all nights that made the check.
    shown_nights = trend.nights_with_estimate or list(trend.check_by_night)
    checks_by_position = {_position(night): trend.check_by_night[night] for night in shown_nights}
    canvas = _canvas_for_nights(trend, checks_by_position.values(), night_count=len(dates))

    _draw_nightly_regions(canvas, checks_by_position)
    _mark_version_changes(canvas, version_changes)
    _draw_nightly_estimates(canvas, checks_by_position, night_count=len(dates))
    _mark_red_nights(canvas, trend)
    _mark_shifts_and_drifts(canvas, trend)
    _label_dates(canvas, dates)
    return canvas.plot


def _position(night: int) -> int:
    """Return the middle of a night's column. Nights count from 0, and positions from 1."""
    return night + 1


def _canvas_for_nights(trend: Trend, checks: Iterable[Check], night_count: int) -> Canvas:
    """Return a canvas that fits these checks' estimates and regions, and the latest range."""
    values_to_fit: list[float | None] = []
    for check in checks:
        values_to_fit += [check.mean, *check.region]
    # Only the latest range must fit. A wider one of an earlier night is cut off at the edge.
    values_to_fit += trend.latest.range
    # `plot_scale` would flip a negative difference, but the sign may change from night to night.
    scale = sides.scale_of(trend.latest)
    y_label = sides.axis_label(trend.latest, scale)
    return Canvas(night_count, values_to_fit, scale, x_label="night", y_label=y_label)


def _mark_version_changes(canvas: Canvas, nights: Iterable[int]) -> None:
    """Draw an upright line along the left edge of each of these nights' columns."""
    for night in nights:
        left_edge = canvas.x(night + 0.5)  # the column's middle is at night + 1
        canvas.add_path("version", f"M{left_edge} {TOP}V{BOTTOM}")


def _mark_shifts_and_drifts(canvas: Canvas, trend: Trend) -> None:
    """Draw a triangle at the top of the plot, over each night with a shift or a drift."""
    for night in [*trend.moved, *trend.drifted]:
        # The triangle is 10 pixels wide and 9 high. It points down, and is drawn from its tip.
        triangle = f"M{canvas.x(_position(night))} {TOP + 9}l-5 -9h10Z"
        canvas.add_path("moved", triangle)


def _draw_nightly_regions(canvas: Canvas, checks_by_position: dict[int, Check]) -> None:
    """Shade the claimed region, in one piece for each unbroken stretch of nights that share it."""
    stretch = []  # the positions that have not been shaded yet
    for position, check in checks_by_position.items():
        stretch.append(position)
        following = checks_by_position.get(position + 1)
        if following is None or following.region != check.region:
            canvas.draw_region(check.region, first=stretch[0], last=stretch[-1])
            stretch = []


def _draw_nightly_estimates(
    canvas: Canvas, checks_by_position: dict[int, Check], night_count: int
) -> None:
    """Draw each night's estimate as a dot, on a bar for its range."""
    for position, check in checks_by_position.items():
        if check.mean is None:
            continue
        if None not in check.range:
            canvas.draw_interval(_class_for_count("nightly", night_count), position, check.range)
        canvas.draw_dots(_class_for_count("value", night_count), [(position, check.mean)])


def _mark_red_nights(canvas: Canvas, trend: Trend) -> None:
    """Mark each night on which the claim failed.

    The night's estimate gets a cross. If the night has no estimate, its column is shaded.
    """
    for night in trend.red:
        check = trend.check_by_night.get(night)
        if check is None or check.mean is None:
            _shade_column(canvas, night)
        else:
            _draw_cross(canvas, position=_position(night), value=check.mean)


def _draw_cross(canvas: Canvas, position: int, value: float) -> None:
    """Draw a red cross, 8 pixels wide, around a point."""
    left = canvas.x(position) - 4
    top = canvas.y(value) - 4
    canvas.add_path("red", f"M{left:.1f} {top:.1f}l8 8m0 -8l-8 8")


def _shade_column(canvas: Canvas, night: int) -> None:
    """Shade most of a night's column, from the top of the plot to its foot."""
    left = canvas.x(night + 0.6)  # the column's middle is at night + 1
    right = canvas.x(night + 1.4)
    canvas.add_path("no-value", f"M{left} {TOP}H{right}V{BOTTOM}H{left}Z")


def _label_dates(canvas: Canvas, dates: list[str]) -> None:
    """Put the day under the first, the middle and the last night, keeping it inside the picture."""
    for night in sorted({0, len(dates) // 2, len(dates) - 1}):
        pixel = np.clip(canvas.x(_position(night)), _HALF_DATE_WIDTH, WIDTH - _HALF_DATE_WIDTH)
        canvas.plot.x_ticks.append(Tick(float(pixel), words.day(dates[night])))
