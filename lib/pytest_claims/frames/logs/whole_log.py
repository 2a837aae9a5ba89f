"""Reads the columns of a log at every step, for a curve.

The runs are told apart as `.last()` tells them apart, and a log that it would refuse is refused
here too. A mean must be of the same runs at every step, or the end of a line would show only those
that survived. So the steps end where the shortest run does, and a run may not lack one before that.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec import structs

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array
from pytest_claims.frames.choosing.chooser import ChosenRows, RowChooser
from pytest_claims.frames.column_reading import ColumnReading
from pytest_claims.frames.logs.arranging import read_log
from pytest_claims.frames.logs.last_step import last_row
from pytest_claims.frames.logs.log import Log
from pytest_claims.frames.logs.training_order import in_training_order, without_replaced_steps
from pytest_claims.frames.query import ColumnQuery, LastStep
from pytest_claims.frames.refusals import empty_cells, failures, not_runs
from pytest_claims.frames.row_sources import describe_rows
from pytest_claims.frames.values import values_by_key
from pytest_claims.record import RowSource


class WholeLog(NamedTuple):
    """Some columns of a log, at the steps that all its runs have.

    Attributes
    ----------
    steps
        Those steps, in ascending order.
    values
        For each column, an array with a row for each run and a column for each step.
    shortest_run_end, longest_run_end
        The last steps of those two runs.
    sources
        For each column, the account of its reading for the reports.
    """

    steps: list[float]
    values: dict[ColumnQuery, Array]
    shortest_run_end: float
    longest_run_end: float
    sources: list[RowSource]


class _Run(NamedTuple):
    """Where one column's values are in one run of a log.

    Attributes
    ----------
    row_by_step
        The row of each step that the run has, whether or not the column is empty there.
    logged_steps
        The steps at which the column is not empty.
    last_row
        The row on which the run ends, as `.last()` would find it.
    """

    row_by_step: dict[float, int]
    logged_steps: set[float]
    last_row: int
    end: float  # the step of `last_row`


class _ColumnRuns(NamedTuple):
    """All the runs of a log, as read for one column.

    `reading` is what `.last()` would give for the column: its counted rows are the runs' last rows.
    The ids of the runs come from `_identify_runs`.
    """

    reading: ColumnReading
    run_by_id: dict[Hashable, _Run]

    @property
    def runs(self) -> list[_Run]:
        return list(self.run_by_id.values())


def read_whole_log(
    columns: Sequence[ColumnQuery], counter: str, chooser: RowChooser, max_steps: int
) -> WholeLog:
    """Read each column's values for every run, at all the steps that the runs have in common.

    The columns are those of one line of a curve: a line of `a - b` has two. `counter` names the
    column that numbers the steps. A log with more than `max_steps` steps is refused. Remarks for
    the reader are added to the chooser's notes.
    """
    runs_by_column = [_read_column(column, counter, chooser, max_steps) for column in columns]
    _refuse_unpaired_runs(runs_by_column)
    steps_by_column = [
        _steps_to_draw(column_runs, counter, chooser.notes) for column_runs in runs_by_column
    ]
    steps = sorted(set.intersection(*steps_by_column))
    if not steps:
        raise ClaimError(
            f"There is no {counter!r} at which every run of {columns[0].frame_query.text} has "
            f"logged {' and '.join(repr(column.name) for column in columns)}. Log all runs at the "
            "same steps, or round the steps to common ones."
        )
    run_ids = list(runs_by_column[0].run_by_id)
    values = [
        _values_at(column_runs, run_ids, steps, chooser.notes) for column_runs in runs_by_column
    ]
    ends = [run.end for column_runs in runs_by_column for run in column_runs.runs]
    return WholeLog(
        steps=steps,
        values=dict(zip(columns, values, strict=True)),
        shortest_run_end=min(ends),
        longest_run_end=max(ends),
        sources=[column_runs.reading.source for column_runs in runs_by_column],
    )


def _read_column(
    column: ColumnQuery, counter: str, chooser: RowChooser, max_steps: int
) -> _ColumnRuns:
    """Split a column's rows into runs, and refuse unless those are separate and finished."""
    _refuse_reduced_or_grouped_rows(column)
    chosen = chooser.choose(column)
    frame = chosen.frame
    frame_query = column.frame_query
    by = frame.respell_all(frame_query.by)  # as the frame spells these names
    value_column = frame.respell(column.name)
    log = read_log(frame, chosen.rows, value_column, by, named_counters=[frame.respell(counter)])
    _refuse_too_many_steps(column, log, max_steps)
    runs = [_index_steps_of_run(log, rows) for rows in log.runs]
    last_rows = np.array([run.last_row for run in runs])
    reading = _reading_of_last_rows(column, chosen, log, last_rows)
    failures.refuse_failed_rows(reading)
    empty_cells.refuse_blank_keys(reading)
    not_runs.refuse_rows_that_are_no_runs(reading)
    return _ColumnRuns(reading, dict(zip(_identify_runs(reading), runs, strict=True)))


