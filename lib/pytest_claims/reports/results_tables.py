"""Writing a table of results: its cells and its caption, in Markdown, LaTeX or plain text.

`grid` turns the table into rows of text, which every format then lays out in its own way. The pages
do so in `templates/table.html`.

A cell shows a mean and its *spread*: the standard deviation, or the standard error of a summary.
All cells of a column have the same number of decimals, so that their points line up.

`Scale(unit).to_shown` converts a number of the record to the one that a reader sees. With the units
PERCENT and POINTS, 0.928 is shown as 92.8. With LOG, the record holds logarithms, so their mean is
shown as a geometric mean, and their spread as a factor.
"""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pytest_claims.record import BestDirection, Cell, TableEntry
from pytest_claims.reports import escape
from pytest_claims.reports.scales import Scale
from pytest_claims.reports.words import percent, plural
from pytest_claims.units import LOG, PERCENT, POINTS

_MISSING = "n/a"
_UNVERIFIED = "†"
_TIMES_OR_DIVIDED_BY = "\N{MULTIPLICATION SIGN}/÷"  # is to a geometric mean what ± is to a mean
_ARROWS = {"highest": " ↑", "lowest": " ↓", None: ""}

# The limits below are judgements of what reads well.

# The characters that fit across a printed page, and those that the gap between two columns takes.
_PAGE_WIDTH = 85
_COLUMN_GAP = 3
# A smaller spread than this share of the column's largest mean is put down to rounding. So is a
# smaller gap than this to 100%.
_NEGLIGIBLE = 1e-7
# A column has no fixed decimals if its numbers lie outside these limits, or differ by this factor.
_SMALLEST_FIXED_POINT = 1e-4
_LARGEST_FIXED_POINT = 1e7
_MAX_RATIO_IN_COLUMN = 1e4
# The most decimals that a column gains for the sake of one small number.
_MAX_EXTRA_DECIMALS = 3


class ShownCell(NamedTuple):
    """A cell or a heading as text, before any format has escaped it."""

    text: str
    bold: bool = False


Grid = list[list[ShownCell]]  # a list of rows


def markdown(table: TableEntry, *, with_caption: bool = True) -> str:
    """Write the table in Markdown, with its numbers aligned to the right."""
    rows = _formatted_rows(table, escape.markdown, bold_template="**%s**")
    heading, *body = [f"| {' | '.join(row)} |" for row in rows]
    alignments = "|---|" + "--:|" * len(table.columns)
    lines = [heading, alignments, *body]
    if with_caption:
        lines += ["", escape.markdown(caption(table))]
    return "\n".join(lines)


