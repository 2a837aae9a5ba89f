"""Experiments on what accuracy, precision, recall and the confusion matrix each show.

Most of them simulate a factory that inspects parts, of which a few are faulty. A detector raises an
*alarm* for each part that it takes for faulty. A *miss* is a faulty part without an alarm, and a
*false alarm* is an alarm for a sound part.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix

from trainlab.data import NumpyArray, shuffled_digits
from trainlab.splitting import linear_classifier

PARTS = 10_000  # in each training, validation or test set
_READINGS_PER_PART = 10

# A detector raises an alarm if its probability of a fault is above a threshold: 0.01, ..., 0.99.
THRESHOLDS = np.arange(1, 100) / 100
_REPORTED_THRESHOLDS = THRESHOLDS[4::5]  # 0.05, 0.10, ..., 0.95


class InspectedParts(NamedTuple):
    """The sensors' readings for some parts, with a row for each, and which parts are faulty."""

    readings: NumpyArray
    faulty: NumpyArray


def inspect_parts(
    rng: np.random.Generator, fault_rate: float, fault_size: float = 0.5
) -> InspectedParts:
    """Simulate `PARTS` parts, of which the share `fault_rate` is faulty.

    Each part has ten standard-normal readings, and a fault raises all of them by `fault_size`.
    """
    faulty = np.arange(PARTS) < round(PARTS * fault_rate)
    readings = rng.standard_normal((PARTS, _READINGS_PER_PART))
    readings[faulty] += fault_size
    return InspectedParts(readings, faulty)


def score(alarm: NumpyArray, faulty: NumpyArray) -> dict[str, float]:
    """Compute a detector's accuracy, recall, precision and other scores from its alarms.

    Parameters
    ----------
    alarm, faulty : array of bool
        For each case, whether the detector raised an alarm, and whether it should have.

    Returns
    -------
    dict
        "accuracy": the share of all cases that are judged correctly.
        "recall": the share of the faulty cases that are found.
        "precision": the share of the alarms that are right, or 0 if there is none.
        "false_alarm_rate": the share of the sound cases that get an alarm.
        "f1": the harmonic mean of precision and recall.
        "cost": the mean of the rates of misses and of false alarms. Both classes count alike,
        however rare one is, and a detector that ignores its input costs a half.

    Examples
    --------
    >>> scores = score(np.array([True, False, False, False]), np.array([True, True, False, False]))
    >>> print(scores["accuracy"], scores["recall"], scores["precision"])
    0.75 0.5 1.0
    """
    faults_found = np.sum(alarm & faulty)
    miss_rate = np.mean(~alarm[faulty])
    false_alarm_rate = np.mean(alarm[~faulty])
    return {
        "accuracy": np.mean(alarm == faulty),
        "recall": faults_found / faulty.sum(),
        "precision": faults_found / max(alarm.sum(), 1),
        "false_alarm_rate": false_alarm_rate,
        # This equals 2 * precision * recall / (precision + recall), but works with no alarms too.
        "f1": 2 * faults_found / (alarm.sum() + faulty.sum()),
        "cost": (miss_rate + false_alarm_rate) / 2,
    }


def detect_faults(
    *, seed: int, fault_rate: float = 0.01, fault_size: float = 0.5, weighted: bool = True
) -> dict[str, Any]:
    """Train a logistic detector, and score it on new parts beside one that never raises an alarm.

    Parameters
    ----------
    seed : int
        Draws the readings.
    fault_rate : float
        The share of the parts that are faulty.
    fault_size : float
        How far a fault raises each reading, in standard deviations.
    weighted : bool
        Whether training counts both classes alike, however rare the faults are.

    Returns
    -------
    dict
        "never": the scores, as `score` returns them, of never raising an alarm.
        "detector": the detector's scores at a threshold of 0.5.
        "by_threshold": a dict with the detector's scores at each threshold 0.05, 0.10, ..., 0.95.

    Examples
    --------
    >>> never = detect_faults(seed=0)["never"]
    >>> print(never["accuracy"], never["recall"])
    0.99 0.0
    """
    rng = np.random.default_rng(seed)
    training = inspect_parts(rng, fault_rate, fault_size)
    test = inspect_parts(rng, fault_rate, fault_size)
    detector = _train_detector(training, weighted=weighted)
    probabilities = _fault_probabilities(detector, test)
    return {
        "never": score(np.zeros(PARTS, dtype=bool), test.faulty),
        "detector": score(probabilities > 0.5, test.faulty),
        "by_threshold": {
            threshold: score(probabilities > threshold, test.faulty)
            for threshold in _REPORTED_THRESHOLDS.tolist()
        },
    }


def price_misses(
    *, seed: int, old_price: float = 10, new_price: float = 100, fault_rate: float = 0.01
) -> dict[str, float]:
    """Measure what it saves to move a detector's threshold when the price of a miss changes.

    Say that a miss used to cost as much as 10 false alarms, and now costs as much as 100. The best
    threshold for each of the two prices is chosen on a validation set. Then the cost of each
    threshold's mistakes is added up on a test set, at the new price.

    Parameters
    ----------
    seed : int
        Draws the readings.
    old_price, new_price : float
        The price of a miss at first and after a change, where a false alarm costs 1.
    fault_rate : float
        The share of the parts that are faulty.

    Returns
    -------
    dict
        "threshold_cheap", "threshold_dear": the best threshold for the old and the new price.
        "cost_moved": the cost at the new price, if the threshold is moved to suit it.
        "cost_unmoved": the cost at that price, if the threshold for the old price is kept.

    Examples
    --------
    >>> result = price_misses(seed=0)
    >>> print(result["threshold_dear"] < result["threshold_cheap"])
    True
    """
    return _change_price_of_miss(
        seed, old_price=old_price, new_price=new_price, fault_rate=fault_rate
    )


