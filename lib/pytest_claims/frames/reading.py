"""Reading one column in the rows that its frame means, and refusing rows that are no runs."""

from dataclasses import dataclass

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.choosing import logs, summary_rows, trainer_state
from pytest_claims.frames.choosing.chooser import RowChooser
from pytest_claims.frames.keys import codes_of
from pytest_claims.frames.loaded import Array, LoadedFrame
from pytest_claims.frames.query import ColumnQuery, FileSource, FrameQuery
from pytest_claims.frames.refusals import failures, not_runs
from pytest_claims.record import RowSource, as_ends

_ENDS_ON_A_BLANK = (
    " If the blank only means that nothing was logged there, leave the blanks out with .where "
    "before .last()."
)


@dataclass(frozen=True)
class ColumnReading:
    """One column, in the rows that its frame means."""

    column: ColumnQuery
    frame: LoadedFrame
    chosen_rows: Array
    counted_rows: Array  # those with a value
    empty_rows: Array
    source: RowSource  # what the reports say was read

    @property
    def query(self) -> FrameQuery:
        return self.column.frame

    @property
    def rows(self) -> LoadedFrame:  # BRIDGE
        return self.frame

    @property
    def kept(self) -> Array:  # BRIDGE
        return self.counted_rows

    def key_text(self, row: int) -> str:
        return ", ".join(f"{name}={self.frame[name].raw[row]}" for name in self.column.frame.by)


def read_column(column: ColumnQuery, chooser: RowChooser) -> ColumnReading:
    frame = column.frame
    rows, (chosen, left_out, under_summary) = chooser.rows(column)
    name, *by = (rows.spelling(each) or each for each in (column.name, *frame.by))
    tasks = [rows.spelling(each) or each for each in frame.task]
    groups = [rows.spelling(each) or each for each in frame.grouping_columns]
    if rows.are_lists:
        chosen = chosen[~rows[name].blank[chosen]]
    missing, ends = rows[name].missing, logs.LastRows(chosen, [], [])
    if frame.last is not None:
        named = [rows.spelling(counter) or counter for counter in frame.last]
        ends = logs.last_rows(
            rows, trainer_state.rows_of_kept_model(rows, chosen, name), name, [*by, *tasks], named
        )
    meant = ends.rows
    kept, empty = meant[~missing[meant]], meant[missing[meant]]
    summary_rows.refuse_notes(rows, kept, under_summary, frame.keep)
    used = {rows.spelling(each) or each for each in (name, *dict(frame.where_values))}
    failures.refuse_failed_rows(rows, kept, used, frame.keep, frame.text)
    if len(empty) and not (frame.drops_empty or column.drops_empty):
        raise ClaimError(
            f"{column.name!r} is empty or NaN in {rows.places(empty)}. A run that failed is "
            "evidence too: give it a value, or leave such rows out with .dropna()."
            + _ENDS_ON_A_BLANK
            * bool(ends.counters and rows[name].blank[empty].any())
        )
    left_out = left_out | {"empty value": len(empty)}
    if not len(kept):
        raise ClaimError(f"{column.name!r} is empty in every row of {frame.text}.")
    for key in (*by, *groups, *tasks):
        if (unnamed := rows[key].blank[kept]).any():
            does = "pairs" if key in by else "groups"
            raise ClaimError(
                f"{key!r}, which {does} the rows, is empty in {rows.places(kept[unnamed])}."
            )
    for key in groups:
        if varies_within_an_average(frame, rows, kept, key):
            raise ClaimError(
                f"{frame.text} averages rows that differ in {key!r}, so an average has no single "
                f"{key!r}. Add that column to by=, or leave out average=True."
            )
    if not (frame.independent or frame.folds or rows.folds):
        not_runs.refuse_folds(rows, kept, groups or (by if frame.average else None), frame.text)
    if not frame.independent and frame.last is None:
        if (frame.average or not by) and not groups:
            # Some harnesses call each of several answers to a question an epoch.
            repeats = ["iter", "iteration", "round"] * bool(by or tasks) + ["epoch"] * bool(by)
            not_runs.refuse_epochs(rows, kept, name, [*by, *tasks], repeats, frame.text)
        if not (groups or frame.average):
            not_runs.refuse_search(rows, kept, frame.text)
        if not (by or groups):
            not_runs.refuse_same_run(rows, kept, tasks, frame.text)
        summary_rows.refuse_unlabelled_mean(rows, kept, name, by, frame.keep)
    steps = rows[ends.counters[0]].numbers[kept] if ends.counters else None
    source = RowSource(
        column=name,
        runs=int(codes_of([[(rows[key], kept)] for key in by], 0 * kept).max()) + 1
        if frame.average
        else len(kept),
        rows=len(chosen),
        files=len(np.unique(rows.file_of[kept])) if isinstance(frame.source, FileSource) else 0,
        runs_by=ends.run_columns or by,
        ordered_by=ends.counters,
        ends=None if steps is None else as_ends((float(steps.min()), float(steps.max()))),
        left_out={why: n for why, n in left_out.items() if n},
    )
    return ColumnReading(column, rows, chosen, kept, empty, source)


def varies_within_an_average(
    frame: FrameQuery, rows: LoadedFrame, kept: Array, column: str
) -> bool:
    """Tell whether any rows that `average=True` makes one value of differ in this column."""
    if not frame.average:
        return False
    averages = codes_of([[(rows[name], kept)] for name in frame.by], np.zeros(len(kept), int))
    return bool(codes_of([[(rows[column], kept)]], averages).max() > averages.max())


ChosenColumn = ColumnReading  # BRIDGE
