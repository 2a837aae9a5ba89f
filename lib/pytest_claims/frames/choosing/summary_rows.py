"""Judges rows with a label such as "Mean": is each a summary of other rows, or a run?

Counting a summary as a run is wrong, and so is leaving out a run whose task is called "count" or
whose answer is "All of the above". So a label only makes a row a suspect, and its numbers decide:
a summary must hold that statistic of some other rows of its file. Where label and numbers leave
doubt, the row is marked as such, and the chooser asks the user.

Each column of each file is judged by itself. The labels are English words only. The section "Rows
that may not be runs" of docs/recorded.md lists the cases for users.
"""

from dataclasses import dataclass, field

import numpy as np

from pytest_claims.frames.cells import Array
from pytest_claims.frames.choosing.evident_runs import without_evident_runs
from pytest_claims.frames.choosing.summary_labels import is_surely_a_label
from pytest_claims.frames.choosing.summary_numbers import summarises_some_of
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

    Each of the first four attributes maps rows to their labels. A row that is evidently a run is in
    none of them.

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
    summary_above
        This holds no labels. It maps each row under a file's last summary to that summary's row.
    """

    summaries: dict[int, str] = field(default_factory=dict)
    ambiguous: dict[int, str] = field(default_factory=dict)
    unconfirmed: dict[int, str] = field(default_factory=dict)
    runs: dict[int, str] = field(default_factory=dict)
    summary_above: dict[int, int] = field(default_factory=dict)

    def add(self, other: "LabelledRows") -> None:
        """Take in the judgements of another column or another file."""
        self.summaries |= other.summaries
        for row in other.ambiguous:  # its label in that column casts doubt on an earlier judgement
            self.summaries.pop(row, None)
        self.ambiguous |= other.ambiguous
        self.unconfirmed |= other.unconfirmed
        self.runs |= other.runs
        self.summary_above |= other.summary_above


def judge_labelled_rows(query: FrameQuery, frame: LoadedFrame, rows: Array) -> LabelledRows:
    """Judge each of the query's rows that has a summary's label in any column."""
    by = frame.respell_all(query.by)
    judged = LabelledRows()
    for suspects in find_suspects(query, frame, rows):
        judged.add(_judge(without_evident_runs(suspects, by)))
    return judged


def _judge(suspects: Suspects) -> LabelledRows:
    """Judge the suspects of one column of one file by their numbers."""
    fitting_rows = []
    other_rows = []
    for row in suspects.rows[:_MAX_SUSPECTS_TESTED].tolist():
        if summarises_some_of(suspects, row, suspects.unlabelled):
            fitting_rows.append(row)
        else:
            other_rows.append(row)
    judged = _judge_fitting_rows(suspects, fitting_rows)
    judged.add(_judge_other_rows(suspects, other_rows))
    judged.add(_judge_untested_rows(suspects, fitting_rows))
    return judged


def _judge_fitting_rows(suspects: Suspects, rows: list[int]) -> LabelledRows:
    """Judge the suspects whose numbers are their label's statistic."""
    if not rows:
        return LabelledRows()
    labels = {row: suspects.label_of(row) for row in rows}
    # A task called "max" that scores 1.0, as the best other task does, fits the maximum by chance.
    # A second summary, such as "min", would show that it is no chance.
    if len(rows) == 1 and _could_be_a_name(suspects, rows[0]):
        return LabelledRows(ambiguous=labels)
    summary_above = dict.fromkeys(_possible_notes_under(suspects, rows[-1]), rows[-1])
    return LabelledRows(summaries=labels, summary_above=summary_above)


def _could_be_a_name(suspects: Suspects, row: int) -> bool:
    """Tell whether a label, such as "max", could name a task or a setting in its column."""
    if is_surely_a_label(suspects.label_of(row)) or surely_names_a_run(suspects.column):
        return False
    return suspects.stand_among_texts


def _possible_notes_under(suspects: Suspects, last_summary: int) -> list[int]:
    """List the rows under a file's last summary, if that summarises rows above it.

    Such rows may be notes. A summary at the top, of the runs under it, casts no such doubt.
    """
    runs_above = suspects.unlabelled[suspects.unlabelled < last_summary]
    if not len(runs_above) or not summarises_some_of(suspects, last_summary, runs_above):
        return []
    rows_of_file = np.union1d(suspects.rows, suspects.unlabelled)
    return list(rows_of_file[rows_of_file > last_summary].tolist())


def _judge_other_rows(suspects: Suspects, rows: list[int]) -> LabelledRows:
    """Judge the suspects whose numbers are not their label's statistic."""
    judged = LabelledRows()
    for row in rows:
        if _looks_like_a_summary(suspects, row):
            judged.unconfirmed[row] = suspects.label_of(row)
        elif not suspects.have_repeated_labels:  # a label that repeats is an ordinary value
            judged.runs[row] = suspects.label_of(row)
    return judged


def _looks_like_a_summary(suspects: Suspects, row: int) -> bool:
    """Tell whether a suspect's label and its place suggest a summary, whatever its numbers are."""
    if suspects.stand_among_numbers:
        return True
    # A summary's label stands only once, or else in the column that names the runs.
    is_well_placed = not suspects.have_repeated_labels or may_name_a_run(suspects.column)
    return is_well_placed and is_surely_a_label(suspects.label_of(row))


def _judge_untested_rows(suspects: Suspects, fitting_rows: list[int]) -> LabelledRows:
    """Keep the suspects that were too many to test from passing for runs, if the first one fits.

    One unconfirmed row is enough to make the chooser stop and ask the user.
    """
    if len(suspects.rows) <= _MAX_SUSPECTS_TESTED or suspects.rows[0] not in fitting_rows:
        return LabelledRows()
    first_untested = int(suspects.rows[_MAX_SUSPECTS_TESTED])
    return LabelledRows(unconfirmed={first_untested: suspects.label_of(first_untested)})
