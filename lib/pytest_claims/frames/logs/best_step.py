"""Finds the step at which a run of a log scored best, for `.highest()` and `.lowest()`.

The log follows the column that the user has given to that method. Its values are called scores
here. The check may read another column, such as the test accuracy at the best validation score.

A run that is resumed from a checkpoint logs some steps again. Its earlier rows for those steps are
*replaced*, and do not count.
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


def row_at_best_step(
    log: Log, run_rows: Array, best_step: BestStep, read_column: str
) -> int | None:
    """Give the row that holds `read_column` at a run's best step, or None if the run has no score.

    The scores are in `log.column`. If the run has not logged `read_column` at its best step, the
    row is one in which that is blank. A value from a nearby step would be that of another model.
    """
    has_any_score = log.has_value[run_rows].any()
    if not has_any_score:
        return None
    ordered_rows = in_training_order(log, run_rows)
    scored_rows = log.with_value(ordered_rows)
    score_row = _row_of_best_score(log, scored_rows, best_step)
    if score_row is None:  # every score is NaN
        return None
    return _row_with_value_at_same_step(log, ordered_rows, score_row, read_column)


def _row_with_value_at_same_step(
    log: Log, run_rows: Array, score_row: int, read_column: str
) -> int:
    """Give the run's row that has `read_column` at the step of `score_row`, or else `score_row`."""
    if log.frame[read_column].is_logged[score_row]:
        return score_row
    # Many loggers write a step's training, validation and test scores on separate rows.
    rows_with_value = _valid_rows_with_column(log, run_rows, read_column)
    rows_at_step = log.at_step_of(score_row, rows_with_value)
    if not len(rows_at_step):
        return score_row  # `read_column` is blank here, so the run counts as empty
    _refuse_two_values_at_one_step(log, rows_at_step, read_column)
    return int(rows_at_step[0])


def _row_of_best_score(log: Log, scored_rows: Array, best_step: BestStep) -> int | None:
    """Give the row of a run's best score, and refuse if its rows may be those of several runs.

    Of equal scores the earliest wins, as it does in early stopping. NaN never wins, so a run
    that has logged nothing else gives None.
    """
    score_column = log.column
    if not log.counters:
        # `in_training_order` notices mixed logs by a counter that fails to rise. Without a counter,
        # only a column of labels, such as `model`, can show them.
        text_columns = [name for name, cells in log.frame.columns.items() if cells.has_text]
        refuse_mixed_logs(log, scored_rows, text_columns)
    rows = without_replaced_steps(log, scored_rows)
    scores = log.frame[score_column].numbers[rows]
    if np.isnan(scores).all():
        return None
    best_score = np.nanmax(scores) if best_step.best == "highest" else np.nanmin(scores)
    best_row = int(rows[scores == best_score][0])
    _refuse_two_values_at_one_step(log, log.at_step_of(best_row, rows), score_column)
    return best_row


def _valid_rows_with_column(log: Log, run_rows: Array, column: str) -> Array:
    """Pick a run's rows that have a step and a value in `column`, without any replaced rows.

    Only the scores show whether the run was resumed. If the steps go back in `column` alone, no row
    counts as replaced. Two values at the best step are then refused, and neither wins unnoticed.
    """
    rows = log.with_step(run_rows)
    rows = rows[log.frame[column].is_logged[rows]]
    scored_rows = log.with_value(run_rows)
    was_resumed = bool(log.backward_jumps(scored_rows))
    return without_replaced_steps(log, rows) if was_resumed else rows


def _refuse_two_values_at_one_step(log: Log, rows: Array, column: str) -> None:
    """Refuse if these rows, which are all of a run's best step, differ in `column`."""
    if len(log.frame[column].distinct(rows)) > 1:
        raise ClaimError(
            f"One run has several values of {column!r} at its best step: "
            f"{log.frame.places(rows)}. Choose one with .where, name a finer counter with step=, "
            "or name the column that tells the runs apart in by=."
        )
