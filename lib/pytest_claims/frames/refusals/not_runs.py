"""Signs that the rows which a check counts are not separate, finished runs."""

import re
from collections.abc import Collection

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames import column_names
from pytest_claims.frames.groups.dependence import depends_on
from pytest_claims.frames.keys import codes_of
from pytest_claims.frames.loaded import Array, LoadedFrame

_REPEAT = re.compile(r"(.*[/_. ])?(rep|repeat|repetition|seed|random_state)", re.IGNORECASE)


def refuse_epochs(
    frame: LoadedFrame,
    chosen: Array,
    column: str,
    by: Collection[str],
    repeats: Collection[str],
    text: str,
) -> None:
    """`repeats` are the counters that may number repeats, if the values don't follow them."""
    if steps := [
        name for name in column_names.possible_counters(frame) if name not in (*by, column)
    ]:
        runs = column_names.runs_of(frame, chosen, column_names.run_columns(frame, by))
        for name in steps:
            if codes_of([[(frame[name], chosen)]], runs).max() == runs.max():
                continue
            may_be_repeats = name.lower() in repeats
            if may_be_repeats and not _follows(
                frame[column].numbers[chosen], frame[name].numbers[chosen], runs
            ):
                continue
            raise ClaimError(
                f"{text} has several rows of one run that differ in {name!r}: "
                f"{frame.places(chosen[runs == np.bincount(runs).argmax()])}. They are not "
                f"separate runs. Take each run's end with .last({name!r}), or choose with "
                f".where({name}=...). If they are runs, say what tells them apart with by=, or "
                "give independent=True."
            )


def _follows(values: Array, steps: Array, runs: Array) -> bool:
    """Whether values plainly change with the counter, within runs."""
    x, y = (each - _means(each, runs)[runs] for each in (steps, values))
    with np.errstate(all="ignore"):
        correlation = (x @ y) / np.sqrt((x @ x) * (y @ y))
    is_curved = depends_on(values, np.unique(steps, return_inverse=True)[1], runs)
    return bool(abs(correlation) > min(0.5, 4 / np.sqrt(len(x)))) or is_curved


def _means(values: Array, groups: Array) -> Array:
    return np.asarray(np.bincount(groups, values) / np.bincount(groups))


def refuse_folds(
    frame: LoadedFrame, chosen: Array, counted_by: Collection[str] | None, text: str
) -> None:
    """`counted_by` are the columns whose values each count once, or None if each row does."""
    for name in filter(column_names.names_a_fold, frame.columns):
        cells = frame[name]
        labels = set(cells.raw[chosen]) - {None}
        is_numbered = all(re.search(r"\d", str(label)) for label in labels)  # "train" is no fold
        is_of_one_data_set = all(n == name or _REPEAT.fullmatch(n) for n in counted_by or ())
        if len(labels) > 1 and is_numbered and is_of_one_data_set:
            raise ClaimError(
                f"{text} has a row for each {name!r}. Folds share their training data, and so do "
                "repeats of a cross-validation, so they are not independent runs. Count each fold, "
                f"without average or group, and give recorded folds={len(labels)} if that is the k "
                'of the k-fold. For several data sets, give by="dataset", average=True. If the '
                "rows share no data, give independent=True."
            )


def refuse_search(frame: LoadedFrame, chosen: Array, text: str) -> None:
    """Optuna's table has a row for each trial, and each trial depends on those before it."""
    is_a_study = {"number", "datetime_start", "datetime_complete"} <= frame.columns.keys()
    if is_a_study and len(chosen) > len(np.unique(frame.file_of[chosen])):
        raise ClaimError(
            f"{text} has the trials of an Optuna study, which are steps of one search and not "
            "separate runs. Run several studies, and compare their best, as in "
            "recorded([study.best_value for study in studies]). For trials that were drawn at "
            "random, give independent=True."
        )


def refuse_same_run(frame: LoadedFrame, chosen: Array, tasks: Collection[str], text: str) -> None:
    """Of rows with no `by`. An id may start again in each file, but a seed is the same in all."""
    columns = [
        name
        for name in column_names.run_columns(frame, tasks)
        if not frame[name].blank[chosen].all()
    ]
    if not any(map(column_names.is_seed_or_id, columns)):
        return
    chosen = chosen[~np.all([frame[name].blank[chosen] for name in columns], axis=0)]
    is_seeded = any("seed" in name.lower() for name in columns)
    runs = codes_of(
        [[(frame[c], chosen)] for c in columns], frame.file_of[chosen] * (not is_seeded)
    )
    if runs.max() + 1 < len(chosen):
        twins = chosen[runs == np.bincount(runs).argmax()]
        by = repr(columns[0]) if len(columns) == 1 else columns
        raise ClaimError(
            f"{text} has {len(twins):,} rows with the same {' and '.join(columns)}: "
            f"{frame.places(twins)}. They are not separate runs. Choose one with .where, or count "
            f"them once with by={by}, average=True, or give group=. If they are runs, give "
            "independent=True."
        )
