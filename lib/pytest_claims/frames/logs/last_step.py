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


def last_row(log: Log, run: Array) -> int:
    """Give the row on which the run with these rows ends, and refuse if that is unclear."""
    logged = log.with_value(run)
    if not len(logged):
        return int(run[-1])
    if log.counts_up(logged) and logged[-1] == run[-1]:  # as in most runs
        return int(run[-1])
    run = in_training_order(log, run)
    _refuse_two_last_values(log, log.with_value(run))
    return _last_value_or_blank(log, run)


def _refuse_two_last_values(log: Log, logged: Array) -> None:
    """Refuse if a run has logged different values at its last step, since it was last resumed."""
    at_last_step = log.at_step_of(logged[-1], without_replaced_steps(log, logged))
    if len(log.frame[log.column].distinct(at_last_step)) > 1:
        raise ClaimError(
            f"Two rows end one run: {log.frame.places(at_last_step)}. Choose one with .where, name "
            "a finer counter in .last(...), or name the column that tells the runs apart in by=."
        )


def _last_value_or_blank(log: Log, run: Array) -> int:
    """Give the row of the run's last value, or its final blank if another value was due."""
    last_logged = log.with_value(run)[-1]
    # Rows of another kind never log this column, so their blanks mean nothing.
    same_kind = run[~_is_another_kind_of_row(log, run, last_logged)]
    if _is_value_overdue(log.has_value[same_kind]):
        return int(same_kind[-1])
    return int(last_logged)


def _is_value_overdue(has_value: Array) -> bool:
    """Tell whether the blanks at the end last as long as the shortest interval between values.

    With values at the positions 0, 5 and 10, the next is due once 5 blanks follow the last.
    """
    value_positions = np.flatnonzero(has_value)
    shortest_interval = min(np.diff(value_positions), default=1)
    final_blanks = len(has_value) - 1 - value_positions[-1]
    return bool(final_blanks >= shortest_interval)


def _is_another_kind_of_row(log: Log, run: Array, last_logged: int) -> Array:
    """Mark the rows of a run that log something else than the column that the log follows.

    An example is a row of training losses among rows of validation scores. Such a row has no
    value, and fills some column that is blank in the row `last_logged`.
    """
    fills_another_column = np.zeros(len(run), bool)
    for cells in log.frame.columns.values():
        if cells.is_blank[last_logged]:
            fills_another_column |= ~cells.is_blank[run]
    return np.asarray(fills_another_column & ~log.has_value[run])
