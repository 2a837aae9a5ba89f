"""Drawing the figures that `claim.figure` attaches. They travel in the record as SVG text.

`figure_values.py` collects the values to draw.
"""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pytest_claims import record
from pytest_claims.quantities.quantity import Quantity

__tracebackhide__ = True

_SIZE_IN_INCHES = (5.2, 3.4)
_STYLE: Any = {
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "pytest-claims",  # the ids in the SVG are then the same in every run
}


@dataclass(frozen=True)
class FigureRequest:
    """A figure that a claim asked for, to be drawn once its checks are done.

    `draw` is the author's function. It gets the axes, and a list of values for each quantity.
    """

    draw: Callable[..., object]
    quantities: tuple[Quantity, ...]
    caption: str

    def render(self, values: list[list[Any]]) -> record.Figure:
        """Draw the figure as SVG. `values` has, for each quantity, its value on each seed."""
        # matplotlib is slow to import, and most runs have no figure.
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        svg = io.StringIO()
        with rc_context(_STYLE), warnings.catch_warnings():
            # Glyphs that matplotlib's fonts lack do no harm, since the browser has its own fonts.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(figsize=_SIZE_IN_INCHES, layout="constrained")
            self.draw(figure.subplots(), *values)
            figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        return record.Figure(self.caption, svg.getvalue())
