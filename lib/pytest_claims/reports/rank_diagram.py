"""Drawing the critical-difference diagram of a ranking.

An axis of ranks runs along the top. From each row's mean rank a *stem* drops, and then turns
sideways to the row's name: to the left for the better half, and to the right for the others. A
*bar* across the stems joins rows that are not told apart.

Two things keep a bar from seeming to join a row that it does not. It has a dot on the stem of each
of its rows, and is only a dotted line where it passes another. And stems whose ranks are nearly
equal bend apart, so that each dot is plainly on one stem.

The drawing is all black and grey. Its coordinates are in points, with y growing downwards.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import TYPE_CHECKING

from pytest_claims.drawing import COLUMN_INCHES, SMALLEST_TEXT_POINTS, Picture
from pytest_claims.record import Ranking
from pytest_claims.reports.plot_text import for_matplotlib
from pytest_claims.reports.table_numbers import mean_rank

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS_PER_INCH = 72
_MAX_NUMBERED_TICKS = 10

# Lengths, in points.
_MARGIN = 3
_AXIS_Y = 26
_TICK_LENGTH = 3
_BEND_HEIGHT = 7  # within this distance below the axis, the stems bend apart
_STEM_GAP = 5  # the least distance between two stems
_BAR_GAP = 6
_NAME_GAP = 12  # from one name to the next below it
_ROOM_FOR_RANK = 24  # between a name and the end of the axis
_MIN_AXIS_LENGTH = 48
_AXIS_LENGTH_PER_ROW = 7


def picture(ranking: Ranking) -> Picture:
    """Draw the diagram. It is as wide as a paper's column, or wider if its names need that."""
    return Picture(lambda axes: _Diagram(axes, ranking).draw())


