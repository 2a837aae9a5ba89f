"""Judges rows with a label such as "Mean": is each a summary of other rows, or a run?

Counting a summary as a run is wrong, and so is leaving out a run whose task is called "count" or
whose answer is "All of the above". So a label only makes a row a suspect, and its numbers decide:
a summary must hold that statistic of some other rows of its file. Where label and numbers leave
doubt, the row is marked as such, and the chooser asks the user.

Each column of each file is judged by itself. The labels are English words only. The section "Rows
that may not be runs" of docs/recorded.md lists the cases for users.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.choosing.summary_labels import (
    is_surely_a_label,
    may_be_a_label,
    statistics_of,
)
from pytest_claims.frames.choosing.summary_numbers import row_summarises
from pytest_claims.frames.column_names import may_name_a_run, surely_names_a_run
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.query import FrameQuery

# Testing a row takes a pass over its file, so only this many are tested in each. More than this
# are most likely a setting, as pool="mean" is.
_MAX_SUSPECTS_TESTED = 2000


@dataclass
class LabelledRows:
    """The rows with a summary's label, by how they were judged. Each maps rows to their labels.

    Attributes
    ----------
    summaries
        The numbers are the label's statistic of other rows.
    runs
        The numbers are no such statistic, and the label is one that a run may have.
    unconfirmed
        The numbers are no such statistic, yet the row is hardly a run.
    ambiguous
        The numbers fit, but a run could have both this label and these numbers.
    summary_above
        Unlike the others, this maps each row under a file's last summary to that summary's row.
    """

    summaries: dict[int, str] = field(default_factory=dict)
    runs: dict[int, str] = field(default_factory=dict)
    unconfirmed: dict[int, str] = field(default_factory=dict)
    ambiguous: dict[int, str] = field(default_factory=dict)
    summary_above: dict[int, int] = field(default_factory=dict)


@dataclass
class _Suspects:
    """The rows of one file that have a summary's label in one column.

    Attributes
    ----------
    column
        The name of the column that holds the labels.
    rows
        The suspects themselves. They are all among the rows that `.where` has chosen.
    unlabelled
        All the file's rows that have no such label in this column, whether chosen or not.
    chosen
        The rows of the whole frame that `.where` has chosen.
    """

    frame: LoadedFrame
    column: str
    rows: Array
    unlabelled: Array
    chosen: Array

    @property
    def labels(self) -> ColumnCells:
        """Give the cells of the column that holds the labels."""
        return self.frame.columns[self.column]

    @property
    def stand_among_texts(self) -> bool:
        """Tell whether any unlabelled row has text in the labels' column, such as a name."""
        return bool(self.labels.is_text[self.unlabelled].any())

    @property
    def stand_among_numbers(self) -> bool:
        """Tell whether the labels are the column's only text, as "Mean" is under seeds 1 to 5."""
        return len(self.unlabelled) > 0 and not self.stand_among_texts

    def summarises_some_of(self, row: int, label: str, runs: Array) -> bool:
        """Tell whether a suspect holds the label's statistic of these runs, or of some of them."""
        return any(
            row_summarises(self.frame, row, label, self.column, part)
            for part in self._parts_to_summarise(row, runs)
        )

    def _parts_to_summarise(self, row: int, runs: Array) -> Iterator[Array]:
        """Yield each set of these runs that a summary in `row` may have been computed from."""
        yield runs
        yield _last_unbroken_block(runs[runs < row])
        yield np.intersect1d(runs, self.chosen, assume_unique=True)
        # The runs that share its cell in one other column, such as `model`, then in two, and so on.
        alike = runs
        for name, cells in self.frame.columns.items():
            if name == self.column or cells.is_blank[row]:
                continue
            narrower = alike[cells.raw[alike] == cells.raw[row]]
            if 1 < len(narrower) < len(alike):
                alike = narrower
                yield alike


def _last_unbroken_block(rows: Array) -> Array:
    """Give the consecutive rows at the end: [0, 1, 4, 5, 6] gives [4, 5, 6]."""
    before_gaps = np.flatnonzero(np.diff(rows) > 1)
    return rows[before_gaps[-1] + 1 :] if len(before_gaps) else rows


