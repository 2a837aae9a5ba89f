"""The one style in which matplotlib draws every figure, curve and diagram, and saves it.

A picture is as wide as a column of a paper, so it is printed unscaled and its text keeps its size.
Lines differ in their dashes and markers as well as in colour, so they can be told apart in
greyscale. A saved picture holds no date and no random id, so it has the same bytes in every run.

matplotlib is slow to import and most runs draw nothing, so it is imported inside the functions.
"""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMN_INCHES = 3.15  # a column of LaTeX's article with the option twocolumn has 3.18
USUAL_HEIGHT_INCHES = 2.3
SMALLEST_TEXT_POINTS = 7


class LineLook(NamedTuple):
    """How one line of a picture is told from the others."""

    colour: str
    dashes: Any  # a `linestyle` of matplotlib
    marker: str


# The colours are from Okabe and Ito's palette for the colour-blind, without its faint yellow.
LINE_LOOKS = (
    LineLook("#0072b2", "solid", "o"),
    LineLook("#d55e00", (0, (4, 1.5)), "s"),
    LineLook("#009e73", (0, (1, 1)), "^"),
    LineLook("#000000", (0, (5, 1.2, 1, 1.2)), "D"),
    LineLook("#cc79a7", (0, (8, 2)), "v"),
    LineLook("#e69f00", (0, (4, 1, 1, 1, 1, 1)), "P"),
    LineLook("#56b4e9", (0, (2, 2)), "X"),
)


def look_of_line(number: int) -> LineLook:
    """Return the look of a line, counted from 0.

    The seven looks are used in turn. Each time that they run out, the markers move on by one, so
    that a line still differs from the earlier line of its colour. The eighth line thus has the
    colour and dashes of the first, but the marker of the second.
    """
    times_through_list, position = divmod(number, len(LINE_LOOKS))
    marker_position = (position + times_through_list) % len(LINE_LOOKS)
    return LINE_LOOKS[position]._replace(marker=LINE_LOOKS[marker_position].marker)


_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "xtick.labelsize": SMALLEST_TEXT_POINTS,
    "ytick.labelsize": SMALLEST_TEXT_POINTS,
    "legend.fontsize": SMALLEST_TEXT_POINTS,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # TrueType. Many publishers reject matplotlib's default, Type 3.
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "pytest-claims",  # the ids in the SVG are then the same in every run
}
# These are the only settings of the user's matplotlib that apply, since a paper may need a font.
_FONT_SETTINGS: tuple[Any, ...] = ("font.family", "font.serif", "font.sans-serif")


class Picture:
    """A drawing in the shared style, which can be saved as SVG and as PDF."""

    def __init__(
        self, draw: Callable[[Axes], object], height_inches: float = USUAL_HEIGHT_INCHES
    ) -> None:
        """Call `draw` once, with empty axes that are as wide as a column."""
        from matplotlib.figure import Figure

        with _shared_style():
            self._figure = Figure(figsize=(COLUMN_INCHES, height_inches), layout="constrained")
            draw(self._figure.subplots())

    def svg(self) -> str:
        """Return the text of the picture's SVG file."""
        return self._saved_as("svg", metadata={"Date": None, "Creator": None}).decode()

    def pdf(self) -> bytes:
        """Return the content of the picture's PDF file, with its fonts embedded."""
        metadata = {"CreationDate": None, "Creator": "pytest-claims", "Producer": None}
        return self._saved_as("pdf", metadata)

    def _saved_as(self, file_format: str, metadata: dict[str, Any]) -> bytes:
        """Save the picture in memory. A field of `metadata` that is None is left out."""
        file = io.BytesIO()
        with _shared_style():
            self._figure.savefig(file, format=file_format, metadata=metadata)
        return file.getvalue()


@contextmanager
def _shared_style() -> Iterator[None]:
    """Have matplotlib use our style and the user's fonts within the `with` block."""
    import matplotlib.style
    from matplotlib.rcsetup import cycler

    users_fonts = {name: matplotlib.rcParams[name] for name in _FONT_SETTINGS}
    colours = [look.colour for look in LINE_LOOKS]
    dashes = [look.dashes for look in LINE_LOOKS]
    line_cycle = {"axes.prop_cycle": cycler(color=colours, linestyle=dashes)}
    style = matplotlib.style.context(["default", _STYLE, line_cycle, users_fonts])
    with style, warnings.catch_warnings():
        # A page shows such a glyph anyway, since the browser has its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield
