"""Finds the step at which a run of a log scored best, for `.highest()` and `.lowest()`.

The log follows the column that the user has given to that method. Its values are called scores
here. The check may read another column, such as the test accuracy at the best validation score.
"""

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array
from pytest_claims.frames.logs.log import Log
from pytest_claims.frames.logs.training_order import (
    in_training_order,
    refuse_mixed_logs,
    without_replaced_steps,
)
from pytest_claims.frames.query import BestStep


def row_at_best_step(log: Log, run: Array, choice: BestStep, column: str) -> int | None:
    """Give the row that holds a run's `column` at its best step, or None if the run has no score.

    If the run has not logged that column at that step, the row is one in which it is blank. A
    value from a nearby step would be that of another model.
    """
    if not log.has_value[run].any():
        return None
    run = in_training_order(log, run)
    best_row = _row_of_best_score(log, log.with_value(run), choice)
    if best_row is None:
        return None
    if log.frame[column].is_logged[best_row]:
        return best_row
    # Many loggers write a step's training, validation and test scores on separate rows.
    rows = _rows_that_log(log, run, column)
    at_best_step = log.at_step_of(best_row, rows)
    if not len(at_best_step):
        return best_row
    _refuse_two_values_at_one_step(log, at_best_step, column)
    return int(at_best_step[0])


def _row_of_best_score(log: Log, logged: Array, choice: BestStep) -> int | None:
    """Give the row of a run's best score, and refuse if its rows may be those of several runs.

    Of equal scores the earliest wins, as it does in early stopping. NaN never wins, so a run
    that has logged nothing else gives None.
    """
    if not log.counters:
        # Without steps, only a column of labels, such as `model`, can show that logs are mixed.
        text_columns = [name for name, cells in log.frame.columns.items() if cells.has_text]
        refuse_mixed_logs(log, logged, text_columns)
    rows = without_replaced_steps(log, logged)
    scores = log.frame[log.column].numbers[rows]
    if np.isnan(scores).all():
        return None
    best_score = np.nanmax(scores) if choice.best == "highest" else np.nanmin(scores)
    best_row = int(rows[scores == best_score][0])
    _refuse_two_values_at_one_step(log, log.at_step_of(best_row, rows), log.column)
    return best_row


def _rows_that_log(log: Log, run: Array, column: str) -> Array:
    """Pick a run's rows that have a step and a value in `column`, and have not been replaced."""
    rows = log.with_step(run)
    rows = rows[log.frame[column].is_logged[rows]]
    was_resumed = bool(log.jumps_back(log.with_value(run)))
    return without_replaced_steps(log, rows) if was_resumed else rows


def _refuse_two_values_at_one_step(log: Log, rows: Array, column: str) -> None:
    """Refuse if these rows, which are all of a run's best step, differ in `column`."""
    if len(log.frame[column].distinct(rows)) > 1:
        raise ClaimError(
            f"One run has several values of {column!r} at its best step: "
            f"{log.frame.places(rows)}. Choose one with .where, name a finer counter with step=, "
            "or name the column that tells the runs apart in by=."
        )
