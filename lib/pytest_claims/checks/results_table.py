"""Laying out `claim.table` as one measurement for each cell, and finding which cells are bold.

`TableRequest.checked` turns the author's dict of rows into questions. `ClaimRun` decides each of
them like any other check, and `TableRequest.entry` then puts the answers together for the record.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pytest_claims.checks.decision import DecidedCheck
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.summaries import across
from pytest_claims.quantities.summary_kinds import Statistic, statistic_name
from pytest_claims.quantities.values import describe, distinct_names
from pytest_claims.record import BestDirection, Cell, Check, TableEntry
from pytest_claims.rules.best import CheckSample, unbeaten
from pytest_claims.rules.estimate import Estimate

__tracebackhide__ = True

# This is far more than anyone reads. It stops a dict of raw results that was passed by mistake.
MAX_CELLS = 10_000

CellPosition = tuple[int, int]  # a row and a column, each counted from 0
BuildQuestion = Callable[[Quantity], Question]  # makes the measurement of one cell's quantity
_CellsByRow = Mapping[Any, Mapping[Any, Quantity | None]]  # as in {"ours": {"digits": quantity}}


@dataclass(frozen=True)
class TableRequest:
    """A table that a claim has asked for: its layout, and the question of each cell.

    Attributes
    ----------
    rows, columns
        Their names, in order.
    best
        For each column, whether its highest or its lowest cells are bold, or None if none are.
    level
        The confidence level of the cells' ranges, and of the tests for bold.
    questions
        The measurement of each cell. A cell that the author has left out has none.
    """

    rows: list[str]
    columns: list[str]
    best: list[BestDirection | None]
    level: float
    questions: dict[CellPosition, Question]

    @classmethod
    def checked(
        cls, cells: object, best: object, level: float, build: BuildQuestion
    ) -> "TableRequest":
        """Check the arguments of `claim.table`, and make a request of them.

        `build` makes the question of one cell. Raises ClaimError for misuse.
        """
        grid = _as_grid(cells)
        column_keys = _column_keys(grid)
        _refuse_too_many_cells(len(grid), len(column_keys))
        questions = _questions_of_cells(grid, column_keys, build)
        return cls(
            rows=distinct_names(list(grid), "rows"),
            columns=distinct_names(column_keys, "columns"),
            best=_best_by_column(best, column_keys),
            level=level,
            questions=questions,
        )

    def with_column(
        self, name: str, cells: Mapping[int, Quantity], build: BuildQuestion
    ) -> "TableRequest":
        """Return the table with one more column, whose `cells` are given by row number.

        This adds the column of `overall=`, for which all other columns must have the same `best`.
        The new column gets that `best` too.
        """
        columns = distinct_names([*self.columns, name], "columns")
        new_column = len(self.columns)
        added = {(row, new_column): build(quantity) for row, quantity in cells.items()}
        best = [*self.best, self.best[-1]]
        return TableRequest(self.rows, columns, best, self.level, self.questions | added)

    def entry(
        self, key: str, label: str | None, decided: Mapping[CellPosition, DecidedCheck]
    ) -> TableEntry:
        """Build the table's entry in the record from its measured cells, and mark the bold ones.

        `key` is the table's record key, and `decided` has the answer to each of `questions`.
        """
        cells: list[list[Cell | None]] = [[None] * len(self.columns) for _ in self.rows]
        for column, best in enumerate(self.best):
            measured = self._measured_by_row(column, decided)
            bold = _bold_cells(_samples_of(measured), best, self.level)
            for row, is_bold in zip(measured, bold, strict=True):
                cells[row][column] = _cell(measured[row].check, is_bold)
        return TableEntry(
            key=key,
            label=label,
            rows=self.rows,
            columns=self.columns,
            best=self.best,
            level=self.level,
            paired=self._are_tests_paired(decided),
            cells=cells,
        )

    def _are_tests_paired(self, decided: Mapping[CellPosition, DecidedCheck]) -> bool:
        """Tell whether all the tests for bold compare values in pairs."""
        tested_columns = [column for column, best in enumerate(self.best) if best]
        for column in tested_columns:
            samples = _samples_of(self._measured_by_row(column, decided))
            if not _are_all_paired(samples):
                return False
        return True

    def _measured_by_row(
        self, column: int, decided: Mapping[CellPosition, DecidedCheck]
    ) -> dict[int, DecidedCheck]:
        """Pick the measurements of one column, by row number. A missing cell has none."""
        rows = range(len(self.rows))
        return {row: decided[row, column] for row in rows if (row, column) in decided}


def _samples_of(measured: dict[int, DecidedCheck]) -> list[CheckSample]:
    """List the sample of each measured cell of a column, from the top down."""
    # A measurement of one quantity always has a sample, so the `if` only narrows the type.
    return [cell.sample for cell in measured.values() if cell.sample]


def _are_all_paired(samples: list[CheckSample]) -> bool:
    """Tell whether all the samples pair up with each other, as those on the same seeds do."""
    return len({sample.pairing for sample in samples}) <= 1


def overall_column(table: TableRequest, statistic: Statistic) -> tuple[str, dict[int, Quantity]]:
    """Return the heading and the cells of the column that `overall=` adds to a table.

    Each cell is the `statistic` of its row, such as the mean, and is given under its row number. A
    row with a missing cell gets none. Refuses a table whose columns differ in `best`.
    """
    if len(set(table.best)) > 1:
        raise ClaimError(
            "overall= needs columns in which the same way is better. Give all columns the same "
            "best=, or leave overall= out."
        )
    name = statistic_name(statistic)
    heading = name[0].upper() + name[1:]  # `capitalize` would turn "IQM" into "Iqm"
    cells = {}
    for row in range(len(table.rows)):
        tasks = _quantities_in_row(table, row)
        if len(tasks) == len(table.columns):
            cells[row] = across(tasks, statistic)
    return heading, cells


def _quantities_in_row(table: TableRequest, row: int) -> dict[str, Quantity]:
    """Return the quantity of each cell that the row has, by the name of its column."""
    quantities = {}
    for column, name in enumerate(table.columns):
        if (row, column) in table.questions:
            quantities[name] = table.questions[row, column].sides[0]
    return quantities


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


def _questions_of_cells(
    grid: _CellsByRow, column_keys: list[object], build: BuildQuestion
) -> dict[CellPosition, Question]:
    """Build the question of each cell that has a quantity. An error names its cell."""
    questions = {}
    for row, (row_key, cells) in enumerate(grid.items()):
        for column, column_key in enumerate(column_keys):
            quantity = cells.get(column_key)
            if quantity is None:
                continue
            try:
                questions[row, column] = build(quantity)
            except ClaimError as error:
                raise ClaimError(f"In row {row_key!r}, column {column_key!r}: {error}") from None
    if not questions:
        raise ClaimError("This table has no cells to measure. Give at least one a quantity.")
    return questions


def _best_by_column(best: object, column_keys: list[object]) -> list[BestDirection | None]:
    """Return the author's `best=` as "highest", "lowest" or None for each column, or refuse it."""
    by_column = _best_as_list(best, column_keys)
    are_valid = all(way in ("highest", "lowest", None) for way in by_column)
    if len(by_column) != len(column_keys) or not are_valid:
        raise ClaimError(
            'best must be "highest", "lowest" or None, or one of these for each of the '
            f"{len(column_keys)} columns, not {best!r}."
        )
    return by_column


