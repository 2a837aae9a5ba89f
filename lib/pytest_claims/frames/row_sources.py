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
    """Make the record's entry on how many runs, rows and files were read, and what was left out."""
    query = column.frame_query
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


def source_with_log_details(reading: ColumnReading, log: Log) -> RowSource:
    """Give a reading's `RowSource`, with the fields filled in that only a log has.

    They name the columns that tell the runs apart and those that order the steps, and say at which
    steps the runs were read.
    """
    # If the files alone tell the runs apart, the report names the user's `by=`, if there is one.
    runs_by = _run_columns_varying_in_a_file(log) or reading.by_columns
    rows_with_own_value = reading.without_filled(reading.counted_rows)
    source = replace(
        reading.source,
        runs_by=runs_by,
        ordered_by=log.counters,
        ends=_range_of_steps(log, rows_with_own_value),
    )
    step_choice = reading.query.step_choice
    if isinstance(step_choice, BestStep):
        score_column = log.column  # the column that the log follows, which may not be the one read
        return replace(source, best=step_choice.best, best_in=score_column)
    return source


def _run_columns_varying_in_a_file(log: Log) -> list[str]:
    """List the columns, such as `seed`, that tell apart two runs in the same file of a log.

    Rows of different files are always of different runs, so a column that differs only from file to
    file adds nothing.
    """
    file_of_row = log.frame.file_of_row[log.rows]
    return [
        name
        for name in log.run_columns
        if varies_within(log.frame.columns[name], log.rows, file_of_row)
    ]


def _range_of_steps(log: Log, rows: Array) -> tuple[float | None, float | None] | None:
    """Give the earliest and the latest step of these rows, such as (90, 100) for their epochs.

    The steps are those of the log's first counter. Gives None if there is no counter or no row. An
    end that is not finite is None, since a record can't store it.
    """
    if not log.counters or not len(rows):
        return None
    steps = log.frame[log.counters[0]].numbers[rows]
    return as_stored_interval((float(steps.min()), float(steps.max())))
