"""Plotting one check: its values, its mean and its intervals, against its claimed region.

A `Canvas` has values up its side, and *positions* 1, 2, 3, ... along its foot. Each position is the
middle of a column. The first argument of a drawing method is a style, such as "mean" or "range".
"""

import math
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

from pytest_claims.record import Check, as_interval
from pytest_claims.reports import sides, sizes
from pytest_claims.reports.canvas import Canvas, Plot, Point, style_for_count
from pytest_claims.reports.value_axis import round_numbers_between

# These limits are judgements. They trade detail against the size of the page and its legibility.
_MAX_DOTS = 400
_MAX_LINE_POINTS = 40  # at which the running mean and the deciding interval are drawn
_MAX_SEED_STEPS = 7  # between the ticks along the foot
_MAX_NAME_IN_LABEL = 30  # characters
_MAX_NAME_IN_TICK = 18

_LEFT_EDGE = 0.5  # the position at which the first column begins

_Dot = TypeVar("_Dot")


def check_plot(check: Check) -> Plot | None:
    """Plot a check against its claimed region, or return None if it has nothing to show.

    There are four kinds of plot:

    - Two independent samples get a column each.
    - A summary, such as a metric, shows only its estimate.
    - Other recorded runs show their values side by side.
    - Trials show their values seed by seed, with the mean so far.
    """
    recorded_rows = check.counted_rows  # None if the check ran trials
    has_both_means = len(check.means) == 2  # a check that ended in an error may lack them
    if recorded_rows and check.has_independent_samples and has_both_means:
        return _independent_samples_plot(check, recorded_rows.samples)
    if check.is_summary:
        return _estimate_plot(check)
    has_finite_values = bool(check.numbers)
    if not has_finite_values:
        return None
    return _trials_plot(check) if recorded_rows is None else _recorded_values_plot(check)


def _trials_plot(check: Check) -> Plot:
    """Plot each seed's value in turn, with the mean so far and the interval narrowing around it."""
    values = check.numbers
    count = len(values)
    canvas = _canvas_for(check, count, values, x_label=f"{check.noun}s used")
    canvas.draw_region(check.region, first=1, last=count)
    sample_sizes = _evenly_spaced_sample_sizes(count)
    _draw_narrowing_interval(canvas, check, sample_sizes)
    _draw_running_mean(canvas, values, sample_sizes)
    _draw_interval_and_range(canvas, check, position=count)
    _draw_values_in_turn(canvas, values)
    _label_positions(canvas, count)
    return canvas.plot


def _recorded_values_plot(check: Check) -> Plot:
    """Plot recorded values side by side. They have no order, so their mean is a flat line."""
    values = check.numbers
    count = len(values)
    canvas = _canvas_for(check, count, values, x_label=sizes.sample_size_text(check))
    canvas.draw_region(check.region, first=1, last=count)
    if check.mean is not None:
        canvas.draw_line("mean", [(1, check.mean), (count, check.mean)])
    _draw_interval_and_range(canvas, check, position=count)
    _draw_values_in_turn(canvas, values)
    return canvas.plot


def _evenly_spaced_sample_sizes(count: int) -> list[int]:
    """Return at most `_MAX_LINE_POINTS` whole numbers from 1 to `count`, to draw lines through."""
    rounded = np.linspace(1, count, _MAX_LINE_POINTS).round()
    return sorted({int(size) for size in rounded})


def _draw_values_in_turn(canvas: Canvas, values: list[float]) -> None:
    """Draw the values as dots from left to right, skipping some if there are too many."""
    shown_points = _thinned_out(list(enumerate(values, start=1)))
    canvas.draw_dots(style_for_count("value", len(values)), shown_points)


def _label_positions(canvas: Canvas, count: int) -> None:
    """Put round numbers between 1 and `count` along the foot of the plot."""
    for position in round_numbers_between(1, count, _MAX_SEED_STEPS, min_step=1):
        canvas.add_x_tick(position, f"{position:.0f}")


