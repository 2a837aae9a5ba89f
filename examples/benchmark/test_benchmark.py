"""Two comparisons that are no mean of independent rows"""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pytest_claims import across, metric, recorded, trial

DATA = {"breast cancer": load_breast_cancer, "iris": load_iris, "wine": load_wine}


def scans(patients, rng):
    """Synthetic. A patient's five scans share the diagnosis and most of their noise."""
    patient = np.repeat(np.arange(patients), 5)
    is_ill = (rng.random(patients) < 0.3)[patient]
    features = 1.2 * is_ill[:, None] + rng.normal(size=(patients, 4))[patient]
    return patient, features + rng.normal(0, 0.3, features.shape), is_ill


def test_all_features_give_a_higher_f1(claim):
    """On new patients, four features give a higher F1 than one."""
    rng = np.random.default_rng(0)
    (_, x_train, y_train), (patient, x, y) = scans(200, rng), scans(150, rng)
    table = {"patient": patient, "ill": y}
    for name, count in (("four", 4), ("one", 1)):
        table[name] = LogisticRegression().fit(x_train[:, :count], y_train).predict(x[:, :count])
    rows = recorded(table, group="patient")
    claim.greater(*(metric(f1_score, rows["ill"], rows[name]) for name in ("four", "one")))


def accuracy(*, seed, data, scale):
    split = train_test_split(*DATA[data](return_X_y=True), test_size=0.3, random_state=seed)
    x_train, x_test, y_train, y_test = split
    model = make_pipeline(StandardScaler() if scale else None, KNeighborsClassifier())
    return model.fit(x_train, y_train).score(x_test, y_test)


def on_each(scale):
    return {data: trial(accuracy, data=data, scale=scale).named(data, unit="%") for data in DATA}


def test_scaling_helps_across_data_sets(claim):
    """Across three data sets, scaling the inputs helps nearest neighbours."""
    scaled, raw = on_each(True), on_each(False)
    claim.greater(across(scaled).named("scaled"), across(raw).named("raw"), seeds=10)
    claim.table({"scaled": scaled, "raw": raw}, seeds=10, overall="mean")
