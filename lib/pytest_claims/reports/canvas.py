"""Turning values into the pixels of a plot, which `templates/plot.html` then writes as SVG.

The pages use inline SVG and no plotting library. It follows the page's light or dark colours, and
takes a millisecond a plot.

Every plot has values up its side, and *positions* 1, 2, 3, ... along its foot: seeds, or nights.
Each position has a column of the same width. Pixels count from the top left, as SVG has it.

A shape's *style* is a CSS class, such as "mean", to which `templates/style.css` gives its look.
Shapes are written as SVG paths, with these commands:

    Mx y   move to a point          Lx y   draw a line to a point     Z   close the shape
    Hx     draw across to x         Vy     draw up or down to y

A small letter gives a step from the present point, so "h0" draws a dot with the line's round cap.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_claims.record import StoredInterval, as_interval
from pytest_claims.reports.scales import Scale
from pytest_claims.reports.value_axis import ValueAxis

# The picture's size, and the edges of the area that holds the data. The left edge depends on how
# wide the labels are.
WIDTH = 380
HEIGHT = 200
RIGHT = 368
TOP = 20
BOTTOM = 166
_LEFT_PADDING = 12
_CHARACTER_WIDTH = 6.5
_HALF_DATE_WIDTH = 36

_MAX_LARGE_DOTS = 60  # if a plot has more, they are drawn smaller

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
    # An SVG path for each style, in the order in which they are drawn.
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
        position_count: float,
        values_to_fit: Iterable[float | None],
        scale: Scale,
        *,
        x_label: str,
        y_label: str,
    ) -> None:
        """Choose the limits and the ticks of the value axis, and leave room for their labels."""
        self._position_count = position_count
        self._axis = ValueAxis(values_to_fit, scale)
        label_by_value = self._axis.label_by_tick  # such as {0.9: "90", 0.95: "95"}
        self.plot = Plot(x_label, y_label, left=_left_edge(label_by_value.values()))
        for value, label in label_by_value.items():
            self.plot.y_ticks.append(Tick(self.y(value), label))

    def x(self, position: float) -> float:
        """Return the horizontal pixel of a position. A whole position is its column's middle."""
        columns_to_the_left = position - 0.5  # position 1 is half a column from the left edge
        share_of_width = columns_to_the_left / self._position_count
        width = RIGHT - self.plot.left
        return round(self.plot.left + share_of_width * width, 1)

    def y(self, value: float) -> float:
        """Return the vertical pixel of a value. A value beyond the plot is put on its edge."""
        share_of_height = self._axis.height_of(value)  # from 0 at the foot to 1 at the top
        height = BOTTOM - TOP
        return round(BOTTOM - share_of_height * height, 1)

    def add_path(self, style: str, path: str) -> None:
        """Add an SVG path, in pixels, to what is drawn in this style."""
        self.plot.paths[style] = self.plot.paths.get(style, "") + path

    def add_x_tick(self, position: float, text: str) -> None:
        """Put a label under a position."""
        self.plot.x_ticks.append(Tick(self.x(position), text))

    def add_date_tick(self, position: float, date: str) -> None:
        """Put a date under a position, moved inwards if it would reach beyond the picture.

        The date is left out if it would overlap an earlier one.
        """
        leftmost_centre = _HALF_DATE_WIDTH
        rightmost_centre = WIDTH - _HALF_DATE_WIDTH
        centre = max(leftmost_centre, min(self.x(position), rightmost_centre))
        date_width = 2 * _HALF_DATE_WIDTH
        has_room = all(abs(centre - tick.pixel) > date_width for tick in self.plot.x_ticks)
        if has_room:
            self.plot.x_ticks.append(Tick(float(centre), date))

    def draw_region(self, region: StoredInterval, first: float, last: float) -> None:
        """Shade a claimed region over the columns `first` to `last`, and draw its boundaries.

        For "above 0.8", that is all from 0.8 to the top of the plot, with a line at 0.8.
        """
        if region == (None, None):  # a measurement claims nothing
            return
        left = self.x(first - 0.5)  # a column reaches half a position to either side
        right = self.x(last + 0.5)
        low, high = as_interval(region)
        self.add_path("region", _rectangle(left, right, self.y(low), self.y(high)))
        for end in region:
            if end is not None:
                self.add_path("boundary", f"M{left} {self.y(end)}H{right}")

    def draw_line(self, style: str, points: Iterable[Point]) -> None:
        """Draw straight lines from each point to the next."""
        self.add_path(style, self._path_through(points))

    def draw_area(self, style: str, corners: Iterable[Point]) -> None:
        """Draw the closed shape that has these corners."""
        self.add_path(style, self._path_through(corners) + "Z")

    def draw_dots(self, style: str, points: Iterable[Point]) -> None:
        """Draw a dot at each point."""
        dots = [f"M{self.x(position)} {self.y(value)}h0" for position, value in points]
        self.add_path(style, "".join(dots))

    def draw_interval(self, style: str, position: float, interval: StoredInterval) -> None:
        """Draw an interval as an upright bar. An end beyond the plot gets an arrowhead."""
        ends = as_interval(interval)
        self.draw_line(style, [(position, end) for end in ends])
        for end in ends:
            if not self._axis.reaches(end):
                self._draw_arrowhead(position, end)

    def draw_cross(self, style: str, position: float, value: float) -> None:
        """Draw a cross, 8 pixels wide, around a point."""
        left = self.x(position) - 4
        top = self.y(value) - 4
        falling_stroke = "l8 8"
        rising_stroke = "m0 -8l-8 8"  # drawn from the top right corner
        self.add_path(style, f"M{left:.1f} {top:.1f}{falling_stroke}{rising_stroke}")

    def draw_line_before_column(self, style: str, position: float) -> None:
        """Draw an upright line along the left edge of a position's column."""
        self.add_path(style, f"M{self.x(position - 0.5)} {TOP}V{BOTTOM}")

    def draw_triangle_over_column(self, style: str, position: float) -> None:
        """Draw a triangle at the top of a column. It points down, and is 10 pixels by 9."""
        tip = f"{self.x(position)} {TOP + 9}"
        # From the tip up to the left corner, across to the right corner, and back to the tip.
        self.add_path(style, f"M{tip}l-5 -9h10Z")

    def draw_bar_along_top(self, style: str, first: float, last: float) -> None:
        """Draw a level line just below the top of the plot, from one position to another."""
        self.add_path(style, f"M{self.x(first)} {TOP + 2}H{self.x(last)}")

    def shade_between(self, style: str, first: float, last: float) -> None:
        """Shade the plot from top to foot, between two positions."""
        left = self.x(first)
        right = self.x(last)
        self.add_path(style, _rectangle(left, right, TOP, BOTTOM))

    def _draw_arrowhead(self, position: float, value: float) -> None:
        """Draw an arrowhead on the plot's edge, pointing at a value that lies beyond it."""
        tip_y = self.y(value)  # the top or the bottom edge, since the value is beyond the plot
        points_up = tip_y == TOP
        step_to_base = 5 if points_up else -5  # the arrowhead is 5 pixels high, and 7 wide
        # From the tip to the left corner, across to the right corner, and back to the tip.
        self.add_path("clipped", f"M{self.x(position)} {tip_y}l-3.5 {step_to_base}h7Z")

    def _path_through(self, points: Iterable[Point]) -> str:
        """Return the SVG path that joins these points with straight lines."""
        return "M" + "L".join(f"{self.x(position)} {self.y(value)}" for position, value in points)


def style_for_count(style: str, count: int) -> str:
    """Add the CSS class "many" to a style if `count` dots or bars would crowd the plot.

    The style sheet draws shapes of that class finer. "mean" becomes "mean many" for 100 dots.
    """
    return f"{style} many" if count > _MAX_LARGE_DOTS else style


def _rectangle(left: float, right: float, one_y: float, other_y: float) -> str:
    """Return the SVG path of the rectangle that has these four edges, in pixels."""
    return f"M{left} {one_y}H{right}V{other_y}H{left}Z"


def _left_edge(tick_labels: Iterable[str]) -> float:
    """Return the pixel at which the data can begin, to the right of the longest of these labels."""
    longest_label = max(map(len, tick_labels), default=1)
    return _LEFT_PADDING + _CHARACTER_WIDTH * longest_label