def _draw_narrowing_interval(canvas: Canvas, check: Check, sample_sizes: Sequence[int]) -> None:
    """Draw a band that shows how the deciding interval narrowed as more seeds were read.

    Only a sequential rule has an interval after every seed, so other checks get no band.
    `sample_sizes` are the numbers of seeds at which it is drawn, and end on the whole sample.
    """
    rule = check.sequential_rule()
    if rule is None:
        return
    if check.all_values_are_equal:  # values that never vary have no interval to show
        return
    # The record has only the final interval. `trace` works out the interval after the first n
    # values, for each n of `sample_sizes`. For bounded values, it gives only approximations.
    intervals = rule.sequence.trace(np.array(check.numbers), check.alpha, sample_sizes)
    has_final_interval = check.mean is not None  # a check that ended in an error has none
    if has_final_interval:
        # The band must end on the exact interval that gave the verdict.
        intervals[-1] = as_interval(check.interval)
    _draw_band(canvas, sample_sizes, intervals)


def _draw_band(
    canvas: Canvas, sample_sizes: Sequence[int], intervals: Sequence[tuple[float, float]]
) -> None:
    """Shade the area between the intervals' ends, each at the position of its sample size.

    The first few intervals are infinite, since the rule knows nothing yet. They are skipped, and
    the band opens to the plot's full height just before the first finite one.
    """
    lower_edge: list[Point] = []
    upper_edge: list[Point] = []
    for sample_size, (low, high) in zip(sample_sizes, intervals, strict=True):
        if math.isfinite(low):
            lower_edge.append((sample_size, low))
            upper_edge.append((sample_size, high))
    if not lower_edge:
        return
    first_finite_position, _ = lower_edge[0]
    start = max(first_finite_position - 1, _LEFT_EDGE)
    bottom_corner = (start, -math.inf)  # a value beyond the plot is drawn on its edge
    top_corner = (start, math.inf)
    # The outline runs rightwards along the lower edge, and back along the upper one.
    outline = [bottom_corner, *lower_edge, *reversed(upper_edge), top_corner]
    canvas.draw_area("band", outline)


def _draw_running_mean(canvas: Canvas, values: list[float], sample_sizes: Sequence[int]) -> None:
    """Draw a line through the mean of the first n values, for each n of `sample_sizes`."""
    # Dividing before the sum keeps a sum of huge values from overflowing.
    points = [(n, float(np.sum(np.divide(values[:n], n)))) for n in sample_sizes]
    canvas.draw_line("mean", points)


def _independent_samples_plot(check: Check, samples: list[list[float]]) -> Plot:
    """Plot two independent samples in a column each, and their difference in a third.

    The second side's mean is subtracted from every run. So the second sample lies around 0, and the
    first lies around the difference of the means, level with the third column.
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
    values = _thinned_out(sample)
    positions = np.linspace(position - 0.3, position + 0.3, len(values)).tolist()
    canvas.draw_dots(style_for_count("value", len(values)), zip(positions, values, strict=True))


def _estimate_plot(check: Check) -> Plot:
    """Plot only the estimate and its intervals, for a summary, which has no values of its own."""
    x_label = sizes.sample_size_text(check)
    canvas = _canvas_for(check, position_count=1, values=[check.mean], x_label=x_label)
    canvas.draw_region(check.region, first=1, last=1)
    if check.mean is not None:
        dash_across_column = [(0.8, check.mean), (1.2, check.mean)]
        canvas.draw_line("mean", dash_across_column)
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
    if check.mean is None or check.all_values_are_equal:  # then there is no interval to show
        return
    if check.has_inference:  # `measure` and `reproduces` have no deciding interval
        canvas.draw_interval("interval", position, check.interval)
    if None not in check.range:
        canvas.draw_interval("range", position, check.range)


def _thinned_out(dots: list[_Dot]) -> list[_Dot]:
    """Return all the dots, or every second, third or nth so that at most `_MAX_DOTS` are left."""
    stride = max(math.ceil(len(dots) / _MAX_DOTS), 1)
    return dots[::stride]