def judge_labelled_rows(query: FrameQuery, frame: LoadedFrame, chosen: Array) -> LabelledRows:
    """Judge each of the chosen rows that has a summary's label in any column."""
    by = {frame.respell(name) for name in query.by}
    judged = LabelledRows()
    for suspects in _find_suspects(query, frame, chosen):
        _clear_evident_runs(suspects, by)
        if not len(suspects.rows):
            continue
        if not _labels_are_a_setting(suspects):
            _judge_by_numbers(suspects, judged)
        _doubt_lone_summary(suspects, judged)
        _find_rows_under_last_summary(suspects, judged)
    return judged


def _find_suspects(query: FrameQuery, frame: LoadedFrame, chosen: Array) -> Iterator[_Suspects]:
    """Yield the chosen rows that have a summary's label, for each column and each file.

    The user has vouched for the labels in `keep=`, and for the columns that `.where` names.
    """
    where_columns = query.where_columns(frame)
    for name, cells in frame.columns.items():
        if name in where_columns:
            continue
        labels = {text for text in cells.texts if may_be_a_label(text)} - query.keep
        is_labelled = cells.is_among(labels)
        labelled = chosen[is_labelled[chosen]]
        files = frame.file_of_row[labelled]
        for file in np.unique(files):
            start, stop = np.searchsorted(frame.file_of_row, [file, file + 1])
            in_file = np.arange(start, stop)
            unlabelled = in_file[~is_labelled[in_file]]
            yield _Suspects(frame, name, labelled[files == file], unlabelled, chosen)


def _clear_evident_runs(suspects: _Suspects, by: Collection[str]) -> None:
    """Remove the suspects that are runs whatever their label says, such as answers to a quiz."""
    if not len(suspects.unlabelled):
        return
    # If the label stands where the run's own name should, no other column can clear the row.
    replaces_the_name = suspects.column in by or surely_names_a_run(suspects.column)
    if not replaces_the_name:
        suspects.rows = suspects.rows[~_has_own_name(suspects, by)]
    # If it stands among numbered seeds or ids, results of 0 and 1 can't clear the row.
    replaces_a_number = may_name_a_run(suspects.column) and suspects.stand_among_numbers
    if not replaces_a_number:
        suspects.rows = suspects.rows[~_has_only_yes_or_no(suspects, by)]


def _has_own_name(suspects: _Suspects, by: Collection[str]) -> Array:
    """Mark the suspects that have an id or a text of their own in another column, as runs do."""
    runs = np.intersect1d(suspects.chosen, suspects.unlabelled)
    has_own_name = np.zeros(len(suspects.rows), bool)
    if len(runs) < 2:
        return has_own_name
    for name, cells in suspects.frame.columns.items():
        holds_texts = cells.is_text[runs].all()
        if name == suspects.column or not (holds_texts or name in by or may_name_a_run(name)):
            continue
        taken = cells.distinct(runs)
        names_each_run = len(taken) == len(runs) and None not in taken
        if not names_each_run:
            continue
        for index, row in enumerate(suspects.rows.tolist()):
            cell = cells.raw[row]
            if cell is None or cell in taken:
                continue
            if holds_texts:
                has_own_name[index] |= not may_be_a_label(str(cell))
            else:
                label = suspects.frame[suspects.column].raw[row]
                has_own_name[index] |= _is_an_id(cells, row, runs, label)
    return has_own_name


def _is_an_id(ids: ColumnCells, row: int, runs: Array, label: str) -> bool:
    """Tell whether a labelled row has a real id, and not the statistic of the runs' ids.

    In a spreadsheet, the formula under the results is often dragged across the ids too.
    """
    number = ids.numbers[row]
    if number % 1 != 0:
        return False
    if row < runs[-1]:  # a summary would stand under all the runs
        return True
    statistics = statistics_of(label)
    if "count" not in label:
        # "Total" may mean a count. But with ids from 0, the next real id equals that count too.
        statistics = [statistic for statistic in statistics if statistic is not len]
    return all(statistic(ids.numbers[runs]) != number for statistic in statistics)


