"""Judges rows with a label such as "Mean": is each a summary of other rows, or a run?

Counting a summary as a run is wrong, and so is leaving out a run whose task is called "count" or
whose answer is "All of the above". So a label only makes a row a suspect, and its numbers decide:
a summary must hold that statistic of some other rows of its file. Where label and numbers leave
doubt, the row is marked as such, and the chooser asks the user.

Each column of each file is judged by itself. The labels are English words only. The section "Rows
that may not be runs" of docs/reference/recorded-files.md lists the cases for users.
"""

from dataclasses import dataclass, field

import numpy as np

from pytest_claims.frames.cells import Array
from pytest_claims.frames.choosing.evident_runs import without_evident_runs
from pytest_claims.frames.choosing.summary_labels import surely_labels_a_summary
from pytest_claims.frames.choosing.summary_numbers import summarises_any_subset
from pytest_claims.frames.choosing.suspects import Suspects, find_suspects
from pytest_claims.frames.column_names import may_name_a_run, surely_names_a_run
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.query import FrameQuery

# Testing a row takes a pass over its file, so only this many are tested in each. More than this
# are most likely a setting, as pool="mean" is.
_MAX_SUSPECTS_TESTED = 2000


@dataclass
class LabelledRows:
    """The rows with a summary's label, by how they were judged.

    Each of the first four attributes maps rows to their labels, as in {6: "Mean"}. A row that is
    evidently a run is in none of them. The chooser leaves out the `summaries`, counts the `runs`
    with a note, and refuses the `ambiguous` and the `unconfirmed` rows.

    Attributes
    ----------
    summaries
        The numbers are the label's statistic of other rows.
    ambiguous
        The numbers fit, but a run could have both this label and these numbers.
    unconfirmed
        The numbers are no such statistic, but the label, such as "Mean", is unlikely for a run.
    runs
        The numbers are no such statistic, and the label is one that a run may have.
    summary_row_above
        The rows that may be footnotes, each with the summary above it: {7: 6} if row 6 is the last
        summary of its file, and row 7 follows it.
    """

    summaries: dict[int, str] = field(default_factory=dict)
    ambiguous: dict[int, str] = field(default_factory=dict)
    unconfirmed: dict[int, str] = field(default_factory=dict)
    runs: dict[int, str] = field(default_factory=dict)
    summary_row_above: dict[int, int] = field(default_factory=dict)

    def add(self, other: "LabelledRows") -> None:
        """Take in the judgements of another column or another file.

        One row can have labels in two columns. If `other` finds it ambiguous, it no longer counts
        as a summary.
        """
        self.summaries |= other.summaries
        for row in other.ambiguous:
            self.summaries.pop(row, None)
        self.ambiguous |= other.ambiguous
        self.unconfirmed |= other.unconfirmed
        self.runs |= other.runs
        self.summary_row_above |= other.summary_row_above


def judge_labelled_rows(query: FrameQuery, frame: LoadedFrame, rows: Array) -> LabelledRows:
    """Judge each of the query's rows that has a summary's label in any column."""
    by = frame.respell_all(query.by)
    judged = LabelledRows()
    for suspects in find_suspects(query, frame, rows):
        judged.add(_judge_by_numbers(without_evident_runs(suspects, by)))
    return judged


def _judge_by_numbers(suspects: Suspects) -> LabelledRows:
    """Judge the suspects of one column of one file by their numbers.

    A suspect fits if its numbers are the statistic that its label names, as when a row "Mean" holds
    the means of other rows. Suspects past the first `_MAX_SUSPECTS_TESTED` are not tested.
    """
    fitting_rows = []
    unfitting_rows = []
    for row in suspects.rows[:_MAX_SUSPECTS_TESTED].tolist():
        if summarises_any_subset(suspects, row, suspects.unlabelled):
            fitting_rows.append(row)
        else:
            unfitting_rows.append(row)
    judged = _judge_fitting_rows(suspects, fitting_rows)
    judged.add(_judge_unfitting_rows(suspects, unfitting_rows))
    judged.add(_judge_untested_rows(suspects, fitting_rows))
    return judged


