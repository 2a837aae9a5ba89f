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
    """The rows with a summary's label, by how they were judged.

    Each of the first four attributes maps rows to their labels.

    Attributes
    ----------
    summaries
        The numbers are the label's statistic of other rows.
    runs
        The numbers are no such statistic, and the label is one that a run may have.
    unconfirmed
        The numbers are no such statistic, but the label, such as "Mean", is unlikely for a run.
    ambiguous
        The numbers fit, but a run could have both this label and these numbers.
    summary_above
        This holds no labels. It maps each row under a file's last summary to that summary's row.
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
        """Tell whether the suspect `row` holds its label's statistic of all or some of `runs`."""
        return any(
            row_summarises(self.frame, row, label, self.column, part)
            for part in self._parts_to_summarise(row, runs)
        )

    def _parts_to_summarise(self, row: int, runs: Array) -> Iterator[Array]:
        """Yield each set of these runs that a summary in `row` may have been computed from."""
        yield runs
        # A subtotal is of the block of runs just above it.
        yield _last_unbroken_block(runs[runs < row])
        # A summary may be of only the runs that `.where` has chosen.
        yield np.intersect1d(runs, self.chosen, assume_unique=True)
        # Or it is of the runs that agree with it in another column, such as `model`. Each further
        # column narrows these down, as long as more than one run is left.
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
    """Judge each of the chosen rows that has a summary's label in any column.

    A row that is evidently a run, or whose label is an ordinary setting, gets no entry at all.
    """
    by = {frame.respell(name) for name in query.by}
    judged = LabelledRows()
    for suspects in _find_suspects(query, frame, chosen):
        _remove_evident_runs(suspects, by)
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
            # `file_of_row` is sorted, so this finds where the file's rows start and stop.
            start, stop = np.searchsorted(frame.file_of_row, [file, file + 1])
            in_file = np.arange(start, stop)
            unlabelled = in_file[~is_labelled[in_file]]
            yield _Suspects(frame, name, labelled[files == file], unlabelled, chosen)


def _remove_evident_runs(suspects: _Suspects, by: Collection[str]) -> None:
    """Remove from `suspects.rows` those that are runs whatever their label says.

    There are two signs of a run: a name of its own in another column, and results that are all 0 or
    1, as for a quiz question whose answer is "All". Both need unlabelled rows to compare with.
    """
    if not len(suspects.unlabelled):
        return
    # A label in the very column that names the runs outweighs a name in any other column.
    replaces_the_name = suspects.column in by or surely_names_a_run(suspects.column)
    if not replaces_the_name:
        suspects.rows = suspects.rows[~_has_own_name(suspects, by)]
    # A label in a column of numbered seeds or ids outweighs results of 0 and 1.
    replaces_a_number = may_name_a_run(suspects.column) and suspects.stand_among_numbers
    if not replaces_a_number:
        suspects.rows = suspects.rows[~_has_only_yes_or_no(suspects, by)]


def _has_own_name(suspects: _Suspects, by: Collection[str]) -> Array:
    """Mark the suspects that have an id or a text of their own in another column, as runs do.

    Only a column that gives each unlabelled run a different name is evidence, and it takes two runs
    to see that. The column must hold texts, such as questions, or be meant for ids.
    """
    runs = np.intersect1d(suspects.chosen, suspects.unlabelled)
    has_own_name = np.zeros(len(suspects.rows), bool)
    if len(runs) < 2:
        return has_own_name
    for name, cells in suspects.frame.columns.items():
        holds_texts = cells.is_text[runs].all()
        may_hold_names = holds_texts or name in by or may_name_a_run(name)
        if name == suspects.column or not may_hold_names:
            continue
        names_of_runs = cells.distinct(runs)
        names_each_run = len(names_of_runs) == len(runs) and None not in names_of_runs
        if not names_each_run:
            continue
        for index, row in enumerate(suspects.rows.tolist()):
            cell = cells.raw[row]
            if cell is None or cell in names_of_runs:
                continue
            if holds_texts:
                has_own_name[index] |= not may_be_a_label(str(cell))  # a second "Mean" is no name
            else:
                label = suspects.frame[suspects.column].raw[row]
                has_own_name[index] |= _is_an_id(cells, row, runs, label)
    return has_own_name


def _is_an_id(ids: ColumnCells, row: int, runs: Array, label: str) -> bool:
    """Tell whether a labelled row has a real id, and not the statistic of the runs' ids.

    In a spreadsheet, the formula under the results is often dragged across the ids too.
    """
    number = ids.numbers[row]
    if number % 1 != 0:  # an id is a whole number
        return False
    if row < runs[-1]:  # a summary would stand under all the runs
        return True
    statistics = statistics_of(label)
    if "count" not in label:
        # "Total" may stand for the number of runs. But after the ids 0 to 4, that number is 5, and
        # so is the next real id. So a match with the count shows nothing, and is not tested.
        statistics = [statistic for statistic in statistics if statistic is not len]
    return all(statistic(ids.numbers[runs]) != number for statistic in statistics)


def _has_only_yes_or_no(suspects: _Suspects, by: Collection[str]) -> Array:
    """Mark the suspects whose results are all 0 or 1, if the unlabelled rows' results are too.

    Such a suspect is a run, since a summary of these results would be a share or a count. The
    results are all the columns with numbers, apart from the labels' column and those that tell runs
    apart.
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

    They are if some label repeats, the column has only one or two other values, and the labelled
    rows are at least half as many as the rows that each other value has on average. Labels in a
    column of numbered seeds or ids never are.
    """
    if suspects.labels.are_all_different(suspects.rows):
        return False
    if suspects.stand_among_numbers and may_name_a_run(suspects.column):
        return False
    other_value_count = len(suspects.labels.distinct(suspects.unlabelled))
    is_common = len(suspects.rows) * other_value_count >= len(suspects.unlabelled) / 2
    return other_value_count in (1, 2) and is_common


def _judge_by_numbers(suspects: _Suspects, judged: LabelledRows) -> None:
    """Enter each suspect in `judged`, by whether its numbers are a statistic of other rows.

    If they are, it is a summary. If they are not, the first of these cases that applies decides:

    - It is unconfirmed if it still looks like a summary. Either its label is the only kind of text
      in a column of numbers, or it is a word such as "Mean" that stands where a summary's would.
    - It is a run if no label repeats, as for a task called "count".
    - It is not entered, since a label that repeats among other texts is an ordinary value.
    """
    labels = suspects.labels
    stand_among_numbers = suspects.stand_among_numbers
    each_stands_once = labels.are_all_different(suspects.rows)
    # A summary's label stands only once, or else in the column that names the runs.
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
    """Move a file's only summary to `judged.ambiguous`, if its label could be the name of a run.

    A task called "max" that scores 1.0, as the best other task does, fits the maximum by chance. So
    a label such as "max" is doubted if it stands among other names, unless the column is one such
    as `seed`. A second summary, such as "min", would show that it is no chance.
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