def _refuse_reduced_or_grouped_rows(column: ColumnQuery) -> None:
    """Refuse rows that the user has reduced to one a run, or has averaged or grouped."""
    query = column.frame_query
    if query.step_choice is not None:
        raise ClaimError(
            f"{query.text} has one row for each run, and a line needs every step. Give the whole "
            "log, or give the line a dict with a quantity for each x."
        )
    if query.average or query.grouping_columns or query.folds:
        raise ClaimError(
            f"The rows of {query.text} are averaged or depend on each other, and a line of a log "
            "needs separate runs. Give the line a dict with a quantity for each x, as in "
            '{step: log.where(step=step)["loss"] for step in steps}.'
        )


def _refuse_too_many_steps(column: ColumnQuery, log: Log, max_steps: int) -> None:
    """Refuse a log that has values at more than `max_steps` different steps."""
    (counter,) = log.counters
    step_count = len(np.unique(log.frame[counter].numbers[log.logged_rows]))
    if step_count > max_steps:
        raise ClaimError(
            f"A line may have at most {max_steps:,} points, and {column.frame_query.text} has "
            f"{step_count:,} values of {counter!r}. Choose fewer, as in "
            f".where(lambda row: row[{counter!r}] % 100 == 0)."
        )


def _index_steps_of_run(log: Log, rows: Array) -> _Run:
    """Find the row of each step of the run with these rows."""
    (counter,) = log.counters
    steps = log.frame[counter].numbers
    _refuse_run_without_values(log, rows)
    ordered_rows = in_training_order(log, rows)
    # Of a step that was done again after resuming from a checkpoint, only the new row counts.
    logged_rows = without_replaced_steps(log, log.with_value(ordered_rows))
    _refuse_two_values_at_a_step(log, logged_rows)
    last = last_row(log, rows)
    _refuse_steps_that_are_not_finite(log, np.append(logged_rows, last))
    any_row_by_step = dict(zip(steps[rows].tolist(), rows.tolist(), strict=True))
    logged_row_by_step = dict(zip(steps[logged_rows].tolist(), logged_rows.tolist(), strict=True))
    return _Run(
        row_by_step=any_row_by_step | logged_row_by_step,  # a row with a value wins its step
        logged_steps=set(logged_row_by_step),
        last_row=last,
        end=float(steps[last]),
    )


def _refuse_run_without_values(log: Log, rows: Array) -> None:
    if not log.has_value[rows].any():
        raise ClaimError(
            f"The column {log.column!r} is empty in every row of one run: "
            f"{log.frame.places(rows)}. Give the run its values, or leave it out with .where. "
            "Leaving out failures flatters a method."
        )


def _refuse_two_values_at_a_step(log: Log, logged_rows: Array) -> None:
    """Refuse two rows of a run that have the same step and different values."""
    is_step_repeated = np.diff(log.step_rank[logged_rows]) == 0
    for position in np.flatnonzero(is_step_repeated):
        pair = logged_rows[position : position + 2]
        if len(log.frame[log.column].distinct(pair)) > 1:
            raise ClaimError(
                f"One run has two values of {log.column!r} at the same {log.counters[0]!r}: "
                f"{log.frame.places(pair)}. Give x= a finer counter, choose rows with .where, or "
                "name the column that tells runs apart in by=."
            )


def _refuse_steps_that_are_not_finite(log: Log, rows: Array) -> None:
    (counter,) = log.counters
    is_unusable = ~np.isfinite(log.frame[counter].numbers[rows])
    if is_unusable.any():
        raise ClaimError(
            f"The column {counter!r} is no finite number in {log.frame.places(rows[is_unusable])}. "
            "Fill it in, or leave such rows out with .where."
        )


def _reading_of_last_rows(
    column: ColumnQuery, chosen: ChosenRows, log: Log, last_rows: Array
) -> ColumnReading:
    """Make the reading that `.last()` would give for the column, with one row for each run.

    The functions that refuse failed or dependent runs take such a reading, and so serve here too.
    """
    no_rows = np.array([], dtype=int)
    query_with_last = replace(column.frame_query, step_choice=LastStep(tuple(log.counters)))
    source = describe_rows(column, chosen, counted_rows=last_rows, empty_rows=no_rows)
    source = structs.replace(source, runs_by=log.run_columns)
    return ColumnReading(
        column=replace(column, frame_query=query_with_last),
        frame=chosen.frame,
        chosen_rows=chosen.rows,
        counted_rows=last_rows,
        empty_rows=no_rows,
        filled_rows=no_rows,
        source=source,
    )


