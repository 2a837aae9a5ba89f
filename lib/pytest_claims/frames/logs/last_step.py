"""Finds the row on which a run of a log ends, for `.last()`.

That is the row of its last value, which need not be its last row: training rows may follow the last
validation. But pandas saves NaN as a blank, so a blank where a value was due may mean that the run
diverged. The run then ends on that blank.
"""

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array
from pytest_claims.frames.logs.log import Log
from pytest_claims.frames.logs.training_order import in_training_order, without_replaced_steps


def last_row(log: Log, run_rows: Array) -> int:
    """Give the row on which the run with these rows ends, and refuse if that is unclear.

    A row's value is its cell in `log.column`.
    """
    rows_with_value = log.with_value(run_rows)
    final_row = int(run_rows[-1])
    if not len(rows_with_value):
        return final_row  # it is blank, so the run counts as empty
    steps_always_rise = log.counts_up(rows_with_value)
    if steps_always_rise and rows_with_value[-1] == final_row:
        return final_row  # as in most runs, there is nothing to sort and no blank to judge
    ordered_rows = in_training_order(log, run_rows)
    _refuse_two_last_values(log, log.with_value(ordered_rows))
    return _last_value_or_blank(log, ordered_rows)


def _refuse_two_last_values(log: Log, rows_with_value: Array) -> None:
    """Refuse if a run has logged two different values at its last step.

    A run that was resumed from a checkpoint logs some steps again. Only the new rows then count.
    """
    valid_rows = without_replaced_steps(log, rows_with_value)
    at_last_step = log.at_step_of(rows_with_value[-1], valid_rows)
    if len(log.frame[log.column].distinct(at_last_step)) > 1:
        raise ClaimError(
            f"Two rows end one run: {log.frame.places(at_last_step)}. Choose one with .where, name "
            "a finer counter in .last(...), or name the column that tells the runs apart in by=."
        )


def _last_value_or_blank(log: Log, run_rows: Array) -> int:
    """Give the row of the run's last value, or its final blank if another value was due."""
    last_value_row = log.with_value(run_rows)[-1]
    # A row of training losses never has a validation score, so its blank is no sign of trouble.
    is_for_other_columns = _mask_of_rows_for_other_columns(log, run_rows, last_value_row)
    relevant_rows = run_rows[~is_for_other_columns]
    if _is_value_overdue(log.has_value[relevant_rows]):
        return int(relevant_rows[-1])
    return int(last_value_row)


def _is_value_overdue(has_value: Array) -> bool:
    """Tell whether the blanks at the end last as long as the shortest interval between values.

    With values at the positions 0, 5 and 10, the next is due once 5 blanks follow the last.
    """
    value_positions = np.flatnonzero(has_value)
    shortest_interval = min(np.diff(value_positions), default=1)
    final_blanks = len(has_value) - 1 - value_positions[-1]
    return bool(final_blanks >= shortest_interval)


def _mask_of_rows_for_other_columns(log: Log, run_rows: Array, last_value_row: int) -> Array:
    """Mark the rows of a run that were written to log other columns than `log.column`.

    Such a row is blank in `log.column`, and fills some column that `last_value_row` leaves blank.
    Think of a row of training losses among rows of validation scores.
    """
    fills_another_column = np.zeros(len(run_rows), bool)
    for cells in log.frame.columns.values():
        if cells.is_blank[last_value_row]:
            fills_another_column |= ~cells.is_blank[run_rows]
    return np.asarray(fills_another_column & ~log.has_value[run_rows])
