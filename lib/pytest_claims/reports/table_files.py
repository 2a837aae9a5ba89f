"""The files for a paper that a labelled table gets: LaTeX, CSV, and any diagram of its ranks."""

import csv
import io
from collections.abc import Callable

from pytest_claims.record import Cell, TableEntry
from pytest_claims.reports import escape, rank_diagram, results_tables


def renderers(table: TableEntry) -> dict[str, Callable[[], str | bytes]]:
    """Return the function that makes the content of each of the table's files, by its suffix."""
    by_suffix: dict[str, Callable[[], str | bytes]] = {
        ".tex": lambda: results_tables.latex(table) + "\n",
        ".csv": lambda: as_csv(table),
    }
    ranking = table.ranking
    if ranking:
        by_suffix[".pdf"] = lambda: rank_diagram.picture(ranking).pdf()
        by_suffix[".svg"] = lambda: rank_diagram.picture(ranking).svg()
    return by_suffix


_CSV_HEADINGS = [
    "row",
    "column",
    "kind",
    "mean",
    "sd",
    "low",
    "high",
    "count",
    "diverged",
    "unit",
    "bold",
    "unverified",
]


def as_csv(table: TableEntry) -> str:
    """Write a line for each cell, with numbers that are neither rounded nor converted to a unit.

    Names and units are escaped, so that a spreadsheet does not take one such as "=a" for a formula.
    """
    file = io.StringIO()
    writer = csv.DictWriter(file, _CSV_HEADINGS, lineterminator="\n")
    writer.writeheader()
    for row_name, cells in zip(table.rows, table.cells, strict=True):
        for column_name, cell in zip(table.columns, cells, strict=True):
            names = {"row": escape.spreadsheet(row_name), "column": escape.spreadsheet(column_name)}
            writer.writerow(names | _csv_fields(cell))
    return file.getvalue()


def _csv_fields(cell: Cell | None) -> dict[str, object]:
    """Return what the CSV file says of a cell, by heading. None is written as a blank."""
    if cell is None:
        return {"kind": "missing", "count": 0, "diverged": 0, "bold": False, "unverified": False}
    low, high = cell.interval  # the confidence interval of its mean
    return {
        "kind": cell.kind,
        "mean": cell.mean,
        "sd": cell.sd,
        "low": low,
        "high": high,
        "count": cell.count,
        "diverged": cell.diverged,
        "unit": escape.spreadsheet(cell.unit or ""),
        "bold": cell.bold,
        "unverified": cell.unverified,
    }
