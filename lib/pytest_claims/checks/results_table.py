"""Laying out `claim.table`: checking its arguments, and making the question of each cell.

Nothing runs here, so a table that is laid out wrongly is refused before its first trial.
`table_measuring.py` then has the questions decided, and `table_entry.py` puts the answers together
for the record.
"""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, get_args

from pytest_claims.checks.limits import as_measurement
from pytest_claims.checks.percentages import refuse_published_per_cent_before_trials
from pytest_claims.checks.question import Question
from pytest_claims.checks.verb_arguments import as_level, as_sides
from pytest_claims.errors import ClaimError, NotFinite
from pytest_claims.quantities.base import BaseQuantity
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.summaries import across
from pytest_claims.quantities.summary_kinds import Statistic
from pytest_claims.quantities.values import (
    as_numeric_array,
    describe,
    distinct_names,
    is_whole,
    read_single_number,
)
from pytest_claims.record import BestDirection, Overall
from pytest_claims.rules.ranks import columns_needed

__tracebackhide__ = True

# This is far more than anyone reads. It stops a dict of raw results that was passed by mistake.
MAX_CELLS = 10_000
# Every pair of rows is tested, and a diagram of more rows could not be read.
MAX_RANKED_ROWS = 50

OVERALL_HEADINGS: dict[Overall, str] = {"mean": "Mean", "iqm": "IQM", "rank": "Mean rank"}
_BEST_RANK: BestDirection = "lowest"  # the winner of a column has rank 1

CellPosition = tuple[int, int]  # a row and a column, each counted from 0
_AskCell = Callable[[Quantity], Question]  # makes the measurement of one cell's quantity
_CellsByRow = Mapping[Any, Mapping[Any, object]]  # as in {"ours": {"digits": quantity}}


@dataclass(frozen=True)
class TableRequest:
    """A table that a claim has asked for: its layout, and what is to stand in each cell.

    Attributes
    ----------
    label, caption
        Those that the author gave, if any.
    rows, columns
        Their names, in order. With `overall`, the last column is the one that it adds.
    best
        For each column, whether its highest or its lowest cells are bold, or None if none are.
    level
        The confidence level of the cells' ranges, and of the tests for bold and for ranks.
    questions
        The measurement of each cell that has a quantity. Those of the overall column come last.
    published
        The number of each cell that has a plain number.
    overall
        What the last column says of the others, or None if there is no such column.
    """

    label: str | None
    caption: str | None
    rows: list[str]
    columns: list[str]
    best: list[BestDirection | None]
    level: float
    questions: dict[CellPosition, Question]
    published: dict[CellPosition, float]
    overall: Overall | None = None

    @property
    def given_columns(self) -> range:
        """The numbers of the author's own columns, which are all but the overall column."""
        count = len(self.columns) - 1 if self.overall else len(self.columns)
        return range(count)

    def name_of_cell(self, position: CellPosition) -> str:
        """Name a cell as its label and its record key do: "ours, wine"."""
        row, column = position
        return f"{self.rows[row]}, {self.columns[column]}"


def ask_table(
    blank: Question,
    *,
    cells: object,
    seeds: int | None,
    best: object,
    overall: Overall | None,
    level: object,
    caption: object,
) -> TableRequest:
    """Check the arguments of `Claim.table`, and make a request of them, or raise a ClaimError.

    `blank` is a question with only the verb and the label, from which each cell's is made.
    """
    template = replace(blank, level=as_level(level), is_cell=True)

    def ask_cell(quantity: Quantity) -> Question:
        """Make the question that measures one cell's quantity."""
        return _as_measurement_of_cell(replace(template, sides=as_sides(quantity)), seeds)

    grid = _as_grid(cells)
    column_keys = _column_keys(grid)
    _refuse_too_many_cells(len(grid), len(column_keys))
    questions, published = _questions_and_published_numbers(grid, column_keys, ask_cell)
    table = TableRequest(
        label=blank.label,
        caption=None if caption is None else str(caption),
        rows=distinct_names(list(grid), "rows"),
        columns=distinct_names(column_keys, "columns"),
        best=_validated_best_directions(best, column_keys),
        level=template.level,
        questions=questions,
        published=published,
    )
    if not questions and overall != "rank":  # published numbers alone can still be ranked
        raise ClaimError("This table has no cells to measure. Give at least one a quantity.")
    _refuse_seeds_without_trials(table, seeds)
    _refuse_published_numbers_in_per_cent(table)
    return table if overall is None else _with_overall(table, overall, ask_cell)


def _refuse_seeds_without_trials(table: TableRequest, seeds: int | None) -> None:
    """Refuse `seeds=` for a table in which no cell runs trials."""
    runs_trials = any(question.experiments for question in table.questions.values())
    if seeds is not None and not runs_trials:
        raise ClaimError("All recorded runs count, so seeds= has no use here.")


