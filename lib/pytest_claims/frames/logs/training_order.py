"""Puts the rows of one run of a log in the order in which they happened.

That is the file's order if the counter always rises. A counter that goes back has one of four
causes:

- Several logs are mixed, and some column tells them apart. This is refused.
- The rows were sorted backwards or shuffled. They are put in order.
- The run was resumed from a checkpoint. Its new steps replace the old ones.
- Another training was appended. This is refused.

Throughout, `run` is all the rows of one run, and `logged` is those that have a value in the column
that the log follows.
"""

from collections.abc import Iterable

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array
from pytest_claims.frames.keys import codes_of, split_by_code
from pytest_claims.frames.logs.log import Log


def in_training_order(log: Log, run: Array) -> Array:
    """Give a run's rows in the order in which they happened, and refuse if that is unclear.

    The run must have a value. If its rows have to be sorted, those without a step are left out,
    since nothing places them.
    """
    if _is_out_of_order(log, run):
        run = log.by_step(log.with_step(run))
    _refuse_appended_training(log, log.with_value(run))
    _refuse_restart_after_last_value(log, run)
    return run


def without_replaced_steps(log: Log, rows: Array) -> Array:
    """Leave out the rows of a run that were abandoned when it was resumed from a checkpoint.

    Of rows with the steps 1, 2, 3, 2, 3, 4, the second and the third are left out.
    """
    if not log.jumps_back(rows):
        return rows
    rank = log.step_rank
    kept: list[int] = []
    for row in rows.tolist():
        is_resumed_here = bool(kept) and rank[row] < rank[kept[-1]]
        while is_resumed_here and kept and rank[kept[-1]] >= rank[row]:
            kept.pop()
        kept.append(row)
    return np.array(kept)


def _is_out_of_order(log: Log, run: Array) -> bool:
    """Tell whether a run's rows were reversed or shuffled. Refuse if they are of several logs."""
    logged = log.with_value(run)
    if len(logged) == 1:  # one value shows no order, but the steps of the other rows may
        return log.counts_down(log.with_step(run))
    if log.counts_up(logged):
        return False
    refuse_mixed_logs(log, logged, log.frame.columns)
    return log.counts_down(logged) or _is_shuffled(log, logged)


def refuse_mixed_logs(log: Log, logged: Array, columns: Iterable[str]) -> None:
    """Refuse if one of these columns, such as `task`, cuts a run into parts that each count up."""
    for name in columns:
        if name == log.column or name in log.counters:
            continue
        parts = split_by_code(logged, codes_of([log.frame.columns[name]], logged))
        # Parts of fewer than two rows, on average, would count up whatever the column is.
        is_a_split = 2 <= len(parts) <= len(logged) // 2
        if is_a_split and all(log.counts_up(part) for part in parts):
            first_rows = np.sort([part[0] for part in parts])
            raise ClaimError(
                f"The column {name!r} splits what would be one run: "
                f"{log.frame.places(first_rows[:2])} belong to different logs. Choose one with "
                f".where({name}=...), or name {name!r} in by= if it tells runs apart."
            )


def _is_shuffled(log: Log, logged: Array) -> bool:
    """Tell whether the rows, once sorted, have evenly spaced steps of which none comes twice.

    A run that was resumed or begun anew would repeat steps, or space them unevenly.
    """
    in_order = log.by_step(logged)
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


def _refuse_appended_training(log: Log, logged: Array) -> None:
    """Refuse a counter that goes back, unless the run looks as if it was resumed.

    A resumed run never goes back as far as its start, and ends as far on as it has ever been.
    """
    rank = log.step_rank
    ends_early = rank[logged[-1]] < rank[logged].max()
    for before, after in log.jumps_back(logged):
        is_back_at_start = rank[after] <= rank[logged[0]]
        if is_back_at_start or ends_early:
            raise _restart_error(log, before, after)


def _refuse_restart_after_last_value(log: Log, run: Array) -> None:
    """Refuse if the counter goes back in the rows that follow the run's last value."""
    last_position = np.flatnonzero(log.has_value[run])[-1]
    last_logged = run[last_position]
    for row in log.with_step(run[last_position + 1 :]):
        if log.step_rank[row] < log.step_rank[last_logged]:
            raise _restart_error(log, before=last_logged, after=row)


def _restart_error(log: Log, before: int, after: int) -> ClaimError:
    """Make the error for a counter that goes back between these two rows."""
    return ClaimError(
        f"The column {log.counters[0]!r} starts again at {log.frame.place(after)}, after "
        f"{log.frame.place(before)}, so it is not clear where this run ends. If another training "
        "was appended, split the file or choose one with .where; if a column tells runs apart, "
        "name it in by=."
    )
