"""Plotting one check over the nights of a history.

Nights are counted from 0. Each has a column on the `Canvas`, whose positions are counted from 1.
The first argument of a drawing method is a style, such as "nightly" or "red".
"""

from collections.abc import Iterable

from pytest_claims.history.trends import Trend
from pytest_claims.record import Check
from pytest_claims.reports import sides, words
from pytest_claims.reports.canvas import Canvas, Plot, style_for_count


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
        canvas.draw_line_before_column("version", _position(night))


def _mark_shifts_and_drifts(canvas: Canvas, trend: Trend) -> None:
    """Draw a triangle at the top of the plot, over each night with a shift or a drift."""
    for night in [*trend.moved, *trend.drifted]:
        canvas.draw_triangle_over_column("moved", _position(night))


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
            canvas.draw_interval(style_for_count("nightly", night_count), position, check.range)
        canvas.draw_dots(style_for_count("value", night_count), [(position, check.mean)])


def _mark_red_nights(canvas: Canvas, trend: Trend) -> None:
    """Mark each night on which the claim failed.

    The night's estimate gets a cross. If the night has no estimate, its column is shaded.
    """
    for night in trend.red:
        check = trend.check_by_night.get(night)
        if check is None or check.mean is None:
            canvas.shade_column("no-value", _position(night))
        else:
            canvas.draw_cross("red", _position(night), check.mean)


def _label_dates(canvas: Canvas, dates: list[str]) -> None:
    """Put the day under the first, the middle and the last night."""
    for night in sorted({0, len(dates) // 2, len(dates) - 1}):
        canvas.add_date_tick(_position(night), words.day(dates[night]))
