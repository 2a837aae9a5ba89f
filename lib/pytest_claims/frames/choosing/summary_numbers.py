"""Tests whether the numbers of a row are a statistic of other rows, as those of a summary are.

People round what they save, so numbers are compared only to the digits that they have.
"""

import math
import re
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from pytest_claims.frames.cells import Array, ColumnCells, parse_number
from pytest_claims.frames.choosing.summary_labels import SummaryFunction, statistics_of
from pytest_claims.frames.loaded import LoadedFrame

# The 0.9 in "0.9 ± 0.1", "0.9 +/- 0.1" or "0.9 (0.1)".
_NUMBER_BEFORE_A_SPREAD = re.compile(r"\s*(?P<number>[-+]?[\d.,]+)\s*(±|\+/?-|\()")
_ROWS_SEARCHED_FOR_DECIMALS = 100  # enough to see how a column was rounded, and quick
_RELATIVE_TOLERANCE = 1e-7  # about the precision of a statistic that was computed in float32


class WrittenNumber(NamedTuple):
    """A number in a cell, and how far rounding to its written digits may have moved it."""

    value: float
    rounding: float  # half a unit of its last digit


def row_summarises(
    frame: LoadedFrame, row: int, label: str, label_column: str, runs: Array
) -> bool:
    """Tell whether a row's numbers are the statistic that its label names, of the rows `runs`.

    `label` is the row's cell in `label_column`, such as "Mean". At least half of the columns that
    can be compared must fit. If none can be compared, the row must hold nothing but its label.
    """
    fits = _fits_of_telling_columns(frame, row, label, label_column, runs)
    if not fits:
        return _has_only_a_label(frame, row, label_column)  # a row with no results is no run
    # Not all need fit, since a row "Mean" may have another figure in some, such as a total time.
    return sum(fits) >= len(fits) / 2


def _fits_of_telling_columns(
    frame: LoadedFrame, row: int, label: str, label_column: str, runs: Array
) -> list[bool]:
    """Tell for each column that can show it whether `row` holds the label's statistic of `runs`.

    Those are the columns in which both the row and the runs have numbers. A column that is the same
    in all the runs is a setting, which any run would fit too, so it is used only if none varies.
    """
    statistics = statistics_of(label)
    fits_of_varying: list[bool] = []
    fits_of_constant: list[bool] = []
    for name, cells in frame.columns.items():
        numbers = _finite_numbers(cells, runs)
        if name == label_column or not len(numbers) or written_number(cells, row) is None:
            continue
        fits = cell_is_statistic(cells, row, runs, statistics)
        if numbers.min() < numbers.max():
            fits_of_varying.append(fits)
        else:
            fits_of_constant.append(fits)
    return fits_of_varying or fits_of_constant


def _has_only_a_label(frame: LoadedFrame, row: int, label_column: str) -> bool:
    """Tell whether a row is blank apart from its label, and from the column of the file's name."""
    return all(
        cells.is_blank[row]
        for name, cells in frame.columns.items()
        if name not in (label_column, "file")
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
    rounding_of_a_run = _half_last_digit(cells, runs)
    for statistic in statistics:
        # In a sum of n runs, their independent roundings add up to about sqrt(n) times one.
        growth = math.sqrt(len(numbers)) if statistic is np.sum else 1
        rounding = written.rounding + rounding_of_a_run * growth
        tolerance = rounding + _RELATIVE_TOLERANCE * abs(written.value)
        if abs(statistic(numbers) - written.value) <= tolerance:
            return True
    return False


def _half_last_digit(cells: ColumnCells, runs: Array) -> float:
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
    return WrittenNumber(value, rounding=0.5 * 10.0 ** -_count_decimals(cell))


def _finite_numbers(cells: ColumnCells, rows: Array) -> Array:
    numbers = cells.numbers[rows]
    return np.asarray(numbers[np.isfinite(numbers)])


def _count_decimals(cell: object) -> int:
    """Count a cell's digits after the decimal sign: 3 for "0.910". Give 0 if it is no number."""
    text = str(cell).replace(",", ".").lstrip("'")  # MLflow puts a quote before a minus
    try:
        # `Decimal` keeps "0.910" as 910 times 10 to the exponent -3.
        return -int(Decimal(text).as_tuple().exponent)
    except (ArithmeticError, ValueError):
        return 0
