"""Clears the suspects that are runs, whatever their label says and whatever their numbers are.

A suspect is a row with a label such as "Mean" or "All". It is evidently a run if:

- it has a name of its own in another column, such as an id or the text of a question;
- all its results are 0 or 1, as for a quiz question whose answer is "All";
- its label is an ordinary value of a setting, as "mean" is in a column `pool`.

Throughout, `by` names the columns that the user has given as `by=`, which tell runs apart.
"""

from collections.abc import Collection

import numpy as np

from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.choosing.summary_labels import may_label_a_summary, statistics_of
from pytest_claims.frames.choosing.suspects import Suspects
from pytest_claims.frames.column_names import may_name_a_run, surely_names_a_run


def without_evident_runs(suspects: Suspects, by: Collection[str]) -> Suspects:
    """Give the suspects that are left after clearing the three kinds of evident run."""
    suspects = suspects.without(_rows_with_own_name(suspects, by))
    suspects = suspects.without(_rows_of_only_yes_or_no(suspects, by))
    if _labels_are_a_setting(suspects):
        every_suspect = set(suspects.rows.tolist())
        return suspects.without(every_suspect)
    return suspects


def _rows_with_own_name(suspects: Suspects, by: Collection[str]) -> set[int]:
    """Pick the suspects that have a name or an id in another column, just as each run has.

    A row with the answer "All" is a run if it has its own text in a column `question`, or its own
    number in a column `id`.
    """
    # A row with "Mean" in the column `run` stays a suspect, whatever name it has elsewhere.
    if suspects.column in by or surely_names_a_run(suspects.column):
        return set()
    runs = suspects.unlabelled_in_query
    named_rows: set[int] = set()
    for name, cells in suspects.frame.columns.items():
        if name == suspects.column or not _tells_runs_apart(cells, runs):
            continue
        holds_texts = cells.is_text[runs].all()
        if holds_texts:
            named_rows |= _rows_with_own_text(suspects, cells)
        elif name in by or may_name_a_run(name):  # numbers under any other name may be results
            named_rows |= _rows_with_own_id(suspects, cells)
    return named_rows


def _tells_runs_apart(cells: ColumnCells, runs: Array) -> bool:
    """Tell whether there are several runs, and their cells are all different and none blank."""
    return len(runs) >= 2 and not cells.is_blank[runs].any() and cells.are_all_different(runs)


def _rows_with_own_text(suspects: Suspects, texts: ColumnCells) -> set[int]:
    """Pick the suspects whose text in this column is unlike that of any run.

    A text such as "Mean" does not count, since a summary may have a label in two columns.
    """
    rows = _rows_unlike_every_run(suspects, texts)
    return {row for row in rows if not may_label_a_summary(str(texts.raw[row]))}


def _rows_with_own_id(suspects: Suspects, ids: ColumnCells) -> set[int]:
    """Pick the suspects that have a real id in this column: a whole number that no run has."""
    return {
        row
        for row in _rows_unlike_every_run(suspects, ids)
        if ids.numbers[row] % 1 == 0 and not _is_a_statistic_of_the_ids(suspects, ids, row)
    }


def _rows_unlike_every_run(suspects: Suspects, cells: ColumnCells) -> list[int]:
    """List the suspects whose cell in this column is not blank, and is unlike every run's."""
    blank_or_taken = {None, *cells.distinct(suspects.unlabelled_in_query)}
    return [row for row in suspects.rows.tolist() if cells.raw[row] not in blank_or_taken]


def _is_a_statistic_of_the_ids(suspects: Suspects, ids: ColumnCells, row: int) -> bool:
    """Tell whether a suspect's "id" is really a statistic of the runs' ids, such as their sum.

    In a spreadsheet, the formula under the results is often dragged across the ids too. A row
    "Total" under the ids 0 to 4 then seems to have the id 10.
    """
    runs = suspects.unlabelled_in_query
    if row < runs[-1]:  # a dragged formula would stand under all the runs
        return False
    label = suspects.label_of(row)
    statistics = statistics_of(label)
    # "Total" or "All" may mean the number of runs. But under the ids 0 to 4 that is 5, which a real
    # run would have as its id too. So `len` is tried only for a label that says "count".
    if "count" not in label.lower():
        statistics = [statistic for statistic in statistics if statistic is not len]
    return any(statistic(ids.numbers[runs]) == ids.numbers[row] for statistic in statistics)


def _rows_of_only_yes_or_no(suspects: Suspects, by: Collection[str]) -> set[int]:
    """Pick the suspects whose results are all 0 or 1, if the unlabelled rows' results are too.

    Such a suspect is a run, since a summary of these results would be a share or a count.
    """
    # A row with "Max" under the seeds 1 to 5 stays a suspect, even if its results are all 0 or 1.
    if _labels_are_in_an_id_column(suspects):
        return set()
    columns = _result_columns(suspects, by)
    if not columns or not all(_is_yes_or_no(cells, suspects.unlabelled) for cells in columns):
        return set()
    is_yes_or_no_by_column = [np.isin(cells.numbers[suspects.rows], (0, 1)) for cells in columns]
    is_so_in_every_column = np.all(is_yes_or_no_by_column, axis=0)
    return set(suspects.rows[is_so_in_every_column].tolist())


def _labels_are_in_an_id_column(suspects: Suspects) -> bool:
    """Tell whether the labels stand in a column such as `seed` or `id` that has no other text."""
    return may_name_a_run(suspects.column) and suspects.are_the_only_text


def _result_columns(suspects: Suspects, by: Collection[str]) -> list[ColumnCells]:
    """List the columns in which unlabelled rows have numbers, apart from labels and ids."""
    columns = []
    for name, cells in suspects.frame.columns.items():
        holds_names = name == suspects.column or name in by or may_name_a_run(name)
        if not holds_names and len(_numbers_in(cells, suspects.unlabelled)):
            columns.append(cells)
    return columns


def _is_yes_or_no(cells: ColumnCells, rows: Array) -> bool:
    """Tell whether every number in these rows is 0 or 1."""
    return bool(np.isin(_numbers_in(cells, rows), (0, 1)).all())


def _numbers_in(cells: ColumnCells, rows: Array) -> Array:
    """Give the numbers of these rows, without the cells that are text or missing."""
    numbers = cells.numbers[rows]
    return np.asarray(numbers[~np.isnan(numbers)])


def _labels_are_a_setting(suspects: Suspects) -> bool:
    """Tell whether the labels are ordinary values of a setting, as "mean" is beside "cls".

    In a setting's column, the label comes several times, there are only one or two other values,
    and the label is at least half as common as those. Summaries are much rarer than runs.
    """
    if not suspects.have_repeated_labels:
        return False
    if _labels_are_in_an_id_column(suspects):
        return False  # seeds and ids are no setting
    other_value_count = suspects.count_other_values()
    if other_value_count not in (1, 2):
        return False
    rows_per_other_value = len(suspects.unlabelled) / other_value_count
    return len(suspects.rows) >= rows_per_other_value / 2
