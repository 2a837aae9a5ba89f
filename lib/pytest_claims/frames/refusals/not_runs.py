"""Refuses rows that a check would count as independent runs, and that show signs of being none.

Counting the epochs of one run, or the folds of one data set, as so many runs makes a result look
far more certain than it is. The signs are mostly the names of columns, which can mislead, so the
user can overrule them all with `independent=True`.

Throughout, `names` has the columns that the user has named, by their role: `value` is the column
that the check reads, `by` pairs the rows, `groups` come from `group=` or `time=`, and `tasks` from
`.across`.
"""

import re
from collections.abc import Collection

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames import column_names
from pytest_claims.frames.cells import Array
from pytest_claims.frames.groups.dependence import depends_on, group_means
from pytest_claims.frames.keys import codes_of, count_codes, has_commonest_code, ranks_of
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.query import FrameQuery, NamedColumns
from pytest_claims.frames.refusals.summaries import refuse_unlabelled_mean

# A column that numbers the repeats of a cross-validation, such as "rep" or "cv.seed".
_NAMES_A_REPEAT = re.compile(
    rf"{column_names.ANY_PREFIX}(rep|repeat|repetition|seed|random_state)", re.IGNORECASE
)
_OPTUNAS_COLUMNS = {"number", "datetime_start", "datetime_complete"}

# Values follow a counter if their correlation with it is strong, or else is this many standard
# errors from 0. Both are judgements: lower ones would refuse more true repeats by chance.
_STRONG_CORRELATION = 0.5
_STANDARD_ERRORS_BEYOND_CHANCE = 4


def refuse_rows_that_are_no_runs(
    query: FrameQuery, frame: LoadedFrame, rows: Array, names: NamedColumns
) -> None:
    """Refuse these rows for any sign that they are not separate runs.

    Each sign is skipped if the query has already said how such rows are to be counted.
    """
    if query.independent:
        return
    # Folds get a rule of their own if the user gives `folds=`, or if they are the splits of
    # scikit-learn's `cv_results_`.
    are_known_as_folds = bool(query.folds or frame.split_count)
    if not are_known_as_folds:
        _refuse_folds(query, frame, rows, names)
    if query.last is not None:  # `.last()` has already taken one row for each run
        return
    if not names.groups:  # within a group, rows are allowed to depend on each other
        _refuse_dependent_rows(query, frame, rows, names)
    refuse_unlabelled_mean(query, frame, rows, names)


def _refuse_dependent_rows(
    query: FrameQuery, frame: LoadedFrame, rows: Array, names: NamedColumns
) -> None:
    """Refuse the epochs of one run, the trials of one search, and a run that is listed twice."""
    # Pairing refuses two rows that agree in `by`, unless they are to be averaged.
    pairing_refuses_epochs = bool(names.by) and not query.average
    if not pairing_refuses_epochs:
        _refuse_epochs(query, frame, rows, names)
    if not query.average:  # an average counts once, however many trials it is of
        _refuse_trials_of_a_search(query, frame, rows)
    if not names.by:  # with `by`, the rows of one run are averaged, or refused by pairing
        _refuse_repeated_run(query, frame, rows, names.tasks)


def _refuse_folds(query: FrameQuery, frame: LoadedFrame, rows: Array, names: NamedColumns) -> None:
    """Refuse if the check would count the folds, or the repeats, of one cross-validation."""
    observation_columns = _observation_columns(query, names)
    for name in filter(column_names.names_a_fold, frame.columns):
        folds = frame[name].distinct(rows) - {None}
        if _are_numbered_folds(folds) and _counts_folds_or_repeats(name, observation_columns):
            raise ClaimError(
                f"{query.text} has a row for each {name!r}. Folds share their training data, and "
                "so do repeats of a cross-validation, so they are not independent runs. Count each "
                f"fold, without average or group, and give recorded folds={len(folds)} if that is "
                'the k of the k-fold. For several data sets, give by="dataset", average=True. If '
                "the rows share no data, give independent=True."
            )


def _are_numbered_folds(labels: Collection[object]) -> bool:
    """Tell whether there are several labels, each with a digit: "fold1" is a fold, "train" not."""
    return len(labels) > 1 and all(re.search(r"\d", str(label)) for label in labels)


def _observation_columns(query: FrameQuery, names: NamedColumns) -> Collection[str]:
    """Return the columns that tell one observation from another, or none if each row is one."""
    if names.groups:
        return names.groups
    if query.average:
        return names.by
    return ()


def _counts_folds_or_repeats(fold_column: str, observation_columns: Collection[str]) -> bool:
    """Tell whether the observations are the folds, or the repeats, of one cross-validation."""
    if not observation_columns:  # each row is an observation, and so each fold is
        return True
    # With any other column, such as `dataset`, the observations are data sets, which is sound.
    return all(
        column == fold_column or _NAMES_A_REPEAT.fullmatch(column) for column in observation_columns
    )


def _refuse_epochs(query: FrameQuery, frame: LoadedFrame, rows: Array, names: NamedColumns) -> None:
    """Refuse if one run has several rows that differ in a counter, such as `epoch`."""
    counters = _counters_not_named_by_user(frame, names)
    if not counters:
        return
    run_columns = column_names.run_columns(frame, [*names.by, *names.tasks])
    runs = column_names.number_runs(frame, rows, run_columns)  # the number of each row's run
    for counter in counters:
        if not _counts_steps_of_runs(counter, frame, rows, runs, names):
            continue
        longest_run = rows[has_commonest_code(runs)]
        raise ClaimError(
            f"{query.text} has several rows of one run that differ in {counter!r}: "
            f"{frame.places(longest_run)}. They are not separate runs. Take each run's end with "
            f".last({counter!r}), or choose with .where({counter}=...). If they are runs, say what "
            "tells them apart with by=, or give independent=True."
        )


