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
    """One run of a log, as far as one column is concerned.

    `row_by_step` has the row of each step that the run has, whether or not the column is empty
    there. `logged_steps` are the steps at which it is not empty.
    """

    row_by_step: dict[float, int]
    logged_steps: set[float]
    last_row: int
    end: float  # the step of `last_row`


class _ColumnRuns(NamedTuple):
    """The runs of one column. `reading` counts the last row of each."""

    reading: ColumnReading
    run_by_id: dict[Hashable, _Run]

    @property
    def runs(self) -> list[_Run]:
        return list(self.run_by_id.values())


def read_whole_log(
    columns: Sequence[ColumnQuery], counter: str, chooser: RowChooser, max_steps: int
) -> WholeLog:
    """Read the columns of one line. `counter` names the column that numbers the steps.

    Refuses a log with more than `max_steps` steps. Remarks are added to the chooser's notes.
    """
    logs = [_read_runs(column, counter, chooser, max_steps) for column in columns]
    _refuse_unpaired_runs(logs)
    steps_by_column = [_steps_of_all_runs(log, counter, chooser.notes) for log in logs]
    steps = sorted(set.intersection(*steps_by_column))
    if not steps:
        raise ClaimError(
            f"There is no {counter!r} at which every run of {columns[0].frame.text} has logged "
            f"{' and '.join(repr(column.name) for column in columns)}. Log all runs at the same "
            "steps, or round the steps to common ones."
        )
    run_ids = list(logs[0].run_by_id)
    values = [_values_at(log, run_ids, steps, chooser.notes) for log in logs]
    ends = [run.end for log in logs for run in log.runs]
    return WholeLog(
        steps=steps,
        values=dict(zip(columns, values, strict=True)),
        shortest_run_end=min(ends),
        longest_run_end=max(ends),
        sources=[log.reading.source for log in logs],
    )


def _read_runs(
    column: ColumnQuery, counter: str, chooser: RowChooser, max_steps: int
) -> _ColumnRuns:
    """Split a column's rows into runs, and refuse unless those are separate and finished."""
    _refuse_query_of_no_plain_log(column)
    chosen = chooser.choose(column)
    frame = chosen.frame
    by = frame.respell_all(column.frame.by)
    log = read_log(frame, chosen.rows, frame.respell(column.name), by, [frame.respell(counter)])
    _refuse_too_many_steps(column, log, max_steps)
    runs = [_read_run(log, rows) for rows in log.runs]
    last_rows = np.array([run.last_row for run in runs])
    reading = _reading_of_last_rows(column, chosen, log, last_rows)
    failures.refuse_failed_rows(reading)
    empty_cells.refuse_blank_keys(reading)
    not_runs.refuse_rows_that_are_no_runs(reading)
    return _ColumnRuns(reading, dict(zip(_identify_runs(reading), runs, strict=True)))


def _refuse_query_of_no_plain_log(column: ColumnQuery) -> None:
    """Refuse rows that the user has reduced to one a run, or has averaged or grouped."""
    query = column.frame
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
            f"A line may have at most {max_steps:,} points, and {column.frame.text} has "
            f"{step_count:,} values of {counter!r}. Choose fewer, as in "
            f".where(lambda row: row[{counter!r}] % 100 == 0)."
        )


def _read_run(log: Log, rows: Array) -> _Run:
    """Find the row of each step of the run with these rows."""
    (counter,) = log.counters
    steps = log.frame[counter].numbers
    _refuse_run_without_values(log, rows)
    logged_rows = without_replaced_steps(log, log.with_value(in_training_order(log, rows)))
    _refuse_two_values_at_a_step(log, logged_rows)
    last = last_row(log, rows)
    _refuse_steps_that_are_not_finite(log, np.append(logged_rows, last))
    any_row_by_step = dict(zip(steps[rows].tolist(), rows.tolist(), strict=True))
    logged_row_by_step = dict(zip(steps[logged_rows].tolist(), logged_rows.tolist(), strict=True))
    return _Run(
        row_by_step=any_row_by_step | logged_row_by_step,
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
    """Make the reading that `.last()` would give, which is what the refusals of runs look at."""
    no_rows = np.array([], dtype=int)
    query = replace(column.frame, step_choice=LastStep(tuple(log.counters)))
    source = describe_rows(column, chosen, last_rows, no_rows)
    source = structs.replace(source, runs_by=log.run_columns)
    return ColumnReading(
        column=replace(column, frame=query),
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
    selection = (frame, reading.chosen_rows.tobytes())
    return [(selection, position) for position in range(run_count)]


def _refuse_unpaired_runs(logs: list[_ColumnRuns]) -> None:
    """Refuse columns that are to be combined, as in `a - b`, and that have different runs."""
    first, *others = logs
    for other in others:
        if other.run_by_id.keys() != first.run_by_id.keys():
            raise ClaimError(
                f"The runs of {first.reading.query.text} and {other.reading.query.text} do not "
                "pair up one to one, so they can't be combined step by step. Give each a line, or "
                'give both the same runs and pair them, as with by="seed".'
            )


def _steps_of_all_runs(log: _ColumnRuns, counter: str, notes: list[str]) -> set[float]:
    """Give the steps at which the column was logged, up to the end of its shortest run.

    If a run has no row for one of them, that is refused. After `.dropna()`, a step at which a run
    has no value is left out instead, and a note says so.
    """
    shortest_end = min(run.end for run in log.runs)
    steps = {shortest_end}  # a run can end on an empty cell, where a value was due
    for run in log.runs:
        steps.update(step for step in run.logged_steps if step <= shortest_end)
    column = log.reading.column
    if not (column.drops_empty or column.frame.drops_empty):
        _refuse_lacking_steps(log, steps, counter)
        return steps
    complete_steps = steps.intersection(*(run.logged_steps for run in log.runs))
    if complete_steps != steps:
        notes.append(
            f"Left out {len(steps - complete_steps):,} of {len(steps):,} values of {counter!r}, at "
            f"which some run has no {column.name!r}."
        )
    return complete_steps


def _refuse_lacking_steps(log: _ColumnRuns, steps: set[float], counter: str) -> None:
    """Refuse if some run has no row for one of these steps."""
    for run in log.runs:
        lacking_steps = steps - run.row_by_step.keys()
        if lacking_steps:
            raise ClaimError(
                f"The run that ends in {log.reading.frame.place(run.last_row)} has no row at "
                f"{counter} {min(lacking_steps):.15g}, and a mean of the other runs would mislead. "
                "Log all runs at the same steps, or add .dropna() to draw only the steps that all "
                "runs have."
            )


def _values_at(
    log: _ColumnRuns, run_ids: list[Hashable], steps: list[float], notes: list[str]
) -> Array:
    """Give the column's values, with a row for each of these runs and a column for each step.

    An empty cell gives NaN, since that is how pandas saves a NaN. A note says so, unless the user
    replaces NaN with `.fillna`.
    """
    reading = log.reading
    runs = [log.run_by_id[run_id] for run_id in run_ids]
    rows = np.array([run.row_by_step[step] for run in runs for step in steps])
    empty_rows = rows[~reading.cells.is_logged[rows]]
    is_filled = reading.column.empty_value is not None
    if len(empty_rows) and not is_filled:
        notes.append(
            f"The column {reading.value_column!r} is empty in {reading.frame.places(empty_rows)}. "
            "That counts as NaN, as from a run that diverged. If it only means that nothing was "
            "logged, add .dropna()."
        )
    values = values_by_key(reading, rows, keys=np.arange(len(rows)))
    return values.reshape(len(runs), len(steps))
