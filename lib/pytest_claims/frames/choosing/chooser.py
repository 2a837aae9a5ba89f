"""Loads the frame of a query, and chooses the rows that the query means.

The rows must have the values that were given to `.where`. Summary rows such as "Mean" are then
left out, before any function that was given to `.where` can stumble over their cells.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array
from pytest_claims.frames.choosing.summary_rows import LabelledRows, judge_labelled_rows
from pytest_claims.frames.choosing.where import rows_passing, rows_where_equal
from pytest_claims.frames.cv_results import is_cv_results, with_a_row_for_each_split
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.query import ColumnQuery, FileSource, FrameQuery


class ChosenRows(NamedTuple):
    """The rows of a frame that a query means.

    Attributes
    ----------
    left_out
        How many rows or lines were not chosen, by their kind, as in {"summary row": 2}.
    summary_row_above
        The rows that may be footnotes, each with the summary row that stands above it. It is
        {7: 6} if row 6 is "Mean", the last summary of its file, and row 7 follows it. A later step
        refuses to count row 7.
    """

    frame: LoadedFrame
    rows: Array
    left_out: dict[str, int]
    summary_row_above: dict[int, int]


@dataclass
class RowChooser:
    """Chooses the rows for all the columns of one check, and only once for each query.

    Attributes
    ----------
    root
        pytest's root folder, in which a file is looked for if it is not beside its claim.
    notes
        What the check's report should say about the rows. Later steps add to it too.
    """

    root: Path
    notes: list[str] = field(default_factory=list)
    _chosen: dict[tuple[FrameQuery, LoadedFrame], ChosenRows] = field(default_factory=dict)

    def choose(self, column: ColumnQuery) -> ChosenRows:
        """Load the frame that has this column, and choose the rows that the column's query means.

        Columns of one query share their rows, which are chosen only once. Only a column that is a
        shorter list than the others then loses some more: see `_without_padding`.
        """
        query: FrameQuery = column.frame_query
        frame = self._load(column)
        # A misspelt name is refused first, since that is of more help than any error about rows.
        frame.require_columns([column.name, *query.by, *query.grouping_columns, *query.task])
        if (query, frame) not in self._chosen:
            self._chosen[query, frame] = self._choose_anew(query, frame)
        return _without_padding(self._chosen[query, frame], column.name)

    def _load(self, column: ColumnQuery) -> LoadedFrame:
        """Load the frame of a column's query.

        scikit-learn's `cv_results_` is reshaped to a row for each split, but only if the user has
        asked for a column that it lacks as saved, such as "test_score" or `by="split"`.
        """
        query = column.frame_query
        source = query.source
        frame = source.load(self.root) if isinstance(source, FileSource) else source
        has_all_columns = all(frame.has_column(name) for name in (column.name, *query.by))
        if not has_all_columns and is_cv_results(frame):
            return with_a_row_for_each_split(frame)
        return frame

    def _choose_anew(self, query: FrameQuery, frame: LoadedFrame) -> ChosenRows:
        """Apply `.where`, leave out the summary rows, and add notes on both for the report.

        Refuses if no row is left, or if it is unclear whether a row that is left is a summary.
        """
        rows = np.arange(len(frame))
        for name, value in query.where_values:
            rows = rows_where_equal(frame, rows, name, value, self.notes)
        judged = judge_labelled_rows(query, frame, rows)
        if judged.summaries:
            rows = rows[~np.isin(rows, list(judged.summaries))]
        # The user's functions come only now, since a summary's cells could make them raise.
        rows = _rows_passing_where_tests(query, frame, rows)
        # A row that may be either a summary or a run is refused only now, so that the user can
        # avoid the error by leaving that row out with a function.
        _refuse_labels_in_doubt(frame, rows, judged)

        self.notes += _notes_on_labels(frame, rows, judged)
        left_out = {
            "title line": frame.title_lines,
            "summary row": len(judged.summaries),
            "filtered row": len(frame) - len(rows) - len(judged.summaries),
        }
        return ChosenRows(frame, rows, left_out, judged.summary_row_above)


def _without_padding(chosen: ChosenRows, column: str) -> ChosenRows:
    """Leave out the rows in which this column has only a blank that pads it to the frame's length.

    The JSON file {"a": [1, 2, 3], "b": [4]} gives a frame of three rows, but "b" has only one run.
    """
    if not chosen.frame.blanks_are_padding:
        return chosen
    is_padding = chosen.frame[column].is_blank[chosen.rows]
    return chosen._replace(rows=chosen.rows[~is_padding])


def _rows_passing_where_tests(query: FrameQuery, frame: LoadedFrame, rows: Array) -> Array:
    """Pick the rows that pass all the functions given to `.where`, and refuse if none is left."""
    for test in query.where_tests:
        rows = rows_passing(frame, rows, test)
    if not len(rows):
        raise ClaimError(f"{query.text} has no rows. Check what was given to .where.")
    return rows


def _refuse_labels_in_doubt(frame: LoadedFrame, rows: Array, judged: LabelledRows) -> None:
    """Refuse if any of these rows has a summary's label, and may be either a summary or a run.

    A row is "unconfirmed" if it looks like a summary but its numbers do not fit. It is "ambiguous"
    if its numbers fit, but its label could also be the name of a run.
    """
    unconfirmed = _restricted_to(rows, judged.unconfirmed)
    if unconfirmed:
        row, label = min(unconfirmed.items())
        raise ClaimError(
            f"The cell {label!r} in {frame.place(row)} may label a summary, but its numbers are "
            "not that statistic of the other rows. Leave the row out with .where, or count it "
            f"with keep=[{label!r}]."
        )
    ambiguous = _restricted_to(rows, judged.ambiguous)
    if ambiguous:
        row, label = min(ambiguous.items())
        raise ClaimError(
            f"The cell {label!r} in {frame.place(row)} may label a summary of the other rows, or "
            "be the name of a run: its numbers fit both. Leave the row out with .where, or count "
            f"it with keep=[{label!r}]."
        )


def _notes_on_labels(frame: LoadedFrame, rows: Array, judged: LabelledRows) -> list[str]:
    """Say which summary rows were left out, and which of these rows count despite their label."""
    notes = []
    if judged.summaries:
        listed = _list_labels(frame, judged.summaries)
        notes.append(f"Not counted, as summaries and not runs: {listed}.")
    labels_of_runs = _restricted_to(rows, judged.runs)
    if labels_of_runs:
        listed = _list_labels(frame, labels_of_runs)
        notes.append(
            f"Counted as runs, since their numbers are no summary of the others: {listed}."
        )
    return notes


def _restricted_to(rows: Array, label_of_row: dict[int, str]) -> dict[int, str]:
    """Give only those entries of `label_of_row` whose row is among `rows`."""
    if not label_of_row:  # as in most frames, which are spared a loop over all their rows
        return {}
    return {row: label_of_row[row] for row in rows.tolist() if row in label_of_row}


def _list_labels(frame: LoadedFrame, label_of_row: dict[int, str]) -> str:
    """List labels and their places for a note: "'Mean', 'Std' (row 6 of a.csv, row 7 of a.csv)"."""
    rows = sorted(label_of_row)
    labels = dict.fromkeys(repr(label_of_row[row]) for row in rows)
    return f"{', '.join(labels)} ({frame.places(np.array(rows))})"
