"""Turning values into the pixels of a plot, which `templates/plot.html` then writes as SVG.

The pages use inline SVG and no plotting library. It follows the page's light or dark colours, and
takes a millisecond a plot.

Every plot has values up its side, and *positions* 1, 2, 3, ... along its foot: seeds, or nights.
Each position has a column of the same width. Pixels count from the top left, as SVG has it.

Shapes are written as SVG paths, with these commands:

    Mx y   move to a point          Lx y   draw a line to a point     Z   close the shape
    Hx     draw across to x         Vy     draw up or down to y

A small letter gives a step from the present point, so "h0" draws a dot with the line's round cap.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_claims.record import StoredInterval, as_interval
from pytest_claims.reports.scales import SHARE, Scale
from pytest_claims.units import LOG

# The picture's size, and the edges of the area that holds the data. The left edge depends on how
# wide the labels are.
WIDTH = 380
HEIGHT = 200
RIGHT = 368
TOP = 20
BOTTOM = 166
_LEFT_PADDING = 12
_CHARACTER_WIDTH = 6.5

_MAX_VALUE_STEPS = 6  # between the ticks up the side
# Values are held within these limits, so that sums and logarithms of them stay finite.
_HUGE = 1e300
_TINY = 1e-300

# The room above and below the values of a plot.
_ROOM_AS_SHARE_OF_SPREAD = 0.2
_LEAST_ROOM_AS_SHARE_OF_VALUE = 1e-14  # any less could be lost in rounding when it is added

Point = tuple[float, float]  # a position and a value


class Tick(NamedTuple):
    """A label on an axis."""

    pixel: float
    text: str


@dataclass
class Plot:
    """A finished plot, in pixels."""

    x_label: str
    y_label: str
    left: float  # the left edge of the area that holds the data
    # An SVG path for each CSS class of `templates/style.css`, in the order in which they are drawn.
    paths: dict[str, str] = field(default_factory=dict)
    x_ticks: list[Tick] = field(default_factory=list)
    y_ticks: list[Tick] = field(default_factory=list)


class Canvas:
    """Draws shapes on a new `Plot`, given their positions and their values as the record has them.

    The plot has `position_count` columns, and is tall enough for all of `values_to_fit`. `scale`
    converts a value of the record to the number that a reader sees, such as 0.928 to 92.8 (%).
    """

    def __init__(
        self,
        position_count: int,
        values_to_fit: Iterable[float | None],
        scale: Scale,
        *,
        x_label: str,
        y_label: str,
    ) -> None:
        """Choose the limits and the ticks of the value axis, and leave room for their labels."""
        self._position_count = position_count
        self._scale = scale
        self._low, self._high = _axis_limits(values_to_fit)

        tick_values = _tick_values(scale, self._low, self._high)
        labels = _tick_labels(scale, tick_values)
        self.plot = Plot(x_label, y_label, left=_left_edge(labels))
        for value, label in zip(tick_values, labels, strict=True):
            self.plot.y_ticks.append(Tick(self.y(value), label))

    def x(self, position: float) -> float:
        """Return the pixel in the middle of a position's column."""
        share_of_width = (position - 0.5) / self._position_count
        return round(self.plot.left + share_of_width * (RIGHT - self.plot.left), 1)

    def y(self, value: float) -> float:
        """Return the pixel of a value. One that lies beyond the plot is put on its edge."""
        share_of_height = (value - self._low) / (self._high - self._low)
        if self._scale.sign < 0:  # the scale negates the values, so the largest is at the bottom
            share_of_height = 1 - share_of_height
        share_of_height = max(0.0, min(share_of_height, 1.0))
        return round(BOTTOM - share_of_height * (BOTTOM - TOP), 1)

    def add_path(self, css_class: str, path: str) -> None:
        """Add an SVG path, in pixels, to what is drawn in the style of this CSS class."""
        self.plot.paths[css_class] = self.plot.paths.get(css_class, "") + path

    def add_x_tick(self, position: float, text: str) -> None:
        """Put a label under a position."""
        self.plot.x_ticks.append(Tick(self.x(position), text))

    def draw_region(self, region: StoredInterval, first: int, last: int) -> None:
        """Shade a claimed region between two positions, with a line along each closed end."""
        if region == (None, None):  # a measurement claims nothing
            return
        left = self.x(first - 0.5)  # a column reaches half a position to either side
        right = self.x(last + 0.5)
        low, high = as_interval(region)
        self.add_path("region", f"M{left} {self.y(low)}H{right}V{self.y(high)}H{left}Z")
        for end in region:
            if end is not None:
                self.add_path("boundary", f"M{left} {self.y(end)}H{right}")

    def draw_line(self, css_class: str, points: Iterable[Point]) -> None:
        """Draw straight lines from each point to the next."""
        self.add_path(css_class, self._path_through(points))

    def draw_area(self, css_class: str, corners: Iterable[Point]) -> None:
        """Draw the closed shape that has these corners."""
        self.add_path(css_class, self._path_through(corners) + "Z")

    def draw_dots(self, css_class: str, points: Iterable[Point]) -> None:
        """Draw a dot at each point."""
        dots = [f"M{self.x(position)} {self.y(value)}h0" for position, value in points]
        self.add_path(css_class, "".join(dots))

    def draw_interval(self, css_class: str, position: int, interval: StoredInterval) -> None:
        """Draw an interval as an upright bar. An end beyond the plot gets an arrowhead."""
        ends = as_interval(interval)
        self.draw_line(css_class, [(position, end) for end in ends])
        for end in ends:
            if not self._low <= end <= self._high:
                self._draw_arrowhead(position, end)

    def _draw_arrowhead(self, position: int, value: float) -> None:
        """Draw an arrowhead on the plot's edge, pointing at a value that lies beyond it."""
        tip = self.y(value)
        step_to_base = 5 if tip == TOP else -5  # the arrowhead is 5 pixels high, and 7 wide
        self.add_path("clipped", f"M{self.x(position)} {tip}l-3.5 {step_to_base}h7Z")

    def _path_through(self, points: Iterable[Point]) -> str:
        """Return the SVG path that joins these points with straight lines."""
        return "M" + "L".join(f"{self.x(position)} {self.y(value)}" for position, value in points)


