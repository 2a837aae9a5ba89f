"""Deciding what the plot of one check over many nights shows.

`timeline.py` gives each night its position on the `Canvas`. The first argument of a drawing method
is a style, such as "nightly" or "red", to which `templates/nights.css` gives its look.
"""

from collections.abc import Iterable
from typing import NamedTuple

from pytest_claims.history.trends import Trend
from pytest_claims.record import Check
from pytest_claims.reports import sides
from pytest_claims.reports.canvas import Canvas, Plot, style_for_count
from pytest_claims.reports.timeline import Timeline


class NightsPlot(NamedTuple):
    """A finished plot, and what its script needs to know."""

    plot: Plot
    night_pixels: list[float]  # how far from the left each night of the history is drawn


def nights_plot(trend: Trend, timeline: Timeline, version_changes: Iterable[int]) -> NightsPlot:
    """Plot a check's estimate and range on each night, against the region claimed on that night.

    `version_changes` are the nights on which the machine or a package had changed.
    """
    check_by_night = _checks_to_plot(trend)
    canvas = _canvas_for(list(check_by_night.values()), timeline)
    _shade_gaps(canvas, timeline)
    _draw_regions(canvas, check_by_night, timeline)
    for night in version_changes:
        canvas.draw_line_before_column("version", timeline.positions[night])
    _draw_estimates(canvas, trend, timeline)
    _mark_red_nights(canvas, trend, timeline)
    for shift in trend.shifts_outside_drifts():
        canvas.draw_triangle_over_column("moved", timeline.positions[shift.night])
    _mark_drifts(canvas, trend, timeline)
    _label_days(canvas, timeline)
    return NightsPlot(canvas.plot, [canvas.x(position) for position in timeline.positions])


def _checks_to_plot(trend: Trend) -> dict[int, Check]:
    """Return the trend's check on each night on which it had an estimate, by night.

    If it never had one, as when it has only ended in errors, the checks of all its nights are
    returned. They still give the plot its axis and its claimed region.
    """
    if trend.estimates:
        return trend.estimates
    return {night: state.check for night, state in trend.states.items() if state.check}


def _canvas_for(checks: list[Check], timeline: Timeline) -> Canvas:
    """Return a canvas that fits these checks' estimates and regions, on the last one's scale."""
    latest = checks[-1]
    # Only the latest range must fit. A wider one of an earlier night is cut off at the edge.
    values_to_fit = [*latest.range]
    for check in checks:
        values_to_fit += [check.mean, *check.region]
    # `plot_scale` would flip a negative difference, but the sign may change from night to night.
    scale = sides.scale_of(latest)
    y_label = sides.axis_label(latest, scale)
    return Canvas(timeline.positions[-1], values_to_fit, scale, x_label="", y_label=y_label)


def _shade_gaps(canvas: Canvas, timeline: Timeline) -> None:
    """Shade each stretch of time without a night."""
    for night in timeline.gaps:
        before, after = timeline.positions[night - 1], timeline.positions[night]
        canvas.shade_between("gap", before + 0.5, after - 0.5)


def _draw_regions(canvas: Canvas, checks: dict[int, Check], timeline: Timeline) -> None:
    """Shade the claimed region, in one piece for each unbroken stretch of nights that share it."""
    stretch = []  # the positions that have not been shaded yet
    for night, check in checks.items():
        stretch.append(timeline.positions[night])
        following = checks.get(night + 1)
        next_has_same_region = following is not None and following.region == check.region
        gap_follows = night + 1 in timeline.gaps
        if gap_follows or not next_has_same_region:  # the stretch ends on this night
            canvas.draw_region(check.region, first=stretch[0], last=stretch[-1])
            stretch = []


def _draw_estimates(canvas: Canvas, trend: Trend, timeline: Timeline) -> None:
    """Draw each night's estimate as a dot, on a bar for its range."""
    column_count = round(timeline.positions[-1])
    for night, check in trend.estimates.items():
        position = timeline.positions[night]
        if None not in check.range:
            canvas.draw_interval(style_for_count("nightly", column_count), position, check.range)
        canvas.draw_dots(style_for_count("value", column_count), [(position, check.mean or 0.0)])


def _mark_red_nights(canvas: Canvas, trend: Trend, timeline: Timeline) -> None:
    """Put a cross on the estimate of each red night, and shade each night without an estimate."""
    for night, state in trend.states.items():
        position = timeline.positions[night]
        if not state.has_estimate:
            canvas.shade_between("no-value", position - 0.4, position + 0.4)
        elif state.is_red:
            canvas.draw_cross("red", position, trend.estimates[night].mean or 0.0)


def _mark_drifts(canvas: Canvas, trend: Trend, timeline: Timeline) -> None:
    """Draw a bar along the top for each drift.

    The start of a drift is not known exactly, so the bar is dotted from the earliest possible start
    to the latest. It is solid from there until the drift has both ended and been flagged.
    """
    for drift in trend.drifts:
        earliest_start = timeline.positions[drift.earliest_start]
        latest_start = timeline.positions[drift.latest_start]
        end = timeline.positions[max(drift.end, drift.flagged)]
        canvas.draw_bar_along_top("drift unsure", earliest_start, latest_start)
        canvas.draw_bar_along_top("drift", latest_start, end)


def _label_days(canvas: Canvas, timeline: Timeline) -> None:
    """Put the day under the first night, the last, and one near the middle if there is room."""
    last_night = len(timeline.positions) - 1
    middle_night = timeline.nearest_night((1 + timeline.positions[-1]) / 2)
    # The canvas drops a date that would overlap an earlier one, so the least important goes last.
    for night in (0, last_night, middle_night):
        canvas.add_date_tick(timeline.positions[night], timeline.days[night])
