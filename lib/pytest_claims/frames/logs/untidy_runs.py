"""Finds the end of a run whose counter does not simply rise, or whose last row has no value.

A counter that goes back has one of four causes:

- Several logs are mixed, and some column tells them apart. This is refused.
- The rows were sorted backwards or shuffled. They are put in order.
- The run was resumed from a checkpoint. Its new end counts.
- Another training was appended. This is refused.

An "entry" is an index into the arrays of an `OrderedLog`, and so stands for one row. Its "moment"
is its rank by the counters, and means something only if the entry `has_steps`: a number in every
counter. Its "value" is its cell in `log.column`, the column that the check reads. Here, `run` is
all the entries of one run, and `logged` is those of them that have a value.
"""

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array
from pytest_claims.frames.keys import codes_of, count_codes
from pytest_claims.frames.logs.ordered_log import OrderedLog


def end_of_untidy_run(log: OrderedLog, run: Array) -> int:
    """Give the entry on which this run ends, and refuse if that is unclear.

    It is the entry of the run's last value. But it is a blank entry if the run has no value at all,
    or if it ends in blanks where another value was due.
    """
    if not log.has_value[run].any():
        return int(run[-1])
    run = _in_order_of_training(log, run)
    last_logged = log.with_value(run)[-1]
    _refuse_restart_after_last_value(log, run, last_logged)
    return _last_value_or_blank(log, run, last_logged)


def _in_order_of_training(log: OrderedLog, run: Array) -> Array:
    """Give a run's entries in the order in which they happened, and refuse if that is unclear.

    If they have to be rearranged, those without steps are left out, since nothing places them.
    """
    logged = log.with_value(run)
    if len(logged) == 1:
        # One value shows no order, but the steps of the other rows may show a reversed file.
        numbered = run[log.has_steps[run]]
        return numbered[::-1] if _always_falls(log.moments[numbered]) else run
    if _always_rises(log.moments[logged]):
        return run
    return _in_order_despite_counter(log, run)


def _in_order_despite_counter(log: OrderedLog, run: Array) -> Array:
    """Give the entries of a run whose counter goes back or stands still, in their true order.

    Mixed logs are refused first. A reversed or shuffled run is sorted, without the entries that
    have no steps. Any other run keeps the file's order, and is refused if its end is unclear.
    """
    logged = log.with_value(run)
    _refuse_mixed_logs(log, logged)
    if _always_falls(log.moments[logged]) or _is_shuffled(log, logged):
        numbered = run[log.has_steps[run]]
        by_moment = np.argsort(log.moments[numbered], kind="stable")
        return np.asarray(numbered[by_moment])
    _refuse_appended_training(log, logged)
    _refuse_two_last_values(log, logged)
    return run  # it was resumed or logged a step twice, so the file's order is the true one


def _always_rises(moments: Array) -> bool:
    return bool((np.diff(moments) > 0).all())


def _always_falls(moments: Array) -> bool:
    return bool((np.diff(moments) < 0).all())


def _refuse_mixed_logs(log: OrderedLog, logged: Array) -> None:
    """Refuse if some column, such as `task`, splits the run into parts that each count upwards."""
    for name, cells in log.frame.columns.items():
        if name == log.column or name in log.counters:
            continue
        parts = codes_of([cells], log.rows[logged])  # entries with equal cells make one part
        # Parts of fewer than two rows, on average, would count upwards whatever the column is.
        is_a_split = 2 <= count_codes(parts) <= len(logged) // 2
        if is_a_split and _rises_within_each_part(log.moments[logged], parts):
            in_other_parts = logged[parts != parts[0]]
            examples = np.array([logged[0], in_other_parts[0]])
            raise ClaimError(
                f"The column {name!r} splits what would be one run: {log.places(examples)} belong "
                f"to different logs. Choose one with .where({name}=...), or name {name!r} in by= "
                "if it tells runs apart."
            )


def _rises_within_each_part(moments: Array, parts: Array) -> bool:
    """Tell whether the moments always rise from one entry to the next entry of the same part."""
    part_by_part = np.argsort(parts, kind="stable")
    rises = np.diff(moments[part_by_part]) > 0
    is_same_part = np.diff(parts[part_by_part]) == 0
    return bool(rises[is_same_part].all())


