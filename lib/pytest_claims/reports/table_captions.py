"""The sentences that go with a table of results: what its numbers mean, and how its rows rank."""

from pytest_claims.record import Cell, CellKind, TableEntry
from pytest_claims.reports.table_numbers import (
    PUBLISHED,
    TIMES_OR_DIVIDED_BY,
    UNVERIFIED,
    mean_rank,
)
from pytest_claims.reports.words import percent, plural
from pytest_claims.units import LOG

MISSING = "n/a"


def caption(table: TableEntry) -> str:
    """Return the author's caption, and the sentences that explain the numbers, bold and signs."""
    sentences = [
        _as_sentence(table.caption or ""),
        *_explain_numbers(table),
        *_explain_bold(table),
        *_explain_untested_cells(table),
        *_explain_mean_ranks(table),
        *_explain_missing_and_unverified_cells(table),
    ]
    return " ".join(sentences).strip()


def _as_sentence(text: str) -> str:
    """Add a full stop to a text that does not end like a sentence."""
    text = text.strip()
    if not text or text.endswith((".", "!", "?")):
        return text
    return f"{text}."


def _cells_of_kind(table: TableEntry, *kinds: CellKind) -> list[Cell]:
    return [cell for cell in table.present_cells if cell.kind in kinds]


def _explain_numbers(table: TableEntry) -> list[str]:
    """Say what stands before and after the ±, and on how many observations."""
    cells = _cells_of_kind(table, "mean")
    if not cells:
        return []
    if all(cell.is_summary for cell in cells):
        sentences = [f"Estimate ± standard error, on {_count_observations(cells)}."]
    else:
        sentences = [f"Mean ± standard deviation over {_count_observations(cells)}."]
        if any(cell.is_summary for cell in cells):
            sentences.append("For a metric, or across tasks, ± is the standard error.")
    if any(cell.unit == LOG for cell in cells):
        sentences.append(
            f"{TIMES_OR_DIVIDED_BY} joins a geometric mean and its standard deviation."
        )
    return sentences


def _explain_bold(table: TableEntry) -> list[str]:
    """Say which test has chosen the bold cells and which way is better, if any cell was tested."""
    if not any(cell.bold for cell in _cells_of_kind(table, "mean")):
        return []
    if table.paired:  # all comparisons were paired, and not just some
        test = "paired t-test"
    else:
        test = "t-test, paired where rows share their runs and otherwise Welch's,"
    return [
        f"Bold: no other row is better in a one-sided {test} at {percent(1 - table.level)} "
        f"divided by the number of other rows; {_which_way_is_better(table)}."
    ]


def _which_way_is_better(table: TableEntry) -> str:
    """Say whether higher or lower is better in the table's columns, leaving mean ranks aside."""
    direction_of_each_column = table.best  # each is "highest" or "lowest"
    if table.ranking:  # the last column holds the mean ranks, which have their own sentence
        direction_of_each_column = direction_of_each_column[:-1]
    directions = set(direction_of_each_column)
    if directions == {"highest"}:
        return "higher is better"
    if directions == {"lowest"}:
        return "lower is better"
    return "arrows show which way is better"


def _explain_untested_cells(table: TableEntry) -> list[str]:
    """Explain the single runs, the published numbers and the diverged runs that the table has."""
    sentences = []
    if has_only_single_runs(table):
        sentences.append("Each measured cell is a single run, and is not tested for bold.")
    elif _cells_of_kind(table, "single"):
        sentences.append("A single run is not tested for bold.")
    if _cells_of_kind(table, "published"):
        sentences.append(f"{PUBLISHED}: published, not measured here, and not tested for bold.")
    if _cells_of_kind(table, "diverged"):
        consequence = "ranks last" if table.ranking else "is not tested for bold"
        sentences.append(
            f"A cell with a run that diverged, to infinity or NaN, has no mean and {consequence}."
        )
    return sentences