def _judge_fitting_rows(suspects: Suspects, rows: list[int]) -> LabelledRows:
    """Judge the suspects whose numbers fit their labels. They are summaries, unless ambiguous."""
    if not rows:
        return LabelledRows()
    labels = {row: suspects.label_of(row) for row in rows}
    # A task called "max" that scores 1.0, as the best other task does, fits the maximum by chance.
    # A second summary, such as "min", would show that it is no chance.
    if len(rows) == 1 and _could_be_a_name(suspects, rows[0]):
        return LabelledRows(ambiguous=labels)
    last_summary = rows[-1]
    footnotes = _possible_footnotes(suspects, last_summary)
    summary_row_above = dict.fromkeys(footnotes, last_summary)
    return LabelledRows(summaries=labels, summary_row_above=summary_row_above)


def _could_be_a_name(suspects: Suspects, row: int) -> bool:
    """Tell whether a label, such as "max", could name a task or a setting in its column."""
    if surely_labels_a_summary(suspects.label_of(row)) or surely_names_a_run(suspects.column):
        return False
    return suspects.stand_among_texts


def _possible_footnotes(suspects: Suspects, last_summary: int) -> list[int]:
    """List the rows under a file's last summary, which may be footnotes and no runs.

    The list is empty unless that summary is of rows above it. A summary may also stand at the top
    of a file, and the rows under it are then its runs.
    """
    runs_above = suspects.unlabelled[suspects.unlabelled < last_summary]
    if not len(runs_above) or not summarises_any_subset(suspects, last_summary, runs_above):
        return []
    rows_of_file = np.union1d(suspects.rows, suspects.unlabelled)
    return list(rows_of_file[rows_of_file > last_summary].tolist())


def _judge_unfitting_rows(suspects: Suspects, rows: list[int]) -> LabelledRows:
    """Judge the suspects whose numbers do not fit their labels.

    A row that still looks like a summary is unconfirmed. Any other is a run. It is listed for the
    report's note only if no label repeats, since a label that repeats is an ordinary value.
    """
    judged = LabelledRows()
    for row in rows:
        if _looks_like_a_summary(suspects, row):
            judged.unconfirmed[row] = suspects.label_of(row)
        elif not suspects.have_repeated_labels:
            judged.runs[row] = suspects.label_of(row)
    return judged


def _looks_like_a_summary(suspects: Suspects, row: int) -> bool:
    """Tell whether a suspect's label and its place suggest a summary, whatever its numbers are."""
    if suspects.are_the_only_text:  # as "Max" under the seeds 1 to 5
        return True
    # "mean" in many rows of a column `pool` is a setting. In a column such as `run`, a repeated
    # "Mean" may be the summary of each block of runs.
    may_be_a_setting = suspects.have_repeated_labels and not may_name_a_run(suspects.column)
    return not may_be_a_setting and surely_labels_a_summary(suspects.label_of(row))


def _judge_untested_rows(suspects: Suspects, fitting_rows: list[int]) -> LabelledRows:
    """Judge the suspects that were not tested, because there are over `_MAX_SUSPECTS_TESTED`.

    The file's first suspect stands for them. If its numbers do not fit, the label is taken for a
    setting, and they all count as runs. If they fit, the untested rows may be summaries too, and
    must not be counted silently. The first of them is then marked as unconfirmed, which is enough
    to make the chooser stop and ask the user.
    """
    were_all_tested = len(suspects.rows) <= _MAX_SUSPECTS_TESTED
    if were_all_tested or suspects.rows[0] not in fitting_rows:
        return LabelledRows()
    first_untested = int(suspects.rows[_MAX_SUSPECTS_TESTED])
    return LabelledRows(unconfirmed={first_untested: suspects.label_of(first_untested)})