def latex(table: TableEntry, *, with_caption: bool = True) -> str:
    """Write the table in LaTeX, for booktabs. Without its caption, it is a bare `tabular`."""
    rows = _formatted_rows(table, escape.latex, bold_template=r"\textbf{%s}")
    heading, *body = [" & ".join(row) + r" \\" for row in rows]
    alignments = "l" + "r" * len(table.columns)
    lines = [
        r"\begin{tabular}{" + alignments + "}",
        r"\toprule",
        heading,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    if with_caption:
        caption_line = r"\caption{" + escape.latex(caption(table)) + "}"
        lines = [r"\begin{table}", r"\centering", caption_line, *lines, r"\end{table}"]
    return "\n".join(lines)


def plain(table: TableEntry) -> str:
    """Write the table in aligned columns, for a terminal. Stars stand for bold."""
    rows = _formatted_rows(table, escape_text=str, bold_template="*%s*")
    columns = zip(*rows, strict=True)
    name_width, *cell_widths = [max(map(len, column)) for column in columns]
    lines = []
    for name, *cells in rows:
        padded = [cell.rjust(width) for cell, width in zip(cells, cell_widths, strict=True)]
        lines.append("  ".join([name.ljust(name_width), *padded]))
    return "\n".join(lines)


def _formatted_rows(
    table: TableEntry, escape_text: Callable[[str], str], bold_template: str
) -> list[list[str]]:
    """Return the grid with each text escaped, and each bold one put into `bold_template`."""

    def formatted(cell: ShownCell) -> str:
        """Escape one cell's text, and make it bold if the cell is."""
        text = escape_text(cell.text)
        return bold_template % text if cell.bold else text

    return [list(map(formatted, row)) for row in grid(table)]


def grid(table: TableEntry) -> Grid:
    """Return the table as rows of text: first the headings, and then each row after its name."""
    return _as_rows(_shown_columns(table))


def page_wide_parts(table: TableEntry) -> list[Grid]:
    """Split the grid into parts that each fit a printed page, and each have the rows' names."""
    row_names, *columns = _shown_columns(table)
    parts: list[list[list[ShownCell]]] = []  # each part is a list of columns
    for column in columns:
        fits_in_last_part = bool(parts) and _printed_width([*parts[-1], column]) <= _PAGE_WIDTH
        if fits_in_last_part:
            parts[-1].append(column)
        else:
            parts.append([row_names, column])
    return [_as_rows(part) for part in parts]


def _printed_width(columns: list[list[ShownCell]]) -> int:
    """Return how many characters these columns take side by side."""
    width = 0
    for column in columns:
        width += max(len(cell.text) for cell in column) + _COLUMN_GAP
    return width


def _as_rows(columns: list[list[ShownCell]]) -> Grid:
    """Turn a list of columns into a list of rows."""
    return [list(row) for row in zip(*columns, strict=True)]


def _shown_columns(table: TableEntry) -> list[list[ShownCell]]:
    """Return the table as columns of text with their headings. The first has the rows' names."""
    columns = [[ShownCell(name) for name in ["", *table.rows]]]
    for index, name in enumerate(table.columns):
        cells = [row[index] for row in table.cells]
        columns.append(_shown_column(name, table.best[index], cells))
    return columns


def _shown_column(
    name: str, best: BestDirection | None, cells: Sequence[Cell | None]
) -> list[ShownCell]:
    """Return one column's heading and cells. A unit that all cells share goes into the heading.

    `best` says whether the highest or the lowest value is the best, which an arrow shows. A cell
    that is None is missing.
    """
    present = [cell for cell in cells if cell]
    shared_unit = _shared_unit(present)
    number_format = _number_format(present)

    column = [ShownCell(name + _unit_in_brackets(shared_unit) + _ARROWS[best])]
    for cell in cells:
        if cell is None:
            column.append(ShownCell(_MISSING))
            continue
        text = _cell_text(cell, number_format)
        if shared_unit is None:
            text += _unit_in_brackets(cell.unit)
        column.append(ShownCell(text, bold=cell.bold))
    return column


def _shared_unit(cells: list[Cell]) -> str | None:
    """Return the unit that all these cells have, or None if they differ or have none."""
    units = {cell.unit for cell in cells}
    return units.pop() if len(units) == 1 else None


def _unit_in_brackets(unit: str | None) -> str:
    """Return the text that follows a heading or a cell to name its unit, such as " (ms)"."""
    if not unit or unit == LOG:  # a geometric mean is a plain number
        return ""
    return f" ({Scale(unit).label})"


def _cell_text(cell: Cell, number_format: str) -> str:
    """Write a cell's mean and spread, as in "92.8 ± 0.4", and mark it if it is unverified."""
    scale = Scale(cell.unit)
    mean = scale.to_shown(cell.mean)
    spread = scale.to_shown(cell.sd)
    if cell.unit == LOG:  # the mean is geometric, and the spread is a factor
        text = f"{mean:{number_format}} {_TIMES_OR_DIVIDED_BY} {spread:.3g}"
    else:
        text = f"{mean:z{number_format}} ± {spread:{number_format}}"  # "z" writes -0.0 as 0.0
    return f"{text} {_UNVERIFIED}" if cell.unverified else text


def _number_format(column: list[Cell]) -> str:
    """Choose one format for all numbers of a column, such as ".2f".

    The decimals follow from the column's typical spread, since finer digits are only noise. A
    column that fixed decimals would not suit gets three significant digits.
    """
    magnitudes = [_shown_magnitude(cell) for cell in column]
    largest_mean = max(magnitudes, default=0)
    spreads = _spreads_beyond_rounding(column, largest_mean)
    typical_spread = _typical_spread(spreads, largest_mean)
    if _suits_fixed_decimals(magnitudes, typical_spread):
        return f".{_decimals(column, spreads, typical_spread)}f"
    return ".3g"


def _spreads_beyond_rounding(column: list[Cell], largest_mean: float) -> list[float]:
    """Return the spreads of the cells that truly vary, and not only by floating-point rounding."""
    spreads = [_shown_spread(cell) for cell in column]
    return [spread for spread in spreads if spread > _NEGLIGIBLE * largest_mean]


def _suits_fixed_decimals(magnitudes: list[float], typical_spread: float) -> bool:
    """Tell whether a column can have fixed decimals without long rows of digits.

    `magnitudes` are its means without their signs. It can't if its numbers are tiny or huge, or if
    the largest mean dwarfs both the smallest mean and the typical spread.
    """
    largest_mean = max(magnitudes, default=0)
    nonzero_means = [mean for mean in magnitudes if mean != 0]  # any decimals can show a 0
    smallest_mean = min(nonzero_means, default=typical_spread)
    is_moderate = _SMALLEST_FIXED_POINT <= max(largest_mean, typical_spread) < _LARGEST_FIXED_POINT
    is_uneven = largest_mean > _MAX_RATIO_IN_COLUMN * max(smallest_mean, typical_spread)
    return is_moderate and not is_uneven


def _typical_spread(spreads: list[float], largest_mean: float) -> float:
    """Return the median of a column's spreads, or a positive stand-in if no cell varies.

    The stand-in is a tenth of the largest mean, so that this mean is shown with three digits.
    """
    typical_spread = statistics.median(spreads) if spreads else largest_mean / 10
    if typical_spread == 0:  # every mean is 0 too
        return 1
    return typical_spread


def _decimals(column: list[Cell], spreads: list[float], typical_spread: float) -> int:
    """Return a column's usual decimals, or a few more if those would round something away."""
    decimals = _usual_decimals(column, typical_spread)
    # No spread should be shown as 0, and no per cent such as 99.98 as 100.
    smallest = min(spreads + _gaps_to_100_percent(column), default=typical_spread)
    needed = _decimals_to_show(smallest)
    if needed > decimals:
        decimals = min(needed, decimals + _MAX_EXTRA_DECIMALS)
    return max(decimals, 0)  # a spread in the hundreds gives a negative count


def _decimals_to_show(number: float) -> int:
    """Return the fewest decimals with which a positive number is not rounded to 0.

    0.004 needs 3. But 0.006 needs only 2, since it is rounded up to 0.01.
    """
    return _decimal_place(2 * number)  # doubling carries a first digit of 5 or more one place up


def _usual_decimals(column: list[Cell], typical_spread: float) -> int:
    """Return the decimals that show two digits of the spread, such as 3 for 0.034.

    Per cents and points get one fewer, but at least the tenths that readers expect.
    """
    decimals = _decimal_place(typical_spread) + 1
    # A column has one format, so its first cell decides even if the units differ.
    if column and column[0].unit in (PERCENT, POINTS):
        return max(decimals - 1, 1)
    return decimals


def _gaps_to_100_percent(column: list[Cell]) -> list[float]:
    """Return how far below 100 each per cent lies, for those that do: 0.02 for 99.98%."""
    gaps = [100 - _shown_magnitude(cell) for cell in column if cell.unit == PERCENT]
    return [gap for gap in gaps if gap > _NEGLIGIBLE]


def _decimal_place(number: float) -> int:
    """Return the decimal place of a positive number's first digit: 2 for 0.03, and 0 for 3."""
    return -math.floor(math.log10(number))


def _shown_magnitude(cell: Cell) -> float:
    """Return the cell's mean in its unit, without its sign."""
    return abs(Scale(cell.unit).to_shown(cell.mean))


def _shown_spread(cell: Cell) -> float:
    """Return the cell's spread in its unit, as an amount and never as a factor."""
    if cell.unit == LOG:  # a deviation of 0.02 in the logarithm is about 2% of the value
        return _shown_magnitude(cell) * cell.sd
    return Scale(cell.unit).to_shown(cell.sd)


def caption(table: TableEntry) -> str:
    """Return the sentences that say what the table's numbers, bold cells and signs mean."""
    cells = _present_cells(table)
    sentences = [_meaning_of_numbers(table, cells)]
    if any(cell.unit == LOG for cell in cells):
        sentences.append(
            f"{_TIMES_OR_DIVIDED_BY} joins a geometric mean and its standard deviation."
        )
    if any(table.best):  # some column says which way is better, and so has bold cells
        sentences.append(_meaning_of_bold(table))
    if len(cells) < len(table.rows) * len(table.columns):
        sentences.append(f"{_MISSING}: missing.")
    if any(cell.unverified for cell in cells):
        sentences.append(f"{_UNVERIFIED}: unverified.")
    return " ".join(sentences)


def _meaning_of_numbers(table: TableEntry, cells: list[Cell]) -> str:
    """Say what stands before and after the ± in these cells, and on how many observations."""
    if cells and all(cell.is_summary for cell in cells):
        return f"Estimate ± standard error, on {sample_size(table)}."
    text = f"Mean ± standard deviation over {sample_size(table)}."
    if any(cell.is_summary for cell in cells):
        text += " For a metric, or across tasks, ± is the standard error."
    return text


def _meaning_of_bold(table: TableEntry) -> str:
    """Say which test has chosen the bold cells, and which way is better."""
    if table.paired:  # all comparisons were paired, and not just some
        test = "paired t-test"
    else:
        test = "t-test, paired where rows share their runs and otherwise Welch's,"
    if set(table.best) == {"highest"}:
        direction = "higher is better"
    elif set(table.best) == {"lowest"}:
        direction = "lower is better"
    else:
        direction = "arrows show which way is better"
    return (
        f"Bold: no other row is better in a one-sided {test} at {percent(1 - table.level)} "
        f"divided by the number of other rows; {direction}."
    )


def sample_size(table: TableEntry) -> str:
    """Say how many seeds or runs are behind each cell: "10 seeds", "3 to 5 runs"."""
    cells = _present_cells(table)
    fewest = min((cell.count for cell in cells), default=0)
    most = max((cell.count for cell in cells), default=0)
    nouns = {cell.noun for cell in cells}
    noun = nouns.pop() if len(nouns) == 1 else "run"
    if fewest < most:
        return f"{fewest:,} to {plural(most, noun)}"
    return plural(most, noun)


def _present_cells(table: TableEntry) -> list[Cell]:
    """Return all of the table's cells that are not missing."""
    cells = []
    for row in table.cells:
        cells += [cell for cell in row if cell]
    return cells
