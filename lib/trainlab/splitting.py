"""What an estimate of accuracy is worth, depending on how the data were split."""

from collections.abc import Callable

import numpy as np
from sklearn.datasets import load_wine
from sklearn.model_selection import KFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

from trainlab.data import Array, shuffled_digits

WINE_TEST_SIZE = 54


def linear_classifier(x: Array, y: Array) -> Callable[[Array], Array]:
    """Ridge regression on one-hot digit labels: quick enough to fit thousands of times."""
    weights = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ np.eye(10)[y])
    return lambda images: (images @ weights).argmax(axis=1)


def choose_model(*, seed: int, candidates: int = 32) -> dict[str, float]:
    """How far the test score of the chosen model lies above its accuracy on unseen images.

    Each candidate sees a random 48 of the 64 pixels. 300 images train, 100 validate, 100 test,
    and the remaining 1,297 stand for the truth.
    """
    rng = np.random.default_rng(seed)
    x, y = shuffled_digits(rng)
    scores = []
    for _ in range(candidates):
        seen = x[:, rng.permutation(64)[:48]]
        correct = linear_classifier(seen[:300], y[:300])(seen[300:]) == y[300:]
        scores.append([part.mean() for part in np.split(correct, [100, 200])])
    validation, test, truth = np.transpose(scores)
    scored = {}
    for name, chosen in ("on_test", test.argmax()), ("on_validation", validation.argmax()):
        scored[f"score_{name}"], scored[f"truth_{name}"] = test[chosen], truth[chosen]
        scored[name] = test[chosen] - truth[chosen]
    return scored


def estimate_accuracy(*, seed: int, n: int = 100, folds: int = 5) -> dict[str, float]:
    """How far two estimates from n digits miss the accuracy of the model trained on all n."""
    x, y = shuffled_digits(np.random.default_rng(seed))
    truth = np.mean(linear_classifier(x[:n], y[:n])(x[n:]) == y[n:])
    scores = [
        np.mean(linear_classifier(x[train], y[train])(x[held_out]) == y[held_out])
        for train, held_out in KFold(folds).split(x[:n])
    ]
    return {
        "single_split": abs(scores[0] - truth),
        "cross_validation": abs(np.mean(scores) - truth),
    }


def split_wine(seed: int) -> list[Array]:
    """x_train, x_test, y_train, y_test of the 178 wines, whose 13 features differ in scale."""
    x, y = load_wine(return_X_y=True)
    return list(train_test_split(x, y, test_size=WINE_TEST_SIZE, random_state=seed, stratify=y))


def standardise_wine(*, seed: int, leak: bool) -> float:
    """Test accuracy of 5 nearest neighbours. With `leak`, the scaler also sees the test set."""
    x_train, x_test, y_train, y_test = split_wine(seed)
    scaler = StandardScaler().fit(np.vstack([x_train, x_test]) if leak else x_train)
    model = KNeighborsClassifier().fit(scaler.transform(x_train), y_train)
    return float(model.score(scaler.transform(x_test), y_test))


def random_walk(seed: int) -> Array:
    return np.random.default_rng(seed).standard_normal(500).cumsum()


def forecast_walk(*, seed: int) -> dict[str, float]:
    """Predict a random walk from the time. The first 400 steps are the past, 100 more the future.

    Returns the mean absolute error that a shuffled split of the past promises, the one that a
    split by time promises, and the real one.
    """
    walk, time = random_walk(seed), np.arange(500)
    train, held_out = train_test_split(time[:400], test_size=0.25, random_state=seed)

    def error(known: Array, asked: Array) -> float:
        model = KNeighborsRegressor().fit(known[:, None], walk[known])
        return float(np.abs(model.predict(asked[:, None]) - walk[asked]).mean())

    return {
        "shuffled": error(train, held_out),
        "by_time": error(time[:300], time[300:400]),
        "future": error(time[:400], time[400:]),
    }
