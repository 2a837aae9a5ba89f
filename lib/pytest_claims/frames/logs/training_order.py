"""Puts the rows of one run of a log in the order in which they happened.

That is the file's order if the counter always rises. A counter that goes back has one of four
causes:

- Several logs are mixed, and some column tells them apart. This is refused.
- The rows were sorted backwards or shuffled. They are put in order.
- The run was resumed from a checkpoint. Its new steps replace the old ones.
- Another training was appended. This is refused.

A row's *value* is its cell in `log.column`. Rows *count up* if each is of a later step than the one
before it.
"""

from collections.abc import Iterable

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array
from pytest_claims.frames.keys import codes_of, split_by_code
from pytest_claims.frames.logs.log import Log


def in_training_order(log: Log, run_rows: Array) -> Array:
    """Give a run's rows in the order in which they happened, and refuse if that is unclear.

    The run must have a value. If its rows have to be sorted, those without a step are left out,
    since nothing places them.
    """
    if _needs_sorting(log, run_rows):
        run_rows = log.by_step(log.with_step(run_rows))
    _refuse_appended_training(log, log.with_value(run_rows))
    _refuse_restart_after_last_value(log, run_rows)
    return run_rows


def without_replaced_steps(log: Log, rows: Array) -> Array:
    """Leave out the rows of a run that were abandoned when it was resumed from a checkpoint.

    Of rows with the steps 1, 2, 3, 2, 3, 4, the second and the third are left out.
    """
    if not log.backward_jumps(rows):
        return rows
    rank = log.step_rank
    kept: list[int] = []  # the rows so far that have not been replaced
    for row in rows.tolist():
        is_resumed_here = bool(kept) and rank[row] < rank[kept[-1]]
        if is_resumed_here:
            # The run does this step and all later ones again, so their earlier rows are dropped.
            while kept and rank[kept[-1]] >= rank[row]:
                kept.pop()
        kept.append(row)
    return np.array(kept)


def _needs_sorting(log: Log, run_rows: Array) -> bool:
    """Tell whether a run's rows were reversed or shuffled, or refuse if they mix several logs.

    Steps that fail to rise may have either cause, so mixed logs are ruled out first. The rows of a
    resumed run need no sorting, although their steps go back.
    """
    rows_with_value = log.with_value(run_rows)
    if len(rows_with_value) == 1:  # one value shows no order, but the steps of the other rows may
        return log.counts_down(log.with_step(run_rows))
    if log.counts_up(rows_with_value):
        return False
    refuse_mixed_logs(log, rows_with_value, log.frame.columns)
    return log.counts_down(rows_with_value) or _is_shuffled(log, rows_with_value)


def refuse_mixed_logs(log: Log, rows_with_value: Array, columns: Iterable[str]) -> None:
    """Refuse if one of these columns shows that the rows of a supposed run are several logs.

    A column shows that if the rows with each of its labels count up by themselves. The steps 1, 2,
    1, 2 with the tasks a, a, b, b are two logs, one for each task.
    """
    for name in columns:
        if name == log.column or name in log.counters:
            continue
        label_codes = codes_of([log.frame.columns[name]], rows_with_value)
        rows_by_label = split_by_code(rows_with_value, label_codes)
        # A single row always counts up. So the labels need two rows each, on average.
        is_a_split = 2 <= len(rows_by_label) <= len(rows_with_value) // 2
        if is_a_split and all(log.counts_up(rows) for rows in rows_by_label):
            first_rows = np.sort([rows[0] for rows in rows_by_label])
            raise ClaimError(
                f"The column {name!r} splits what would be one run: "
                f"{log.frame.places(first_rows[:2])} belong to different logs. Choose one with "
                f".where({name}=...), or name {name!r} in by= if it tells runs apart."
            )


def _is_shuffled(log: Log, rows_with_value: Array) -> bool:
    """Tell whether the rows, once sorted, have evenly spaced steps of which none comes twice.

    A run that was resumed or begun anew would repeat steps, or space them unevenly.
    """
    in_order = log.by_step(rows_with_value)
    repeats_a_step = not log.counts_up(in_order)
    if repeats_a_step:
        return False
    # One counter is enough: `step` may rise evenly while `epoch` stands still.
    return any(_are_evenly_spaced(log.frame[name].numbers[in_order]) for name in log.counters)


def _are_evenly_spaced(steps: Array) -> bool:
    """Tell whether steps rise by equal gaps, as 100, 200, 300, 350 do.

    The last gap may be smaller, since training may end between two regular steps.
    """
    gaps = np.diff(steps)
    usual_gap = gaps[0]
    return bool(usual_gap > 0 and (gaps[:-1] == usual_gap).all() and gaps[-1] <= usual_gap)


def _refuse_appended_training(log: Log, rows_with_value: Array) -> None:
    """Refuse a counter that goes back, unless the run looks as if it was resumed.

    A resumed run never goes back as far as its start, and ends as far on as it has ever been.

    So the steps 1, 2, 3, 2, 3, 4 pass, while 1, 2, 3, 1, 2, 3, 4 and 1, 2, 3, 4, 2, 3 are refused.
    """
    rank = log.step_rank
    ends_before_furthest_step = rank[rows_with_value[-1]] < rank[rows_with_value].max()
    for before, after in log.backward_jumps(rows_with_value):
        is_back_at_start = rank[after] <= rank[rows_with_value[0]]
        if is_back_at_start or ends_before_furthest_step:
            raise _restart_error(log, before, after)


def _refuse_restart_after_last_value(log: Log, run_rows: Array) -> None:
    """Refuse if the counter goes back in the rows that follow the run's last value.

    Another training may have been appended that has not logged a value yet. The rows with a value
    would not show that.
    """
    last_position = np.flatnonzero(log.has_value[run_rows])[-1]
    last_value_row = run_rows[last_position]
    for row in log.with_step(run_rows[last_position + 1 :]):
        if log.step_rank[row] < log.step_rank[last_value_row]:
            raise _restart_error(log, before=last_value_row, after=row)


def _restart_error(log: Log, before: int, after: int) -> ClaimError:
    """Make the error for a counter that goes back between these two rows."""
    return ClaimError(
        f"The column {log.counters[0]!r} starts again at {log.frame.place(after)}, after "
        f"{log.frame.place(before)}, so it is not clear where this run ends. If another training "
        "was appended, split the file or choose one with .where; if a column tells runs apart, "
        "name it in by=."
    )
