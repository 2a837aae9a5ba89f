"""What a check does with no setting changed."""

import math

import numpy as np
import pytest

from experiments import normal, returns
from pytest_claims import combine, recorded, sampled_from, trial
from pytest_claims.reports import advice, methods, sentences
from pytest_claims.rules.sequences import t_half_width


def noisy(*, seed, mean):
    return np.random.default_rng([seed, round(1000 * mean)]).normal(mean, 0.01)


def scored(*, example, mean):
    return noisy(seed=example, mean=mean)


HIGH, LOW, ALIKE = (trial(noisy, mean=mean) for mean in (0.9, 0.5, 0.901))


def test_the_block_and_the_budget(by_default):
    check = by_default.greater(HIGH, HIGH - trial(normal) * 1e-3)
    assert (check.verdict, check.size, check.max_seeds) == ("inconclusive", 128, 128)
    assert not {seed + 1 for seed in check.seeds} & set(check.seeds)


@pytest.mark.parametrize(
    ("make", "size"),
    [
        (lambda claim: claim.greater(HIGH, LOW), 30),
        (lambda claim: claim.less(LOW, 0.8), 30),
        (lambda claim: claim.greater(HIGH, LOW, by=-0.1), 64),
        (lambda claim: claim.less(LOW, HIGH, by=-0.1), 64),
        (lambda claim: claim.greater(HIGH - ALIKE, -0.2), 64),
        (lambda claim: claim.equal(HIGH, ALIKE, within=0.2), 64),
        (lambda claim: claim.greater(HIGH, LOW, min_seeds=2), 8),
        (lambda claim: claim.greater(HIGH, LOW, min_seeds=12), 12),
        (lambda claim: claim.greater(HIGH, LOW, min_seeds=150), 150),
        (lambda claim: claim.greater(HIGH, LOW, max_seeds=20), 20),
        (lambda claim: claim.greater(HIGH, LOW, min_seeds=40, max_seeds=20), 20),
        (lambda claim: claim.usually(HIGH > LOW, share=0.5), 11),
    ],
)
def test_support_waits_for_the_least_number(by_default, make, size):
    check = make(by_default)
    assert (check.verdict, check.size) == ("supported", size)
    assert check.stopped_early == (check.verb == "usually")


@pytest.mark.parametrize(("length", "size"), [(200, 128), (40, 40)])
def test_scores_on_examples_wait_longer(by_default, length, size):
    example = sampled_from(range(length))
    check = by_default.greater(*(trial(scored, example=example, mean=m) for m in (0.9, 0.5)))
    assert (check.verdict, check.size) == ("supported", size)


def test_refutations_and_bounds_do_not_wait(by_default):
    assert by_default.greater(LOW, HIGH).size == 8
    against_a_number = by_default.less(trial(normal, mean=2), 0)
    x = np.array(against_a_number.values)
    assert against_a_number.verdict == "refuted"
    assert against_a_number.interval[0] == pytest.approx(
        x.mean() - x.std() * t_half_width(len(x), 1e-3)
    )
    assert by_default.greater(HIGH, LOW, bounds=(-0.45, 0.45)).size < 15


def collapsing(*, seed):
    return 0.1 if np.random.default_rng([seed, 7]).random() < 0.1 else noisy(seed=seed, mean=0.901)


def test_a_change_that_collapses_one_run_in_ten_is_not_harmless(by_default):
    assert by_default.greater(trial(collapsing), HIGH, by=-0.05).verdict != "supported"


@pytest.mark.parametrize("other", [0.5, trial(returns, value=0.5).named("base"), LOW])
def test_a_plain_number_or_a_side_that_never_varies_widens_the_interval(by_default, other):
    check = by_default.greater(HIGH, other)
    x, extra = np.array(check.values), 0 if other is LOW else 20 / 30
    assert check.interval[0] == pytest.approx(x.mean() - x.std() * (t_half_width(30, 1e-3) + extra))
    says_so = "base never varied with the seed" in sentences.brief(check)
    assert says_so == (getattr(other, "name", None) == "base")