def _refuse_published_numbers_in_per_cent(table: TableRequest) -> None:
    """Refuse a published 91.3 that should be 0.913, where the author has given the unit "%"."""
    for column in table.given_columns:
        positions = [(row, column) for row in range(len(table.rows))]
        questions = [table.questions[place] for place in positions if place in table.questions]
        quantities: list[BaseQuantity] = [question.sides[0] for question in questions]
        for position in positions:
            if position in table.published:
                name = table.name_of_cell(position)
                refuse_published_per_cent_before_trials(name, table.published[position], quantities)


def _as_measurement_of_cell(question: Question, seeds: int | None) -> Question:
    """Fix the size of a cell's sample: the table's `seeds` for trials, or all recorded runs."""
    if not question.experiments:  # the table's `seeds` is meant for its other cells
        return as_measurement(question, seeds=None)
    if is_whole(seeds) and seeds == 1:
        # A cell may show a single run. `as_measurement` would refuse that, since a range needs two.
        return replace(question, one_look=True, max_seeds=1)
    return as_measurement(question, seeds)


def _as_grid(cells: object) -> _CellsByRow:
    """Return the author's `cells` if they are a dict of dicts, and refuse anything else."""
    if isinstance(cells, Mapping) and all(isinstance(row, Mapping) for row in cells.values()):
        return cells
    example = '{"ours": {"digits": quantity}}'
    raise ClaimError(
        f"claim.table takes a dict of rows, each a dict of cells, as in {example}, not "
        f"{describe(cells)}."
    )


def _column_keys(grid: _CellsByRow) -> list[object]:
    """List the keys that any row has, in the order in which they first appear."""
    keys: dict[object, None] = {}
    for row in grid.values():
        keys.update(dict.fromkeys(row))
    return list(keys)


