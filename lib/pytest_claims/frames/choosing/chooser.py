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
from pytest_claims.frames.choosing.where import rows_passing, rows_with_value
from pytest_claims.frames.cv_results import is_cv_results, with_a_row_for_each_split
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.query import ColumnQuery, FileSource, FrameQuery


class ChosenRows(NamedTuple):
    """The rows of a frame that a query means.

    Attributes
    ----------
    left_out
        How many rows or lines were not chosen, by their kind, as in {"summary row": 2}.
    summary_above
        Maps each row under the last summary row of its file to that summary row. Such a row may be
        a note and no run, so a later step refuses to count it.
    """

    frame: LoadedFrame
    rows: Array
    left_out: dict[str, int]
    summary_above: dict[int, int]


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
        """Load the frame that has this column, and choose its rows."""
        query = column.frame
        frame = self._load(column)
        # A misspelt name is refused first, since that is of more help than any error about rows.
        frame.require_columns([column.name, *query.by, *query.grouping_columns, *query.task])
        if (query, frame) not in self._chosen:
            self._chosen[query, frame] = self._choose_anew(query, frame)
        return _without_padding(self._chosen[query, frame], column.name)

    def _load(self, column: ColumnQuery) -> LoadedFrame:
        """Load the frame of a column's query.

        If it lacks the column or one of `by`, and is scikit-learn's `cv_results_`, it is reshaped.
        """
        query = column.frame
        source = query.source
        frame = source.load(self.root) if isinstance(source, FileSource) else source
        has_all_columns = all(frame.has_column(name) for name in (column.name, *query.by))
        if not has_all_columns and is_cv_results(frame):
            return with_a_row_for_each_split(frame)  # which has "test_score" and "split"
        return frame

    def _choose_anew(self, query: FrameQuery, frame: LoadedFrame) -> ChosenRows:
        """Apply `.where`, leave out the summary rows, and add notes on both for the report.

        Refuses if no row is left, or if it is unclear whether a row that is left is a summary.
        """
        rows = self._rows_with_where_values(query, frame)

        # Each row with a label such as "Mean" is judged to be a summary, a run, or in doubt.
        labelled = judge_labelled_rows(query, frame, rows)
        summaries = sorted(labelled.summaries)
        self._note_summaries(frame, summaries, labelled)
        rows = np.setdiff1d(rows, summaries, assume_unique=True)

        # The user's functions come only now, since a summary's cells could make them raise.
        rows = _rows_passing_where_tests(query, frame, rows)
        # Doubts come last, so that the user can settle one by leaving the row out with a function.
        _refuse_labels_in_doubt(frame, rows, labelled)
        self._note_labelled_runs(frame, rows, labelled)

        left_out = {
            "title line": frame.title_lines,
            "summary row": len(summaries),
            "filtered row": len(frame) - len(rows) - len(summaries),
        }
        return ChosenRows(frame, rows, left_out, labelled.summary_above)

    def _rows_with_where_values(self, query: FrameQuery, frame: LoadedFrame) -> Array:
        """Pick the rows that have all the values given to `.where`, as in `model="ours"`."""
        rows = np.arange(len(frame))
        for name, value in query.where_values:
            rows = rows_with_value(frame, rows, name, value, self.notes)
        return rows

    def _note_summaries(
        self, frame: LoadedFrame, summaries: list[int], labelled: LabelledRows
    ) -> None:
        """Tell the reader which summary rows were left out, if any."""
        if summaries:
            labels = _list_labels(summaries, labelled.summaries)
            places = frame.places(np.array(summaries))
            self.notes.append(f"Not counted, as summaries and not runs: {labels} ({places}).")

    def _note_labelled_runs(self, frame: LoadedFrame, rows: Array, labelled: LabelledRows) -> None:
        """Tell the reader which of these rows count although they have a summary's label."""
        runs = _rows_with_label(rows, labelled.runs)
        if runs:
            self.notes.append(
                "Counted as runs, since their numbers are no summary of the others: "
                f"{_list_labels(runs, labelled.runs)} ({frame.places(np.array(runs))})."
            )


def _without_padding(chosen: ChosenRows, column: str) -> ChosenRows:
    """Leave out the rows that only fill a column up to the length of a longer list in its file."""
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


def _refuse_labels_in_doubt(frame: LoadedFrame, rows: Array, labelled: LabelledRows) -> None:
    """Refuse if any of these rows has a summary's label, and may be either a summary or a run.

    A row is "unconfirmed" if it looks like a summary but its numbers do not fit. It is "ambiguous"
    if its numbers fit, but its label could also be the name of a run.
    """
    unconfirmed = _rows_with_label(rows, labelled.unconfirmed)
    if unconfirmed:
        label = labelled.unconfirmed[unconfirmed[0]]
        raise ClaimError(
            f"The cell {label!r} in {frame.place(unconfirmed[0])} may label a summary, but its "
            "numbers are not that statistic of the other rows. Leave the row out with .where, or "
            f"count it with keep=[{label!r}]."
        )
    ambiguous = _rows_with_label(rows, labelled.ambiguous)
    if ambiguous:
        label = labelled.ambiguous[ambiguous[0]]
        raise ClaimError(
            f"The cell {label!r} in {frame.place(ambiguous[0])} may label a summary of the other "
            "rows, or be the name of a run: its numbers fit both. Leave the row out with .where, "
            f"or count it with keep=[{label!r}]."
        )


def _rows_with_label(rows: Array, label_of_row: dict[int, str]) -> list[int]:
    """List those of the rows that have an entry in `label_of_row`, from the top down."""
    return [int(row) for row in np.intersect1d(rows, list(label_of_row))]


def _list_labels(rows: list[int], label_of_row: dict[int, str]) -> str:
    """List the different labels of these rows, for a note: "'Mean', 'Std'"."""
    return ", ".join(dict.fromkeys(repr(label_of_row[row]) for row in rows))
