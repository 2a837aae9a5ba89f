"""A nearest-neighbour classifier, three ways to scale its features, and seven small data sets."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.model_selection import train_test_split

NEIGHBOURS = 15


def diabetes():
    """Whether the disease advances more than its median, from features in their own units."""
    x, progression = datasets.load_diabetes(return_X_y=True, scaled=False)
    return x, (progression > np.median(progression)).astype(int)


def some_digits():
    """The first 500 of the digits, which keeps the run short."""
    x, y = datasets.load_digits(return_X_y=True)
    return x[:500], y[:500]


DATA = {
    "wine": datasets.load_wine(return_X_y=True),
    "breast cancer": datasets.load_breast_cancer(return_X_y=True),
    "iris": datasets.load_iris(return_X_y=True),
    "digits": some_digits(),
    "diabetes": diabetes(),
    "moons": datasets.make_moons(300, noise=0.3, random_state=0),
    "circles": datasets.make_circles(300, noise=0.2, factor=0.5, random_state=0),
}


def feature_sizes(x, scaling):
    """Return the number by which to divide each feature."""
    sizes = {"raw": np.ones(x.shape[1]), "standard": x.std(axis=0), "range": np.ptp(x, axis=0)}
    return np.where(sizes[scaling] > 0, sizes[scaling], 1)  # a constant feature stays as it is


def accuracy(*, seed, data, scaling, k=NEIGHBOURS):
    """Hold out a random third of the data, and give each example the class of most neighbours."""
    x, y = DATA[data]
    x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=1 / 3, random_state=seed)
    sizes = feature_sizes(x_train, scaling)
    distances = cdist(x_test / sizes, x_train / sizes)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :k]
    predictions = [np.bincount(classes).argmax() for classes in y_train[nearest]]
    return np.mean(predictions == y_test)


def accuracy_by_k(*, seed, data, scaling):
    return {
        k: accuracy(seed=seed, data=data, scaling=scaling, k=k) for k in (1, 2, 4, 8, 16, 32, 64)
    }