def _has_only_yes_or_no(suspects: _Suspects, by: Collection[str]) -> Array:
    """Mark the suspects whose results are all 0 or 1, if those of all the other rows are too.

    A summary of such results would be a share or a count.
    """
    marks_by_column = []
    for name, cells in suspects.frame.columns.items():
        if name == suspects.column or name in by or may_name_a_run(name):
            continue
        results = cells.numbers[suspects.unlabelled]
        results = results[~np.isnan(results)]
        if len(results):
            is_yes_or_no_column = np.isin(results, (0, 1)).all()
            is_yes_or_no = np.isin(cells.numbers[suspects.rows], (0, 1))
            marks_by_column.append(is_yes_or_no & is_yes_or_no_column)
    if not marks_by_column:
        return np.zeros(len(suspects.rows), bool)
    return np.asarray(np.all(marks_by_column, axis=0))


def _labels_are_a_setting(suspects: _Suspects) -> bool:
    """Tell whether the labels are ordinary values of their column, as in pool="mean" or "cls".

    They are if they repeat, the column has only one or two other values, and the labelled rows
    are at least half as many as those with one of these values.
    """
    if suspects.labels.are_all_different(suspects.rows):
        return False
    if suspects.stand_among_numbers and may_name_a_run(suspects.column):
        return False
    other_values = len(suspects.labels.distinct(suspects.unlabelled))
    is_common = len(suspects.rows) * other_values >= len(suspects.unlabelled) / 2
    return other_values in (1, 2) and is_common


def _judge_by_numbers(suspects: _Suspects, judged: LabelledRows) -> None:
    """Enter each suspect in `judged`, by whether its numbers are a statistic of other rows.

    A label that repeats among other texts, and whose numbers do not fit, is an ordinary value.
    Its row is not entered.
    """
    labels = suspects.labels
    stand_among_numbers = suspects.stand_among_numbers
    each_stands_once = labels.are_all_different(suspects.rows)
    are_placed_like_summaries = each_stands_once or may_name_a_run(suspects.column)
    rows = suspects.rows.tolist()
    for row in rows[:_MAX_SUSPECTS_TESTED]:
        label = labels.raw[row]
        if suspects.summarises_some_of(row, label, suspects.unlabelled):
            judged.summaries[row] = label
        elif stand_among_numbers or (are_placed_like_summaries and is_surely_a_label(label)):
            judged.unconfirmed[row] = label
        elif each_stands_once:
            judged.runs[row] = label
    # If the first ones are summaries, those that were not tested must not pass for runs.
    if len(rows) > _MAX_SUSPECTS_TESTED and rows[0] in judged.summaries:
        first_untested = rows[_MAX_SUSPECTS_TESTED]
        judged.unconfirmed[first_untested] = labels.raw[first_untested]


def _doubt_lone_summary(suspects: _Suspects, judged: LabelledRows) -> None:
    """Judge a summary such as "max" to be ambiguous, if it is the only one among other names.

    A task called "max" that scores 1.0, as another task does, passes the arithmetic by chance.
    """
    summaries = _summaries_among(suspects, judged)
    if len(summaries) != 1:
        return
    row = summaries[0]
    if is_surely_a_label(judged.summaries[row]):
        return
    if suspects.stand_among_texts and not surely_names_a_run(suspects.column):
        judged.ambiguous[row] = judged.summaries.pop(row)


def _find_rows_under_last_summary(suspects: _Suspects, judged: LabelledRows) -> None:
    """Enter the rows under a file's last summary in `judged`, if it summarises rows above it.

    Such rows may be notes. A summary at the top, of the runs under it, casts no such doubt.
    """
    summaries = _summaries_among(suspects, judged)
    if not summaries:
        return
    last_summary = summaries[-1]
    runs_above = suspects.unlabelled[suspects.unlabelled < last_summary]
    label = judged.summaries[last_summary]
    if len(runs_above) and suspects.summarises_some_of(last_summary, label, runs_above):
        for row in np.union1d(suspects.rows, suspects.unlabelled).tolist():
            if row > last_summary:
                judged.summary_above[row] = last_summary


def _summaries_among(suspects: _Suspects, judged: LabelledRows) -> list[int]:
    """List the suspects that have been judged to be summaries, from the top down."""
    return [row for row in suspects.rows.tolist() if row in judged.summaries]
