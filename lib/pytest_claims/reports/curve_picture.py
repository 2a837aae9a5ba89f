"""Drawing a curve from its entry in the record.

Points at numbers are joined to a line, with a band for their ranges. Points at names, such as data
sets, have no order to follow, and so are drawn as single marks with bars.

A *reference* is a horizontal line at a height that the author has given, such as that of chance.
"""

from __future__ import annotations

import math
from functools import lru_cache, partial
from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple

import msgspec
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
    height = USUAL_HEIGHT_INCHES + _extra_legend_inches(curve) + curve_axes.inches_for_names(curve)
    return Picture(partial(_draw, curve), height)


def curve_svg(curve: CurveEntry) -> str:
    """Return the curve's SVG. The page and the paper's file both need it, and share one drawing."""
    return _svg_of_json(msgspec.json.encode(curve))  # the entry itself can't be a cache's key


@lru_cache(maxsize=32)
def _svg_of_json(curve_as_json: bytes) -> str:
    curve = msgspec.json.decode(curve_as_json, type=CurveEntry)
    return curve_picture(curve).svg()


def _extra_legend_inches(curve: CurveEntry) -> float:
    """Return the height that the legend needs beyond its first line of text."""
    names = _legend_names(curve)
    row_count = math.ceil(len(names) / _legend_columns(names))
    text_lines_per_row = max(name.count("\n") + 1 for name in names)  # long names are wrapped
    return _LEGEND_LINE_INCHES * (row_count * text_lines_per_row - 1)


def _draw(curve: CurveEntry, axes: Axes) -> None:
    """Draw the curve's lines, its references, the axes' labels and ticks, and the legend."""
    drawn_lines = _draw_lines(curve, axes)
    drawn_references = _draw_references(curve, axes)
    curve_axes.lay_out_x_axis(curve, axes)
    curve_axes.lay_out_y_axis(curve, axes)
    _draw_legend(curve, axes, drawn_lines + drawn_references)


def _draw_lines(curve: CurveEntry, axes: Axes) -> list[Artist]:
    """Draw each of the curve's lines, and return what the legend shows for each."""
    handles = []
    for number, line in enumerate(curve.lines):
        shown = _as_shown(curve, line)
        if curve.has_named_x:
            offset = _offset_of_marks(number, len(curve.lines))
            handles.append(_draw_marks(axes, shown, look_of_line(number), offset))
        else:
            handles.append(_draw_line_with_band(axes, shown, look_of_line(number)))
    return handles


def _draw_references(curve: CurveEntry, axes: Axes) -> list[Artist]:
    """Draw each reference as a grey horizontal line, and return those lines for the legend."""
    handles: list[Artist] = []
    for height, dashes in zip(curve.references.values(), cycle(_REFERENCE_DASHES), strict=False):
        shown_height = _shown_height(curve, height)
        handles.append(axes.axhline(shown_height, color="0.45", linewidth=0.8, linestyle=dashes))
    return handles


def _draw_legend(curve: CurveEntry, axes: Axes, handles: list[Artist]) -> None:
    """Draw the legend above the axes. `handles` has the drawn lines, and then the references."""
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
    positions, means, lows, highs = np.full((4, len(line.x)), math.nan)
    for index, point in enumerate(line.points):
        if is_beyond_log_axes(curve, point):
            continue  # it stays NaN, and so is not drawn
        positions[index] = position_of_name[point.x] if isinstance(point.x, str) else point.x
        means[index] = _shown_height(curve, point.mean)
        lows[index] = _shown_height(curve, point.low)
        highs[index] = _shown_height(curve, point.high)
    return _ShownLine(positions, means, lows, highs)


def _shown_height(curve: CurveEntry, value: float | None) -> float:
    """Convert a value of the record to a height in the curve's unit, capped at `_LARGEST_HEIGHT`.

    None becomes NaN, which matplotlib does not draw.
    """
    if value is None:
        return math.nan
    shown = Scale(curve.unit).to_shown(value)
    return max(-_LARGEST_HEIGHT, min(shown, _LARGEST_HEIGHT))


def _draw_line_with_band(axes: Axes, line: _ShownLine, look: LineLook) -> Artist:
    """Draw a line with markers and a band, and return the line for the legend.

    A point with no drawn neighbour, as between two that have diverged, has no stretch of line or
    band. So it always gets a marker, and a bar for its range.
    """
    axes.fill_between(
        line.positions, line.lows, line.highs, color=look.colour, alpha=_BAND_OPACITY, linewidth=0
    )
    lone_points = _lone_points(line.means)
    _draw_bars(axes, line, lone_points, look)
    marked_points = np.union1d(_evenly_spaced_points(len(line.means)), lone_points)
    (drawn,) = axes.plot(
        line.positions,
        line.means,
        color=look.colour,
        linestyle=look.dashes,
        marker=look.marker,
        markevery=marked_points.tolist(),
    )
    return drawn


def _evenly_spaced_points(point_count: int) -> NDArray[np.intp]:
    """Return the indices of at most `_MAX_MARKERS` points: 24 points give 1, 4, 7, ..., 22."""
    step = math.ceil(point_count / _MAX_MARKERS)
    return np.arange(step // 2, point_count, step)


def _lone_points(means: Values) -> NDArray[np.intp]:
    """Return the indices of drawn points that have no drawn neighbour: [5, NaN, 4, 3] gives [0]."""
    is_drawn = np.isfinite(means)
    padded = np.pad(is_drawn, 1)  # with False before the first point and after the last
    is_previous_drawn, is_next_drawn = padded[:-2], padded[2:]
    return np.flatnonzero(is_drawn & ~is_previous_drawn & ~is_next_drawn)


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
    """Return the legend's text for each line, and then for each reference."""
    names = [*map(_legend_name_of_line, curve.lines), *curve.references.keys()]
    return [for_matplotlib(name, curve_axes.LINE_LENGTH) for name in names]


def _legend_name_of_line(line: CurveLine) -> str:
    """Write "ours", or "ours (3 diverged)" if 3 runs have diverged at the line's worst point."""
    most_diverged = max(line.diverged)
    return f"{line.name} ({most_diverged:,} diverged)" if most_diverged else line.name


def _legend_columns(names: list[str]) -> int:
    """Return how many of these names fit side by side."""
    widest = max(len(name) for name in names) + _LEGEND_SAMPLE_LENGTH
    room = curve_axes.LINE_LENGTH + _LEGEND_SAMPLE_LENGTH
    return min(max(room // widest, 1), len(names))
