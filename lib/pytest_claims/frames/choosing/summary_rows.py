"""Judges rows with a label such as "Mean": is each a summary of other rows, or a run?

Counting a summary as a run is wrong, and so is leaving out a run whose task is called "count" or
whose answer is "All of the above". So a label only makes a row a suspect, and its numbers decide:
a summary must hold that statistic of some other rows of its file. Where label and numbers leave
doubt, the row is marked as such, and the chooser asks the user.

Each column of each file is judged by itself. The labels are English words only. The section "Rows
that may not be runs" of docs/recorded.md lists the cases for users.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.choosing.summary_labels import (
    SummaryFunction,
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
        The suspects themselves. They are all among `chosen`.
    unlabelled
        All the file's rows that have no such label in this column, whether chosen or not.
    chosen
        The rows of the whole frame that have the values given to `.where`. At this stage they still
        include any summary rows.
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

    def without(self, is_cleared: Array) -> "_Suspects":
        """Give a copy without the marked suspects."""
        return replace(self, rows=self.rows[~is_cleared])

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
        # Or it is of the runs that agree with it in another column, such as `model`.
        yield from self._runs_that_agree_with(row, runs)

    def _runs_that_agree_with(self, row: int, runs: Array) -> Iterator[Array]:
        """Yield ever smaller sets of the runs that share the settings of the suspect `row`.

        For a row with model "ours" and data "wine", these are the runs of "ours", and then those of
        "ours" on "wine". The columns are taken from left to right.
        """
        alike = runs
        for name, cells in self.frame.columns.items():
            if name == self.column or cells.is_blank[row]:
                continue
            narrower = alike[cells.raw[alike] == cells.raw[row]]
            # A summary is of two runs or more, and a set that has not shrunk is nothing new.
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
    by = {frame.respell(name) for name in query.by}  # the columns that the user says name the runs
    judged = LabelledRows()
    for found in _find_suspects(query, frame, chosen):
        suspects = _without_evident_runs(found, by)
        if not len(suspects.rows):
            continue
        if not _labels_are_a_setting(suspects):
            _judge_by_numbers(suspects, judged)
        # Even if these labels are a setting, a label in an earlier column may have shown that one
        # of these rows is a summary.
        _doubt_lone_summary(suspects, judged)
        _enter_rows_under_last_summary(suspects, judged)
    return judged


def _find_suspects(query: FrameQuery, frame: LoadedFrame, chosen: Array) -> Iterator[_Suspects]:
    """Yield the chosen rows that have a summary's label, for each column and each file.

    A column that `.where` names is skipped, and so is a label in `keep=`, since the user has asked
    for those rows.
    """
    where_columns = query.where_columns(frame)
    for name, cells in frame.columns.items():
        if name in where_columns:
            continue
        labels = {text for text in cells.texts if may_be_a_label(text)} - query.keep
        is_labelled = cells.is_among(labels)  # for every row of the frame
        suspect_rows = chosen[is_labelled[chosen]]
        file_of_suspect = frame.file_of_row[suspect_rows]
        for file in np.unique(file_of_suspect):
            rows_of_file = _rows_of_file(frame, file)
            yield _Suspects(
                frame,
                column=name,
                rows=suspect_rows[file_of_suspect == file],
                unlabelled=rows_of_file[~is_labelled[rows_of_file]],
                chosen=chosen,
            )


def _rows_of_file(frame: LoadedFrame, file: int) -> Array:
    """Give all the rows that come from the file of this number."""
    # `file_of_row` is sorted, so this finds where the file's rows start and stop.
    start, stop = np.searchsorted(frame.file_of_row, [file, file + 1])
    return np.arange(start, stop)


def _without_evident_runs(suspects: _Suspects, by: Collection[str]) -> _Suspects:
    """Give the suspects without those that are runs whatever their label says.

    There are two signs of a run: a name of its own in another column, and results that are all 0 or
    1, as for a quiz question whose answer is "All".
    """
    if not len(suspects.unlabelled):
        return suspects  # both signs need rows to compare with
    # A row with "Mean" in the column `run` stays a suspect, whatever name it has elsewhere.
    is_label_in_run_column = suspects.column in by or surely_names_a_run(suspects.column)
    if not is_label_in_run_column:
        suspects = suspects.without(_has_own_name(suspects, by))
    # A row with "Max" under the seeds 1 to 5 stays a suspect, even if its results are all 0 or 1.
    is_label_among_ids = may_name_a_run(suspects.column) and suspects.stand_among_numbers
    if not is_label_among_ids:
        suspects = suspects.without(_has_only_yes_or_no(suspects, by))
    return suspects


def _has_own_name(suspects: _Suspects, by: Collection[str]) -> Array:
    """Mark the suspects that have an id or a text of their own in another column, as runs do."""
    runs = np.intersect1d(suspects.chosen, suspects.unlabelled)
    has_own_name = np.zeros(len(suspects.rows), bool)
    if len(runs) < 2:  # it takes two runs to see that a column tells them apart
        return has_own_name
    for name, cells in suspects.frame.columns.items():
        if name == suspects.column:
            continue
        if cells.is_text[runs].all():  # such as questions
            has_own_name |= _has_own_text(suspects, cells, runs)
        elif name in by or may_name_a_run(name):
            has_own_name |= _has_own_id(suspects, cells, runs)
    return has_own_name


def _has_own_text(suspects: _Suspects, texts: ColumnCells, runs: Array) -> Array:
    """Mark the suspects whose text in the column `texts` is unlike that of any run.

    A text such as "Mean" does not count, since a summary may have a label in two columns.
    """
    has_own_text = _has_cell_unlike_runs(suspects, texts, runs)
    for index in np.flatnonzero(has_own_text):
        row = suspects.rows[index]
        has_own_text[index] = not may_be_a_label(str(texts.raw[row]))
    return has_own_text


def _has_own_id(suspects: _Suspects, ids: ColumnCells, runs: Array) -> Array:
    """Mark the suspects that have a real id in the column `ids`, and one that no run has."""
    has_own_id = _has_cell_unlike_runs(suspects, ids, runs)
    for index in np.flatnonzero(has_own_id):
        row = int(suspects.rows[index])
        label = suspects.frame[suspects.column].raw[row]
        has_own_id[index] = _is_an_id(ids, row, runs, label)
    return has_own_id


def _has_cell_unlike_runs(suspects: _Suspects, cells: ColumnCells, runs: Array) -> Array:
    """Mark the suspects whose cell in this column is filled, and differs from that of every run.

    None is marked unless the column gives each run a name of its own.
    """
    names_of_runs = cells.distinct(runs)
    names_each_run = len(names_of_runs) == len(runs) and None not in names_of_runs
    if not names_each_run:
        return np.zeros(len(suspects.rows), bool)
    marks = [cell is not None and cell not in names_of_runs for cell in cells.raw[suspects.rows]]
    return np.array(marks, dtype=bool)


def _is_an_id(ids: ColumnCells, row: int, runs: Array, label: str) -> bool:
    """Tell whether a labelled row has a real id, and not the statistic of the runs' ids.

    In a spreadsheet, the formula under the results is often dragged across the ids too. A row
    "Total" under the ids 0 to 4 then seems to have the id 10.
    """
    number = ids.numbers[row]
    if number % 1 != 0:  # an id is a whole number
        return False
    if row < runs[-1]:  # a dragged formula would stand under all the runs
        return True
    return all(statistic(ids.numbers[runs]) != number for statistic in _statistics_for_ids(label))


def _statistics_for_ids(label: str) -> list[SummaryFunction]:
    """List the label's statistics that would show an id to be the result of a formula.

    The number of runs is left out, unless the label contains "count" in lower case. After the ids
    0 to 4 that number is 5, and so is the next real id.
    """
    statistics = statistics_of(label)
    if "count" in label:
        return statistics
    return [statistic for statistic in statistics if statistic is not len]


def _has_only_yes_or_no(suspects: _Suspects, by: Collection[str]) -> Array:
    """Mark the suspects whose results are all 0 or 1, if the unlabelled rows' results are too.

    Such a suspect is a run, since a summary of these results would be a share or a count.
    """
    columns = _result_columns(suspects, by)
    if not columns or not all(_is_yes_or_no(cells, suspects.unlabelled) for cells in columns):
        return np.zeros(len(suspects.rows), bool)
    marks_by_column = [np.isin(cells.numbers[suspects.rows], (0, 1)) for cells in columns]
    return np.asarray(np.all(marks_by_column, axis=0))


def _result_columns(suspects: _Suspects, by: Collection[str]) -> list[ColumnCells]:
    """List the columns in which unlabelled rows have numbers, apart from labels and ids."""
    columns = []
    for name, cells in suspects.frame.columns.items():
        if name == suspects.column or name in by or may_name_a_run(name):
            continue
        if not np.isnan(cells.numbers[suspects.unlabelled]).all():
            columns.append(cells)
    return columns


def _is_yes_or_no(cells: ColumnCells, rows: Array) -> bool:
    """Tell whether every number in these rows is 0 or 1. Cells with no number are ignored."""
    numbers = cells.numbers[rows]
    return bool(np.isin(numbers[~np.isnan(numbers)], (0, 1)).all())


def _labels_are_a_setting(suspects: _Suspects) -> bool:
    """Tell whether the labels are ordinary values of their column, as "mean" is in a column `pool`.

    They are if they repeat, the column has only one or two other values, such as "cls", and the
    labels are at least half as common as each of those is on average.
    """
    if suspects.labels.are_all_different(suspects.rows):
        return False  # a setting repeats
    if suspects.stand_among_numbers and may_name_a_run(suspects.column):
        return False  # numbered seeds or ids are no setting
    other_value_count = len(suspects.labels.distinct(suspects.unlabelled))
    if other_value_count not in (1, 2):
        return False  # a setting has few values
    # The values of a setting are about equally common.
    rows_per_other_value = len(suspects.unlabelled) / other_value_count
    return len(suspects.rows) >= rows_per_other_value / 2


def _judge_by_numbers(suspects: _Suspects, judged: LabelledRows) -> None:
    """Enter each suspect in `judged`, under the first of these cases that holds for it.

    1. `summaries`: its numbers are the label's statistic of other rows.
    2. `unconfirmed`: it looks like a summary all the same. Either its label stands among numbers,
       or it is a label such as "Mean" in a place where a summary would have it.
    3. `runs`: no label repeats in the column, as with a task called "count".
    4. No entry: labels that repeat among other texts are ordinary values.

    Only the first `_MAX_SUSPECTS_TESTED` are judged in this way.
    """
    labels = suspects.labels
    stand_among_numbers = suspects.stand_among_numbers
    each_stands_once = labels.are_all_different(suspects.rows)
    # A summary's label stands only once, or else in the column that names the runs.
    are_placed_like_summaries = each_stands_once or may_name_a_run(suspects.column)
    for row in suspects.rows[:_MAX_SUSPECTS_TESTED].tolist():
        label = labels.raw[row]
        if suspects.summarises_some_of(row, label, suspects.unlabelled):
            judged.summaries[row] = label
        elif stand_among_numbers or (are_placed_like_summaries and is_surely_a_label(label)):
            judged.unconfirmed[row] = label
        elif each_stands_once:
            judged.runs[row] = label
    _doubt_untested_suspects(suspects, judged)


def _doubt_untested_suspects(suspects: _Suspects, judged: LabelledRows) -> None:
    """Keep the suspects that were too many to test from passing for runs, if they may be summaries.

    They may be if the first suspect of all has proved to be one. The first untested suspect is then
    entered as unconfirmed. One such entry is enough to make the chooser stop and ask the user.
    """
    rows = suspects.rows.tolist()
    if len(rows) > _MAX_SUSPECTS_TESTED and rows[0] in judged.summaries:
        first_untested = rows[_MAX_SUSPECTS_TESTED]
        judged.unconfirmed[first_untested] = suspects.labels.raw[first_untested]


def _doubt_lone_summary(suspects: _Suspects, judged: LabelledRows) -> None:
    """Move a file's only summary to `judged.ambiguous`, if its label could be the name of a run.

    A task called "max" that scores 1.0, as the best other task does, fits the maximum by chance.
    """
    summaries = _summaries_among(suspects, judged)
    if len(summaries) != 1:
        return  # a second summary, such as "min", shows that it is no chance
    row = summaries[0]
    if is_surely_a_label(judged.summaries[row]):
        return  # hardly any run is called "Mean"
    # The label could be a name if it stands among other names, in a column unlike `seed`.
    if suspects.stand_among_texts and not surely_names_a_run(suspects.column):
        judged.ambiguous[row] = judged.summaries.pop(row)


def _enter_rows_under_last_summary(suspects: _Suspects, judged: LabelledRows) -> None:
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
