"""Works out which columns order a log, and which tell its runs apart.

A log seldom says so. Columns that the user has not named are guessed from their names, and each
guess is then tested against the values. If the log leaves any doubt, it is refused: the wrong row
would be a wrong result that nobody notices. What the user has named is trusted.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames import column_names
from pytest_claims.frames.cells import Array
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.logs.log import Log


def read_log(
    frame: LoadedFrame, rows: Array, column: str, by: Sequence[str], named_counters: Sequence[str]
) -> Log:
    """Read these rows as a log of `column`, and refuse if its values cast doubt on a guess.

    `by` are the columns that the user says tell runs apart. Columns with names such as `seed` are
    guessed to do so too.

    `named_counters` are the columns that the user says order the log. If the user has named none,
    columns such as `epoch` are guessed to do so. A log may end up with no counter at all, and is
    then in the order of its file.
    """
    counters = list(named_counters) or guess_counters(frame, rows, column)
    # A counter changes within a run, so it can't also tell runs apart.
    run_columns = [name for name in column_names.run_columns(frame, by) if name not in counters]
    log = Log(frame, rows, column, counters, run_columns)

    _refuse_values_without_a_step(log)
    # Only guesses are tested, and not what the user has named.
    if not named_counters:
        _refuse_counters_that_disagree(log)
    for name in run_columns:
        if name not in by:
            _refuse_column_that_may_cut_a_run(log, name)
    return log


def guess_counters(frame: LoadedFrame, rows: Array, column: str) -> list[str]:
    """Guess which columns order a log of `column`, such as `epoch` and `step`.

    A column must have the name of a counter, and must not be missing in any row that has logged a
    value of `column`. A logged NaN counts as a value.
    """
    logged_rows = rows[frame[column].is_logged[rows]]
    return [
        name
        for name in column_names.sure_counters(frame)
        if not frame[name].is_missing[logged_rows].any()
    ]


def _refuse_values_without_a_step(log: Log) -> None:
    """Refuse if a row has a value, but no number in one of the counters."""
    logged_rows = log.logged_rows
    for counter in log.counters:
        lacks_step = np.isnan(log.frame[counter].numbers[logged_rows])
        if lacks_step.any():
            raise ClaimError(
                f"The column {counter!r}, which orders the log, is no number in "
                f"{log.frame.places(logged_rows[lacks_step])}. Fill it in, or leave such rows out "
                "with .where."
            )


def _refuse_counters_that_disagree(log: Log) -> None:
    """Refuse if the guessed counters would put the values of a run in different orders.

    For example, `step` may start again in each `epoch`. The order then depends on which counter is
    sorted by first, and the user must say so.
    """
    if len(log.counters) < 2:
        return
    for run in log.runs:
        # Sorted by all the counters together, the rows must also be sorted by each one alone.
        sorted_rows = log.by_step(log.with_value(run))
        pair = _neighbours_where_a_counter_falls(log, sorted_rows)
        if pair is not None:
            names = ", ".join(map(repr, log.counters))
            raise ClaimError(
                f"The columns {names} put {log.frame.places(pair)} in different orders. Say which "
                f"orders the log, as in .last({log.counters[0]!r}) or in .highest(..., "
                f"step={log.counters[0]!r}), or give several, the slowest first. If the log was "
                "resumed or appended to, split it."
            )


def _neighbours_where_a_counter_falls(log: Log, rows: Array) -> Array | None:
    """Find two neighbouring rows between which one of the counters falls, if there are any."""
    for counter in log.counters:
        steps = log.frame[counter].numbers[rows]
        falls = np.flatnonzero(steps[1:] < steps[:-1])
        if len(falls):
            return rows[falls[0] : falls[0] + 2]
    return None


class _RunSpan(NamedTuple):
    """The first and the last step at which a run has logged a value.

    The steps are ranks, as in `Log.step_rank`, and not the counters' own numbers. Spans sort by
    their first step. `first_row` is a row of the run, for messages.
    """

    first_step: int
    last_step: int
    first_row: int


def _refuse_column_that_may_cut_a_run(log: Log, name: str) -> None:
    """Refuse if the column `name`, which was guessed to tell runs apart, may only cut up one run.

    Real runs each count their steps from the start. If one id has the steps 1 to 10 and the next
    has 11 to 20, they may be one run that got a new id when it was resumed.
    """
    if not log.counters or _names_runs_of_one_value_each(log, name):
        return
    pairs = _successive_runs_that_differ_only_in(log, name)
    each_run_continues_the_last = all(
        later.first_step > earlier.last_step for earlier, later in pairs
    )
    if pairs and each_run_continues_the_last:
        examples = np.array([span.first_row for span in pairs[0]])
        raise ClaimError(
            f"The column {name!r} differs between {log.frame.places(examples)}, but "
            f"{log.counters[0]!r} goes on counting. If it tells runs apart, give by={name!r}. If "
            "these are parts of one run, give them one value there."
        )


def _names_runs_of_one_value_each(log: Log, name: str) -> bool:
    """Tell whether `name` is a column such as `seed`, and no run has more than one value.

    The rows are then final results, and each run may have stopped at any step. So seed 1 at step 10
    and seed 2 at step 20 are no sign of a single run that was cut in two.
    """
    if not column_names.surely_names_a_run(name):
        return False
    return all(len(log.with_value(run)) <= 1 for run in log.runs)


def _successive_runs_that_differ_only_in(log: Log, name: str) -> list[tuple[_RunSpan, _RunSpan]]:
    """List the pairs of runs that could be one run, cut in two by a change in the column `name`.

    Such runs are in one file, and agree in all the other run columns. If one model has the ids a, b
    and c, in the order of their first steps, the pairs for "id" are (a, b) and (b, c).
    """
    other_columns = [other for other in log.run_columns if other != name]
    pairs: list[tuple[_RunSpan, _RunSpan]] = []
    for alike_rows in column_names.split_into_runs(log.frame, log.logged_rows, other_columns):
        runs = column_names.split_into_runs(log.frame, alike_rows, [name])
        spans_by_first_step = sorted(_span_of(log, run) for run in runs)
        pairs += pairwise(spans_by_first_step)
    return pairs


def _span_of(log: Log, rows: Array) -> _RunSpan:
    ranks = log.step_rank[rows]
    return _RunSpan(first_step=ranks.min(), last_step=ranks.max(), first_row=rows[0])
