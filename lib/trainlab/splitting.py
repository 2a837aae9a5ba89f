"""Experiments on how far an estimate of a model's quality is off, by how the data were split.

To know how far it is off, most of them keep a large part of the data out of reach. The model's
score on that part stands for the *truth*.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_wine
from sklearn.model_selection import KFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

from trainlab.data import CLASSES, PIXELS, NumpyArray, shuffled_digits

WINE_TEST_SIZE = 54  # of 178 wines

# The sizes in `choose_model`.
_TRAINING_IMAGES = 300
_VALIDATION_IMAGES = 100
_TEST_IMAGES = 100
_PIXELS_PER_CANDIDATE = 48

# The numbers of steps in a random walk.
_PAST_STEPS = 400
_FUTURE_STEPS = 100


def linear_classifier(x: NumpyArray, y: NumpyArray) -> Callable[[NumpyArray], NumpyArray]:
    """Fit a classifier to images `x` and digits `y`, and return a function from images to digits.

    It is ridge regression on one-hot labels, which is quick enough to fit thousands of times.
    """
    one_hot_labels = np.eye(CLASSES)[y]
    ridge_penalty = np.eye(x.shape[1])
    weights = np.linalg.solve(x.T @ x + ridge_penalty, x.T @ one_hot_labels)
    return lambda images: (images @ weights).argmax(axis=1)


def choose_model(*, seed: int, candidates: int = 32) -> dict[str, float]:
    """Measure how optimistic a model's test score is, if it was chosen as the best of several.

    A model's *optimism* is its test accuracy less its true accuracy. The choice is made once on the
    test set itself, and once on a validation set. Of the digits, 300 train, 100 validate and 100
    test. The remaining 1,297 stand for the truth.

    Parameters
    ----------
    seed : int
        Shuffles the digits, and draws each model's pixels.
    candidates : int
        The number of models. Each is a linear classifier that sees a random 48 of the 64 pixels.

    Returns
    -------
    dict
        Three numbers for each of the two chosen models. A key's ending, "on_test" or
        "on_validation", says on which set the model was *chosen*, and not where it was scored.
        "score_on_test", "score_on_validation": that model's test accuracy.
        "truth_on_test", "truth_on_validation": its true accuracy.
        "on_test", "on_validation": its optimism.

    Examples
    --------
    >>> result = choose_model(seed=0, candidates=4)
    >>> print(result["on_test"] == result["score_on_test"] - result["truth_on_test"])
    True
    """
    rng = np.random.default_rng(seed)
    x, y = shuffled_digits(rng)
    models = [_score_random_candidate(rng, x, y) for _ in range(candidates)]
    chosen_on_test = max(models, key=lambda model: model.test)
    chosen_on_validation = max(models, key=lambda model: model.validation)
    # Both are scored on the test set, wherever they were chosen.
    return {
        "score_on_test": chosen_on_test.test,
        "truth_on_test": chosen_on_test.truth,
        "on_test": chosen_on_test.optimism,
        "score_on_validation": chosen_on_validation.test,
        "truth_on_validation": chosen_on_validation.truth,
        "on_validation": chosen_on_validation.optimism,
    }


class _Accuracies(NamedTuple):
    """One model's accuracy on each part of the digits that it was not trained on."""

    validation: float
    test: float
    truth: float

    @property
    def optimism(self) -> float:
        """How far the test accuracy is above the true one."""
        return self.test - self.truth


def _score_random_candidate(rng: np.random.Generator, x: NumpyArray, y: NumpyArray) -> _Accuracies:
    """Train a model on random pixels, and return its validation, test and true accuracy."""
    pixels = rng.permutation(PIXELS)[:_PIXELS_PER_CANDIDATE]
    images = x[:, pixels]
    classify = linear_classifier(images[:_TRAINING_IMAGES], y[:_TRAINING_IMAGES])
    is_correct = classify(images[_TRAINING_IMAGES:]) == y[_TRAINING_IMAGES:]
    end_of_test = _VALIDATION_IMAGES + _TEST_IMAGES
    return _Accuracies(
        validation=is_correct[:_VALIDATION_IMAGES].mean(),
        test=is_correct[_VALIDATION_IMAGES:end_of_test].mean(),
        truth=is_correct[end_of_test:].mean(),
    )


