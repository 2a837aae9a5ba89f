"""Takes one row from each run of a log: that of its last step, or that of its best."""

from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames import column_names
from pytest_claims.frames.cells import Array
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.logs.arranging import guess_counters, read_log
from pytest_claims.frames.logs.best_step import row_at_best_step
from pytest_claims.frames.logs.last_step import last_row
from pytest_claims.frames.logs.log import Log
from pytest_claims.frames.logs.trainer_state import rows_of_kept_model
from pytest_claims.frames.query import BestStep, FrameQuery, LastStep
from pytest_claims.frames.refusals.bad_numbers import refuse_bad_numbers


class RowOfEachRun(NamedTuple):
    """One row for each run of a log.

    Attributes
    ----------
    rows
        The row of each run's last or best step. The column that is read may be empty there.
    rows_without_a_score
        One row of each run that has no best step, since it has never logged a score.
    """

    log: Log
    rows: Array
    rows_without_a_score: Array


def take_row_of_each_run(
    query: FrameQuery, frame: LoadedFrame, rows: Array, column: str
) -> RowOfEachRun:
    """Split `rows` into runs, and take from each run the row in which to read `column`.

    That is the row of the run's last step if the query has `.last()`, and that of its best step if
    the query has `.highest()` or `.lowest()`.
    """
    wanted_step = query.step_choice
    assert wanted_step is not None
    names_given_by_user = [*query.by, *query.task]  # one seed on two tasks is two runs
    by = frame.respell_all(names_given_by_user)  # as the frame spells them
    if isinstance(wanted_step, LastStep):
        return _take_last_rows(wanted_step, frame, rows, column, by)
    return _take_best_rows(wanted_step, frame, rows, column, by)


def _take_last_rows(
    last_step: LastStep, frame: LoadedFrame, rows: Array, column: str, by: list[str]
) -> RowOfEachRun:
    """Take the row on which each run ends. `by` are the columns that tell runs apart."""
    # A log of Transformers' Trainer may end with scores of a model that was then thrown away.
    rows = rows_of_kept_model(frame, rows, column)
    if not last_step.counters:  # a plain `.last()`, and not `.last("epoch")`
        _refuse_unless_a_counter_can_be_guessed(frame, rows, column)
    log = read_log(frame, rows, column, by, frame.respell_all(last_step.counters))
    last_rows = [last_row(log, run) for run in log.runs]
    return RowOfEachRun(log, _sorted_rows(last_rows), rows_without_a_score=_sorted_rows([]))


def _refuse_unless_a_counter_can_be_guessed(frame: LoadedFrame, rows: Array, column: str) -> None:
    """Refuse if no counter can be guessed, so that nothing shows which row is a run's last."""
    if guess_counters(frame, rows, column):
        return
    candidates = (name for name in column_names.possible_counters(frame) if name != column)
    example = next(candidates, "step")
    raise ClaimError(
        f"The method .last() finds no column such as 'epoch' or 'step' that numbers every "
        f"{column!r} in {frame.title}. Name the one that orders the log, as in .last({example!r})."
    )


def _take_best_rows(
    best_step: BestStep, frame: LoadedFrame, rows: Array, column: str, by: list[str]
) -> RowOfEachRun:
    """Take the row of each run's best step. `by` are the columns that tell runs apart."""
    score_column = frame.respell(best_step.score_column)
    refuse_bad_numbers(frame, score_column, rows)
    log = read_log(frame, rows, score_column, by, frame.respell_all(best_step.counters))
    best_rows = []
    rows_without_a_score = []
    for run in log.runs:
        row = row_at_best_step(log, run, best_step, column)
        if row is None:
            rows_without_a_score.append(run[-1])
        else:
            best_rows.append(row)
    return RowOfEachRun(log, _sorted_rows(best_rows), _sorted_rows(rows_without_a_score))


def _sorted_rows(rows: list[int]) -> Array:
    return np.sort(np.array(rows, dtype=int))


def notes_on_best_steps(best_step: BestStep, taken: RowOfEachRun, column: str) -> list[str]:
    """Write what a reader should know before trusting `column` at each run's best step."""
    log = taken.log
    frame = log.frame
    notes = []
    most_scores = max(len(log.with_value(run)) for run in log.runs)
    reads_the_score_itself = column == log.column
    if reads_the_score_itself and most_scores > 1:
        notes.append(
            f"The {best_step.best} {column!r} of up to {most_scores:,} steps is partly luck, so it "
            "flatters each run. Longer and noisier runs gain more. Choose the step by a "
            "validation score, and read a test score."
        )
    nan_rows = log.rows[frame[log.column].is_saved_nan[log.rows]]
    if len(nan_rows):
        notes.append(
            f"The column {log.column!r} is NaN in {frame.places(nan_rows)}, as when a run "
            "diverges. Such a step is never the best."
        )
    if len(taken.rows_without_a_score):
        notes.append(
            f"A run with no number in {log.column!r} has no best step, and counts as empty: "
            f"{frame.places(taken.rows_without_a_score)}."
        )
    return notes
