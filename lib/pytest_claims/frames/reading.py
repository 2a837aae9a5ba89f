"""Reads one column in the rows that its query means, and refuses rows that are no runs.

`read_column` narrows the rows in three steps:

1. It takes the chosen rows, which pass `.where` and are no summary rows.
2. If the query has `.last()`, it takes only the last chosen row of each run.
3. It splits what is left into the counted rows, which have a value, and the empty rows.
"""

from dataclasses import dataclass

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.choosing.chooser import ChosenRows, RowChooser
from pytest_claims.frames.keys import codes_of, count_codes
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.logs.last_rows import LastRows, find_last_rows
from pytest_claims.frames.logs.trainer_state import rows_of_kept_model
from pytest_claims.frames.query import ColumnQuery, FileSource, FrameQuery, NamedColumns
from pytest_claims.frames.refusals.failures import refuse_failed_rows
from pytest_claims.frames.refusals.not_runs import refuse_rows_that_are_no_runs
from pytest_claims.frames.refusals.summaries import refuse_rows_under_a_summary
from pytest_claims.record import RowSource, as_stored_interval


@dataclass(frozen=True)
class ColumnReading:
    """One column, in the rows that its query means. Rows are indices into `frame`.

    Attributes
    ----------
    chosen_rows
        The rows that pass `.where` and are no summary rows. In a log, each run has many.
    counted_rows
        The rows whose values the check uses. After `.last()`, each run has one.
    empty_rows
        The rows that would be counted if they had a value, and that `.dropna()` has left out.
    source
        The account of this reading for the reports: how many runs, rows and files, and so on.
    """

    column: ColumnQuery
    frame: LoadedFrame
    chosen_rows: Array
    counted_rows: Array
    empty_rows: Array
    source: RowSource

    @property
    def query(self) -> FrameQuery:
        """Give what the user has said about the frame and its rows."""
        return self.column.frame

    @property
    def cells(self) -> ColumnCells:
        """Give the column's cells, in all the rows of the frame."""
        return self.frame[self.column.name]

    def describe_key(self, row: int) -> str:
        """Write a row's cells in the columns of `by`, for a message: "task=maze, seed=3"."""
        return ", ".join(f"{name}={self.frame[name].raw[row]}" for name in self.query.by)


def read_column(column: ColumnQuery, chooser: RowChooser) -> ColumnReading:
    """Find the rows of a column that count, and refuse if they are not separate, finished runs."""
    query = column.frame
    chosen = chooser.choose(column)
    frame = chosen.frame
    names = column.named_columns(frame)  # `names.value` is the name of the column to read
    cells = frame[names.value]

    chosen_rows = chosen.rows
    # Where lists of different lengths were filled up with blanks, a blank stands for no run at all.
    if frame.blanks_are_padding:
        chosen_rows = chosen_rows[~cells.is_blank[chosen_rows]]
    last = _apply_last(query, frame, chosen_rows, names)
    remaining_rows = last.rows  # the last row of each run, or all the rows if there is no `.last()`
    is_empty = cells.is_missing[remaining_rows]
    counted_rows = remaining_rows[~is_empty]
    empty_rows = remaining_rows[is_empty]

    _refuse_unfit_rows(column, chosen, names, counted_rows, empty_rows)

    # Give an account of the reading, for the reports.
    left_out = chosen.left_out | {"empty value": len(empty_rows)}  # counts of rows, by the reason
    is_from_files = isinstance(query.source, FileSource)  # and not data given in Python
    source = RowSource(
        column=names.value,
        runs=_count_runs(query, frame, counted_rows),
        rows=len(chosen_rows),
        files=frame.count_files(counted_rows) if is_from_files else 0,
        runs_by=last.run_columns or names.by,
        ordered_by=last.counters,
        ends=_range_of_last_steps(frame, counted_rows, last.counters),
        left_out={reason: count for reason, count in left_out.items() if count},
    )
    return ColumnReading(column, frame, chosen_rows, counted_rows, empty_rows, source)