class _Diagram:
    """The layout of one diagram, and the drawing of its parts."""

    def __init__(self, axes: Axes, ranking: Ranking) -> None:
        """Work out the size of the diagram, and where its names, its axis and its stems stand."""
        self._axes = axes
        self._ranking = ranking
        self._names = list(ranking.mean_ranks)  # from the best row to the worst
        row_count = len(self._names)

        # The names of each side, from the top down. The best and the worst row are at the top,
        # since their stems are the outermost, and so no stems cross.
        left_count = math.ceil(row_count / 2)
        self._left_names = self._names[:left_count]
        self._right_names = list(reversed(self._names[left_count:]))

        # From left to right: names, the axis, and names again.
        left_room = _room_for_names(axes, self._left_names)
        right_room = _room_for_names(axes, self._right_names)
        shortest_axis = max(_MIN_AXIS_LENGTH, _AXIS_LENGTH_PER_ROW * row_count)
        self._width = max(COLUMN_INCHES * _POINTS_PER_INCH, left_room + shortest_axis + right_room)
        self._axis_start = left_room
        self._axis_end = self._width - right_room

        # From top to bottom: the axis, the bends, the bars, and the names, centred on their y.
        half_name = _NAME_GAP / 2
        self._first_bar_y = _AXIS_Y + _BEND_HEIGHT + _BAR_GAP
        self._first_name_y = self._first_bar_y + _BAR_GAP * len(ranking.joined) + half_name
        last_name_y = self._first_name_y + _NAME_GAP * (left_count - 1)
        self._height = last_name_y + half_name + _MARGIN

        self._stem_x = self._place_stems()

    def _place_stems(self) -> dict[str, float]:
        """Return the x of each row's stem: that of its mean rank, moved if stems would crowd."""
        on_axis = [self._x_of_rank(rank) for rank in self._ranking.mean_ranks.values()]
        bent_apart = _spread_out(on_axis, upper_limit=self._axis_end)
        return dict(zip(self._names, bent_apart, strict=True))

    def draw(self) -> None:
        """Draw the axis, each row with its name, and the bars."""
        _make_blank_canvas(self._axes, self._width, self._height)
        self._draw_axis()
        for level, name in enumerate(self._left_names):
            self._draw_row(name, level, is_on_left=True)
        for level, name in enumerate(self._right_names):
            self._draw_row(name, level, is_on_left=False)
        for level, names in enumerate(self._ranking.joined):
            self._draw_bar(names, y=self._first_bar_y + _BAR_GAP * level)

    def _x_of_rank(self, rank: float) -> float:
        share_of_axis = (rank - 1) / (len(self._names) - 1)
        return self._axis_start + share_of_axis * (self._axis_end - self._axis_start)

    def _draw_axis(self) -> None:
        """Draw the axis with its title and a tick at each whole rank."""
        self._draw_line([self._axis_start, self._axis_end], [_AXIS_Y, _AXIS_Y])
        middle = (self._axis_start + self._axis_end) / 2
        self._axes.text(middle, _MARGIN, "mean rank", ha="center", va="top")
        ranks = range(1, len(self._names) + 1)
        numbered_ranks = ranks[:: math.ceil(len(ranks) / _MAX_NUMBERED_TICKS)]
        tick_top = _AXIS_Y - _TICK_LENGTH
        for rank in ranks:
            x = self._x_of_rank(rank)
            self._draw_line([x, x], [tick_top, _AXIS_Y])
            if rank in numbered_ranks:
                self._write_number(str(rank), x, tick_top, alignment="center")

    def _draw_row(self, name: str, level: int, is_on_left: bool) -> None:
        """Draw a row's name, mean rank and stem. `level` is 0 for the top name of either side.

        The name stands beyond the end of the stem, and the rank on top of that end.
        """
        rank = self._ranking.mean_ranks[name]
        y = self._first_name_y + _NAME_GAP * level
        if is_on_left:
            name_x = self._axis_start - _ROOM_FOR_RANK
            end_x = name_x + _MARGIN
            inner_edge, outer_edge = "right", "left"
        else:
            name_x = self._axis_end + _ROOM_FOR_RANK
            end_x = name_x - _MARGIN
            inner_edge, outer_edge = "left", "right"
        text = for_matplotlib(name)
        self._axes.text(name_x, y, text, ha=inner_edge, va="center", fontsize=SMALLEST_TEXT_POINTS)
        self._write_number(mean_rank(rank), end_x, y, alignment=outer_edge)
        self._draw_stem(name, end_x, y)

    def _draw_stem(self, name: str, end_x: float, end_y: float) -> None:
        """Draw a row's stem: from its mean rank through its bend, down, and sideways to its end."""
        rank_x = self._x_of_rank(self._ranking.mean_ranks[name])
        stem_x = self._stem_x[name]
        xs = [rank_x, stem_x, stem_x, end_x]
        ys = [_AXIS_Y, _AXIS_Y + _BEND_HEIGHT, end_y, end_y]
        self._draw_line(xs, ys, colour="dimgrey")

    def _draw_bar(self, names: list[str], y: float) -> None:
        """Draw a bar that joins these rows, with a round mark on each one's stem.

        The bar is thick between neighbouring stems. It is thin and dotted where it passes the stem
        of a row that it does not join.
        """
        for better, worse in pairwise(names):
            xs = [self._stem_x[better], self._stem_x[worse]]
            are_neighbours = self._names.index(worse) == self._names.index(better) + 1
            if are_neighbours:
                self._axes.plot(xs, [y, y], color="black", linewidth=1.8, linestyle="solid")
            else:
                self._axes.plot(xs, [y, y], color="black", linewidth=0.9, linestyle="dotted")
        dot_xs = [self._stem_x[name] for name in names]
        self._axes.plot(dot_xs, [y] * len(names), "o", color="black", markersize=3)

    def _draw_line(self, xs: list[float], ys: list[float], colour: str = "black") -> None:
        self._axes.plot(xs, ys, color=colour, linewidth=0.6, linestyle="solid")

    def _write_number(self, text: str, x: float, y: float, alignment: str) -> None:
        """Write a small number just above a point."""
        self._axes.text(x, y, text, ha=alignment, va="bottom", fontsize=SMALLEST_TEXT_POINTS)


def _room_for_names(axes: Axes, names: list[str]) -> float:
    """Return the distance that these names need, from the diagram's edge to the axis."""
    widest_in_pixels = 0.0
    for name in names:
        text = axes.text(0, 0, for_matplotlib(name), fontsize=SMALLEST_TEXT_POINTS)
        widest_in_pixels = max(widest_in_pixels, text.get_window_extent().width)
        text.remove()
    widest = widest_in_pixels / axes.figure.dpi * _POINTS_PER_INCH
    return _MARGIN + widest + _ROOM_FOR_RANK


def _spread_out(xs: list[float], upper_limit: float) -> list[float]:
    """Move ascending positions until they are `_STEM_GAP` apart, and none is beyond the limit."""
    spread = list(xs)
    for index in range(1, len(spread)):
        spread[index] = max(spread[index], spread[index - 1] + _STEM_GAP)
    # That may have pushed the last ones past the limit, so they are pushed back.
    for index in range(len(spread)):
        later_count = len(spread) - 1 - index  # each later position needs a gap before the limit
        spread[index] = min(spread[index], upper_limit - later_count * _STEM_GAP)
    return spread


def _make_blank_canvas(axes: Axes, width: float, height: float) -> None:
    """Give the figure this size in points, and have blank axes cover it, with points as units."""
    figure = axes.figure.figure  # the whole figure, since `axes.figure` may be a subfigure
    figure.set_layout_engine("none")
    figure.set_size_inches(width / _POINTS_PER_INCH, height / _POINTS_PER_INCH)
    axes.set_position((0, 0, 1, 1))
    axes.set_axis_off()
    axes.set_xlim(0, width)
    axes.set_ylim(height, 0)
