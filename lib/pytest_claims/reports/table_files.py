"""The files for a paper that a labelled table gets."""

from collections.abc import Callable

from pytest_claims.record import TableEntry
from pytest_claims.reports import results_tables


def renderers(table: TableEntry) -> dict[str, Callable[[], str | bytes]]:
    """Return the function that makes the content of each of the table's files, by its suffix."""
    return {".tex": lambda: results_tables.latex(table) + "\n"}
