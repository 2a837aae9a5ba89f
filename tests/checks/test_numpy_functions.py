"""numpy's functions on a quantity work seed by seed, and never pretend to work across seeds."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from experiments import normal
from pytest_claims import ClaimError, metric, recorded, trial
from pytest_claims.quantities.base import Evaluator

RESULT = {"a": 4.0, "b": -2.5, "curve": np.array([3.0, -4.0, 0.5]), "labels": [2, 0, 2]}
RUN = trial(normal)


def value_of(quantity, result=RESULT):
    return quantity.evaluate(Evaluator(lambda _: result)).value


FORMULAS = [
    lambda r: np.sqrt(r["a"]) + np.exp(r["b"]) + np.abs(r["b"]) + np.log10(r["a"]),
    lambda r: expit(r["b"]),
    lambda r: np.maximum(r["a"], r["b"]) * np.minimum(0, r["b"]),
    lambda r: np.float64(9) - r["a"],
    lambda r: np.float32(3) < r["a"],
    lambda r: np.array([1, 2, 3]) / r["curve"],
    lambda r: np.logical_and(np.isfinite(r["a"]), np.logical_not(r["b"] > 0)),
    lambda r: np.mean(r["curve"]) + np.median(r["curve"]) * np.std(r["curve"], ddof=1),
    lambda r: np.max(r["curve"]) + np.percentile(r["curve"], q=90),
    lambda r: np.linalg.norm(r["curve"] - r["a"]),
    lambda r: np.clip(r["curve"], r["b"], np.inf),
    lambda r: np.where(r["a"] > r["b"], r["a"], 0),
    lambda r: np.argmin(r["curve"]) + np.bincount(r["labels"]),
    lambda r: np.mean(np.equal(r["labels"], 2)),
    lambda r: np.maximum.accumulate(r["curve"]),
    lambda r: np.histogram(r["curve"], bins=2)[0],
    lambda r: np.mean([r["a"], r["b"], 1]),
    lambda r: np.median(np.stack([r["a"], r["b"], 1])),
    lambda r: np.std([r["a"], r["b"], 1]),
    lambda r: np.where(r["a"] > 0, r["b"] < 0, r["b"] > 0) ^ np.max(r["curve"] > 9),
    lambda r: np.allclose(r["a"], 4),
    lambda r: r["curve"] @ r["curve"] + r["a"] // 3 + r["a"] % 3 + round(r["b"] / 7, 2),
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_gives_what_it_would_on_the_result_itself(formula):
    np.testing.assert_allclose(value_of(formula(RUN)), formula(RESULT))


def test_names_and_units_follow():
    loss, accuracy = RUN["a"].named("loss"), RUN["curve"].named("accuracy", unit="%")
    made = [np.log(loss), np.exp(loss.log()), np.max(accuracy), np.sqrt(accuracy)]
    assert [(each.name, each.unit) for each in made] == [
        ("loss", "log"),
        ("exp(log(loss))", None),
        ("max(accuracy)", "%"),
        ("sqrt(accuracy)", None),
    ]
    assert str(np.float64(2) * RUN) == str(2 * RUN)


def test_what_is_only_rounding_stays_a_tie():
    result = {"one": np.array([0.1 + 0.2, 0.3, 0.7]), "other": np.array([0.3, 0.1 + 0.2, 0.7])}
    gap = RUN["one"] - RUN["other"]
    for size in (np.linalg.norm(gap), np.std(gap), np.max(np.abs(gap)), np.sign(gap[0])):
        assert not value_of(size > 0, result)
    assert value_of(np.ceil(RUN["a"]) > 3.5)


def test_series_meet_by_label():
    result = {"x": pd.Series({"a": 1.0, "b": 5.0}), "y": pd.Series({"b": 2.0, "a": 3.0})}
    assert value_of(np.maximum(RUN["x"], RUN["y"])["a"], result) == 3
    assert value_of(np.dot(RUN["x"], RUN["y"]), result) == 13


@pytest.mark.parametrize("statistic", [np.mean, np.std, np.median, np.max, np.argsort])
def test_a_statistic_over_seeds_or_rows_is_refused(claim, statistic):
    with pytest.raises(ClaimError, match=r"never across seeds.*claim\.measure"):
        claim.less(statistic(RUN), 5)
    with pytest.raises(ClaimError, match=r"metric\(fn, column\)"):
        statistic(recorded([1.0, 2.0, 4.0]))


def test_columns_and_metrics_take_functions_of_single_numbers(claim):
    runs = recorded({"a": [1.0, 9.0, 4.0], "b": [4.0, 1.0, 16.0]})
    assert claim.measure(np.sqrt(np.maximum(runs["a"], runs["b"]))).values == [2, 3, 4]
    errors = np.linspace(1, 3, 60)
    square = metric(lambda x: np.mean(x**2), errors)
    assert claim.measure(np.sqrt(square)).mean == pytest.approx(np.sqrt(np.mean(errors**2)))
    with pytest.raises(ClaimError, match="moves in steps"):
        np.round(square, 1)


@pytest.mark.parametrize(
    ("misuse", "way"),
    [
        (lambda: math.log(RUN), r"np\.log\(q\)"),
        (lambda: np.max([RUN, RUN + 1]), r"np\.maximum\(a, b\)"),
        (lambda: RUN.mean(), r"np\.mean\(q\)"),
        (lambda: RUN.accuracy, r"q\['accuracy'\]"),
    ],
)
def test_what_cannot_work_shows_the_way(misuse, way):
    with pytest.raises((TypeError, AttributeError), match=way):
        misuse()


def test_any_quantity_of_trials_can_be_local(claim):
    gap = (trial(normal, mean=3) - trial(normal, sd=2)).named("gap", unit="s")
    check = claim.measure(gap.local(), seeds=3)
    assert (check.unverified_cause, check.names, check.unit) == ("local", ["gap"], "s")
    assert check.values == claim.measure(gap, seeds=3).values
    with pytest.raises(ClaimError, match="local is for trials"):
        recorded([1.0, 2.0]).local()