def estimate_accuracy(*, seed: int, n: int = 100, folds: int = 5) -> dict[str, float]:
    """Measure how far a single split and a cross-validation miss a model's true accuracy.

    Both estimates use only `n` digits. The truth is the accuracy on all other digits, of a linear
    classifier that is trained on all `n`.

    Parameters
    ----------
    seed : int
        Shuffles the digits.
    n : int
        The number of digits that the estimates may use.
    folds : int
        The number of folds. The single split is the first of them.

    Returns
    -------
    dict
        "single_split", "cross_validation": the distance of that estimate from the truth.

    Examples
    --------
    >>> print(estimate_accuracy(seed=0)["cross_validation"] < 0.2)
    True
    """
    x, y = shuffled_digits(np.random.default_rng(seed))

    def accuracy(training_rows: NumpyArray | slice, test_rows: NumpyArray | slice) -> float:
        """Train a classifier on some rows, and return its accuracy on others."""
        classify = linear_classifier(x[training_rows], y[training_rows])
        return float(np.mean(classify(x[test_rows]) == y[test_rows]))

    truth = accuracy(training_rows=slice(n), test_rows=slice(n, None))
    fold_scores = np.array(
        [accuracy(training, held_out) for training, held_out in KFold(folds).split(x[:n])]
    )
    return {
        "single_split": abs(fold_scores[0] - truth),
        "cross_validation": abs(fold_scores.mean() - truth),
    }


def split_wine(seed: int) -> list[NumpyArray]:
    """Split the 178 wines by the seed, and return x_train, x_test, y_train and y_test.

    The 13 features of a wine differ widely in scale.
    """
    x, y = load_wine(return_X_y=True)
    return list(train_test_split(x, y, test_size=WINE_TEST_SIZE, random_state=seed, stratify=y))


def standardise_wine(*, seed: int, leak: bool) -> float:
    """Return the test accuracy of 5 nearest neighbours on standardised wines.

    Parameters
    ----------
    seed : int
        Draws the split.
    leak : bool
        Whether the means and variances come from all wines, the test set included. Otherwise they
        come from the training set alone.

    Examples
    --------
    >>> standardise_wine(seed=0, leak=False) > 0.9
    True
    """
    x_train, x_test, y_train, y_test = split_wine(seed)
    seen_by_scaler = np.vstack([x_train, x_test]) if leak else x_train
    scaler = StandardScaler().fit(seen_by_scaler)
    model = KNeighborsClassifier().fit(scaler.transform(x_train), y_train)
    return float(model.score(scaler.transform(x_test), y_test))


def random_walk(seed: int) -> NumpyArray:
    """Return the position after each of 500 standard-normal steps."""
    steps = np.random.default_rng(seed).standard_normal(_PAST_STEPS + _FUTURE_STEPS)
    return steps.cumsum()


def forecast_walk(*, seed: int) -> dict[str, float]:
    """Measure how well a shuffled split and a split by time foretell a model's future error.

    The model predicts a random walk's position from the time, by the 5 nearest neighbours. The
    first 400 steps are the past, which is what is split, and 100 more are the future.

    Parameters
    ----------
    seed : int
        Draws the walk and the shuffled split.

    Returns
    -------
    dict
        "shuffled": the mean absolute error on a random quarter of the past, learnt from the rest.
        "by_time": the same for the last quarter of the past.
        "future": the error in the future, learnt from the whole past.

    Examples
    --------
    >>> errors = forecast_walk(seed=0)
    >>> errors["shuffled"] < errors["future"]
    True
    """
    walk = random_walk(seed)

    def error(known_times: NumpyArray, asked_times: NumpyArray) -> float:
        """Learn the walk at some times, and return the mean absolute error at others."""
        # scikit-learn wants a column for each feature, and the time is the only one.
        model = KNeighborsRegressor().fit(known_times.reshape(-1, 1), walk[known_times])
        predicted = model.predict(asked_times.reshape(-1, 1))
        return float(np.abs(predicted - walk[asked_times]).mean())

    past = np.arange(_PAST_STEPS)
    future = np.arange(_PAST_STEPS, _PAST_STEPS + _FUTURE_STEPS)
    random_training, random_test = train_test_split(past, test_size=0.25, random_state=seed)
    earlier_training, later_test = train_test_split(past, test_size=0.25, shuffle=False)
    return {
        "shuffled": error(random_training, random_test),
        "by_time": error(earlier_training, later_test),
        "future": error(past, future),
    }