def _identify_runs(reading: ColumnReading) -> list[Hashable]:
    """Identify each run, so that it can be found again among those of another column.

    A run is known by its cells in the columns of `by`, if those tell all runs apart. Otherwise it
    is known by its position among the chosen rows' runs, and so pairs up only within these rows.
    """
    frame = reading.frame
    run_count = len(reading.counted_rows)
    cells_in_by: list[Hashable] = [
        tuple(frame[name].value(row) for name in reading.by_columns) for row in reading.counted_rows
    ]
    if reading.by_columns and len(set(cells_in_by)) == run_count:
        return cells_in_by
    # This is equal for two columns only if they are read from the very same rows of one frame.
    id_of_chosen_rows = (frame, reading.chosen_rows.tobytes())
    return [(id_of_chosen_rows, position) for position in range(run_count)]


def _refuse_unpaired_runs(runs_by_column: list[_ColumnRuns]) -> None:
    """Refuse columns that are to be combined, as in `a - b`, and that have different runs."""
    first, *others = runs_by_column
    for other in others:
        if other.run_by_id.keys() != first.run_by_id.keys():
            raise ClaimError(
                f"The runs of {first.reading.query.text} and {other.reading.query.text} do not "
                "pair up one to one, so they can't be combined step by step. Give each a line, or "
                'give both the same runs and pair them, as with by="seed".'
            )


def _steps_to_draw(column_runs: _ColumnRuns, counter: str, notes: list[str]) -> set[float]:
    """Give the steps at which the column was logged, up to the end of its shortest run.

    If a run has no row for one of them, that is refused. After `.dropna()`, a step at which a run
    has no value is left out instead, and a note says so.
    """
    shortest_end = min(run.end for run in column_runs.runs)
    steps = {shortest_end}  # a run can end on an empty cell, where a value was due
    for run in column_runs.runs:
        steps.update(step for step in run.logged_steps if step <= shortest_end)
    column = column_runs.reading.column
    has_dropna = (
        column.drops_empty or column.frame_query.drops_empty
    )  # on the column or on all rows
    if not has_dropna:
        _refuse_lacking_steps(column_runs, steps, counter)
        return steps
    complete_steps = steps.intersection(*(run.logged_steps for run in column_runs.runs))
    if complete_steps != steps:
        notes.append(
            f"Left out {len(steps - complete_steps):,} of {len(steps):,} values of {counter!r}, at "
            f"which some run has no {column.name!r}."
        )
    return complete_steps


def _refuse_lacking_steps(column_runs: _ColumnRuns, steps: set[float], counter: str) -> None:
    """Refuse if some run has no row for one of these steps."""
    frame = column_runs.reading.frame
    for run in column_runs.runs:
        lacking_steps = steps - run.row_by_step.keys()
        if lacking_steps:
            raise ClaimError(
                f"The run that ends in {frame.place(run.last_row)} has no row at "
                f"{counter} {min(lacking_steps):.15g}, and a mean of the other runs would mislead. "
                "Log all runs at the same steps, or add .dropna() to draw only the steps that all "
                "runs have."
            )


def _values_at(
    column_runs: _ColumnRuns, run_ids: list[Hashable], steps: list[float], notes: list[str]
) -> Array:
    """Give the column's values, with a row for each of these runs and a column for each step.

    An empty cell gives NaN, since that is how pandas saves a NaN. A note says so, unless the user
    replaces NaN with `.fillna`.
    """
    reading = column_runs.reading
    runs = [column_runs.run_by_id[run_id] for run_id in run_ids]
    rows = np.array([run.row_by_step[step] for run in runs for step in steps])
    empty_rows = rows[~reading.cells.is_logged[rows]]
    is_filled = reading.column.empty_value is not None
    if len(empty_rows) and not is_filled:
        notes.append(
            f"The column {reading.value_column!r} is empty in {reading.frame.places(empty_rows)}. "
            "That counts as NaN, as from a run that diverged. If it only means that nothing was "
            "logged, add .dropna()."
        )
    key_for_each_row = np.arange(len(rows))  # so each row gives one value, in the order of `rows`
    values = values_by_key(reading, rows, keys=key_for_each_row)
    return values.reshape(len(runs), len(steps))
