"""The pictures that claims attach. They travel in the record as SVG text."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pytest_claims import record
from pytest_claims.quantities.quantity import Quantity

_STYLE: Any = {
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "pytest-claims",
}


@dataclass(frozen=True)
class FigureRequest:
    """A figure that a claim asked for, to be drawn once its checks are done."""

    draw: Callable[..., object]
    quantities: tuple[Quantity, ...]
    caption: str

    def render(self, values: list[list[Any]]) -> record.Figure:
        """Draw it, given each quantity's value on each seed."""
        __tracebackhide__ = True
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        svg = io.StringIO()
        with rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(figsize=(5.2, 3.4), layout="constrained")
            self.draw(figure.subplots(), *values)
            figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        return record.Figure(self.caption, svg.getvalue())