def _is_shuffled(log: OrderedLog, logged: Array) -> bool:
    """Tell whether the entries, once sorted, are evenly spaced steps of which none comes twice.

    A run that was resumed or begun anew would repeat steps, or space them unevenly.
    """
    moments = log.moments[logged]
    if len(np.unique(moments)) < len(moments):
        return False
    in_order = logged[np.argsort(moments)]
    # One counter is enough: `step` may rise evenly while `epoch` stands still.
    return any(_are_evenly_spaced(steps[in_order]) for steps in log.steps)


def _are_evenly_spaced(steps: Array) -> bool:
    """Tell whether steps rise by equal gaps, as 100, 200, 300, 350 do.

    The last gap may be smaller, since training may end between two regular steps.
    """
    gaps = np.diff(steps)
    usual_gap = gaps[0]
    return bool(usual_gap > 0 and (gaps[:-1] == usual_gap).all() and gaps[-1] <= usual_gap)


def _refuse_appended_training(log: OrderedLog, logged: Array) -> None:
    """Refuse a counter that goes back, unless the run looks as if it was resumed.

    A resumed run never goes back as far as its start, and ends as far on as it has ever been.
    """
    moments = log.moments[logged]
    ends_early = moments[-1] < moments.max()
    # The error names the first fall if the run ends early, or else the first fall to the start.
    for before_fall in np.flatnonzero(np.diff(moments) < 0):
        is_back_at_start = moments[before_fall + 1] <= moments[0]
        if is_back_at_start or ends_early:
            raise _restart_error(log, before=logged[before_fall], after=logged[before_fall + 1])


def _refuse_two_last_values(log: OrderedLog, logged: Array) -> None:
    """Refuse if the run has logged different values at its last moment.

    Only the entries since the counter last went back are compared. Earlier ones were replaced when
    the run was resumed.
    """
    before_falls = np.flatnonzero(np.diff(log.moments[logged]) < 0)
    since_resumed = logged[before_falls[-1] + 1 :] if len(before_falls) else logged
    last_moment = log.moments[logged[-1]]
    at_last_moment = since_resumed[log.moments[since_resumed] == last_moment]
    values = log.frame[log.column].distinct(log.rows[at_last_moment])
    if len(values) > 1:
        raise ClaimError(
            f"Two rows end one run: {log.places(at_last_moment)}. Choose one with .where, name a "
            "finer counter in .last(...), or name the column that tells the runs apart in by=."
        )


def _refuse_restart_after_last_value(log: OrderedLog, run: Array, last_logged: int) -> None:
    """Refuse if the counter goes back in the rows that follow the run's last value."""
    position = np.flatnonzero(run == last_logged)[0]
    following = run[position + 1 :]
    goes_back = log.has_steps[following] & (log.moments[following] < log.moments[last_logged])
    if goes_back.any():
        raise _restart_error(log, before=last_logged, after=following[goes_back][0])


def _restart_error(log: OrderedLog, before: int, after: int) -> ClaimError:
    """Make the error for a counter that goes back between these two entries."""
    return ClaimError(
        f"The column {log.counters[0]!r} starts again at {log.place(after)}, after "
        f"{log.place(before)}, so it is not clear where this run ends. If another training was "
        "appended, split the file or choose one with .where; if a column tells runs apart, name "
        "it in by=."
    )


def _last_value_or_blank(log: OrderedLog, run: Array, last_logged: int) -> int:
    """Give the entry of the run's last value, or its final blank if another value was due.

    pandas saves NaN as a blank, so a blank where a value was due may mean that the run diverged.
    """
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


def _is_another_kind_of_row(log: OrderedLog, run: Array, last_logged: int) -> Array:
    """Mark the entries that log something else than `log.column`.

    An example is a row of training losses among rows of validation scores. Such an entry has no
    value, and fills some column that is blank in the entry `last_logged`.
    """
    rows = log.rows[run]
    fills_another_column = np.zeros(len(run), bool)
    for cells in log.frame.columns.values():
        if cells.is_blank[log.rows[last_logged]]:
            fills_another_column |= ~cells.is_blank[rows]
    return np.asarray(fills_another_column & ~log.has_value[run])