def _best_as_list(best: object, column_keys: list[object]) -> list[Any]:
    """Turn a dict by column, a list, or one value for all columns into a list."""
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


def _bold_cells(samples: list[CheckSample], best: BestDirection | None, level: float) -> list[bool]:
    """Tell for each cell of one column whether it is bold, which it is if no other beats it."""
    if best is None:
        return [False] * len(samples)
    if best == "lowest":
        samples = [_negated(sample) for sample in samples]
    return unbeaten(samples, level)


def _negated(sample: CheckSample) -> CheckSample:
    """Flip the sign of a sample, so that the lowest becomes the highest."""
    estimate = sample.estimate  # a metric's sample has one, and that of a plain mean has None
    if estimate is not None:
        estimate = Estimate(0.0) - estimate  # `Estimate` has subtraction, but no unary minus
    return sample._replace(values=-sample.values, estimate=estimate)


def _cell(check: Check, is_bold: bool) -> Cell:
    """Reduce a measurement to what a table shows of it."""
    count, noun = check.observations  # such as (30, "seed")
    # A summary is one number, which has no standard deviation. Its standard error stands in.
    spread = check.basis.error if check.basis and check.is_summary else check.sd
    # A `Check` may have None for its mean or its spread, but a `Cell` needs numbers, and takes 0.
    return Cell(
        key=check.key,
        mean=check.mean or 0.0,
        sd=spread or 0.0,
        interval=check.interval,
        count=count,
        noun=noun,
        is_summary=check.is_summary,
        unit=check.unit,
        bold=is_bold,
        unverified=check.is_unverified,
    )
