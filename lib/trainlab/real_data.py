"""Four real data sets that come with scikit-learn, each split three ways by a seed.

They show whether a statement holds beyond the lesson's one data set and its one split. Here an
*example* is one input with its label.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from trainlab.data import Examples, NumpyArray, all_digits, as_examples

# The loaders of the data sets whose inputs are measurements in various units, and not pixels.
MEASUREMENTS = {"wine": load_wine, "breast cancer": load_breast_cancer, "iris": load_iris}
DATA_SETS = ("digits", *MEASUREMENTS)


class ThreeWaySplit(NamedTuple):
    """Three parts of a data set that share no example."""

    training: Examples
    validation: Examples
    test: Examples


@cache
def load(name: str) -> tuple[NumpyArray, NumpyArray]:
    """Return the inputs and the labels of one of the `DATA_SETS`."""
    if name == "digits":
        return all_digits()
    x, y = MEASUREMENTS[name](return_X_y=True)
    return x, y


def split(name: str, seed: int, per_class: int) -> ThreeWaySplit:
    """Split a data set into a small training set, a quarter to validate and a quarter to test.

    Measurements are standardised by the training set. Pixels already share one scale.

    Parameters
    ----------
    name : {"digits", "wine", "breast cancer", "iris"}
        The data set.
    seed : int
        Draws the split. With one seed, the validation and test sets are always the same, and a
        smaller training set is part of a larger one.
    per_class : int
        The number of training examples of each class. They come from the half that is in neither
        the validation nor the test set. A ValueError is raised if a class has too few there.

    Examples
    --------
    >>> [len(part.y) for part in split("iris", seed=0, per_class=10)]
    [30, 37, 38]
    """
    x, y = load(name)
    available_rows, held_out_rows = train_test_split(
        np.arange(len(y)), test_size=0.5, random_state=seed, stratify=y
    )
    validation_rows, test_rows = train_test_split(
        held_out_rows, test_size=0.5, random_state=seed, stratify=y[held_out_rows]
    )
    # `train_test_split` has shuffled the available rows, so the first of them are a random draw.
    training_rows = _first_rows_of_each_class(available_rows, y, per_class, name)
    if name in MEASUREMENTS:
        x = StandardScaler().fit(x[training_rows]).transform(x)
    return ThreeWaySplit(
        training=as_examples(x[training_rows], y[training_rows]),
        validation=as_examples(x[validation_rows], y[validation_rows]),
        test=as_examples(x[test_rows], y[test_rows]),
    )


def _first_rows_of_each_class(
    available_rows: NumpyArray, y: NumpyArray, per_class: int, name: str
) -> NumpyArray:
    """Return the first `per_class` available rows of each class, where `y` has all the labels.

    If a class has too few, raise a ValueError that calls the data set by its `name`.
    """
    available_labels = y[available_rows]
    rows_by_class = [available_rows[available_labels == label] for label in np.unique(y)]
    smallest_class_size = min(len(rows) for rows in rows_by_class)
    if not 0 < per_class <= smallest_class_size:
        raise ValueError(
            f"The number of examples, per_class, must be between 1 and {smallest_class_size} for "
            f"{name}, not {per_class}."
        )
    return np.concatenate([rows[:per_class] for rows in rows_by_class])
