"""Writes the record's account of what was read of a column, which every report repeats."""

from msgspec.structs import replace

from pytest_claims.frames.cells import Array
from pytest_claims.frames.choosing.chooser import ChosenRows
from pytest_claims.frames.column_reading import ColumnReading
from pytest_claims.frames.keys import codes_of, count_codes, varies_within
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.logs.log import Log
from pytest_claims.frames.query import BestStep, ColumnQuery, FileSource, FrameQuery
from pytest_claims.record import RowSource, as_stored_interval


def describe_rows(
    column: ColumnQuery, chosen: ChosenRows, counted_rows: Array, empty_rows: Array
) -> RowSource:
    """Say how many runs, rows and files were read, and how many rows were left out."""
    query = column.frame
    frame = chosen.frame
    is_from_files = isinstance(query.source, FileSource)  # and not data given in Python
    left_out = chosen.left_out | {"empty value": len(empty_rows)}
    return RowSource(
        column=frame.respell(column.name),
        runs=_count_runs(query, frame, counted_rows),
        rows=len(chosen.rows),
        files=frame.count_files(counted_rows) if is_from_files else 0,
        runs_by=frame.respell_all(query.by),
        left_out={reason: count for reason, count in left_out.items() if count},
    )


def _count_runs(query: FrameQuery, frame: LoadedFrame, rows: Array) -> int:
    """Count the values that these rows give: one for each row, or one for each average."""
    if not query.average:
        return len(rows)
    return count_codes(codes_of([frame[name] for name in query.by], rows))


def describe_log(reading: ColumnReading, log: Log) -> RowSource:
    """Add to a reading's account what tells its log's runs apart, and which steps were read."""
    source = replace(
        reading.source,
        runs_by=_run_columns_that_matter(log) or reading.by_columns,
        ordered_by=log.counters,
        ends=_range_of_steps(log, reading.without_filled(reading.counted_rows)),
    )
    choice = reading.query.step_choice
    if isinstance(choice, BestStep):
        return replace(source, best=choice.best, best_in=log.column)
    return source


def _run_columns_that_matter(log: Log) -> list[str]:
    """List the log's run columns that vary within a file. Each file is a run anyway."""
    file_of_row = log.frame.file_of_row[log.rows]
    return [
        name
        for name in log.run_columns
        if varies_within(log.frame.columns[name], log.rows, file_of_row)
    ]


def _range_of_steps(log: Log, rows: Array) -> tuple[float | None, float | None] | None:
    """Give the least and the greatest step of these rows by the first counter, if there are any.

    A step that is not finite is None, as in a record.
    """
    if not log.counters or not len(rows):
        return None
    steps = log.frame[log.counters[0]].numbers[rows]
    return as_stored_interval((float(steps.min()), float(steps.max())))
