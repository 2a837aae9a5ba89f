"""Measurements, rivals and min_seeds."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from experiments import costly, log_call, normal
from harness import calls
from pytest_claims import ClaimError, Session, recorded, trial
from pytest_claims.reports import words
from pytest_claims.reports.advice import advice_on

pytestmark = pytest.mark.usefixtures("slow_clock")


def skewed(*, seed, scale):
    return scale * np.random.default_rng([seed, 1]).lognormal()


def logged(*, seed):
    log_call(seed)
    return normal(seed=seed)


def raises(*, seed):
    raise ValueError("mine")


def ends(result, level):
    return pytest.approx(tuple(result.confidence_interval(level)), rel=1e-8, abs=1e-12)


@settings(max_examples=15)
@given(
    sizes=st.tuples(st.integers(2, 12), st.integers(2, 12)),
    scale=st.sampled_from([1e-3, 1.0, 1e6]),
    level=st.floats(0.01, 0.999),
)
def test_measurements_equal_scipys_intervals(tmp_path_factory, sizes, scale, level):
    n = sizes[0]
    a = np.array([skewed(seed=seed, scale=scale) for seed in range(n)])
    b, c = ([normal(seed=seed) for seed in range(count)] for count in sizes)
    ours, theirs = trial(skewed, scale=scale), trial(normal)
    runs = recorded({"a": a, "b": b})
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.getbasetemp())
        with Session(seed=0, verify=False) as session:
            claim = session.claim("Sizes.")

            def interval(*sides, **more):
                return claim.measure(*sides, level=level, **more).interval

            assert interval(ours, seeds=n) == ends(stats.ttest_1samp(a, 0), level)
            assert interval(ours, theirs, seeds=n) == ends(stats.ttest_rel(a, b), level)
            assert interval(runs["a"]) == ends(stats.ttest_1samp(a, 0), level)
            assert interval(runs["a"], runs["b"]) == ends(stats.ttest_rel(a, b), level)
            welch = ends(stats.ttest_ind(a, c, equal_var=False), level)
            assert interval(recorded(a), recorded(c)) == welch
            assert interval(ours, recorded(c), seeds=n) == welch
            exact = stats.binomtest(int((a > b).sum()), n).proportion_ci(level)
            assert interval(ours > theirs, seeds=n) == pytest.approx(tuple(exact), abs=1e-9)


def test_a_measurement_asserts_nothing_and_is_verified(session, claim):
    size = claim.measure(trial(normal, mean=-3), seeds=30, label="gain")
    values = [normal(seed=seed, mean=-3) for seed in range(30)]
    assert (size.values, size.verified) == (values, True)
    assert (size.mean, size.sd) == pytest.approx((np.mean(values), np.std(values, ddof=1)))
    session.close()
    assert (words.tally(session.record), session.record.passed) == ("1 measured", True)
    assert session.record.run.error_bound == 0


def test_a_measurement_beside_a_finding_shares_its_trials(session):
    claim = session.claim("It is negative.", expect_refuted="It is 20.")
    claim.measure(trial(costly), seeds=12)
    claim.less(trial(costly), 0)
    session.close()
    assert (session.record.claims[0].status, session.record.run.trials.computed) == ("finding", 12)


def test_a_large_recorded_measurement_gives_all_its_values(claim):
    assert claim.measure(recorded(range(5000))).values == list(range(5000))


def test_a_checks_range_is_the_ordinary_one_whatever_its_alpha(claim):
    check = claim.greater(trial(normal, mean=2), 0, alpha=0.05)
    assert check.range == ends(stats.ttest_1samp(check.values, 0), 0.95)
    assert "(95% range " in str(check)
    assert "stopped early" in str(check)


def test_an_inconclusive_check_says_why_its_range_is_not_enough_and_where_it_is_heading(claim):
    advice = advice_on(claim.less(trial(normal, mean=1), 0, max_seeds=10))
    assert advice.startswith("The 95% range is clear of the margin, but a verdict needs more")
    assert "heading for refuted: about " in advice
    assert "a second or two of trials" in advice


def test_every_rival_is_decided_and_returned_by_name(claim):
    rivals = {"low": trial(normal, mean=-9, sd=2), 7: trial(normal, mean=9, sd=2), "level": -5}
    checks = claim.greater(trial(normal), rivals)
    assert {name: (check.label, check.verdict) for name, check in checks.items()} == {
        "low": ("low", "supported"),
        7: ("7", "refuted"),
        "level": ("level", "supported"),
    }
    assert list(claim.equal(trial(normal), {"zero": 0}, within=4, label="x")) == ["zero"]


def test_a_rival_that_raises_does_not_hide_the_later_ones(session, claim):
    with pytest.raises(ValueError, match="mine"):
        claim.less(trial(normal), {"broken": trial(raises), "high": 9})
    session.close()
    assert [check.verdict for check in session.record.claims[0].checks] == ["error", "supported"]


def test_under_pytest_all_rivals_are_decided_before_the_call_raises(project):
    project.write("""
        def test_rivals(claim):
            claim.greater(trial(normal), {"first": 9, "second": -9, "third": 8})
            log_call("went on")

        def test_measured(claim):
            claim.measure(trial(normal), seeds=5)
    """)
    run = project.run()
    checks, message = run.claims["rivals"]["checks"], run.claims["rivals"]["message"]
    assert [check["verdict"] for check in checks] == ["refuted", "supported", "refuted"]
    assert ("(first)" in message, "(third)" in message, project.calls()) == (True, True, [])
    assert "Failed: 1 measured, 1 refuted." in run.text


def test_min_seeds_sees_a_rare_failure_that_eight_seeds_miss(claim):
    collapses = trial(lambda seed: normal(seed=seed, mean=9) - 500 * (seed % 50 == 17))
    assert claim.greater(collapses, 0).size == 8
    assert claim.greater(collapses, 0, min_seeds=30).verdict == "inconclusive"
    assert claim.usually(trial(normal) < 9, share=0.5, min_seeds=30).size == 30


def test_min_seeds_from_the_configuration_and_the_command_line(project):
    project.write("""
        def test_plain(claim):
            claim.greater(trial(normal, mean=9), 0)

        def test_own(claim):
            claim.greater(trial(normal, mean=9), 0, min_seeds=12)
    """)
    run = project.run("-o", "claims_min_seeds=20")
    assert (len(run.values("plain")), len(run.values("own"))) == (20, 12)
    run = project.run("--claims-min-seeds=30")
    assert (len(run.values("plain")), len(run.values("own"))) == (30, 30)
    assert "--claims-min-seeds=30" in run.claims["own"]["command"]


Q = trial(logged)
BAD = {
    "from 2 to": lambda claim: claim.measure(Q, seeds=1),
    "needs its number of seeds": lambda claim: claim.measure(Q),
    "level must lie strictly between 0 and 1": lambda claim: claim.measure(Q, seeds=5, level=95),
    "seeds= has no use": lambda claim: claim.measure(recorded([1, 2]), seeds=2),
    "has 1 run": lambda claim: claim.measure(recorded([1])),
    "no rivals": lambda claim: claim.greater(Q, {}),
    "comes second": lambda claim: claim.greater({"a": Q}, Q),
    "Against the rival 'b'": lambda claim: claim.greater(Q, {"a": 0, "b": "text"}),
    "min_seeds must be": lambda claim: claim.greater(Q, 0, min_seeds=2.5),
    "Give one of them": lambda claim: claim.greater(Q, 0, min_seeds=9, seeds=9),
    "at most 10,000 cells": lambda claim: claim.table(
        {row: dict.fromkeys(range(100), Q) for row in range(101)}, seeds=2
    ),
    "a dict of rows": lambda claim: claim.table({"ours": Q}, seeds=2),
    "no cells": lambda claim: claim.table({"ours": {"a": None}}, seeds=2),
    "In row 'ours', column 'b'": lambda claim: claim.table({"ours": {"a": Q, "b": ""}}, seeds=2),
    "best must be": lambda claim: claim.table({"ours": {"a": Q}}, seeds=2, best="max"),
    "must name each column": lambda claim: claim.table({1: {"a": Q}}, seeds=2, best={"b": None}),
    "both be shown as '1'": lambda claim: claim.table({1: {"a": Q}, "1": {"a": Q}}, seeds=2),
}


@pytest.mark.parametrize("words", BAD)
def test_bad_input_is_refused_before_any_trial(folder, claim, words):
    with pytest.raises(ClaimError, match=words):
        BAD[words](claim)
    assert calls(folder) == []
