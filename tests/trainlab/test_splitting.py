"""Each estimate uses only the data that it is said to use."""

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from trainlab import data, splitting


def correct(x, y, training):
    model = Ridge(fit_intercept=False).fit(x[training], np.eye(10)[y[training]])
    return model.predict(x).argmax(axis=1) == y


def test_a_model_is_chosen_on_one_part_and_judged_on_others(spy):
    rng = np.random.default_rng(5)
    x, y = data.shuffled_digits(rng)
    models = [correct(x[:, rng.permutation(64)[:48]], y, slice(300)) for _ in range(32)]
    fitted, expected = spy(splitting, "linear_classifier"), {}
    for name, part in ("on_validation", slice(300, 400)), ("on_test", slice(400, 500)):
        chosen = max(models, key=lambda hits: hits[part].sum())
        score, truth = chosen[400:500].mean(), chosen[500:].mean()
        expected |= {name: score - truth, f"score_{name}": score, f"truth_{name}": truth}
    assert splitting.choose_model(seed=5) == pytest.approx(expected)
    assert len(fitted) == 32


@pytest.mark.parametrize(("given", "n", "folds"), [({}, 100, 5), ({"n": 60, "folds": 3}, 60, 3)])
def test_cross_validation_leaves_out_each_part_once(given, n, folds):
    x, y = data.shuffled_digits(np.random.default_rng(5))
    rows, truth = np.arange(n), correct(x, y, slice(n))[n:].mean()
    scores = [correct(x, y, np.delete(rows, part))[part].mean() for part in np.split(rows, folds)]
    assert splitting.estimate_accuracy(seed=5, **given) == pytest.approx(
        {"single_split": abs(scores[0] - truth), "cross_validation": abs(np.mean(scores) - truth)}
    )


def test_the_wines_are_split_by_the_seed():
    x, y = load_wine(return_X_y=True)
    expected = train_test_split(x, y, test_size=54, random_state=5, stratify=y)
    assert all(map(np.array_equal, splitting.split_wine(5), expected))


@pytest.mark.parametrize("leak", [True, False])
def test_only_the_leaky_scaler_sees_the_test_set(spy, leak):
    x_train, x_test, y_train, y_test = splitting.split_wine(5)
    seen = np.vstack([x_train, x_test]) if leak else x_train
    known, asked = ((x - seen.mean(axis=0)) / seen.std(axis=0) for x in (x_train, x_test))
    expected = KNeighborsClassifier(5).fit(known, y_train).score(asked, y_test)
    scalers = spy(splitting, "StandardScaler")
    assert splitting.standardise_wine(seed=5, leak=leak) == expected
    assert scalers[0][2].mean_ == pytest.approx(seen.mean(axis=0))


def test_a_forecast_knows_only_what_its_split_gives_it():
    walk = np.random.default_rng(5).standard_normal(500).cumsum()
    found = splitting.forecast_walk(seed=5)
    for name, now in ("by_time", 300), ("future", 400):
        forecast = walk[now - 5 : now].mean()
        assert found[name] == pytest.approx(np.abs(walk[now : now + 100] - forecast).mean())
    known, asked = train_test_split(np.arange(400), test_size=100, random_state=5)
    model = splitting.KNeighborsRegressor(5).fit(known[:, None], walk[known])
    error = np.abs(model.predict(asked[:, None]) - walk[asked]).mean()
    assert found["shuffled"] == pytest.approx(error)