def _refuse_unfit_rows(
    column: ColumnQuery,
    chosen: ChosenRows,
    names: NamedColumns,
    counted_rows: Array,
    empty_rows: Array,
) -> None:
    """Refuse unless the rows are separate, finished runs, with all the cells that a check needs.

    Only the first fault is reported. A failed run often has no value, so failures are looked for
    before empty cells: that message gives the cause.
    """
    query = column.frame
    frame = chosen.frame
    refuse_rows_under_a_summary(query, frame, counted_rows, chosen.summary_above)
    refuse_failed_rows(query, frame, counted_rows, names.value)
    _refuse_empty_cells(column, frame, counted_rows, empty_rows)
    _refuse_blank_keys(frame, counted_rows, names)
    _refuse_averages_across_groups(query, frame, counted_rows, names.groups)
    refuse_rows_that_are_no_runs(query, frame, counted_rows, names)


def _apply_last(
    query: FrameQuery, frame: LoadedFrame, rows: Array, names: NamedColumns
) -> LastRows:
    """Take the last row of each run if the query has `.last()`, and otherwise all the rows."""
    if query.last is None:
        return LastRows(rows, counters=[], run_columns=[])
    # A log of Transformers' Trainer may hold scores of a model that was discarded, which must not
    # be read. The rows of any other log all stay.
    usable_rows = rows_of_kept_model(frame, rows, names.value)
    return find_last_rows(
        frame,
        usable_rows,
        names.value,
        by=[*names.by, *names.tasks],  # one seed on two tasks is two runs
        named_counters=[frame.respell(counter) for counter in query.last],
    )


def _refuse_empty_cells(
    column: ColumnQuery, frame: LoadedFrame, counted_rows: Array, empty_rows: Array
) -> None:
    """Refuse if a row has no value and there is no `.dropna()`, or if no row has a value."""
    query = column.frame
    if len(empty_rows) and not (query.drops_empty or column.drops_empty):
        message = (
            f"The column {column.name!r} is empty or NaN in {frame.places(empty_rows)}. A run that "
            "failed is evidence too: give it a value, or leave such rows out with .dropna()."
        )
        if query.last is not None and frame[column.name].is_blank[empty_rows].any():
            message += (
                " If the blank only means that nothing was logged there, leave the blanks out "
                "with .where before .last()."
            )
        raise ClaimError(message)
    if not len(counted_rows):
        raise ClaimError(f"The column {column.name!r} is empty in every row of {query.text}.")


def _refuse_blank_keys(frame: LoadedFrame, rows: Array, names: NamedColumns) -> None:
    """Refuse if a column that pairs or groups these rows is blank in any of them."""
    for name in (*names.by, *names.groups, *names.tasks):
        blank_rows = rows[frame[name].is_blank[rows]]
        if len(blank_rows):
            purpose = "pairs" if name in names.by else "groups"
            raise ClaimError(
                f"The column {name!r}, which {purpose} the rows, is empty in "
                f"{frame.places(blank_rows)}. Fill it in, or leave such rows out with .where."
            )


def _refuse_averages_across_groups(
    query: FrameQuery, frame: LoadedFrame, rows: Array, group_columns: list[str]
) -> None:
    """Refuse if `average=True` would make one value of rows from different groups or times."""
    for name in group_columns:
        if varies_within_an_average(query, frame, rows, name):
            raise ClaimError(
                f"{query.text} averages rows that differ in {name!r}, so an average has no single "
                f"{name!r}. Add that column to by=, or leave out average=True."
            )


def varies_within_an_average(
    query: FrameQuery, frame: LoadedFrame, rows: Array, column: str
) -> bool:
    """Tell whether `average=True` would average rows that have different cells in this column."""
    if not query.average:
        return False
    averages = codes_of([frame[name] for name in query.by], rows)
    # If telling the rows apart by this column too gives more codes, it varies within an average.
    split_by_column = codes_of([frame[column]], rows, within=averages)
    return count_codes(split_by_column) > count_codes(averages)


def _count_runs(query: FrameQuery, frame: LoadedFrame, rows: Array) -> int:
    """Count the values that these rows give: one for each row, or one for each average."""
    if not query.average:
        return len(rows)
    return count_codes(codes_of([frame[name] for name in query.by], rows))


def _range_of_last_steps(
    frame: LoadedFrame, last_rows: Array, counters: list[str]
) -> tuple[float | None, float | None] | None:
    """Give the steps at which the shortest and the longest run end, or None if this is no log.

    The steps are those of the first counter. An end that is not finite is None, as in a record.
    """
    if not counters:
        return None
    steps = frame[counters[0]].numbers[last_rows]
    return as_stored_interval((float(steps.min()), float(steps.max())))
