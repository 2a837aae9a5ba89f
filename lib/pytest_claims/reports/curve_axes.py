"""Laying out the two axes of a curve's picture: their labels, their scales and their ticks.

Ticks are written as plain numbers, such as 0.001 and 500k. matplotlib would write a power of ten,
whose exponent is too small to read at the width of a column.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from pytest_claims.record import CurveEntry
from pytest_claims.reports.plot_text import for_matplotlib
from pytest_claims.reports.scales import Scale
from pytest_claims.units import LOG

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# These are all matters of taste.
LINE_LENGTH = 42  # the characters that fit across the picture
_Y_LABEL_LENGTH = 32  # and those that fit along its side
_MAX_TICKS = 6
_ABBREVIATED = (1e4, 1e12)  # a number between these is written as in "20k" and "1.5M"
_SLANT_DEGREES = 40
_SLANTED_LINE_LENGTH = 21
_SLANTED_CHARACTER_INCHES = 0.035  # the height that one character of a slanted name takes


def lay_out_x_axis(curve: CurveEntry, axes: Axes) -> None:
    """Give the x axis its label, its scale and its ticks, once the lines have been drawn."""
    axes.set_xlabel(for_matplotlib(curve.x_name, LINE_LENGTH))
    if curve.has_named_x:
        _put_names_on_x_axis(_names_along_x(curve), axes)
        return
    numbers = [x for x in curve.all_x if not isinstance(x, str)]
    if curve.log_x:
        numbers = [x for x in numbers if x > 0]
    if numbers:
        _put_numbers_on_x_axis(numbers, axes, is_logarithmic=curve.log_x)


def lay_out_y_axis(curve: CurveEntry, axes: Axes) -> None:
    """Give the y axis its label, such as "accuracy (%)", its scale and its ticks."""
    unit = Scale(curve.unit).label
    label = curve.y_name or unit
    if curve.y_name and unit:
        label += f" ({unit})"
    axes.set_ylabel(for_matplotlib(label, _Y_LABEL_LENGTH))
    has_positive_values = axes.dataLim.y1 > 0  # which a logarithmic axis can't do without
    is_logarithmic = curve.log_y or curve.unit == LOG  # logarithms are shown as factors
    if is_logarithmic and has_positive_values:
        axes.set_yscale("log")
        _choose_logarithmic_ticks(axes.yaxis, *axes.get_ylim())


def inches_for_names(curve: CurveEntry) -> float:
    """Return the extra height that slanted names under the x axis need, if the curve has any."""
    names = _names_along_x(curve)
    if not names or _fit_side_by_side(names):
        return 0
    return _SLANTED_CHARACTER_INCHES * min(max(map(len, names)), _SLANTED_LINE_LENGTH)


def _names_along_x(curve: CurveEntry) -> list[str]:
    return [x for x in curve.all_x if isinstance(x, str)]


def _fit_side_by_side(names: list[str]) -> bool:
    """Tell whether each name fits under its own marks, if it is broken into a few lines."""
    room = LINE_LENGTH // len(names)
    longest_word = max(len(word) for name in names for word in name.split(" "))
    return longest_word <= room and max(map(len, names)) <= 2 * room


def _put_names_on_x_axis(names: list[str], axes: Axes) -> None:
    """Write the names at the positions 0, 1, 2, ..., slanted if they don't fit side by side."""
    positions = range(len(names))
    if _fit_side_by_side(names):
        room = LINE_LENGTH // len(names)
        axes.set_xticks(positions, [for_matplotlib(name, room) for name in names])
    else:
        texts = [for_matplotlib(name, _SLANTED_LINE_LENGTH) for name in names]
        axes.set_xticks(
            positions, texts, rotation=_SLANT_DEGREES, rotation_mode="anchor", ha="right"
        )
    axes.set_xlim(-0.5, len(names) - 0.5)


def _put_numbers_on_x_axis(numbers: list[float], axes: Axes, is_logarithmic: bool) -> None:
    """Make the x axis span these ascending numbers, even where all runs have diverged."""
    axes.update_datalim([(numbers[0], 1), (numbers[-1], 1)], updatey=False)
    if is_logarithmic:
        axes.set_xscale("log")
    axes.autoscale_view()
    if not is_logarithmic:
        are_whole = all(isinstance(x, int) for x in numbers)
        axes.locator_params(axis="x", nbins=_MAX_TICKS - 1, integer=are_whole)
        axes.xaxis.set_major_formatter(lambda value, _position: _tick_text(value))
    elif len(numbers) <= _MAX_TICKS:
        axes.set_xticks(numbers, [_tick_text(float(f"{x:.4g}")) for x in numbers])
        axes.set_xticks([], minor=True)
    else:
        _choose_logarithmic_ticks(axes.xaxis, *axes.get_xlim())


def _choose_logarithmic_ticks(axis: Axis, low: float, high: float) -> None:
    """Put ticks at 1, 10, 100 on a wide axis, at 1, 2, 5 on a narrower, and else at 6, 7, 8."""
    from matplotlib import ticker

    if high / 100 > low:
        axis.set_major_locator(ticker.LogLocator(numticks=_MAX_TICKS))
    elif high / 6 > low:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    else:
        axis.set_major_locator(ticker.MaxNLocator(_MAX_TICKS - 1))
    axis.set_major_formatter(lambda value, _position: _tick_text(value))
    axis.set_minor_formatter(ticker.NullFormatter())


def _tick_text(value: float) -> str:
    """Write the number of a tick: "0.001", "1e-05", "2000", "20k" or "1.5M"."""
    from matplotlib.ticker import EngFormatter

    smallest, largest = _ABBREVIATED
    if smallest <= abs(value) < largest:
        return EngFormatter(sep="").format_eng(value)
    return f"{value:z.10g}"
