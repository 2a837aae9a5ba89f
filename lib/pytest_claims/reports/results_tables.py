"""Laying out a table of results in Markdown, LaTeX or plain text.

`grid` turns the table into rows of text, which every format then lays out in its own way. The pages
do so in `templates/table.html`. `table_numbers.py` writes each cell, and `table_captions.py` the
sentences that go with the table.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from pytest_claims.record import Cell, TableEntry
from pytest_claims.reports import escape, references, table_captions
from pytest_claims.reports.scales import Scale
from pytest_claims.reports.table_numbers import ColumnWriter
from pytest_claims.reports.words import plural
from pytest_claims.units import LOG

_ARROWS = {"highest": " ↑", "lowest": " ↓", None: ""}

# These widths are in characters: of a printed page, of one column of a paper that has two, and of
# the gap between two columns of a table.
_PAGE_WIDTH = 85
_PAPER_COLUMN_WIDTH = 55
_COLUMN_GAP = 3

_ADVICE_ON_WIDTH = [
    "% If this table is too wide for your page: put \\small before the tabular, use table* in a",
    "% paper with two columns, or give claim.table fewer columns and make several tables.",
]
_UNSAFE_IN_LATEX_LABEL = re.compile(r"[^\w:.-]+")


class ShownCell(NamedTuple):
    """A cell or a heading as text, before any format has escaped it."""

    text: str
    bold: bool = False


Grid = list[list[ShownCell]]  # a list of rows
_Column = list[ShownCell]  # its heading, and then a cell for each row


def markdown(table: TableEntry, *, with_caption: bool = True) -> str:
    """Write the table in Markdown, with its numbers aligned to the right and its caption below."""
    rows = _formatted_rows(grid(table), escape.markdown, bold_template="**%s**")
    heading, *body = [f"| {' | '.join(row)} |" for row in rows]
    alignments = "|---|" + "--:|" * len(table.columns)
    lines = [heading, alignments, *body]
    if with_caption:
        lines += ["", escape.markdown(caption_with_ranking_in_words(table))]
    return "\n".join(lines)


def caption_with_ranking_in_words(table: TableEntry) -> str:
    """Return the table's caption for a view that can't show pictures, such as the terminal.

    If the table has a ranking, its diagram can't be shown. So sentences are added that say the
    same.
    """
    caption = table_captions.caption(table)
    if table.ranking:
        caption = f"{caption} {table_captions.ranking_in_words(table)}"
    return references.readable(caption)


def latex(table: TableEntry, *, with_caption: bool = True) -> str:
    """Write the table in LaTeX, for booktabs. Without its caption, it is a bare `tabular`."""
    lines = _tabular(table)
    if _printed_width(_readable_columns(table)) > _PAPER_COLUMN_WIDTH:
        lines = [*_ADVICE_ON_WIDTH, *lines]
    if with_caption:
        heading = [r"\begin{table}", r"\centering", *_latex_caption_and_label(table)]
        gap = r"\smallskip"  # the standard classes leave none below a caption
        lines = [*heading, gap, *lines, r"\end{table}"]
    return "\n".join(lines)


def _tabular(table: TableEntry) -> list[str]:
    """Return the lines of the table's `tabular` environment."""
    rows_with_commands = _as_rows(_shown_columns(table))
    rows = _formatted_rows(rows_with_commands, escape.latex, bold_template=r"\textbf{%s}")
    heading, *body = [" & ".join(row) + r" \\" for row in rows]
    alignments = "l" + "r" * len(table.columns)
    return [
        r"\begin{tabular}{" + alignments + "}",
        r"\toprule",
        heading,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]


def _latex_caption_and_label(table: TableEntry) -> list[str]:
    r"""Return the line of the `\caption`, and for the label "main" also `\label{tab:main}`."""
    lines = [r"\caption{" + escape.latex(table_captions.caption(table)) + "}"]
    if table.label:
        name = _UNSAFE_IN_LATEX_LABEL.sub("-", table.label).strip("-")
        lines.append(r"\label{tab:" + name + "}")
    return lines


def plain(table: TableEntry, width: int) -> str:
    """Write the table in aligned columns, for a terminal. Stars stand for bold.

    A table of more than `width` characters is written in parts, one below the other.
    """
    return "\n\n".join(_aligned(part) for part in grids_that_fit(table, width))


