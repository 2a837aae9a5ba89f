"""Reads one column in the rows that its query means, and refuses rows that are no runs."""

from dataclasses import replace

import numpy as np

from pytest_claims.frames.cells import Array
from pytest_claims.frames.choosing.chooser import ChosenRows, RowChooser
from pytest_claims.frames.column_reading import ColumnReading
from pytest_claims.frames.logs.step_choice import (
    RowOfEachRun,
    notes_on_best_steps,
    take_row_of_each_run,
)
from pytest_claims.frames.query import BestStep, ColumnQuery
from pytest_claims.frames.refusals import empty_cells, failures, not_runs, summaries
from pytest_claims.frames.row_sources import describe_rows, source_with_log_details

__all__ = ["ColumnReading", "read_column"]


def read_column(column: ColumnQuery, chooser: RowChooser) -> ColumnReading:
    """Find the rows of a column that count, and refuse if they are not separate, finished runs.

    What the report should say about those rows is added to `chooser.notes`.
    """
    chosen = chooser.choose(column)
    query = column.frame_query
    is_a_log = query.step_choice is not None
    if is_a_log:
        reading = _read_one_row_of_each_run(column, chosen, chooser.notes)
    else:
        reading = _read_every_row(column, chosen)
    _refuse_unfit_rows(reading, chosen)
    chooser.notes += _notes_on_filled_rows(reading)
    return reading


def _read_every_row(column: ColumnQuery, chosen: ChosenRows) -> ColumnReading:
    """Read a column of a frame in which each chosen row is to count."""
    is_missing = chosen.frame[column.name].is_missing[chosen.rows]
    return _make_reading(column, chosen, chosen.rows[~is_missing], chosen.rows[is_missing])


def _read_one_row_of_each_run(
    column: ColumnQuery, chosen: ChosenRows, notes: list[str]
) -> ColumnReading:
    """Read a column of a log at each run's last or best step, and add any cautions to `notes`.

    A run that has never logged a score has no best step. It is refused, unless the user has allowed
    empty cells.
    """
    query = column.frame_query
    name = chosen.frame.respell(column.name)
    taken = take_row_of_each_run(query, chosen.frame, chosen.rows, name)
    empty_cells.refuse_runs_without_a_score(column, taken.log, taken.rows_without_a_score)
    if isinstance(query.step_choice, BestStep):
        notes += notes_on_best_steps(query.step_choice, taken, name)
    return _make_reading_of_taken_rows(column, chosen, taken)


def _make_reading_of_taken_rows(
    column: ColumnQuery, chosen: ChosenRows, taken: RowOfEachRun
) -> ColumnReading:
    """Make the reading of a log, given the one row that was taken from each run.

    A run has no value if the column is missing in its row, or if the run has no score and so no
    best step. Runs of the latter kind are not among `taken.rows`.
    """
    is_missing = chosen.frame[column.name].is_missing[taken.rows]
    rows_without_value = np.union1d(taken.rows[is_missing], taken.rows_without_a_score)
    reading = _make_reading(column, chosen, taken.rows[~is_missing], rows_without_value)
    return replace(reading, source=source_with_log_details(reading, taken.log))


def _make_reading(
    column: ColumnQuery, chosen: ChosenRows, rows_with_value: Array, rows_without_value: Array
) -> ColumnReading:
    """Make a reading, in which `.fillna()` decides what becomes of the rows without a value.

    If the user has called it, they are filled rows, and are counted. If not, they are empty rows.
    """
    no_rows = np.zeros(0, int)
    if column.empty_value is None:
        counted_rows = rows_with_value
        empty_rows, filled_rows = rows_without_value, no_rows
    else:
        counted_rows = np.union1d(rows_with_value, rows_without_value)
        empty_rows, filled_rows = no_rows, rows_without_value
    source = describe_rows(column, chosen, counted_rows, empty_rows)
    return ColumnReading(
        column,
        chosen.frame,
        chosen_rows=chosen.rows,
        counted_rows=counted_rows,
        empty_rows=empty_rows,
        filled_rows=filled_rows,
        source=source,
    )


def _notes_on_filled_rows(reading: ColumnReading) -> list[str]:
    """Write a note that counts the rows to which `.fillna()` gives a value, if there are any."""
    count = len(reading.filled_rows)
    if not count:
        return []
    rows = "1 row" if count == 1 else f"{count:,} rows"
    return [f"Counted {rows} with no {reading.column.name!r}, by the value of fillna."]


def _refuse_unfit_rows(reading: ColumnReading, chosen: ChosenRows) -> None:
    """Refuse unless the rows are separate, finished runs, with all the cells that a check needs.

    Only the first fault is reported. A failed run often has no value, so failures are looked for
    before empty cells: that message gives the cause.
    """
    summaries.refuse_rows_under_a_summary(reading, chosen.summary_row_above)
    failures.refuse_failed_rows(reading)
    empty_cells.refuse_empty_values(reading)
    empty_cells.refuse_blank_keys(reading)
    not_runs.refuse_averages_across_groups(reading)
    not_runs.refuse_rows_that_are_no_runs(reading)
