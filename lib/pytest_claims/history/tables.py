"""Giving the parts of a table that are no plain measurements a form that a history can follow.

Most cells of a table are checks, and are followed like any other. Three kinds are not: a row's mean
rank, a cell whose runs have diverged, and a number that was published elsewhere.
"""

from msgspec.structs import replace

from pytest_claims.history.fields import FieldChange
from pytest_claims.record import Cell, Check, ClaimEntry, Ranking, TableEntry

# The record keeps a cell or a line with diverged runs under its usual key and label, plus this.
_DIVERGED_SUFFIX = ": diverged"


def mean_rank_checks(claim: ClaimEntry) -> list[Check]:
    """Return a measurement of each row's mean rank, for each table of the claim that ranks."""
    checks = []
    for table in claim.tables:
        if table.ranking is not None:
            checks += [_mean_rank_check(table, table.ranking, row) for row in table.rows]
    return checks


def _mean_rank_check(table: TableEntry, ranking: Ranking, row: str) -> Check:
    """Return a row's mean rank as a measurement. Its note names the rows that it is joined to."""
    name = f"mean rank of {row}"
    others = _rows_joined_to(row, ranking)
    return Check(
        key=f"{table.key}: {name}",
        label=f"{table.label}: {name}" if table.label else name,
        table=table.key,
        verb="measure",
        verdict="measured",
        estimate=ranking.mean_ranks.get(row),
        sides=[name],
        constants=[None],
        notes=[f"not told apart from {', '.join(others)}" if others else "told apart from all"],
    )


def _rows_joined_to(row: str, ranking: Ranking) -> list[str]:
    """List the other rows that share a bar of the ranking with this row, each once."""
    bars_with_row = [bar for bar in ranking.joined if row in bar]
    others = [other for bar in bars_with_row for other in bar if other != row]
    return list(dict.fromkeys(others))


def without_diverged_suffix(check: Check) -> Check:
    """Give the check of a cell with diverged runs its usual key and label, and no estimate.

    The key "adam: diverged" becomes "adam", so that the cell's trend goes on. The estimate is
    dropped because it is the share of the runs that diverged, and no size of the cell. Any other
    check is returned as it is.
    """
    if not check.diverged:
        return check
    label = check.label.removesuffix(_DIVERGED_SUFFIX) if check.label else None
    return replace(check, key=check.key.removesuffix(_DIVERGED_SUFFIX), label=label, estimate=None)


def changed_published_numbers(was: ClaimEntry, now: ClaimEntry) -> list[FieldChange]:
    """Return a change "Cell.mean" for each published number that the author has edited."""
    old_cells = _published_cells(was)
    return [
        FieldChange("Cell.mean", old_cells[key], cell, old_cells[key].mean, cell.mean, item=key)
        for key, cell in _published_cells(now).items()
        if key in old_cells and old_cells[key].mean != cell.mean
    ]


def _published_cells(claim: ClaimEntry) -> dict[str, Cell]:
    """Return the cells of a claim's tables that hold a published number, by their record keys."""
    cells = [cell for table in claim.tables for cell in table.present_cells]
    return {cell.key: cell for cell in cells if cell.kind == "published"}