def has_only_single_runs(table: TableEntry) -> bool:
    """Tell whether the table has single runs, and no mean of several."""
    return bool(_cells_of_kind(table, "single")) and not _cells_of_kind(table, "mean")


def _explain_mean_ranks(table: TableEntry) -> list[str]:
    """Explain the column of mean ranks, if the table has one."""
    if not table.ranking:
        return []
    column_count = _ranked_column_count_text(table)
    return [
        f"Mean rank: over the {column_count}, where 1 is best; bold unless a better "
        f"row is told apart from it by {_name_of_rank_test(table)}."
    ]


def _explain_missing_and_unverified_cells(table: TableEntry) -> list[str]:
    """Explain the signs of missing and unverified cells, if the table has any."""
    sentences = []
    if _has_gap_in_overall_column(table):
        overall_heading = table.columns[-1]
        sentences.append(
            f"{MISSING}: missing. A row's {overall_heading} needs several runs in each of its "
            "cells, and none that diverged."
        )
    elif any(None in row for row in table.cells):
        sentences.append(f"{MISSING}: missing.")
    if any(cell.unverified for cell in table.present_cells):
        sentences.append(f"{UNVERIFIED}: unverified.")
    return sentences


def _has_gap_in_overall_column(table: TableEntry) -> bool:
    """Tell whether the table ends in an overall column, in which some row has no cell."""
    return bool(table.overall) and any(row[-1] is None for row in table.cells)


def sample_size(table: TableEntry) -> str:
    """Say how many seeds or runs are behind each measured cell: "10 seeds", "3 to 5 runs"."""
    return _count_observations(_cells_of_kind(table, "mean", "single", "diverged"))


def _count_observations(cells: list[Cell]) -> str:
    """Say how many seeds or runs are behind each of these cells."""
    fewest = min((cell.count for cell in cells), default=0)
    most = max((cell.count for cell in cells), default=0)
    nouns = {cell.noun for cell in cells}
    noun = nouns.pop() if len(nouns) == 1 else "run"
    if fewest < most:
        return f"{fewest:,} to {plural(most, noun)}"
    return plural(most, noun)


def diagram_caption(table: TableEntry) -> str:
    """Return the sentences that say how to read a ranking's critical-difference diagram."""
    column_count = _ranked_column_count_text(table)
    text = (
        f"Mean ranks over {column_count}, where 1 is best. A bar joins the rows that it "
        f"marks with a dot: no two of them are told apart by {_name_of_rank_test(table)}."
    )
    if _cells_of_kind(table, "published"):
        text += " Some of the ranked numbers are published, and were not measured here."
    if _cells_of_kind(table, "diverged"):
        text += " A row ranks last in a column in which any of its runs diverged."
    return text


def ranking_in_words(table: TableEntry) -> str:
    """Say what a ranking's diagram shows: the mean ranks, and the rows that each bar joins."""
    ranking = table.ranking
    assert ranking is not None
    ranks = ", ".join(f"{name} {mean_rank(rank)}" for name, rank in ranking.mean_ranks.items())
    if not ranking.joined:
        return f"Mean ranks: {ranks}. Every two rows are told apart."
    bars = "; ".join(_listed_with_and(row_names) for row_names in ranking.joined)
    return f"Mean ranks: {ranks}. Not told apart: {bars}."


def _listed_with_and(names: list[str]) -> str:
    """List two or more names: "a, b and c"."""
    return f"{', '.join(names[:-1])} and {names[-1]}"


def _ranked_column_count_text(table: TableEntry) -> str:
    """Count the columns of a ranking, without that of the mean ranks: "12 columns"."""
    return plural(len(table.columns) - 1, "column")


def _name_of_rank_test(table: TableEntry) -> str:
    """Name the statistical test that tells the rows of a ranking apart, with its alpha."""
    return f"Wilcoxon's signed-rank test with Holm's correction, at {percent(1 - table.level)}"
