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
    # Arrange the log. A counter changes within a run, so it can't also tell runs apart.
    counters = list(named_counters) or _guess_counters(frame, rows, column)
    run_columns = [name for name in column_names.run_columns(frame, by) if name not in counters]
    runs = column_names.number_runs(frame, rows, run_columns)
    log = OrderedLog(frame, column, counters, rows, runs)

    # Test what was guessed. What the user has named is trusted.
    if not named_counters:
        _refuse_counters_that_disagree(log)
    guessed_run_columns = [name for name in run_columns if name not in by]
    for name in guessed_run_columns:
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
    """Tell whether a column has more than one value in any of the files that a frame joins."""
    file_value_codes = column_names.number_runs(frame, rows, [column])
    # With one value in each file, there would be just as many pairs of file and value as files.
    return count_codes(file_value_codes) > frame.count_files(rows)


def _refuse_counters_that_disagree(log: OrderedLog) -> None:
    """Refuse if the guessed counters would put the entries of a run in different orders.

    For example, `step` may start again in each `epoch`. The end of the run then depends on which
    counter is sorted by first, and the user must say so.
    """
    if len(log.counters) < 2:
        return
    pair = _pair_where_a_counter_falls(log)
    if pair is not None:
        names = ", ".join(map(repr, log.counters))
        raise ClaimError(
            f"The columns {names} put {log.places(pair)} in different orders. Say which orders "
            f"the log, as in .last({log.counters[0]!r}), or give several, the slowest first. If "
            "the log was resumed or appended to, split it."
        )


def _pair_where_a_counter_falls(log: OrderedLog) -> Array | None:
    """Find two entries of a run that are neighbours by moment, and between which a counter falls.

    Only entries with a value are compared. Gives None if there are no such two.
    """
    entries = np.flatnonzero(log.has_value)
    by_run_then_moment = np.lexsort([log.moments[entries], log.runs[entries]])
    entries = entries[by_run_then_moment]
    # Item i of the next two arrays compares entry i with entry i + 1.
    a_counter_falls = (np.diff(log.steps[:, entries]) < 0).any(axis=0)
    is_same_run = np.diff(log.runs[entries]) == 0
    falls = np.flatnonzero(a_counter_falls & is_same_run)
    if not len(falls):
        return None
    return np.asarray(entries[[falls[0], falls[0] + 1]])


class _RunSpans(NamedTuple):
    """Where the values of each run begin and end. Each array has an item for each run."""

    first_entry: Array
    first_moment: Array
    last_moment: Array


def _refuse_doubtful_run_column(log: OrderedLog, name: str, run_columns: list[str]) -> None:
    """Refuse if the column `name` was guessed to tell runs apart, but may only cut one into parts.

    Real runs each count their steps from the start. If one id has the steps 1 to 10 and the next
    has 11 to 20, they may be one run that got a new id when it was resumed. So the column is
    refused if, among runs that differ in no other column, each starts after the one before it has
    ended. A column that surely names runs, such as `seed`, passes if each run has only one value.
    """
    entries = np.flatnonzero(log.has_value)
    if not len(entries):
        return
    spans = _spans_of_runs(log, entries)
    run_count = len(spans.first_entry)
    has_one_value_per_run = len(entries) == run_count
    if has_one_value_per_run and column_names.surely_names_a_run(name):
        return  # the rows are finished runs, which may end at any step
    other_columns = [other for other in run_columns if other != name]
    earlier, later = _successive_runs(log, spans, alike_in=other_columns)
    if _each_run_follows_on(spans, earlier, later):
        examples = spans.first_entry[[earlier[0], later[0]]]
        raise ClaimError(
            f"The column {name!r} differs between {log.places(examples)}, but "
            f"{log.counters[0]!r} goes on counting. If it tells runs apart, give by={name!r}. If "
            "these are parts of one run, give them one value there."
        )


def _each_run_follows_on(spans: _RunSpans, earlier: Array, later: Array) -> bool:
    """Tell whether there are pairs of runs, and each later run starts after the earlier ends."""
    follows_on = spans.first_moment[later] > spans.last_moment[earlier]
    return bool(len(follows_on) and follows_on.all())


def _spans_of_runs(log: OrderedLog, entries: Array) -> _RunSpans:
    """Find each run's first entry, lowest moment and highest moment among these entries."""
    _, run_starts = np.unique(log.runs[entries], return_index=True)  # positions in `entries`
    moments = log.moments[entries]
    # `reduceat` works on each stretch from one run's start to the next.
    return _RunSpans(
        first_entry=entries[run_starts],
        first_moment=np.minimum.reduceat(moments, run_starts),
        last_moment=np.maximum.reduceat(moments, run_starts),
    )


def _successive_runs(log: OrderedLog, spans: _RunSpans, alike_in: list[str]) -> tuple[Array, Array]:
    """Pair each run with the next one to start in its family.

    A family is the runs of one file that have the same values in the columns `alike_in`. With
    `alike_in=["model"]`, it may be the runs of one model, which differ only in their id.

    Gives the earlier and the later run of each pair, as two arrays of indices into `spans`.
    """
    first_rows = log.rows[spans.first_entry]  # one row of the frame for each run
    family = column_names.number_runs(log.frame, first_rows, alike_in)  # a number for each run
    by_family_then_start = np.lexsort([spans.first_moment, family])
    earlier, later = by_family_then_start[:-1], by_family_then_start[1:]
    is_same_family = family[earlier] == family[later]
    return earlier[is_same_family], later[is_same_family]


def _last_entries(log: OrderedLog) -> Array:
    """Give the entry on which each run ends, in the order of the runs."""
    # The entries of a run stand together, from its start up to just before its stop.
    sizes = np.bincount(log.runs)
    stops = np.cumsum(sizes)
    starts = stops - sizes
    last_entries = stops - 1

    # That is right for a run that counts upwards and ends on a value. The others are corrected.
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