def _counters_not_named_by_user(frame: LoadedFrame, names: NamedColumns) -> list[str]:
    """List the columns that may be counters, except those of the value, `by` and the tasks."""
    named_columns = [names.value, *names.by, *names.tasks]
    return [name for name in column_names.possible_counters(frame) if name not in named_columns]


def _counts_steps_of_runs(
    counter: str, frame: LoadedFrame, rows: Array, runs: Array, names: NamedColumns
) -> bool:
    """Tell whether the column `counter` numbers steps within a run. `runs` has each row's run.

    It must vary within some run. If its name may also mean independent repeats, as `round` may,
    the values must change with it too.
    """
    runs_split_by_counter = codes_of([frame[counter]], rows, within=runs)
    varies_within_a_run = count_codes(runs_split_by_counter) != count_codes(runs)
    if not varies_within_a_run:
        return False
    values = frame[names.value].numbers[rows]
    steps = frame[counter].numbers[rows]
    if _may_number_repeats(counter, names):
        # Values change with the steps of training, and not with the number of a repeat.
        return _values_change_with_steps(values, steps, runs)
    return True


def _may_number_repeats(counter: str, names: NamedColumns) -> bool:
    """Tell whether a column that is named like a counter may number independent repeats instead.

    That is plausible only if the user has said what is repeated, with `by=` or with `.across`.
    """
    if counter.lower() in ("iter", "iteration", "round"):
        return bool(names.by or names.tasks)
    # Some harnesses call each of several answers to a question an epoch.
    return counter.lower() == "epoch" and bool(names.by)


def _values_change_with_steps(values: Array, steps: Array, runs: Array) -> bool:
    """Tell whether the values plainly change with the steps within runs, in a line or a curve.

    The arrays each have an item for every row.
    """
    if _has_a_linear_trend(values, steps, runs):
        return True
    # A curve shows as values that differ from step to step beyond chance.
    return depends_on(values, ranks_of(steps), within=runs)


def _has_a_linear_trend(values: Array, steps: Array, runs: Array) -> bool:
    """Tell whether values and steps are plainly correlated, once each run's mean is taken out."""
    centred_steps = steps - group_means(steps, runs)  # each minus the mean of its run
    centred_values = values - group_means(values, runs)
    with np.errstate(all="ignore"):  # constant values give NaN, which counts as no trend
        scale = np.sqrt((centred_steps @ centred_steps) * (centred_values @ centred_values))
        correlation = (centred_steps @ centred_values) / scale
    # The standard error of a correlation between n unrelated pairs is about 1 / sqrt(n).
    beyond_chance = _STANDARD_ERRORS_BEYOND_CHANCE / np.sqrt(len(values))
    return bool(abs(correlation) > min(_STRONG_CORRELATION, beyond_chance))


def _refuse_trials_of_a_search(query: FrameQuery, frame: LoadedFrame, rows: Array) -> None:
    """Refuse several rows of one Optuna study, in which each trial depends on those before it."""
    is_a_study = _OPTUNAS_COLUMNS.issubset(frame.columns)
    # One row from each file is sound, since each file is a study of its own.
    if is_a_study and len(rows) > frame.count_files(rows):
        raise ClaimError(
            f"{query.text} has the trials of an Optuna study, which are steps of one search and "
            "not separate runs. Run several studies, and compare their best, as in "
            "recorded([study.best_value for study in studies]). For trials that were drawn at "
            "random, give independent=True."
        )


def _refuse_repeated_run(
    query: FrameQuery, frame: LoadedFrame, rows: Array, task_columns: Collection[str]
) -> None:
    """Refuse if two rows have the same seed or id, and agree in all else that tells runs apart.

    Runs are told apart by `task_columns`, and by columns with names such as `seed` or `version`. A
    row that is blank in all of these is ignored.
    """
    columns = [
        name
        for name in column_names.run_columns(frame, task_columns)
        if not frame[name].is_blank[rows].all()  # an empty column `seed` identifies no run
    ]
    if not any(map(column_names.is_seed_or_id, columns)):
        return  # different runs may well share a mere name or version
    rows_of_run = _rows_of_commonest_run(frame, rows, columns)
    if len(rows_of_run) > 1:
        by = columns[0] if len(columns) == 1 else columns
        raise ClaimError(
            f"{query.text} has {len(rows_of_run):,} rows with the same {' and '.join(columns)}: "
            f"{frame.places(rows_of_run)}. They are not separate runs. Choose one with .where, or "
            f"count them once with by={by!r}, average=True, or give group=. If they are runs, give "
            "independent=True."
        )


def _rows_of_commonest_run(frame: LoadedFrame, rows: Array, run_columns: list[str]) -> Array:
    """Return the rows of the run that has the most. A run is the rows that agree in `run_columns`.

    Rows of different files are different runs, unless one of the columns is a seed. A row in which
    all these columns are blank belongs to no run.
    """
    is_unnamed = np.all([frame[name].is_blank[rows] for name in run_columns], axis=0)
    named_rows = rows[~is_unnamed]
    # An id may start again in each file, but a seed means the same in all of them.
    has_a_seed = any("seed" in name.lower() for name in run_columns)
    files = None if has_a_seed else frame.file_of_row[named_rows]
    runs = codes_of([frame[name] for name in run_columns], named_rows, within=files)
    return np.asarray(named_rows[has_commonest_code(runs)])
