"""Tests whether the numbers of a row are a statistic of other rows, as those of a summary are.

A suspect is a row with a label such as "Mean". People round what they save, so numbers are
compared only to the digits that they have.
"""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.choosing.summary_labels import SummaryFunction, statistics_of
from pytest_claims.frames.choosing.suspects import Suspects
from pytest_claims.frames.numbers import parse_number

# The 0.9 in "0.9 ± 0.1", "0.9 +/- 0.1" or "0.9 (0.1)".
_NUMBER_BEFORE_A_SPREAD = re.compile(r"\s*(?P<number>[-+]?[\d.,]+)\s*(±|\+/?-|\()")
_ROWS_SEARCHED_FOR_DECIMALS = 100  # enough to see how a column was rounded, and quick
_RELATIVE_TOLERANCE = 1e-7  # about the precision of a statistic that was computed in float32


class WrittenNumber(NamedTuple):
    """A number in a cell, and how far rounding to its written digits may have moved it."""

    value: float
    half_last_digit: float  # 0.005 for "0.91"


def summarises_any_subset(suspects: Suspects, row: int, runs: Array) -> bool:
    """Tell whether the suspect `row` holds the statistic that its label names, of some runs.

    A row "Mean" may hold the mean of all these `runs`, or of a subset such as those of one model.
    """
    return any(
        _summarises_exactly(suspects, row, subset)
        for subset in _likely_subsets(suspects, row, runs)
    )


def _likely_subsets(suspects: Suspects, row: int, runs: Array) -> Iterator[Array]:
    """Yield each set of these runs that a summary in `row` may have been computed from."""
    yield runs
    # A subtotal is of the block of runs just above it.
    yield _last_unbroken_block(runs[runs < row])
    # The summary may be of just the runs that the user has picked with `.where`.
    yield np.intersect1d(runs, suspects.unlabelled_in_query, assume_unique=True)
    yield from _runs_with_the_same_settings(suspects, row, runs)


def _last_unbroken_block(rows: Array) -> Array:
    """Give the consecutive rows at the end: [0, 1, 4, 5, 6] gives [4, 5, 6]."""
    before_gaps = np.flatnonzero(np.diff(rows) > 1)
    return rows[before_gaps[-1] + 1 :] if len(before_gaps) else rows


def _runs_with_the_same_settings(suspects: Suspects, row: int, runs: Array) -> Iterator[Array]:
    """Yield ever smaller sets of the runs that share the settings of the suspect `row`.

    For a row with model "ours" and data "wine", these are the runs of "ours", and then those of
    "ours" on "wine". The columns are taken from left to right.
    """
    alike_runs = runs
    for name, cells in suspects.frame.columns.items():
        if name == suspects.column or cells.is_blank[row]:
            continue
        also_alike_here = alike_runs[cells.raw[alike_runs] == cells.raw[row]]
        # A summary is of two runs or more, and a set that has not shrunk is nothing new.
        is_worth_trying = 1 < len(also_alike_here) < len(alike_runs)
        if is_worth_trying:
            alike_runs = also_alike_here
            yield alike_runs


def _summarises_exactly(suspects: Suspects, row: int, runs: Array) -> bool:
    """Tell whether the suspect `row` holds the statistic that its label names, of just these runs.

    For a row "Mean", at least half of the numbers must be the means of their columns.
    """
    columns = _columns_to_compare(suspects, row, runs)
    if not columns:
        # There are no numbers to test. A row with nothing but a label is no run, and so is left
        # out like a summary.
        return _has_only_a_label(suspects, row)
    statistics = statistics_of(suspects.label_of(row))
    fitting_count = sum(cell_is_statistic(cells, row, runs, statistics) for cells in columns)
    # Not all need fit, since a row "Mean" may have another figure in some, such as a total time.
    return fitting_count >= len(columns) / 2


