"""`.last()`: the row on which each run of a log ends. Where the log leaves doubt, it is refused."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames import column_names
from pytest_claims.frames.keys import codes_of
from pytest_claims.frames.loaded import Array, LoadedFrame


class LastRows(NamedTuple):
    """One row for each run, and what ordered the rows and told the runs apart."""

    rows: Array
    counters: list[str]
    run_columns: list[str]


def last_rows(
    frame: LoadedFrame, chosen: Array, column: str, by: Sequence[str], named: Sequence[str]
) -> LastRows:
    """`named` are the counters that the author gave, the most significant first."""
    cells = frame[column]
    is_logged = (~cells.missing | cells.is_nan)[chosen]
    counters = list(named) or _counters(frame, chosen[is_logged], column)
    columns = [name for name in column_names.run_columns(frame, by) if name not in counters]
    runs = column_names.runs_of(frame, chosen, columns)
    order = np.argsort(runs, kind="stable")
    log = _Log(frame, column, counters, chosen[order], runs[order], is_logged[order])
    if not named:
        log.refuse_two_orders()
    for name in columns:
        if name not in by:
            log.confirm_run_column(name, [other for other in columns if other != name])
    # A column that is the same throughout a file tells nothing apart.
    files = len(np.unique(frame.file_of[chosen]))
    varying = [c for c in columns if column_names.runs_of(frame, chosen, [c]).max() >= files]
    return LastRows(np.sort(log.ends()), counters, varying)


def _counters(frame: LoadedFrame, rows: Array, column: str) -> list[str]:
    names = [name for name in column_names.counters(frame) if not frame[name].missing[rows].any()]
    if not names:
        others = [name for name in column_names.possible_counters(frame) if name != column]
        raise ClaimError(
            f".last() finds no column such as 'epoch' or 'step' that numbers every {column!r} in "
            f"{frame.title}. Name the one that orders the log, as in "
            f".last({(*others, 'step')[0]!r})."
        )
    return names


class _Log:
    """The chosen rows, run after run, and within a run in the order in which they were written."""

    def __init__(
        self,
        frame: LoadedFrame,
        column: str,
        counters: list[str],
        rows: Array,
        runs: Array,
        is_logged: Array,
    ) -> None:
        self._frame, self._column, self._counters = frame, column, counters
        self._rows, self._runs, self._is_logged = rows, runs, is_logged
        for name in counters:
            if (bad := is_logged & np.isnan(frame[name].numbers[rows])).any():
                raise ClaimError(
                    f"{name!r}, which orders the log, is no number in {frame.places(rows[bad])}."
                )
        self._steps = np.array([frame[name].numbers[rows] for name in counters])
        self._is_counted = ~np.isnan(self._steps).any(axis=0)
        # One whole number for all the counters together.
        self._time = np.zeros(len(rows), int)
        for step in np.nan_to_num(self._steps):
            rank = np.unique(step, return_inverse=True)[1]
            self._time = np.unique(self._time * (rank.max() + 1) + rank, return_inverse=True)[1]

    def refuse_two_orders(self) -> None:
        if len(self._counters) < 2:
            return
        own = np.flatnonzero(self._is_logged)
        own = own[np.lexsort([self._time[own], self._runs[own]])]
        falls = (np.diff(self._steps[:, own]) < 0).any(axis=0) & (np.diff(self._runs[own]) == 0)
        if falls.any():
            names = ", ".join(map(repr, self._counters))
            raise ClaimError(
                f"The columns {names} put {self._places(own[falls.argmax() :][:2])} in different "
                f"orders. Say which orders the log, as in .last({self._counters[0]!r}), or give "
                "several, the slowest first. If the log was resumed or appended to, split it."
            )

    def confirm_run_column(self, name: str, others: list[str]) -> None:
        """Runs each count from their own start. If these follow on, they may be parts of one."""
        own = np.flatnonzero(self._is_logged)
        groups = column_names.runs_of(self._frame, self._rows[own], others) if len(own) else own
        runs, time = self._runs[own], self._time[own]
        if len(np.unique(runs)) == len(np.unique(groups)):
            return
        starts = np.flatnonzero(np.diff(runs, prepend=-1))
        if len(starts) == len(own) and column_names.surely_names_a_run(name):
            return  # a table with one row for each run
        first, last = np.minimum.reduceat(time, starts), np.maximum.reduceat(time, starts)
        order = np.lexsort([first, groups[starts]])
        is_same_group = np.diff(groups[starts][order]) == 0
        if (first[order][1:] > last[order][:-1])[is_same_group].all():
            pair = order[is_same_group.argmax() :][:2]
            raise ClaimError(
                f"{name!r} differs between {self._places(own[starts[pair]])}, but "
                f"{self._counters[0]!r} goes on counting. If it tells runs apart, give "
                f"by={name!r}. If these are parts of one run, give them one value there."
            )

    def ends(self) -> Array:
        """Most runs count upwards and end on a value. Only the others are looked at one by one."""
        runs, is_logged = self._runs, self._is_logged
        lasts = np.flatnonzero(np.diff(runs, append=-1))
        firsts = np.append(0, lasts[:-1] + 1)
        own = np.flatnonzero(is_logged)
        stalls = (np.diff(self._time[own]) <= 0) & (np.diff(runs[own]) == 0)
        ends = lasts.copy()
        for run in np.union1d(runs[own[1:][stalls]], np.flatnonzero(~is_logged[lasts])):
            ends[run] = self._end_of(np.arange(firsts[run], lasts[run] + 1))
        return np.asarray(self._rows[ends])

    def _end_of(self, run: Array) -> int:
        if not len(logged := run[self._is_logged[run]]):
            return int(run[-1])  # it has no value, which the caller reports
        time, counted = self._time[logged], run[self._is_counted[run]]
        if (np.diff(time) <= 0).any():
            self._refuse_split(logged)
            if self._is_only_out_of_order(logged):
                run = counted[np.argsort(self._time[counted], kind="stable")]
                logged = run[self._is_logged[run]]
            else:
                self._confirm_resumed(logged)
        elif len(logged) == 1 and (np.diff(self._time[counted]) < 0).all():
            run = counted[::-1]
        after = run[np.flatnonzero(run == logged[-1])[0] + 1 :]
        back = after[self._is_counted[after] & (self._time[after] < self._time[logged[-1]])]
        if len(back):
            self._refuse_restart(logged[-1], back[0])
        return self._after_blanks(run, logged[-1])

    def _refuse_split(self, logged: Array) -> None:
        """By a column whose values each have a log of their own."""
        rows, time = self._rows[logged], self._time[logged]
        for name, cells in self._frame.columns.items():
            if name != self._column and name not in self._counters:
                codes = codes_of([[(cells, rows)]], np.zeros(len(rows), int))
                order = np.argsort(codes, kind="stable")
                within = np.diff(time[order])[np.diff(codes[order]) == 0]
                if 1 <= codes.max() < len(rows) // 2 and (within > 0).all():
                    raise ClaimError(
                        f"{name!r} splits what would be one run: "
                        f"{self._places(logged[[0, (codes != codes[0]).argmax()]])} belong to "
                        f"different logs. Choose one with .where({name}=...), or name {name!r} in "
                        "by= if it tells runs apart."
                    )

    def _is_only_out_of_order(self, logged: Array) -> bool:
        """Sorted backwards, or shuffled from evenly spaced steps of which none comes twice."""
        time = self._time[logged]
        if (np.diff(time) < 0).all():
            return True
        gaps = np.diff(self._steps[:, logged[np.argsort(time)]])
        is_even = (gaps[:, :-1] == gaps[:, :1]).all(axis=1) & (gaps[:, -1] <= gaps[:, 0])
        return len(np.unique(time)) == len(time) and bool((is_even & (gaps[:, 0] > 0)).any())

    def _confirm_resumed(self, logged: Array) -> None:
        """It never goes back to its start, and ends further on than it has been."""
        time = self._time[logged]
        falls = np.flatnonzero(np.diff(time) < 0)
        for fall in falls:
            if time[fall + 1] <= time[0] or time[-1] < time.max():
                self._refuse_restart(logged[fall], logged[fall + 1])
        latest = logged[falls[-1] + 1 :] if len(falls) else logged
        tied = latest[self._time[latest] == time[-1]]
        if len(set(self._frame[self._column].raw[self._rows[tied]])) > 1:
            raise ClaimError(
                f"Two rows end one run: {self._places(tied)}. Choose one with .where, name a finer "
                "counter in .last(...), or name the column that tells the runs apart in by=."
            )

    def _refuse_restart(self, before: int, after: int) -> NoReturn:
        raise ClaimError(
            f"{self._counters[0]!r} starts again at {self._frame.place(self._rows[after])}, after "
            f"{self._frame.place(self._rows[before])}, so it is not clear where this run ends. If "
            "another training was appended, split the file or choose one with .where; if a column "
            "tells runs apart, name it in by=."
        )

    def _after_blanks(self, run: Array, last: int) -> int:
        """A blank can be a NaN, as pandas saves it. The run ends on it if a value was due there.

        No value is due in a row of another kind, which fills a column that the last value's row
        leaves blank, or before as many blanks have passed as always lie between two values.
        """
        rows, is_other = self._rows[run], np.zeros(len(run), bool)
        for cells in self._frame.columns.values():
            if cells.blank[self._rows[last]]:
                is_other |= ~cells.blank[rows] & ~self._is_logged[run]
        alike = run[~is_other]
        values = np.flatnonzero(self._is_logged[alike])
        blanks = len(alike) - 1 - values[-1]
        return int(last if blanks < min(np.diff(values), default=1) else alike[-1])

    def _places(self, positions: Array) -> str:
        return self._frame.places(self._rows[positions])