def test_a_long_tail_towards_the_margin_widens_one_look_and_gets_no_note(by_default):
    x = 2.6 - np.random.default_rng(3).lognormal(size=60)
    student = x.mean() - 3.24 * x.std(ddof=1) / math.sqrt(60)
    check = by_default.greater(recorded(x), student - 0.01)
    assert (check.verdict, check.allows_for_skew, check.notes) == ("inconclusive", True, [])
    assert "plainly skewed" in advice.advice_on(check)
    away = by_default.greater(recorded(-x), student - 2 * x.mean() - 0.01)
    assert (away.verdict, away.allows_for_skew) == ("supported", False)


def test_a_supported_mean_says_once_what_it_could_have_missed(by_default):
    supported, refuted = by_default.greater(HIGH, LOW), by_default.less(HIGH, LOW)
    assert methods.describe_rule(supported).endswith("under 21% of seeds could have been missed.")
    assert "missed" not in methods.describe_rule(refuted) + sentences.verdict_in_full(supported)


def reseeded(*, seed, place):
    return np.random.default_rng(42).normal([0.9, 0.5], 0.01)[place]


OURS, BASE = (trial(reseeded, place=place) for place in (0, 1))


@pytest.mark.parametrize(
    "make",
    [
        lambda claim: claim.usually(OURS > BASE, share=0.5),
        lambda claim: claim.usually(OURS < BASE, share=0.5),
        lambda claim: claim.usually(OURS.map(lambda x: x > 0.5), share=0.5),
        lambda claim: claim.usually(combine(lambda a, b: a > b, OURS, BASE), share=0.5),
        lambda claim: claim.greater(OURS > 0.5, 0.5, max_seeds=40),
        lambda claim: claim.greater(trial(returns, value=1.0), 0.5, max_seeds=40),
        lambda claim: claim.usually(OURS > BASE, share=0.5, seeds=20),
        lambda claim: claim.usually(
            recorded({"seed": range(30), "acc": [0.93] * 30}, by="seed")["acc"] > 0.9, share=0.5
        ),
    ],
)
def test_numbers_that_never_vary_are_one_run(by_default, make):
    check = make(by_default)
    assert (check.verdict, check.identical) == ("inconclusive", True)


@pytest.mark.parametrize(
    "condition",
    [
        trial(returns, value=True),
        trial(returns, value=1.0) > 0.9,
        HIGH.map(lambda x: x > 0.5),
        trial(returns, value={"ok": True, "rate": 0.1})["ok"],
        HIGH > BASE,
    ],
)
def test_a_yes_on_every_seed_is_evidence(by_default, condition):
    check = by_default.usually(condition, share=0.5)
    assert (check.verdict, check.size, check.notes) == ("supported", 11, [])


def test_a_one_sided_verdict_explains_its_range(by_default):
    check = by_default.greater(recorded([0.2, 1.1, 2.3, 0.1, 1.0]), 0, alpha=0.05)
    assert (check.verdict, check.range[0] < 0) == ("supported", True)
    assert "the test is one-sided" in repr(check)
    assert "one-sided" not in repr(by_default.greater(recorded([2, 2.1, 2.3]), 0, alpha=0.05))


def test_a_logarithm_with_no_name_is_called_a_geometric_mean(by_default):
    one, two = (
        sentences.brief(by_default.measure(*q, seeds=5))
        for q in ([HIGH.log()], [HIGH.log(), LOW.log()])
    )
    assert one.startswith("geometric mean of noisy(mean=0.9) = ")
    assert (two.count("geometric mean of noisy("), "log(" in one + two) == (2, False)


def at_a_ceiling(*, seed):
    return 1 - np.random.default_rng(seed).choice([0, 0.001, 0.005], p=[0.8, 0.15, 0.05])


def test_values_on_a_ceiling_count_as_one_in_the_allowance(by_default):
    check = by_default.greater(trial(at_a_ceiling), 0.9)
    x = np.array(check.values)
    width = t_half_width(30, 1e-3) + 20 / (1 + (x < x.max()).sum())
    assert check.interval[0] == pytest.approx(x.mean() - x.std() * width)
    assert check.sequential_rule().sequence.running_intervals(x[None], 1e-3)[0][
        0, -1
    ] == pytest.approx(check.interval[0])
