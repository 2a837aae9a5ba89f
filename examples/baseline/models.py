"""Our model, the baseline, and the experiment that scores either on one random split."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

TEST_SIZE = 400

MODELS = {
    "baseline": GaussianNB,
    "ours": lambda: make_pipeline(StandardScaler(), SVC()),
}


def accuracy(*, seed: int, model: str) -> float:
    x, y = load_digits(return_X_y=True)
    x_train, x_test, y_train, y_test = train_test_split(
        x, y, train_size=500, test_size=TEST_SIZE, random_state=seed, stratify=y
    )
    return float(MODELS[model]().fit(x_train, y_train).score(x_test, y_test))
