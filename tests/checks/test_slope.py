"""`slope`: the least-squares slope on each seed, of trials and of recorded runs."""

import math

import numpy as np
import pytest
from scipy.stats import linregress

from experiments import normal
from pytest_claims import ClaimError, recorded, slope, trial

pytestmark = pytest.mark.filterwarnings("error")

SIZES = (100, 300, 1000, 10_000)


def error(*, seed, size, exponent=-0.5):
    return 3 * size**exponent * math.exp(normal(seed=1000 * seed + size, sd=0.1))


def error_at(size, exponent=-0.5):
    return trial(error, size=size, exponent=exponent).named("error")


def exponent_of(exponent):
    return slope({math.log(size): error_at(size, exponent).log() for size in SIZES})


def test_each_seed_has_the_slope_that_scipy_finds(claim):
    check = claim.measure(exponent_of(-0.5), seeds=4)
    expected = [
        linregress(np.log(SIZES), np.log([error(seed=seed, size=size) for size in SIZES])).slope
        for seed in range(4)
    ]
    assert check.values == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("exponent", "verdict"), [(-0.5, "supported"), (-0.1, "refuted")])
def test_a_scaling_law_is_judged_by_its_exponent(claim, exponent, verdict):
    assert claim.less(exponent_of(exponent), -0.3).verdict == verdict


def test_an_exponent_is_shown_as_a_plain_number(claim):
    check = claim.less(exponent_of(-0.5), -0.3)
    assert (check.names[0], check.unit) == ("slope of log(error)", None)
    assert check.sides[0] == "slope(log(error(size=..., exponent=-0.5)))"
    assert "slope of log(error) -0." in repr(check)


@pytest.mark.parametrize(("unit", "expected"), [("%", "% points"), ("ms", "ms"), (None, None)])
def test_a_slope_keeps_the_unit_of_y_but_per_cent_becomes_points(unit, expected):
    assert slope({size: error_at(size).named("y", unit) for size in SIZES}).unit == expected


def test_recorded_runs_are_paired_by_their_seed(claim):
    rows = [
        {"size": size, "seed": seed, "error": error(seed=seed, size=size)}
        for size in SIZES
        for seed in np.random.default_rng(size).permutation(6).tolist()
    ]
    runs = recorded(rows, by="seed")
    check = claim.measure(slope({math.log(n): runs.where(size=n)["error"].log() for n in SIZES}))
    assert check.values == pytest.approx(claim.measure(exponent_of(-0.5), seeds=6).values)
    assert check.names == ["slope of log(error)"]

    unpaired = recorded(rows)
    with pytest.raises(ClaimError, match="pair them with by="):
        claim.measure(slope({n: unpaired.where(size=n)["error"] for n in SIZES}))


def test_a_slope_that_is_only_rounding_is_no_evidence(claim):
    level = trial(normal, mean=5)
    flat = slope({x: level * x / x for x in (0.1, 0.7, 1.3, 2.9)})
    assert claim.usually(flat == 0, share=0.5, seeds=20).hits == 20
    assert claim.greater(flat, 0, seeds=20).verdict == "inconclusive"


def test_x_may_be_huge_or_far_from_zero_and_y_may_be_a_plain_number(claim):
    y = trial(lambda seed: seed + 1.0)
    assert claim.measure(slope({0: 0, 1e200: y * 1e200}), seeds=2).values == pytest.approx([1, 2])
    assert claim.measure(slope({2 * 10**9: 0, 2 * 10**9 + 1: y}), seeds=2).values == [1, 2]


def test_a_run_that_diverged_has_no_mean_slope_but_counts_in_a_condition(claim):
    last = trial(lambda seed: math.inf if seed % 4 == 0 else -1.0 - seed)
    trend = slope({1: trial(normal, sd=0.1), 2: last})
    assert claim.usually(trend < 0, share=0.5, seeds=12).hits == 9
    with pytest.raises(ClaimError, match="Infinity has no mean"):
        claim.less(trend, 0)


Y = trial(normal)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ({}, "two or more points, and the dict has 0"),
        ({1: Y}, "two or more points, and the dict has 1"),
        ([(1, Y), (2, Y)], "takes a dict"),
        ({0.3: Y, 0.1 + 0.2: Y}, "Every x of this slope is 0.3"),
        ({"small": Y, "large": Y}, "finite number, but one key is the str 'small'"),
        ({-math.inf: Y, 1: Y}, "finite number"),
        ({True: Y, False: Y}, "finite number"),
        ({1: 0.5, 2: 0.7}, "every y is a plain number"),
        ({1: Y, 2: [0.5, 0.7]}, "y of the slope at x=2 is a list"),
    ],
)
def test_bad_points_are_refused_at_once(points, message):
    with pytest.raises(ClaimError, match=message):
        slope(points)
