"""Scoring recorded candidates on their first runs, which checks must then leave out.

A run is known by its cell in the *run column*: the column of `by` that numbers the runs, such as
"seed". The first runs are those with the lowest numbers, so neither the results nor the order of
the rows have a say in which they are.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pytest_claims.checks.on_rows.sides import evaluator_of, read_side
from pytest_claims.checks.tuning.choice import Scores, choose
from pytest_claims.errors import ClaimError
from pytest_claims.frames import pairing
from pytest_claims.frames.choosing.chooser import RowChooser
from pytest_claims.frames.query import ColumnQuery, FrameQuery, RowTest
from pytest_claims.frames.reading import ColumnReading
from pytest_claims.quantities.inputs import Tuning
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.substitution import with_inputs_changed, with_rows_changed
from pytest_claims.quantities.values import Accepted, read_numbers
from pytest_claims.record import ChoiceEntry

__tracebackhide__ = True

_FEWEST_RUNS_FOR_A_CHECK = 2


@dataclass(frozen=True)
class TuningRuns:
    """The recorded runs on which a choice was made.

    For the seeds 0, 1 and 2, `run_column` is "seed" and `cells` is {0, 1, 2}.
    """

    by: tuple[str, ...]  # the columns that pair the candidates' rows
    run_column: str  # the one among them that numbers the runs
    cells: frozenset[Hashable]

    def run_column_in(self, query: FrameQuery) -> str | None:
        """Name the column that numbers the runs in another query, or None if there is none.

        That is usually `run_column` itself. But a rival from another file may have by="run" where
        the candidates have by="seed". Columns of `by` are then matched by their order.
        """
        if self.run_column in (*query.by, *query.task):
            return self.run_column
        # `query.task` holds the column given to `.across`, which tells tasks apart and not runs.
        by_without_task = [name for name in query.by if name not in query.task]
        if query.paired and len(by_without_task) == len(self.by):
            place_in_by = self.by.index(self.run_column)
            return by_without_task[place_in_by]
        return None


def choose_on_first_runs(
    tuning: Tuning, scores: Sequence[Quantity], root: str
) -> tuple[ChoiceEntry, TuningRuns]:
    """Score each candidate on the first runs that all have. Return the choice, and those runs.

    `scores` has one quantity for each candidate, such as its column "val_loss", with the winner of
    any inner `best_of` put in. `root` is the folder in which relative paths are looked up.
    """
    chooser = RowChooser(Path(root))
    run_column = _find_run_column(tuning, scores, chooser)
    runs_by_candidate = [_distinct_cells(score, run_column, chooser) for score in scores]
    first_runs = _first_common_runs(tuning, runs_by_candidate, run_column)
    tuning_runs = TuningRuns(_pairing_columns(scores), run_column, frozenset(first_runs))

    score_values_by_candidate = [_scores_on(tuning_runs, score, chooser) for score in scores]
    seeds = [_as_stored_cell(cell) for cell in first_runs]
    choice = choose(tuning, score_values_by_candidate, seeds, run_column=run_column)
    runs_of_winner = runs_by_candidate[tuning.names.index(choice.chosen)]
    _refuse_too_few_runs_left(choice, len(runs_of_winner))
    return choice, tuning_runs


def without_tuning_runs(quantity: Quantity, all_tuning_runs: Sequence[TuningRuns]) -> Quantity:
    """Return the quantity without the rows of the runs on which a choice was made.

    If a winner was chosen on the seeds 0 to 2, those seeds are left out of the winner, and also out
    of a rival that is paired with it by seed.
    """
    is_trials_or_plain_number = bool(quantity.experiments) or not quantity.inputs
    if is_trials_or_plain_number or not all_tuning_runs:
        return quantity
    remaining = with_rows_changed(quantity, partial(_leaving_out, all_tuning_runs))
    return remaining._with_name_and_unit_of(quantity)


def _leaving_out(all_tuning_runs: Sequence[TuningRuns], query: FrameQuery) -> FrameQuery:
    """Return the query without the rows that are paired with any of the tuning runs."""
    for tuning_runs in all_tuning_runs:
        run_column = tuning_runs.run_column_in(query)
        if run_column is not None:
            query = _with_test(query, partial(_is_not_among, tuning_runs.cells, run_column))
    return query


def _pairing_columns(scores: Sequence[Quantity]) -> tuple[str, ...]:
    """Return the columns of `by`, which `best_of` has made sure are the same in all scores."""
    return scores[0].columns[0].frame_query.by


def _find_run_column(tuning: Tuning, scores: Sequence[Quantity], chooser: RowChooser) -> str:
    """Return the one column of `by` in which a candidate's runs differ, and refuse several."""
    by = _pairing_columns(scores)
    varying_columns = []
    for name in by:
        if any(len(_distinct_cells(score, name, chooser)) > 1 for score in scores):
            varying_columns.append(name)
    if len(varying_columns) > 1:
        listed = " and ".join(map(repr, varying_columns))
        raise ClaimError(
            f"The runs of a candidate of {tuning.text} differ in {listed}, so it is unclear which "
            "to set aside. Tune one task at a time, with .where, or average the tasks for each "
            'seed, with recorded(..., by="seed", average=True).'
        )
    if varying_columns:
        return varying_columns[0]
    # Each candidate has a single run, which is refused later as too few. Any column will do.
    return by[-1]


