"""Refuses the folds of a cross-validation, unless the user has said that they are folds.

Folds share their training data, so they are not independent runs. With `folds=`, they get a rule
of their own.
"""

import re
from collections.abc import Collection

from pytest_claims.errors import ClaimError
from pytest_claims.frames import column_names
from pytest_claims.frames.column_reading import ColumnReading

# A column that numbers the repeats of a cross-validation, such as "rep" or "cv.seed".
_NAMES_A_REPEAT = re.compile(
    rf"{column_names.ANY_PREFIX}(rep|repeat|repetition|seed|random_state)", re.IGNORECASE
)


def refuse_undeclared_folds(reading: ColumnReading) -> None:
    """Refuse if the check would count the folds, or the repeats, of one cross-validation.

    The splits of scikit-learn's `cv_results_` are known to be folds, even without `folds=`.
    """
    frame = reading.frame
    is_cv_results = bool(frame.split_count)
    if reading.query.folds or is_cv_results:
        return
    for name in filter(column_names.names_a_fold, frame.columns):
        folds = frame[name].distinct(reading.counted_rows) - {None}
        if _are_numbered_folds(folds) and _are_observations_folds_or_repeats(reading, name):
            raise ClaimError(
                f"{reading.query.text} has a row for each {name!r}. Folds share their training "
                "data, and so do repeats of a cross-validation, so they are not independent runs. "
                f"Count each fold, without average or group, and give recorded folds={len(folds)} "
                'if that is the k of the k-fold. For several data sets, give by="dataset", '
                "average=True. If the rows share no data, give independent=True."
            )


def _are_numbered_folds(labels: Collection[object]) -> bool:
    """Tell whether there are several labels, each with a digit: "fold1" is a fold, "train" not."""
    return len(labels) > 1 and all(re.search(r"\d", str(label)) for label in labels)


def _are_observations_folds_or_repeats(reading: ColumnReading, fold_column: str) -> bool:
    """Tell whether the observations are the folds, or the repeats, of one cross-validation.

    They are if only columns such as `fold` and `repeat` tell them apart. If a column such as
    `dataset` does so too, the observations are taken for data sets, which is sound.
    """
    observation_columns = _observation_columns(reading)
    if not observation_columns:  # each row is an observation, and so each fold is
        return True
    return all(
        column == fold_column or _NAMES_A_REPEAT.fullmatch(column) for column in observation_columns
    )


def _observation_columns(reading: ColumnReading) -> list[str]:
    """Return the columns that tell one observation from another, or none if each row is one."""
    if reading.group_columns:
        return reading.group_columns
    if reading.query.average:
        return reading.by_columns
    return []