def _refuse_too_many_cells(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise ClaimError(
            f"A table may have at most {MAX_CELLS:,} cells, and {rows:,} rows by {columns:,} "
            f"columns are {rows * columns:,}. Split it into several tables."
        )


def _questions_and_published_numbers(
    grid: _CellsByRow, column_keys: list[object], ask_cell: _AskCell
) -> tuple[dict[CellPosition, Question], dict[CellPosition, float]]:
    """Sort the author's cells into two dicts, each by the cell's position.

    A quantity gets a question in the first dict, and a plain number goes into the second. A cell
    that is absent or None is in neither.
    """
    questions = {}
    published = {}
    for row, (row_key, cells_of_row) in enumerate(grid.items()):
        for column, column_key in enumerate(column_keys):
            content = cells_of_row.get(column_key)
            try:
                if isinstance(content, Quantity):
                    questions[row, column] = ask_cell(content)
                elif content is not None:
                    published[row, column] = _as_published_number(content)
            except ClaimError as error:
                raise ClaimError(f"In row {row_key!r}, column {column_key!r}: {error}") from None
    return questions, published


def _as_published_number(content: object) -> float:
    """Return a cell that is no quantity as one finite number, or refuse it."""
    array = as_numeric_array(content)
    is_one_number = array is not None and array.ndim == 0 and array.dtype != bool
    if not is_one_number:
        raise ClaimError(
            f"A cell is a quantity, one published number or None, not {describe(content)}. For a "
            "list of runs, give recorded([...])."
        )
    try:  # this converts the number to a float, and raises if it is NaN or infinite
        return read_single_number(content, "The published number")
    except NotFinite as error:
        raise ClaimError(f"{error}. For a missing cell, give None.") from None


def _validated_best_directions(
    best: object, column_keys: list[object]
) -> list[BestDirection | None]:
    """Return the author's `best=` as "highest", "lowest" or None for each column, or refuse it."""
    by_column = _one_item_per_column(best, column_keys)
    are_valid = all(way in ("highest", "lowest", None) for way in by_column)
    if len(by_column) != len(column_keys) or not are_valid:
        raise ClaimError(
            'best must be "highest", "lowest" or None, or one of these for each of the '
            f"{len(column_keys)} columns, not {best!r}."
        )
    return by_column


def _one_item_per_column(best: object, column_keys: list[object]) -> list[Any]:
    """Turn the author's `best=` into a list in the order of the columns, whatever its form.

    For the columns "a" and "b", both "lowest" and {"a": "lowest", "b": "lowest"} give
    ["lowest", "lowest"]. The items are not yet validated.
    """
    if isinstance(best, Mapping):
        _refuse_other_keys(best, column_keys)
        return [best[key] for key in column_keys]
    if isinstance(best, list | tuple):
        return list(best)
    return [best] * len(column_keys)


def _refuse_other_keys(best: Mapping[object, object], column_keys: list[object]) -> None:
    """Refuse a dict for `best=` whose keys are not exactly the table's columns."""
    for key in [*best, *column_keys]:
        if key not in best or key not in column_keys:
            raise ClaimError(f"best= must name each column and no other, which {key!r} breaks.")


# The overall column


def _with_overall(table: TableRequest, overall: Overall, ask_cell: _AskCell) -> TableRequest:
    """Return the table with the column that `overall=` adds, or refuse if it can't have that."""
    if overall not in get_args(Overall):
        raise ClaimError(f'overall must be "mean", "iqm" or "rank", not {overall!r}.')
    columns = distinct_names([*table.columns, OVERALL_HEADINGS[overall]], "columns")
    if overall == "rank":
        # The ranks come from the other cells once those are measured, so they need no questions.
        _refuse_unfit_for_ranking(table)
        best = [*table.best, _BEST_RANK]
        return replace(table, columns=columns, best=best, overall=overall)
    _refuse_mixed_directions(table)
    common_direction = table.best[0]
    return replace(
        table,
        columns=columns,
        best=[*table.best, common_direction],
        questions=table.questions | _questions_across_columns(table, overall, ask_cell),
        published=table.published | _published_across_columns(table, overall),
        overall=overall,
    )


def _refuse_mixed_directions(table: TableRequest) -> None:
    """Refuse to average columns that differ in whether their highest or lowest cell is best."""
    if len(set(table.best)) > 1:
        raise ClaimError(
            "overall= needs columns in which the same way is better. Give all columns the same "
            "best=, or leave overall= out."
        )


def _questions_across_columns(
    table: TableRequest, statistic: Statistic, ask_cell: _AskCell
) -> dict[CellPosition, Question]:
    """Make the question of the overall cell for each row that has a quantity in every column.

    That cell measures `across` of the row's quantities, with each column as one task.
    """
    overall_column = len(table.columns)
    questions = {}
    for row, positions in _rows_covered_by(table, table.questions).items():
        questions_of_row = [table.questions[position] for position in positions]
        quantities = [question.sides[0] for question in questions_of_row]  # a cell has one side
        tasks = dict(zip(table.columns, quantities, strict=True))
        questions[row, overall_column] = ask_cell(across(tasks, statistic))
    return questions


def _published_across_columns(
    table: TableRequest, statistic: Statistic
) -> dict[CellPosition, float]:
    """Compute the overall cell for each row that has a published number in every column."""
    if statistic != "mean":  # an IQM is of all the runs, which published numbers don't give
        return {}
    overall_column = len(table.columns)
    return {
        (row, overall_column): statistics.mean(table.published[position] for position in positions)
        for row, positions in _rows_covered_by(table, table.published).items()
    }


def _rows_covered_by(
    table: TableRequest, cells_of_one_kind: Mapping[CellPosition, object]
) -> dict[int, list[CellPosition]]:
    """Find the rows whose every cell is in `cells_of_one_kind`, such as `table.published`.

    Each such row is returned with the positions of its cells, as in {1: [(1, 0), (1, 1)]}.
    """
    full_rows = {}
    for row in range(len(table.rows)):
        positions = [(row, column) for column in table.given_columns]
        if all(position in cells_of_one_kind for position in positions):
            full_rows[row] = positions
    return full_rows


def _refuse_unfit_for_ranking(table: TableRequest) -> None:
    """Refuse a table whose rows can't be ranked, or could never be told apart."""
    if not 2 <= len(table.rows) <= MAX_RANKED_ROWS:
        raise ClaimError(
            f'overall="rank" ranks from 2 to {MAX_RANKED_ROWS} rows, and this table has '
            f"{len(table.rows):,}. Its rows are the methods, and its columns the data sets."
        )
    if None in table.best:
        name = table.columns[table.best.index(None)]
        raise ClaimError(
            f'overall="rank" must know which way is better in the column {name!r}. Give it '
            '"highest" or "lowest" in best=, or move it to another table.'
        )
    _refuse_missing_cells(table)
    _refuse_too_few_columns(table)


def _refuse_missing_cells(table: TableRequest) -> None:
    """Refuse a ranking with a missing cell, since a row would gain by skipping a hard column."""
    for row, row_name in enumerate(table.rows):
        for column, column_name in enumerate(table.columns):
            if (row, column) not in table.questions and (row, column) not in table.published:
                raise ClaimError(
                    f'overall="rank" needs every cell, and row {row_name!r} has none in column '
                    f"{column_name!r}. Fill it in, or leave out that row or that column."
                )


def _refuse_too_few_columns(table: TableRequest) -> None:
    """Refuse a ranking whose diagram would join all rows, whatever their values."""
    alpha = 1 - table.level
    needed = columns_needed(len(table.rows), alpha)
    if len(table.columns) < needed:
        raise ClaimError(
            f"Ranking {len(table.rows)} rows at alpha {alpha:g} takes at least {needed} columns, "
            f"and this table has {len(table.columns)}. With fewer, not even a row that wins them "
            'all is told apart from another. Add columns, lower level=, or use overall="mean".'
        )