def _columns_to_compare(suspects: Suspects, row: int, runs: Array) -> list[ColumnCells]:
    """List the columns in which both the suspect `row` and the runs have numbers.

    If every run has lr=0.1, the mean is 0.1 too, so that column can't tell a summary from a run.
    Constant columns are therefore listed only if no column varies.
    """
    varying_columns = []
    constant_columns = []
    for name, cells in suspects.frame.columns.items():
        numbers = _finite_numbers(cells, runs)
        if name == suspects.column or not len(numbers) or written_number(cells, row) is None:
            continue
        if numbers.min() < numbers.max():
            varying_columns.append(cells)
        else:
            constant_columns.append(cells)
    return varying_columns or constant_columns


def _has_only_a_label(suspects: Suspects, row: int) -> bool:
    """Tell whether a row is blank apart from its label, and from the column of the file's name."""
    return all(
        cells.is_blank[row]
        for name, cells in suspects.frame.columns.items()
        if name not in (suspects.column, "file")
    )


def cell_is_statistic(
    cells: ColumnCells, row: int, runs: Array, statistics: list[SummaryFunction]
) -> bool:
    """Tell whether a row's cell is one of these statistics of its column in the rows `runs`."""
    numbers = _finite_numbers(cells, runs)
    written = written_number(cells, row)
    if not len(numbers) or written is None:
        return False
    # The runs themselves may have been rounded after the statistic was computed.
    rounding_of_a_run = _rounding_of_runs(cells, runs)
    for statistic in statistics:
        # In a sum of n runs, their independent roundings add up to about sqrt(n) times one.
        growth = math.sqrt(len(numbers)) if statistic is np.sum else 1
        if _is_within_rounding(written, statistic(numbers), rounding_of_a_run * growth):
            return True
    return False


def _is_within_rounding(written: WrittenNumber, computed: float, rounding_of_runs: float) -> bool:
    """Tell whether rounding explains the gap between a written statistic and a computed one.

    The written number was rounded to its digits, and came from floating-point arithmetic. The
    computed one may be off by `rounding_of_runs`, since it comes from runs that were rounded.
    """
    rounding = written.half_last_digit + rounding_of_runs
    tolerance = rounding + _RELATIVE_TOLERANCE * abs(written.value)
    return abs(computed - written.value) <= tolerance


def _rounding_of_runs(cells: ColumnCells, runs: Array) -> float:
    """Give how far rounding may have moved a run's number: 0.005 if the runs look like "0.91".

    Runs that are all whole numbers are taken to be exact, as counts are, and give 0.
    """
    first_cells = cells.raw[runs[:_ROWS_SEARCHED_FOR_DECIMALS]]
    decimals = max(map(_count_decimals, first_cells))
    return 0.5 * 10.0**-decimals if decimals > 0 else 0.0


def written_number(cells: ColumnCells, row: int) -> WrittenNumber | None:
    """Read a cell's number, or the 0.9 of "0.9 ± 0.1". Give None if it has no finite one."""
    cell = cells.raw[row]
    with_spread = _NUMBER_BEFORE_A_SPREAD.match(cell) if cells.is_text[row] else None
    if with_spread:
        cell = with_spread["number"]
    value = parse_number(cell, cells.decimal)
    if value is None or not math.isfinite(value):
        return None
    return WrittenNumber(value, half_last_digit=0.5 * 10.0 ** -_count_decimals(cell))


def _finite_numbers(cells: ColumnCells, rows: Array) -> Array:
    numbers = cells.numbers[rows]
    return np.asarray(numbers[np.isfinite(numbers)])


def _count_decimals(cell: object) -> int:
    """Count a cell's digits after the decimal sign: 3 for "0.910", 5 for "1e-5", -2 for "1e2".

    Gives 0 if the cell is no finite number.
    """
    text = str(cell).replace(",", ".").lstrip("'")  # MLflow puts a quote before a minus
    try:
        # `Decimal` keeps "0.910" as 910 times 10 to the exponent -3.
        return -int(Decimal(text).as_tuple().exponent)
    except (ArithmeticError, ValueError):  # the first for text, the second for NaN and infinity
        return 0
