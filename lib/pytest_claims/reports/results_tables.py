"""A table of results as text: its cells, its caption, and Markdown and LaTeX."""

import math
import statistics
from collections.abc import Callable
from typing import NamedTuple

from pytest_claims.record import Cell, TableEntry
from pytest_claims.reports import escape
from pytest_claims.reports.scales import Scale
from pytest_claims.reports.words import percent, plural
from pytest_claims.units import LOG, PERCENT, POINTS

MISSING = "n/a"
_LETTERS_ON_A_PAGE = 85
_ARROWS = {"highest": " ↑", "lowest": " ↓", None: ""}


class ShownCell(NamedTuple):
    """A cell as text, before any format has escaped it."""

    text: str
    bold: bool = False


def _cells(table: TableEntry) -> list[Cell]:
    return [cell for row in table.cells for cell in row if cell]


def _mean_and_spread(cell: Cell) -> tuple[float, float]:
    """In the unit. A logarithm's are the geometric mean, and a factor."""
    scale = Scale(cell.unit)
    return scale.shown(cell.mean), scale.shown(cell.sd)


def _number_format(column: list[Cell]) -> str:
    """One for the whole column, with two digits of its typical spread, so that points line up."""
    means = [abs(_mean_and_spread(cell)[0]) for cell in column]
    spreads = [
        mean * cell.sd if cell.unit == LOG else _mean_and_spread(cell)[1]
        for mean, cell in zip(means, column, strict=True)
    ]
    largest = max(means, default=0)
    noticeable = [spread for spread in spreads if spread > 1e-7 * largest]
    step = statistics.median(noticeable or [largest / 10]) or 1
    smallest = min(filter(None, means), default=step)
    if not 1e-4 <= max(largest, step) < 1e7 or largest > 1e4 * max(smallest, step):
        return ".3g"
    decimals = 1 - math.floor(math.log10(step))
    if column and column[0].unit in (PERCENT, POINTS):  # tenths are what readers expect
        decimals = max(decimals - 1, 1)
    # No spread is shown as 0, and no share as all, unless it is.
    short_of_all = [100 - m for m, c in zip(means, column, strict=True) if c.unit == PERCENT]
    least = min([*noticeable, *(gap for gap in short_of_all if gap > 1e-7)], default=step)
    decimals = min(max(decimals, -math.floor(math.log10(2 * least))), decimals + 3)
    return f".{max(decimals, 0)}f"


def _cell_text(cell: Cell, number_format: str) -> str:
    mean, spread = _mean_and_spread(cell)
    text = f"{mean:z{number_format}} ± {spread:{number_format}}"
    if cell.unit == LOG:
        text = f"{mean:{number_format}} \N{MULTIPLICATION SIGN}/÷ {spread:.3g}"
    return text + " †" * cell.unverified


def _unit_of(column: list[Cell]) -> str | None:
    """None also if the cells differ in it."""
    units = {cell.unit for cell in column}
    return units.pop() if len(units) == 1 else None


def _unit_text(unit: str | None) -> str:
    return f" ({Scale(unit).label})" if unit not in (None, "", LOG) else ""


def grid(table: TableEntry) -> list[list[ShownCell]]:
    """The heading row, and then each row with its name first."""
    columns = [[ShownCell(""), *map(ShownCell, table.rows)]]
    for name, best, cells in zip(
        table.columns, table.best, zip(*table.cells, strict=True), strict=True
    ):
        present = [cell for cell in cells if cell]
        unit, number_format = _unit_of(present), _number_format(present)
        shown = [ShownCell(name + _unit_text(unit) + _ARROWS[best])]
        for cell in cells:
            own_unit = _unit_text(cell.unit) if cell and unit is None else ""
            text = _cell_text(cell, number_format) + own_unit if cell else MISSING
            shown.append(ShownCell(text, bool(cell and cell.bold)))
        columns.append(shown)
    return [list(row) for row in zip(*columns, strict=True)]


def page_wide_parts(table: TableEntry) -> list[list[list[ShownCell]]]:
    """The grid in parts that each fit a printed page, and each have the rows' names."""
    names, *columns = zip(*grid(table), strict=True)
    parts: list[list[tuple[ShownCell, ...]]] = []
    for column in columns:
        if not parts or sum(map(_width, [*parts[-1], column])) > _LETTERS_ON_A_PAGE:
            parts.append([names])
        parts[-1].append(column)
    return [[list(row) for row in zip(*part, strict=True)] for part in parts]


def _width(column: tuple[ShownCell, ...]) -> int:
    return max(len(cell.text) for cell in column) + 3


def extent(table: TableEntry) -> str:
    """How many seeds or runs are behind a cell: "10 seeds", "3 to 5 runs"."""
    cells = _cells(table)
    counts, nouns = [cell.count for cell in cells] or [0], {cell.noun for cell in cells}
    fewest = f"{min(counts):,} to " if min(counts) < max(counts) else ""
    return fewest + plural(max(counts), nouns.pop() if len(nouns) == 1 else "run")


def caption(table: TableEntry) -> str:
    cells, ways = _cells(table), set(table.best) - {None}
    parts = [f"Mean ± standard deviation over {extent(table)}."]
    if all(cell.is_summary for cell in cells) and cells:
        parts = [f"Estimate ± standard error, on {extent(table)}."]
    elif any(cell.is_summary for cell in cells):
        parts.append("For a metric, or across tasks, ± is the standard error.")
    if any(cell.unit == LOG for cell in cells):
        parts.append("\N{MULTIPLICATION SIGN}/÷ joins a geometric mean and its standard deviation.")
    if ways:
        test = (
            "paired t-test"
            if table.paired
            else "t-test, paired where rows share their runs and otherwise Welch's,"
        )
        way = "arrows show which way is better"
        if len(set(table.best)) == 1:
            way = "higher is better" if ways == {"highest"} else "lower is better"
        parts.append(
            f"Bold: no other row is better in a one-sided {test} at {percent(1 - table.level)} "
            f"divided by the number of other rows; {way}."
        )
    if len(cells) < len(table.rows) * len(table.columns):
        parts.append(f"{MISSING}: missing.")
    if any(cell.unverified for cell in cells):
        parts.append("†: unverified.")
    return " ".join(parts)


def _lines(table: TableEntry, write: Callable[[str], str], bold: str) -> list[list[str]]:
    return [
        [bold % write(cell.text) if cell.bold else write(cell.text) for cell in row]
        for row in grid(table)
    ]


def markdown(table: TableEntry, with_caption: bool = True) -> str:
    head, *rows = (f"| {' | '.join(row)} |" for row in _lines(table, escape.markdown, "**%s**"))
    lines = [head, "|---|" + "--:|" * len(table.columns), *rows]
    return "\n".join(lines + ["", escape.markdown(caption(table))] * with_caption)


def latex(table: TableEntry, with_caption: bool = True) -> str:
    """It needs the booktabs package. Without its caption it is a bare `tabular`."""
    head, *rows = (" & ".join(row) + r" \\" for row in _lines(table, escape.latex, r"\textbf{%s}"))
    lines = [
        rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}",
        *(r"\toprule", head, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
    ]
    if with_caption:
        text = rf"\caption{{{escape.latex(caption(table))}}}"
        lines = [r"\begin{table}", r"\centering", text, *lines, r"\end{table}"]
    return "\n".join(lines)


def plain(table: TableEntry) -> str:
    """In aligned columns, for a terminal. Stars stand for bold."""
    lines = _lines(table, str, "*%s*")
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in lines
    )
