"""Four real data sets that come with scikit-learn, split by the seed."""

from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from trainlab.data import Array, Examples, all_digits, as_examples

MEASUREMENTS = {"wine": load_wine, "breast cancer": load_breast_cancer, "iris": load_iris}
DATA_SETS = ("digits", *MEASUREMENTS)


class Split(NamedTuple):
    """Three parts of a data set that share no example."""

    training: Examples
    validation: Examples
    test: Examples


@cache
def load(name: str) -> tuple[Array, Array]:
    x, y = all_digits() if name == "digits" else MEASUREMENTS[name](return_X_y=True)
    return x, y


def split(name: str, seed: int, per_class: int) -> Split:
    """A quarter to test, a quarter to validate, and `per_class` examples of each class to train.

    With one seed, the first two are always the same, and a smaller training set is part of a larger
    one. Measurements are standardised by the training set. Pixels already share one scale.
    """
    x, y = load(name)
    pool, held_out = train_test_split(range(len(y)), test_size=0.5, random_state=seed, stratify=y)
    validation, test = train_test_split(
        held_out, test_size=0.5, random_state=seed, stratify=y[held_out]
    )
    by_class = [np.array(pool)[y[pool] == label] for label in np.unique(y)]
    if not 0 < per_class <= (most := min(map(len, by_class))):
        raise ValueError(f"per_class must be between 1 and {most} for {name}, not {per_class}")
    training = np.concatenate([rows[:per_class] for rows in by_class])
    if name in MEASUREMENTS:
        x = StandardScaler().fit(x[training]).transform(x)
    return Split(*(as_examples(x[rows], y[rows]) for rows in (training, validation, test)))
