"""The metrics, against scikit-learn's."""

import inspect

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import (
    accuracy_score,
    balanced_accuracy_score,
    confusion_matrix,
    f1_score,
    precision_score,
    recall_score,
)

from trainlab import data, metrics


@pytest.fixture
def few_parts(monkeypatch):
    monkeypatch.setattr(metrics, "PARTS", 1000)


def draws(seed, count, rate=0.01, size=0.5):
    rng, faulty = np.random.default_rng(seed), np.arange(1000) < 1000 * rate
    return [rng.standard_normal((1000, 10)) + size * faulty[:, None] for _ in range(count)], faulty


def scores(faulty, alarm):
    return pytest.approx(
        {
            "accuracy": accuracy_score(faulty, alarm),
            "recall": recall_score(faulty, alarm),
            "precision": precision_score(faulty, alarm, zero_division=0),
            "false_alarm_rate": 1 - recall_score(faulty, alarm, pos_label=False),
            "f1": f1_score(faulty, alarm),
            "cost": 1 - balanced_accuracy_score(faulty, alarm),
        }
    )


@pytest.mark.parametrize("alarms", [[], [0], [0, 1, 2, 8, 9]])
def test_scores(alarms):
    faulty, alarm = np.arange(12) < 4, np.isin(np.arange(12), alarms)
    assert metrics.score(alarm, faulty) == scores(faulty, alarm)


@pytest.mark.parametrize("given", [{}, {"fault_rate": 0.1, "fault_size": 1, "weighted": False}])
def test_the_detector_is_scored_on_new_parts(few_parts, given):
    (training, test), faulty = draws(2, 2, given.get("fault_rate", 0.01), 1 if given else 0.5)
    model = LogisticRegression(class_weight=None if given else "balanced").fit(training, faulty)
    found = metrics.detect_faults(seed=2, **given)
    assert found["never"] == scores(faulty, faulty & False)
    assert found["detector"] == scores(faulty, model.predict(test))
    assert list(found["by_threshold"]) == pytest.approx(np.linspace(0.05, 0.95, 19))
    assert found["by_threshold"][0.8] == scores(faulty, model.predict_proba(test)[:, 1] > 0.8)


@pytest.mark.parametrize(
    ("experiment", "rate", "prices"),
    [("price_misses", 0.01, (10, 100)), ("price_false_alarms", 0.5, (1, 0.1))],
)
@pytest.mark.parametrize("seed", [2, 3])
def test_thresholds_are_chosen_on_validation_and_paid_for_on_test(
    few_parts, experiment, rate, prices, seed
):
    (training, validation, test), faulty = draws(seed, 3, rate)
    model = LogisticRegression(class_weight="balanced").fit(training, faulty)

    def cost(parts, threshold, price):
        alarm = model.predict_proba(parts)[:, 1] > threshold
        return alarm[~faulty].sum() + price * (~alarm[faulty]).sum()

    cheap, dear = (
        min((n / 100 for n in range(1, 100)), key=lambda t: cost(validation, t, price))
        for price in prices
    )
    assert getattr(metrics, experiment)(seed=seed) == {
        "threshold_cheap": cheap,
        "threshold_dear": dear,
        "cost_moved": cost(test, dear, prices[1]),
        "cost_unmoved": cost(test, cheap, prices[1]),
    }


@pytest.mark.parametrize("seed", range(4))
def test_the_worst_digit_is_found_in_one_half_and_measured_in_the_other(seed):
    x, y = data.shuffled_digits(np.random.default_rng(seed))
    predicted = Ridge(fit_intercept=False).fit(x[:200], np.eye(10)[y[:200]]).predict(x).argmax(1)
    first, second = ((y[start::2], predicted[start::2]) for start in (200, 201))
    worst = recall_score(*first, average=None).argmin()
    found = metrics.confuse_digits(seed=seed)
    assert np.array_equal(found.pop("matrix"), confusion_matrix(*second))
    missed = 1 - recall_score(*second, average=None)[worst]
    assert found == pytest.approx(
        {"error": 1 - accuracy_score(*second), "worst_class_error": missed}
    )


def test_the_worst_digit_is_the_one_most_often_missed_and_not_the_rarest(spy):
    matrix = np.diag([1, 50, 90]) + np.diag([0, 50], k=1)
    spy(metrics, "confusion_matrix", lambda truth, predicted: matrix)
    assert metrics.confuse_digits(seed=0)["worst_class_error"] == 0.5


def test_the_dear_miss_costs_ten_times_the_cheap_one():
    prices = inspect.signature(metrics.price_misses).parameters
    assert prices["new_price"].default == 10 * prices["old_price"].default
