"""Finds the row on which each run of a log ends, for `.last()`.

A log seldom says which columns order it or tell its runs apart. So those that the user has not
named are guessed from their names, and each guess is then tested against the values. If the log
leaves any doubt, it is refused: the wrong end would be a wrong result that nobody notices.

Most runs count upwards and end on a value, and these are all handled at once, with arrays. The
others go to `untidy_runs`, one by one.

An `OrderedLog` holds the rows run after run, and calls each an "entry". Its arrays give each
entry's row in the frame (`rows`), the number of its run (`runs`), whether it has logged the column
that is read (`has_value`), its number in each counter (`steps[counter, entry]`), and its "moment"
(`moments`), which is its rank by all the counters together.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames import column_names
from pytest_claims.frames.cells import Array
from pytest_claims.frames.keys import count_codes
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.logs.ordered_log import OrderedLog, is_logged
from pytest_claims.frames.logs.untidy_runs import end_of_untidy_run


class LastRows(NamedTuple):
    """The last row of each run, and the columns by which they were found."""

    rows: Array
    counters: list[str]  # the columns that ordered the log
    run_columns: list[str]  # the columns that told the runs of a file apart


def find_last_rows(
    frame: LoadedFrame, rows: Array, column: str, by: Sequence[str], named_counters: Sequence[str]
) -> LastRows:
    """Find, among these rows, the one that holds each run's last value of `column`.

    `by` are the columns that the user says tell runs apart. Columns with names such as `seed` are
    guessed to do so too. `named_counters` are the columns that the user says order the log, the
    slowest first, as in ("epoch", "step"). If there are none, they are guessed. Refuses if the
    log's values cast doubt on a guess, or on where a run ends.
    """
    counters = list(named_counters) or _guess_counters(frame, rows, column)
    run_columns = [name for name in column_names.run_columns(frame, by) if name not in counters]
    runs = column_names.number_runs(frame, rows, run_columns)
    log = OrderedLog(frame, column, counters, rows, runs)

    if not named_counters:
        _refuse_counters_that_disagree(log)
    for name in run_columns:
        if name not in by:
            _refuse_doubtful_run_column(log, name, run_columns)

    last_rows = np.sort(log.rows[_last_entries(log)])
    # Each file is a run anyway, so a column that is constant within each file tells nothing more.
    varying_columns = [name for name in run_columns if _varies_within_a_file(frame, rows, name)]
    return LastRows(last_rows, counters, varying_columns)


def _guess_counters(frame: LoadedFrame, rows: Array, column: str) -> list[str]:
    """List the columns such as `epoch` that have a number wherever `column` has a value.

    Refuses if there is none.
    """
    logged_rows = rows[is_logged(frame[column])[rows]]
    counters = [
        name
        for name in column_names.sure_counters(frame)
        if not frame[name].is_missing[logged_rows].any()
    ]
    if counters:
        return counters
    candidates = (name for name in column_names.possible_counters(frame) if name != column)
    example = next(candidates, "step")
    raise ClaimError(
        f"The method .last() finds no column such as 'epoch' or 'step' that numbers every "
        f"{column!r} in {frame.title}. Name the one that orders the log, as in .last({example!r})."
    )


def _varies_within_a_file(frame: LoadedFrame, rows: Array, column: str) -> bool:
    """Tell whether a column has more than one value in any file, in these rows."""
    runs = column_names.number_runs(frame, rows, [column])  # one for each pair of file and value
    return count_codes(runs) > frame.count_files(rows)


def _refuse_counters_that_disagree(log: OrderedLog) -> None:
    """Refuse if the guessed counters would put the entries of a run in different orders.

    For example, `step` may start again in each `epoch`. The end of the run then depends on which
    counter is sorted by first, and the user must say so.
    """
    if len(log.counters) < 2:
        return
    entries = np.flatnonzero(log.has_value)
    by_run_then_moment = np.lexsort([log.moments[entries], log.runs[entries]])
    entries = entries[by_run_then_moment]
    # Item i of the next two arrays compares entry i with entry i + 1.
    a_counter_falls = (np.diff(log.steps[:, entries]) < 0).any(axis=0)
    is_same_run = np.diff(log.runs[entries]) == 0
    falls = np.flatnonzero(a_counter_falls & is_same_run)
    if len(falls):
        pair = entries[[falls[0], falls[0] + 1]]
        names = ", ".join(map(repr, log.counters))
        raise ClaimError(
            f"The columns {names} put {log.places(pair)} in different orders. Say which orders "
            f"the log, as in .last({log.counters[0]!r}), or give several, the slowest first. If "
            "the log was resumed or appended to, split it."
        )


def _refuse_doubtful_run_column(log: OrderedLog, name: str, run_columns: list[str]) -> None:
    """Refuse if the column `name` was guessed to tell runs apart, but may only cut one into parts.

    Runs that differ only in this column, and in no other of the `run_columns`, are called siblings
    here, and make up a family. Real runs each count their steps from the start. If one sibling has
    the steps 1 to 10 and the next 11 to 20, they may be one run that got a new id when it was
    resumed. The column is refused if all siblings follow on from each other like that.
    """
    entries = np.flatnonzero(log.has_value)
    if not len(entries):
        return
    other_columns = [other for other in run_columns if other != name]
    families = column_names.number_runs(log.frame, log.rows[entries], other_columns)
    _, run_starts = np.unique(log.runs[entries], return_index=True)  # positions in `entries`
    has_siblings = len(run_starts) > count_codes(families)
    # With a single value for each `seed`, say, the rows are finished runs that may end at any step.
    is_each_row_a_run = len(run_starts) == len(entries) and column_names.surely_names_a_run(name)
    if not has_siblings or is_each_row_a_run:
        return

    # These have one item for each run. `reduceat` works on each run's stretch of the entries.
    family = families[run_starts]
    first_moment = np.minimum.reduceat(log.moments[entries], run_starts)
    last_moment = np.maximum.reduceat(log.moments[entries], run_starts)
    by_family_then_start = np.lexsort([first_moment, family])
    # In that order, each run (`earlier`) is compared with the next one (`later`).
    earlier, later = by_family_then_start[:-1], by_family_then_start[1:]
    are_siblings = family[earlier] == family[later]
    follows_on = first_moment[later] > last_moment[earlier]
    if follows_on[are_siblings].all():
        first_pair = np.flatnonzero(are_siblings)[0]
        starts = run_starts[[earlier[first_pair], later[first_pair]]]
        raise ClaimError(
            f"The column {name!r} differs between {log.places(entries[starts])}, but "
            f"{log.counters[0]!r} goes on counting. If it tells runs apart, give by={name!r}. If "
            "these are parts of one run, give them one value there."
        )


def _last_entries(log: OrderedLog) -> Array:
    """Give the entry on which each run ends, in the order of the runs."""
    # The entries of a run stand together, from its start up to just before its stop.
    sizes = np.bincount(log.runs)
    stops = np.cumsum(sizes)
    starts = stops - sizes
    last_entries = stops - 1
    runs_ending_in_a_blank = np.flatnonzero(~log.has_value[last_entries])
    untidy_runs = np.union1d(_runs_that_do_not_count_up(log), runs_ending_in_a_blank)
    for run in untidy_runs:
        last_entries[run] = end_of_untidy_run(log, np.arange(starts[run], stops[run]))
    return np.asarray(last_entries)


def _runs_that_do_not_count_up(log: OrderedLog) -> Array:
    """List the runs whose counters stand still or go back between one value and the next."""
    entries = np.flatnonzero(log.has_value)
    earlier, later = entries[:-1], entries[1:]
    is_same_run = log.runs[earlier] == log.runs[later]
    is_no_later = log.moments[later] <= log.moments[earlier]
    return np.unique(log.runs[later[is_same_run & is_no_later]])
