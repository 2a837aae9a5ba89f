"""An experiment on finding a rare class in real data, where accuracy can mislead.

`metrics.py` asks the same of simulated data. A *case* is a member of the rare class.
"""

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from trainlab.data import NumpyArray
from trainlab.metrics import score
from trainlab.real_data import load

# The share of cases. The lesson's 1% would leave two cases to test on in the smaller data sets.
RATE = 0.05
PROBLEMS = ("diabetes", "digits", "breast cancer")

# The class that is made rare: the eights, and the malignant tumours.
_RARE_LABELS = {"digits": 8, "breast cancer": 0}
# scikit-learn's `class_weight` for each detector.
_CLASS_WEIGHTS = {"plain": None, "weighted": "balanced"}


def detect_rare(*, seed: int, data: str, rate: float = RATE) -> dict[str, dict[str, float]]:
    """Train detectors of a rare class on half of a data set, and score them on the other half.

    Parameters
    ----------
    seed : int
        Draws the cases that are kept, and the two halves.
    data : {"diabetes", "digits", "breast cancer"}
        The data set. `rare_cases` says what its cases are.
    rate : float
        The share of cases in the data.

    Returns
    -------
    dict
        For each of three detectors, a dict of scores such as "accuracy", "recall" and "precision".
        "never": a detector that never reports a case.
        "plain": a logistic detector.
        "weighted": a logistic detector whose training counts both classes alike.

    Examples
    --------
    >>> never = detect_rare(seed=0, data="diabetes")["never"]
    >>> print(round(never["accuracy"], 2), never["recall"])
    0.95 0.0
    """
    x, is_case = rare_cases(np.random.default_rng(seed), data, rate)
    x_train, x_test, is_case_train, is_case_test = train_test_split(
        x, is_case, test_size=0.5, random_state=seed, stratify=is_case
    )
    no_alarms = np.zeros_like(is_case_test)
    scores = {"never": score(no_alarms, is_case_test)}
    for name, class_weight in _CLASS_WEIGHTS.items():
        detector = make_pipeline(StandardScaler(), LogisticRegression(class_weight=class_weight))
        detector.fit(x_train, is_case_train)
        scores[name] = score(detector.predict(x_test), is_case_test)
    return scores


def rare_cases(rng: np.random.Generator, data: str, rate: float) -> tuple[NumpyArray, NumpyArray]:
    """Make a data set in which cases are rare, and return its inputs and a mask of the cases.

    The share `rate` of its rows are cases, and all other rows are ordinary examples.

    For diabetes, the cases are the patients whose disease advanced most. For the other data sets,
    they are a random few of the eights or of the malignant tumours. The remaining eights or
    malignant tumours are dropped.
    """
    if data == "diabetes":
        x, progress = load_diabetes(return_X_y=True)
        return x, progress > np.quantile(progress, 1 - rate)
    x, labels = load(data)
    is_case = labels == _RARE_LABELS[data]
    kept_rows = _rows_with_few_cases(rng, is_case, rate)
    return x[kept_rows], is_case[kept_rows]


def _rows_with_few_cases(rng: np.random.Generator, is_case: NumpyArray, rate: float) -> NumpyArray:
    """Return all rows that are no case, and enough random cases to make up the share `rate`."""
    other_rows = np.flatnonzero(~is_case)
    shuffled_case_rows = rng.permutation(np.flatnonzero(is_case))
    # This solves cases / (cases + others) = rate.
    case_count = round(len(other_rows) * rate / (1 - rate))
    return np.concatenate([other_rows, shuffled_case_rows[:case_count]])
