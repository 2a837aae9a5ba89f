"""Drawing a curve from its entry in the record.

Points at numbers are joined to a line, with a band for their ranges. Points at names, such as data
sets, have no order to follow, and so are drawn as single marks with bars.
"""

from __future__ import annotations

import math
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_claims.drawing import USUAL_HEIGHT_INCHES, LineLook, Picture, look_of_line
from pytest_claims.record import CurveEntry, CurveLine
from pytest_claims.reports import curve_axes
from pytest_claims.reports.curve_words import is_beyond_log_axes
from pytest_claims.reports.plot_text import for_matplotlib
from pytest_claims.reports.scales import Scale
from pytest_claims.rules.samples import Values

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

# These are all matters of taste.
_MAX_MARKERS = 8  # on one line. A longer line has one at every few points.
_BAND_OPACITY = 0.18
_SPREAD_OF_MARKS = 0.4  # how far the lines' marks at one name lie apart, as a share of its room
_LEGEND_SAMPLE_LENGTH = 8  # the room, in characters, of the stretch of line before each name
_LEGEND_LINE_INCHES = 0.15
_REFERENCE_DASHES = ("dashed", "dotted", "dashdot")

_LARGEST_HEIGHT = 1e100  # an exploding loss is drawn no higher, since matplotlib would overflow


class _ShownLine(NamedTuple):
    """A line as the axes show it: in the curve's unit, and with NaN where nothing is drawn."""

    positions: Values  # along the x axis
    means: Values
    lows: Values
    highs: Values


def curve_picture(curve: CurveEntry) -> Picture:
    """Draw the curve. The picture grows with its texts, so that the axes keep their height."""
    names = _legend_names(curve)
    legend_rows = math.ceil(len(names) / _legend_columns(names))
    lines_per_row = max(name.count("\n") + 1 for name in names)
    extra_legend_inches = _LEGEND_LINE_INCHES * (legend_rows * lines_per_row - 1)
    height = USUAL_HEIGHT_INCHES + extra_legend_inches + curve_axes.inches_for_names(curve)
    return Picture(partial(_draw, curve), height)


def _draw(curve: CurveEntry, axes: Axes) -> None:
    """Draw the lines, the horizontal lines, the axes' labels and the legend."""
    handles: list[Artist] = []
    for number, line in enumerate(curve.lines):
        shown = _as_shown(curve, line)
        if curve.has_named_x:
            offset = _offset_of_marks(number, len(curve.lines))
            handles.append(_draw_marks(axes, shown, look_of_line(number), offset))
        else:
            handles.append(_draw_line_with_band(axes, shown, look_of_line(number)))
    for height, dashes in zip(curve.references.values(), cycle(_REFERENCE_DASHES), strict=False):
        shown_height = _shown_height(curve, height)
        handles.append(axes.axhline(shown_height, color="0.45", linewidth=0.8, linestyle=dashes))
    curve_axes.lay_out_x_axis(curve, axes)
    curve_axes.lay_out_y_axis(curve, axes)
    names = _legend_names(curve)
    axes.figure.legend(
        handles,
        names,
        loc="outside upper center",
        ncols=_legend_columns(names),
        handlelength=1.5 if curve.has_named_x else 3,  # a line must show its dashes
        columnspacing=1,
        borderpad=0,
    )


def _as_shown(curve: CurveEntry, line: CurveLine) -> _ShownLine:
    """Convert a line's points to what the axes show. Names lie at the positions 0, 1, 2, ..."""
    position_of_name = {name: number for number, name in enumerate(curve.all_x)}
    rows = []
    for point in line.points:
        position = position_of_name[point.x] if isinstance(point.x, str) else point.x
        if is_beyond_log_axes(curve, point):
            rows.append([math.nan] * 4)
        else:
            heights = [point.mean, point.low, point.high]
            rows.append([position, *(_shown_height(curve, height) for height in heights)])
    return _ShownLine(*np.array(rows, dtype=float).T)


def _shown_height(curve: CurveEntry, value: float | None) -> float:
    """Convert a value of the record to the curve's unit, and None to NaN, which is not drawn."""
    if value is None:
        return math.nan
    shown = Scale(curve.unit).to_shown(value)
    return max(-_LARGEST_HEIGHT, min(shown, _LARGEST_HEIGHT))


def _draw_line_with_band(axes: Axes, line: _ShownLine, look: LineLook) -> Artist:
    """Draw a line with markers and a band, and return the line for the legend."""
    axes.fill_between(
        line.positions, line.lows, line.highs, color=look.colour, alpha=_BAND_OPACITY, linewidth=0
    )
    # A point with no neighbour, as between two that have diverged, gets no stretch of line or band.
    lone_points = _lone_points(line.means)
    _draw_bars(axes, line, lone_points, look)
    step = math.ceil(len(line.means) / _MAX_MARKERS)
    marked_points = np.union1d(np.arange(step // 2, len(line.means), step), lone_points)
    (drawn,) = axes.plot(
        line.positions,
        line.means,
        color=look.colour,
        linestyle=look.dashes,
        marker=look.marker,
        markevery=marked_points.tolist(),
    )
    return drawn


def _lone_points(means: Values) -> NDArray[np.intp]:
    """Return the indices of the points that are drawn, and whose neighbours both are not."""
    is_drawn = np.isfinite(means)
    padded = np.pad(is_drawn, 1)
    has_neighbour = padded[:-2] | padded[2:]
    return np.flatnonzero(is_drawn & ~has_neighbour)


def _draw_marks(axes: Axes, line: _ShownLine, look: LineLook, offset: float) -> Artist:
    """Draw each point as a mark with a bar, moved right by `offset`, and return the marks."""
    moved = line._replace(positions=line.positions + offset)
    _draw_bars(axes, moved, np.arange(len(line.means)), look)
    (drawn,) = axes.plot(
        moved.positions, moved.means, color=look.colour, linestyle="none", marker=look.marker
    )
    return drawn


def _draw_bars(axes: Axes, line: _ShownLine, points: NDArray[np.intp], look: LineLook) -> None:
    """Draw the range of each of these points as an upright bar."""
    if len(points):
        axes.vlines(line.positions[points], line.lows[points], line.highs[points], look.colour)


def _offset_of_marks(line_number: int, line_count: int) -> float:
    """Return how far to move a line's marks, so that those at one name stand side by side."""
    middle = (line_count - 1) / 2
    return _SPREAD_OF_MARKS * (line_number - middle) / line_count


def _legend_names(curve: CurveEntry) -> list[str]:
    """Return the legend's text for each line, and then for each horizontal line."""
    names = []
    for line in curve.lines:
        most_diverged = max(line.diverged)
        suffix = f" ({most_diverged:,} diverged)" if most_diverged else ""
        names.append(line.name + suffix)
    return [for_matplotlib(name, curve_axes.LINE_LENGTH) for name in [*names, *curve.references]]


def _legend_columns(names: list[str]) -> int:
    """Return how many of these names fit side by side."""
    widest = max(len(name) for name in names) + _LEGEND_SAMPLE_LENGTH
    room = curve_axes.LINE_LENGTH + _LEGEND_SAMPLE_LENGTH
    return min(max(room // widest, 1), len(names))
