"""Drawing the figures that `claim.figure` attaches.

The author's drawing function exists only in the claim's process, so the finished picture travels in
the record. `figure_values.py` collects the values to draw.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pytest_claims import record
from pytest_claims.drawing import Picture
from pytest_claims.quantities.quantity import Quantity

__tracebackhide__ = True


@dataclass(frozen=True)
class FigureRequest:
    """A figure that a claim asked for, to be drawn once its checks are done.

    `draw` is the author's function. It gets the axes, and a list of values for each quantity.
    """

    draw: Callable[..., object]
    quantities: tuple[Quantity, ...]
    caption: str
    label: str | None = None

    def render(self, values: list[list[Any]]) -> record.Figure:
        """Draw the figure as SVG, and as PDF too if it has a label.

        `values` has, for each quantity, its value on each seed.
        """
        picture = Picture(lambda axes: self.draw(axes, *values))
        svg = picture.svg()
        pdf = picture.pdf() if self.label else None
        return record.Figure(self.caption, svg, self.label, pdf)
