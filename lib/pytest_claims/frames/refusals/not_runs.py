"""Refuses rows that a check would count as independent runs, and that show signs of being none.

Counting the epochs of one run, or the folds of one data set, as so many runs makes a result look
far more certain than it is. The signs are mostly the names of columns, which can mislead, so the
user can overrule them all with `independent=True`.
"""

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames import column_names
from pytest_claims.frames.cells import Array
from pytest_claims.frames.column_reading import ColumnReading
from pytest_claims.frames.keys import codes_of, commonest_code_mask, ranks_of
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.refusals.epochs import refuse_epochs
from pytest_claims.frames.refusals.folds import refuse_undeclared_folds
from pytest_claims.frames.refusals.summaries import refuse_unlabelled_mean

_OPTUNAS_COLUMNS = {"number", "datetime_start", "datetime_complete"}


def refuse_rows_that_are_no_runs(reading: ColumnReading) -> None:
    """Refuse the counted rows for any sign that they are not separate runs.

    Each sign is skipped if the query has already said how such rows are to be counted.
    """
    query = reading.query
    if query.independent:
        return
    refuse_undeclared_folds(reading)
    if query.step_choice is not None:  # `.last()` or its like has taken one row for each run
        return
    if not query.grouping_columns:  # within a group, rows are allowed to depend on each other
        refuse_epochs(reading)
        _refuse_trials_of_a_search(reading)
        _refuse_copies_of_one_value(reading)
        _refuse_repeated_run(reading)
    refuse_unlabelled_mean(reading)


def refuse_averages_across_groups(reading: ColumnReading) -> None:
    """Refuse if `average=True` would make one value of rows from different groups or times."""
    for name in reading.group_columns:
        if reading.varies_within_an_average(name):
            raise ClaimError(
                f"{reading.query.text} averages rows that differ in {name!r}, so an average has no "
                f"single {name!r}. Add that column to by=, or leave out average=True."
            )


def _refuse_trials_of_a_search(reading: ColumnReading) -> None:
    """Refuse several rows of one Optuna study, in which each trial depends on those before it."""
    if reading.query.average:  # an average counts once, however many trials it is of
        return
    rows = reading.counted_rows
    is_a_study = _OPTUNAS_COLUMNS.issubset(reading.frame.columns)
    # One row from each file is sound, since each file is a study of its own.
    if is_a_study and len(rows) > reading.frame.count_files(rows):
        raise ClaimError(
            f"{reading.query.text} has the trials of an Optuna study, which are steps of one "
            "search and not separate runs. Run several studies, and compare their best, as in "
            "recorded([study.best_value for study in studies]). For trials that were drawn at "
            "random, give independent=True."
        )


def _refuse_copies_of_one_value(reading: ColumnReading) -> None:
    """Refuse to count a JSON field once for each row under it, as `rows=` has copied it.

    An example is the "mean" that stands beside a list of "times".
    """
    original_of_row = reading.cells.copied_from  # None unless the column is such a field
    if original_of_row is None or reading.query.average:
        return
    rows = reading.counted_rows
    original_codes = ranks_of(original_of_row[rows])  # equal for rows with copies of one value
    copies = rows[commonest_code_mask(original_codes)]  # those of the most often copied value
    if len(copies) > 1:
        raise ClaimError(
            f"The field {reading.value_column!r} stands above the rows that rows= names, so "
            f"{reading.frame.places(copies)} are copies of one value, and not separate runs. End "
            "the path of rows= at the object that has this field. If these rows are meant, name "
            "the column that tells those objects apart in group=, or give independent=True."
        )


def _refuse_repeated_run(reading: ColumnReading) -> None:
    """Refuse if two counted rows seem to be of one run, as two rows with seed 3 on one task do.

    The rows must agree in every column that tells runs apart, and one of those must be a seed or an
    id.
    """
    if reading.query.by:  # such rows are then averaged, or refused when they are paired
        return
    frame = reading.frame
    columns = _run_columns_in_use(reading)
    has_a_seed_or_id = any(map(column_names.is_seed_or_id, columns))
    if not has_a_seed_or_id:
        return  # different runs may well share a mere name or version
    rows_of_run = _rows_of_longest_run(frame, reading.counted_rows, columns)
    if len(rows_of_run) > 1:
        by = columns[0] if len(columns) == 1 else columns
        raise ClaimError(
            f"{reading.query.text} has {len(rows_of_run):,} rows with the same "
            f"{' and '.join(columns)}: {frame.places(rows_of_run)}. They are not separate runs. "
            f"Choose one with .where, or count them once with by={by!r}, average=True, or give "
            "group=. If they are runs, give independent=True."
        )


def _run_columns_in_use(reading: ColumnReading) -> list[str]:
    """List the columns of tasks, seeds, ids and the like, unless they are blank in every row."""
    frame = reading.frame
    return [
        name
        for name in column_names.run_columns(frame, reading.task_columns)
        if not frame[name].is_blank[reading.counted_rows].all()
    ]


def _rows_of_longest_run(frame: LoadedFrame, rows: Array, run_columns: list[str]) -> Array:
    """Sort rows into runs by their cells in `run_columns`, and return the rows of the longest run.

    Rows of different files are different runs, unless one of the columns is a seed. A row in which
    all these columns are blank belongs to no run.
    """
    is_unnamed = np.all([frame[name].is_blank[rows] for name in run_columns], axis=0)
    named_rows = rows[~is_unnamed]
    # An id may start again in each file, but a seed means the same in all of them.
    has_a_seed = any("seed" in name.lower() for name in run_columns)
    file_of_row = None if has_a_seed else frame.file_of_row[named_rows]
    run_of_row = codes_of([frame[name] for name in run_columns], named_rows, within=file_of_row)
    return np.asarray(named_rows[commonest_code_mask(run_of_row)])