def _change_price_of_miss(
    seed: int, *, old_price: float, new_price: float, fault_rate: float
) -> dict[str, float]:
    """Choose the best threshold for each price of a miss, and find what each costs at the new one.

    This does the work of both `price_misses` and `price_false_alarms`. The result is the dict that
    `price_misses` describes.
    """
    rng = np.random.default_rng(seed)
    training = inspect_parts(rng, fault_rate)
    validation = inspect_parts(rng, fault_rate)
    test = inspect_parts(rng, fault_rate)
    detector = _train_detector(training, weighted=True)
    best_for_old = _cost_at_each_threshold(detector, validation, old_price).argmin()
    best_for_new = _cost_at_each_threshold(detector, validation, new_price).argmin()
    test_costs = _cost_at_each_threshold(detector, test, new_price)
    return {
        "threshold_cheap": THRESHOLDS[best_for_old],
        "threshold_dear": THRESHOLDS[best_for_new],
        "cost_moved": test_costs[best_for_new],
        "cost_unmoved": test_costs[best_for_old],
    }


def price_false_alarms(*, seed: int, new_price: float = 10) -> dict[str, float]:
    """Choose a spam filter's best threshold for each of two prices of a false alarm.

    Half of all mail is spam, and at first a false alarm costs as much as a miss. The data are those
    of the factory: spam plays the faulty parts, and what the filter sees of a mail the readings.

    Parameters
    ----------
    seed : int
        Draws the readings.
    new_price : float
        How many misses a false alarm is worth after the change.

    Returns
    -------
    dict
        "threshold_cheap", "threshold_dear": the best threshold before and after the change.
        "cost_moved", "cost_unmoved": the cost after the change, counted in false alarms, with the
        new threshold and with the old one.
    """
    # Costs are counted in false alarms. If one is worth 10 misses, then a miss costs 1 / 10.
    new_price_of_miss = 1 / new_price
    return _change_price_of_miss(seed, old_price=1, new_price=new_price_of_miss, fault_rate=0.5)


def _train_detector(training: InspectedParts, *, weighted: bool) -> LogisticRegression:
    detector = LogisticRegression(class_weight="balanced" if weighted else None)
    return detector.fit(training.readings, training.faulty)


def _fault_probabilities(detector: LogisticRegression, parts: InspectedParts) -> NumpyArray:
    """Return the detector's probability of a fault for each part."""
    _sound, faulty = detector.predict_proba(parts.readings).T
    return np.asarray(faulty)


def _cost_at_each_threshold(
    detector: LogisticRegression, parts: InspectedParts, price_of_miss: float
) -> NumpyArray:
    """Return the total cost for each of the `THRESHOLDS`, where a false alarm costs 1."""
    # alarms[t, p] says whether threshold t raises an alarm for part p.
    alarms = _fault_probabilities(detector, parts) > THRESHOLDS[:, np.newaxis]
    false_alarms = (alarms & ~parts.faulty).sum(axis=1)
    misses = (~alarms & parts.faulty).sum(axis=1)
    return np.asarray(false_alarms + price_of_miss * misses)


def confuse_digits(*, seed: int, n: int = 200) -> dict[str, Any]:
    """Measure which digits a classifier confuses, and how often it gets its worst digit wrong.

    Some digit is always the worst by chance. So the worst is found in one confusion matrix, and its
    error is measured in a second one, which is made from other images.

    Parameters
    ----------
    seed : int
        Shuffles the digits.
    n : int
        The number of images that train a linear classifier. Each matrix gets half of the rest.

    Returns
    -------
    dict
        "matrix": the second confusion matrix, with a row for each true digit.
        "error": the share of all its images that are classified wrongly.
        "worst_class_error": that share for the digit that was the worst in the first matrix.

    Examples
    --------
    >>> confuse_digits(seed=0)["matrix"].shape
    (10, 10)
    """
    x, y = shuffled_digits(np.random.default_rng(seed))
    classify = linear_classifier(x[:n], y[:n])
    predicted = classify(x[n:])
    true = y[n:]
    # The images go to the two matrices in turn.
    first = confusion_matrix(true[0::2], predicted[0::2])
    second = confusion_matrix(true[1::2], predicted[1::2])
    worst_digit = np.argmin(_recall_by_digit(first))
    return {
        "matrix": second,
        "error": 1 - second.trace() / second.sum(),
        "worst_class_error": 1 - _recall_by_digit(second)[worst_digit],
    }


def _recall_by_digit(matrix: NumpyArray) -> NumpyArray:
    """Return the share of each true digit's images that a confusion matrix counts as correct."""
    return np.asarray(matrix.diagonal() / matrix.sum(axis=1))
