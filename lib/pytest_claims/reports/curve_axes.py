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
_MAX_LINES_OF_LEVEL_NAME = 2  # a name that needs more is slanted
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
    numbers = _drawable_numbers_along_x(curve)
    if numbers:  # a logarithmic axis may have room for none
        _put_numbers_on_x_axis(numbers, axes, is_logarithmic=curve.log_x)


def _drawable_numbers_along_x(curve: CurveEntry) -> list[float]:
    """List the numbers at which points lie. A logarithmic axis can show only those above 0."""
    numbers = [x for x in curve.all_x if not isinstance(x, str)]
    return [x for x in numbers if x > 0] if curve.log_x else numbers


def lay_out_y_axis(curve: CurveEntry, axes: Axes) -> None:
    """Give the y axis its label, its scale and its ticks, once the lines have been drawn."""
    axes.set_ylabel(for_matplotlib(_y_label(curve), _Y_LABEL_LENGTH))
    # Values with the unit LOG are drawn as factors, and x0.5 should be as far from x1 as x2 is.
    should_be_logarithmic = curve.log_y or curve.unit == LOG
    highest_drawn = axes.dataLim.y1
    if should_be_logarithmic and highest_drawn > 0:  # such an axis shows only values above 0
        axes.set_yscale("log")
        _choose_logarithmic_ticks(axes.yaxis, *axes.get_ylim())


def _y_label(curve: CurveEntry) -> str:
    """Write the name and the unit of the y axis, "accuracy (%)", or whichever of them it has."""
    unit = Scale(curve.unit).label
    if curve.y_name and unit:
        return f"{curve.y_name} ({unit})"
    return curve.y_name or unit


def inches_for_names(curve: CurveEntry) -> float:
    """Return the extra height that slanted names under the x axis need, if the curve has any."""
    names = _names_along_x(curve)
    if not names or _can_stand_side_by_side(names):
        return 0
    return _SLANTED_CHARACTER_INCHES * min(max(map(len, names)), _SLANTED_LINE_LENGTH)


def _names_along_x(curve: CurveEntry) -> list[str]:
    return [x for x in curve.all_x if isinstance(x, str)]


def _can_stand_side_by_side(names: list[str]) -> bool:
    """Tell whether each name fits into its share of the x axis, if it is broken between words."""
    room = LINE_LENGTH // len(names)
    longest_word = max(len(word) for name in names for word in name.split(" "))
    longest_name = max(map(len, names))
    return longest_word <= room and longest_name <= _MAX_LINES_OF_LEVEL_NAME * room


def _put_names_on_x_axis(names: list[str], axes: Axes) -> None:
    """Write the names at the positions 0, 1, 2, ..., slanted if they don't fit side by side."""
    positions = range(len(names))
    if _can_stand_side_by_side(names):
        room = LINE_LENGTH // len(names)
        axes.set_xticks(positions, [for_matplotlib(name, room) for name in names])
    else:
        texts = [for_matplotlib(name, _SLANTED_LINE_LENGTH) for name in names]
        axes.set_xticks(
            positions, texts, rotation=_SLANT_DEGREES, rotation_mode="anchor", ha="right"
        )
    axes.set_xlim(-0.5, len(names) - 0.5)


def _put_numbers_on_x_axis(numbers: list[float], axes: Axes, is_logarithmic: bool) -> None:
    """Give the x axis the limits, the scale and the ticks that suit these ascending numbers."""
    # matplotlib would span only what is drawn, and nothing is drawn where runs have diverged.
    unused_y = 1
    axes.update_datalim([(numbers[0], unused_y), (numbers[-1], unused_y)], updatey=False)
    if is_logarithmic:
        axes.set_xscale("log")
        axes.autoscale_view()
        _put_logarithmic_x_ticks(numbers, axes)
    else:
        axes.autoscale_view()
        _put_linear_x_ticks(numbers, axes)


def _put_linear_x_ticks(numbers: list[float], axes: Axes) -> None:
    """Space a few ticks evenly. If all the numbers are whole, as epochs are, so are the ticks."""
    are_whole = all(isinstance(x, int) for x in numbers)
    axes.locator_params(axis="x", nbins=_MAX_TICKS - 1, integer=are_whole)
    axes.xaxis.set_major_formatter(lambda value, _position: _tick_text(value))


def _put_logarithmic_x_ticks(numbers: list[float], axes: Axes) -> None:
    """Put a tick at each of the numbers if they are few, and otherwise at round numbers."""
    if len(numbers) <= _MAX_TICKS:
        rounded_to_four_digits = [float(f"{x:.4g}") for x in numbers]
        axes.set_xticks(numbers, [_tick_text(x) for x in rounded_to_four_digits])
        axes.set_xticks([], minor=True)
    else:
        _choose_logarithmic_ticks(axes.xaxis, *axes.get_xlim())


def _choose_logarithmic_ticks(axis: Axis, low: float, high: float) -> None:
    """Put a few ticks at round numbers on a logarithmic axis that runs from `low` to `high`."""
    from matplotlib import ticker

    if high / 100 > low:  # it spans a factor of over 100: ticks such as 1, 10, 100, 1000
        axis.set_major_locator(ticker.LogLocator(numticks=_MAX_TICKS))
    elif high / 6 > low:  # it spans a factor of over 6: ticks such as 1, 2, 5, 10, 20
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    else:  # it is so narrow that it looks nearly linear: even steps, such as 6, 7, 8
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
