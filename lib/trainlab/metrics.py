"""What accuracy, precision, recall and the confusion matrix each show."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix

from trainlab.data import Array, shuffled_digits
from trainlab.splitting import linear_classifier

PARTS = 10_000
THRESHOLDS = np.arange(1, 100) / 100


def inspect_parts(
    rng: np.random.Generator, fault_rate: float, fault_size: float = 0.5
) -> tuple[Array, Array]:
    """Ten standard-normal readings of each part. A fault raises each by `fault_size`."""
    faulty = np.arange(PARTS) < round(PARTS * fault_rate)
    return rng.standard_normal((PARTS, 10)) + fault_size * faulty[:, None], faulty


def score(alarm: Array, faulty: Array) -> dict[str, float]:
    found = np.sum(alarm & faulty)
    return {
        "accuracy": np.mean(alarm == faulty),
        "recall": found / faulty.sum(),
        "precision": found / max(alarm.sum(), 1),
        "false_alarm_rate": np.mean(alarm[~faulty]),
        "f1": 2 * found / (alarm.sum() + faulty.sum()),
        # Both classes count alike: a miss costs as many false alarms as there are sound cases to a
        # faulty one. Ignoring the input costs a half, whichever answer is given.
        "cost": (np.mean(~alarm[faulty]) + np.mean(alarm[~faulty])) / 2,
    }


def detect_faults(
    *, seed: int, fault_rate: float = 0.01, fault_size: float = 0.5, weighted: bool = True
) -> dict[str, Any]:
    """Score "never a fault" and a logistic detector on new parts.

    A `weighted` detector is trained to count both classes alike, however rare the faults are.
    """
    rng = np.random.default_rng(seed)
    detector = LogisticRegression(class_weight="balanced" if weighted else None)
    detector.fit(*inspect_parts(rng, fault_rate, fault_size))
    x, faulty = inspect_parts(rng, fault_rate, fault_size)
    suspicion = detector.predict_proba(x)[:, 1]
    return {
        "never": score(np.zeros(PARTS, dtype=bool), faulty),
        "detector": score(suspicion > 0.5, faulty),
        "by_threshold": {t: score(suspicion > t, faulty) for t in THRESHOLDS[4::5].tolist()},
    }


def price_misses(
    *, seed: int, cheap: float = 10, dear: float = 100, fault_rate: float = 0.01
) -> dict[str, float]:
    """Choose a threshold for each price of a miss, in false alarms; try both on new parts."""
    rng = np.random.default_rng(seed)
    detector = LogisticRegression(class_weight="balanced").fit(*inspect_parts(rng, fault_rate))

    def costs(parts: tuple[Array, Array], price: float) -> Array:
        x, faulty = parts
        alarms = detector.predict_proba(x)[:, 1] > THRESHOLDS[:, None]
        return np.asarray((alarms & ~faulty).sum(axis=1) + price * (~alarms & faulty).sum(axis=1))

    validation, test = inspect_parts(rng, fault_rate), inspect_parts(rng, fault_rate)
    for_cheap, for_dear = costs(validation, cheap).argmin(), costs(validation, dear).argmin()
    dear_costs = costs(test, dear)
    return {
        "threshold_cheap": THRESHOLDS[for_cheap],
        "threshold_dear": THRESHOLDS[for_dear],
        "cost_moved": dear_costs[for_dear],
        "cost_unmoved": dear_costs[for_cheap],
    }


def price_false_alarms(*, seed: int, dear: float = 10) -> dict[str, float]:
    """A spam filter, with half of all mail spam. A false alarm costs 1 miss, and then `dear`."""
    return price_misses(seed=seed, cheap=1, dear=1 / dear, fault_rate=0.5)


def confuse_digits(*, seed: int, n: int = 200) -> dict[str, Any]:
    """Find the worst digit in one confusion matrix, and measure it in a second.

    Some class is always the worst by chance; fresh images show whether it really is bad.
    """
    x, y = shuffled_digits(np.random.default_rng(seed))
    predicted = linear_classifier(x[:n], y[:n])(x[n:])
    first, second = (confusion_matrix(y[n:][half::2], predicted[half::2]) for half in (0, 1))
    worst = np.argmin(first.diagonal() / first.sum(axis=1))
    return {
        "matrix": second,
        "error": 1 - second.trace() / second.sum(),
        "worst_class_error": 1 - second[worst, worst] / second[worst].sum(),
    }
