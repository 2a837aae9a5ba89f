"""Finding a rare class in real data."""

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from trainlab.data import Array
from trainlab.metrics import score
from trainlab.real_data import load

# The lesson's 1% would leave two cases to test on in the smaller data sets.
RATE = 0.05
PROBLEMS = ("diabetes", "digits", "breast cancer")


def rare_cases(rng: np.random.Generator, data: str, rate: float) -> tuple[Array, Array]:
    """Examples, and which of them are the rare cases.

    Those are the patients whose diabetes advanced most, or a random few of the eights or of the
    malignant tumours.
    """
    if data == "diabetes":
        x, progress = load_diabetes(return_X_y=True)
        return x, progress > np.quantile(progress, 1 - rate)
    x, y = load(data)
    is_case = y == {"digits": 8, "breast cancer": 0}[data]
    others = np.flatnonzero(~is_case)
    cases = rng.permutation(np.flatnonzero(is_case))[: round(len(others) * rate / (1 - rate))]
    kept = np.concatenate([others, cases])
    return x[kept], is_case[kept]


def detect_rare(*, seed: int, data: str, rate: float = RATE) -> dict[str, dict[str, float]]:
    """Train on half of the data, and score three classifiers on the rest.

    They are "never", a "plain" logistic detector, and one "weighted" to count both classes alike.
    """
    x, y = rare_cases(np.random.default_rng(seed), data, rate)
    x, x_test, y, y_test = train_test_split(x, y, test_size=0.5, random_state=seed, stratify=y)
    scores = {"never": score(np.zeros_like(y_test), y_test)}
    for name, weights in ("plain", None), ("weighted", "balanced"):
        detector = make_pipeline(StandardScaler(), LogisticRegression(class_weight=weights))
        scores[name] = score(detector.fit(x, y).predict(x_test), y_test)
    return scores