def _aligned(shown_rows: Grid) -> str:
    """Write a grid as plain text, with the rows' names aligned left and the other cells right."""
    rows = _formatted_rows(shown_rows, escape_text=str, bold_template="*%s*")
    columns = zip(*rows, strict=True)
    name_width, *cell_widths = [max(map(len, column)) for column in columns]
    lines = []
    for name, *cells in rows:
        padded = [cell.rjust(width) for cell, width in zip(cells, cell_widths, strict=True)]
        lines.append("  ".join([name.ljust(name_width), *padded]))
    return "\n".join(lines)


def _formatted_rows(
    rows: Grid, escape_text: Callable[[str], str], bold_template: str
) -> list[list[str]]:
    """Return the rows with each text escaped, and each bold one put into `bold_template`."""

    def formatted(cell: ShownCell) -> str:
        """Escape one cell's text, and make it bold if the cell is."""
        text = escape_text(cell.text)
        return bold_template % text if cell.bold else text

    return [list(map(formatted, row)) for row in rows]


def grid(table: TableEntry) -> Grid:
    """Return the table as rows of text, with the headings on top and the rows' names on the left.

    For example: [["", "digits"], ["ours", "92.8"], ["base", "89.7"]], with each text a `ShownCell`.
    """
    return _as_rows(_readable_columns(table))


def grids_that_fit(table: TableEntry, width: int = _PAGE_WIDTH) -> list[Grid]:
    """Split a wide table between its columns, into several grids of at most `width` characters.

    Each grid repeats the rows' names, and has at least one other column, even if that is too wide.
    """
    row_names, first_column, *other_columns = _readable_columns(table)
    parts = [[row_names, first_column]]
    for column in other_columns:
        if _printed_width([*parts[-1], column]) <= width:
            parts[-1].append(column)
        else:
            parts.append([row_names, column])
    return [_as_rows(part) for part in parts]


def _printed_width(columns: list[_Column]) -> int:
    """Return how many characters these columns take side by side."""
    width = 0
    for column in columns:
        width += max(len(cell.text) for cell in column) + _COLUMN_GAP
    return width


def _as_rows(columns: list[_Column]) -> Grid:
    """Turn a list of columns into a list of rows."""
    return [list(row) for row in zip(*columns, strict=True)]


def _readable_columns(table: TableEntry) -> list[_Column]:
    r"""Return the table's columns for a view that is not LaTeX, with "[li]" for `\cite{li}`."""
    return [
        [ShownCell(references.readable(cell.text), cell.bold) for cell in column]
        for column in _shown_columns(table)
    ]


def _shown_columns(table: TableEntry) -> list[_Column]:
    """Return the table as columns of text with their headings. The first has the rows' names."""
    row_names = [ShownCell(name) for name in ["", *table.rows]]
    return [row_names, *(_shown_column(table, index) for index in range(len(table.columns)))]


def _shown_column(table: TableEntry, column_index: int) -> _Column:
    """Return one column's heading and cells. A unit that all cells share goes into the heading."""
    cells = [row[column_index] for row in table.cells]  # None where the table has no cell
    present = [cell for cell in cells if cell]
    shared_unit = _shared_unit(present)
    writer = ColumnWriter(present)
    caption_says_all_are_single = table_captions.has_only_single_runs(table)

    def shown(cell: Cell | None) -> ShownCell:
        """Write a cell, with its unit and "(1 seed)" unless the heading or caption says those."""
        if cell is None:
            return ShownCell(table_captions.MISSING)
        text = writer.text(cell)
        if shared_unit is None and cell.mean is not None:
            text += _unit_in_brackets(cell.unit)
        if cell.kind == "single" and not caption_says_all_are_single:
            text += f" ({plural(1, cell.noun)})"
        return ShownCell(text, bold=cell.bold)

    return [_heading(table, column_index, shared_unit), *map(shown, cells)]


def _heading(table: TableEntry, column_index: int, unit: str | None) -> ShownCell:
    """Write a column's name, its unit, and an arrow for which way is better: "time (ms) ↓"."""
    best_direction = table.best[column_index]
    name = table.columns[column_index]
    return ShownCell(name + _unit_in_brackets(unit) + _ARROWS[best_direction])


def _shared_unit(cells: list[Cell]) -> str | None:
    """Return the unit of all these cells that show a number, or None if they differ in it."""
    units = {cell.unit for cell in cells if cell.mean is not None}
    return units.pop() if len(units) == 1 else None


def _unit_in_brackets(unit: str | None) -> str:
    """Return the text that follows a heading or a cell to name its unit, such as " (ms)"."""
    if not unit or unit == LOG:  # a geometric mean is a plain number
        return ""
    return f" ({Scale(unit).label})"