def _axis_limits(values: Iterable[float | None]) -> tuple[float, float]:
    """Return the lowest and highest value of an axis that shows these, with room around them."""
    finite = [_clamped(value) for value in values if value is not None]
    low = min(finite, default=0.0)
    high = max(finite, default=0.0)
    if high > low:
        least_room = abs(high) * _LEAST_ROOM_AS_SHARE_OF_VALUE
        room = max((high - low) * _ROOM_AS_SHARE_OF_SPREAD, least_room, _TINY)
    else:  # all values are the same, so 90 gets an axis from 80 to 100, and 0 one from -1 to 1
        room = abs(high) / 9 or 1
    return low - room, high + room


def _clamped(value: float) -> float:
    """Return the value, or the nearer of -`_HUGE` and `_HUGE` if it lies beyond them."""
    return max(-_HUGE, min(value, _HUGE))


def _left_edge(tick_labels: list[str]) -> float:
    """Return the pixel at which the data can begin, to the right of the longest of these labels."""
    longest_label = max(map(len, tick_labels), default=1)
    return _LEFT_PADDING + _CHARACTER_WIDTH * longest_label


def _tick_labels(scale: Scale, tick_values: list[float]) -> list[str]:
    """Write each tick's value, with enough digits to differ from the others."""
    # Ticks are chosen and not measured, so `is_chosen` writes them as "5" and not as "5.0".
    return [scale.number(value, apart_from=tick_values, is_chosen=True) for value in tick_values]


def _tick_values(scale: Scale, low: float, high: float) -> list[float]:
    """Return the values that get a tick between these limits. A share's stay within 0% to 100%."""
    ticks = _values_shown_as_round(scale, low, high)
    if scale.unit == SHARE:
        return [tick for tick in ticks if 0 <= tick <= 1]
    return ticks


def _values_shown_as_round(scale: Scale, low: float, high: float) -> list[float]:
    """Return values between these limits that the scale shows as round numbers.

    They are shown as 2, 4, 6, ..., or as 1, 3, 10, ... on a wide logarithmic axis. There are none
    if both limits are shown as the same number.
    """
    shown_low, shown_high = sorted(_clamped(scale.to_shown(end)) for end in (low, high))
    if _is_wide_logarithmic_axis(scale, low, high):
        shown_ticks = _logarithmic_ticks(shown_low, shown_high)
    elif shown_low < shown_high:
        shown_ticks = round_numbers_between(shown_low, shown_high, _MAX_VALUE_STEPS)
    else:
        shown_ticks = []
    return [scale.from_shown(tick) for tick in shown_ticks]


def _is_wide_logarithmic_axis(scale: Scale, low: float, high: float) -> bool:
    """Tell whether the axis shows so wide a span of factors that 2, 4, 6, 8 would crowd its top."""
    # With the unit LOG, the values are natural logarithms. So a distance of 2 between the limits
    # means that the highest factor is e² = 7.4 times the lowest.
    return scale.unit == LOG and high - low > 2


def _logarithmic_ticks(low: float, high: float) -> list[float]:
    """Return 1, 3, 10, 30, ... between two factors, or only powers of 10 if they are far apart."""
    low_power = math.log10(max(low, _TINY))
    high_power = math.log10(max(high, _TINY))
    if high_power - low_power > 3:  # `high` is over 1,000 times `low`
        powers = round_numbers_between(low_power, high_power, _MAX_VALUE_STEPS, min_step=1)
        return [10**power for power in powers]
    candidates = []
    for power in range(math.floor(low_power), math.ceil(high_power)):
        candidates += [10.0**power, 3 * 10.0**power]
    return [tick for tick in candidates if low <= tick <= high]


def round_numbers_between(
    low: float, high: float, max_steps: int, min_step: float = 0
) -> list[float]:
    """Return the multiples of a round step that lie between two limits, such as 0, 20, 40, 60.

    The step is the smallest of ..., 1, 2, 5, 10, ... that is at least `min_step`, and that covers
    the distance in `max_steps`.
    """
    step = _round_number_at_least(max((high - low) / max_steps, min_step))
    multiples = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [multiple * step for multiple in multiples]


def _round_number_at_least(least: float) -> float:
    """Return the first of ..., 1, 2, 5, 10, 20, ... that is not below this positive number."""
    power_of_ten = 10.0 ** math.floor(math.log10(least))
    # A factor of 10 would do, except where rounding has made the power of ten too small.
    candidates = (power_of_ten * factor for factor in (1, 2, 5, 10, 20))
    return next(candidate for candidate in candidates if candidate >= least)