def _distinct_cells(score: Quantity, name: str, chooser: RowChooser) -> set[Hashable]:
    """Return the different cells that the score's rows have in the column `name`, but no blank."""
    chosen = chooser.choose(score.columns[0])
    cells = chosen.frame[name]
    return {cells.value(row) for row in chosen.rows} - {None}


def _first_common_runs(
    tuning: Tuning, runs_by_candidate: Sequence[set[Hashable]], run_column: str
) -> list[Hashable]:
    """List as many runs as the tuning asks for: the first of those that every candidate has."""
    common_runs = set.intersection(*runs_by_candidate)
    if len(common_runs) < tuning.seed_count:
        raise ClaimError(
            f"{tuning.text} is to choose on {tuning.seed_count} runs, but its candidates have only "
            f"{len(common_runs)} values of {run_column!r} in common. Give it fewer seeds=, or run "
            "every candidate on the same seeds."
        )
    return sorted(common_runs, key=_numbers_before_text)[: tuning.seed_count]


def _numbers_before_text(cell: Hashable) -> tuple[float, str]:
    """Make a sort key for a cell, since Python can't compare a number with a string."""
    if isinstance(cell, int | float):
        return cell, ""
    return math.inf, str(cell)


def _as_stored_cell(cell: Hashable) -> int | str:
    """Return a cell of the run column as the record keeps it: an integer, or else text."""
    return cell if type(cell) is int else str(cell)


def _scores_on(tuning_runs: TuningRuns, score: Quantity, chooser: RowChooser) -> Scores:
    """Read a candidate's score in each of the tuning runs. An empty cell gives NaN."""
    tuning_score = _restricted_to(tuning_runs, score)
    readings = read_side(tuning_score, chooser)
    _refuse_dependent_runs(readings)
    aligned_columns = pairing.align(readings, notes=[])
    evaluator = evaluator_of(aligned_columns).accepting(Accepted.ANYTHING)  # even NaN or infinity
    values = evaluator.read(tuning_score, read_numbers).value
    if values.ndim != 1:
        raise ClaimError(f"{score} must give a single value for each row.")
    return list(values.tolist())


def _restricted_to(tuning_runs: TuningRuns, score: Quantity) -> Quantity:
    """Return the score on only the rows of the tuning runs, with NaN for any empty cell."""
    is_tuning_run = partial(_is_among, tuning_runs.cells, tuning_runs.run_column)
    in_tuning_runs = with_rows_changed(score, partial(_with_test, test=is_tuning_run))
    return with_inputs_changed(in_tuning_runs, _with_nan_for_empty_cells)


def _with_nan_for_empty_cells(column: ColumnQuery) -> ColumnQuery:
    """Return the column with NaN for its empty cells, unless `fillna` has given them a value.

    This holds even after `.dropna()`, or a candidate could win by the one run that it survived.
    """
    if column.empty_value is None:  # the author has not called `fillna`
        return replace(column, empty_value=math.nan)
    return column


def _with_test(query: FrameQuery, test: RowTest) -> FrameQuery:
    """Return the query with a further function for `.where`, which its text does not show."""
    return replace(query, where_tests=(*query.where_tests, test))


def _is_among(cells: frozenset[Hashable], column: str, row: Mapping[str, Any]) -> bool:
    return row[column] in cells


def _is_not_among(cells: frozenset[Hashable], column: str, row: Mapping[str, Any]) -> bool:
    return row[column] not in cells


def _refuse_dependent_runs(readings: Sequence[ColumnReading]) -> None:
    """Refuse to tune on rows that depend on each other: folds, groups, or rows in time.

    The rows that are left for the check would share the luck of the rows on which the winner won.
    """
    are_grouped = any(reading.query.grouping_columns for reading in readings)
    if are_grouped or pairing.cross_validation_k(readings):
        raise ClaimError(
            f"The rows of {readings[0].query.text} depend on each other, as folds, groups and rows "
            "in time do. So best_of can't choose on some and leave the rest untouched. Choose on "
            "other data, and pick the winner with .where."
        )


def _refuse_too_few_runs_left(choice: ChoiceEntry, runs_of_winner: int) -> None:
    """Refuse a choice that has used up the winner's runs."""
    runs_left = runs_of_winner - len(choice.seeds)
    if runs_left < _FEWEST_RUNS_FOR_A_CHECK:
        raise ClaimError(
            f"{choice.code} has chosen {choice.chosen} on {len(choice.seeds)} of its "
            f"{runs_of_winner} runs, which leaves {runs_left} for the check. Give it fewer seeds=, "
            "or add runs."
        )
