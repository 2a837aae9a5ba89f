"""Bad experiments and misuse. Each is a claim in one file, which runs once for each mode."""

import textwrap

import pytest

from harness import PRELUDE

HELPERS = """
def odd(*, seed, at=3, value=None):
    return value if seed == at else normal(seed=seed, mean=5)

def returns(*, seed, value):
    return value

def raises(*, seed, error=ValueError):
    if seed == 5:
        raise error("the experiment's own words")
    return normal(seed=seed, mean=5)

def unreached(*, seed, dropout=0):
    log_call("ran")

def ignores(*, seed, argument):
    return normal(seed=seed)

nan, inf = trial(odd, value=np.nan), trial(odd, value=np.inf)
good, never = trial(normal, mean=5), trial(unreached)

@pytest.fixture
def broken():
    raise OSError("in a fixture")

@pytest.fixture
def broken_later():
    yield
    raise OSError("in a teardown")
"""

CAUGHT = "try:\n    {}\nexcept BaseException:\n    {}"
MARK = "@pytest.mark.expect_refuted('why')"
REPLAY_3 = "--claims-replay=3"

# name: (body, verdict, words of its message...). A first line with @ is a decorator.
CASES = {
    "nan": ("claim.greater(nan, 0)", "error", "seed 3, odd(value=nan) is nan", REPLAY_3),
    "inf": ("claim.greater(inf, 0)", "error", "seed 3, odd(value=inf) is inf", REPLAY_3),
    "inf_compared": ("claim.usually(inf > 0.9, share=0.5)", "error", "seed 3, odd(", REPLAY_3),
    "nan_negated": ("claim.usually(~(nan < 0.9), share=0.5)", "error", "seed 3, odd(", REPLAY_3),
    "inf_divided_away": ("claim.less(1 / inf, 9)", "error", "seed 3, odd("),
    "nan_reproduced": ("claim.reproduces(nan, 5, within=9)", "error", "seed 3"),
    "log_of_negative": ("claim.less((-good).log(), 0)", "error", "seed 0, log(-normal(mean=5)) is nan"),
    "masked": ("claim.less(trial(odd, value=np.ma.masked), 99)", "error", "seed 3", "is nan"),
    "nan_in_array": (
        "claim.less((trial(returns, value=[1, np.nan]) > 0).map(sum), 5)", "error", "contains nan",
    ),
    "nan_scored": ("claim.greater(nan.map(lambda x: 4 if np.isnan(x) else x), 0)", "supported"),
    "nan_unread": (
        "claim.greater(trial(lambda seed: [seed % 2, np.nan])[0], -9)", "supported",
    ),
    "raises": ("claim.greater(trial(raises), 0)", "error", "own words", "seed 5", "--claims-replay=5"),
    "raises_when_marked": (f"{MARK}\nclaim.less(trial(raises), 0)", "error", "own words"),
    "raises_under_xfail": ("@pytest.mark.xfail\nclaim.less(trial(raises), 0)", "error", "own words"),
    "exits": ("claim.greater(trial(raises, error=SystemExit), 0)", "error", "SystemExit"),
    "skips": ("claim.greater(trial(raises, error=pytest.skip.Exception), 0)", "error", "own words"),
    "map_raises": ("claim.greater(good.map(len), 0)", "error", "TypeError", "--claims-replay=0"),
    "none": ("claim.greater(trial(odd), 0)", "error", "is None, where a number is needed"),
    "string": ("claim.greater(trial(odd, value='0.9'), 0)", "error", "the str '0.9'"),
    "array": ("claim.greater(trial(returns, value=np.ones(3)), 0)", "error", "shape (3,)", "[index]"),
    "object": ("claim.greater(trial(returns, value={'m': {1}}), 0)", "error", "returned the set {1}"),
    "no_key": (
        "claim.greater(trial(returns, value={'acc': 1, 'loss': 2})['accuracy'], 0)",
        "error", "no ['accuracy']", "'acc', 'loss'",
    ),
    "whole_dict": ("claim.greater(trial(returns, value={'acc': 1}), 0)", "error", "'acc'", "[key]"),
    "too_large": (
        "claim.greater(trial(lambda seed: np.zeros(10**9, bool))[0], 0)",
        "error", "1,000,000,000 values", "limit of 2,000,000",
    ),
    "no_seed": ("claim.greater(never, trial(lambda: 1))", "error", "must take the keyword `seed`"),
    "misspelt": ("claim.greater(never, trial(unreached, dropuot=1))", "error", "mean 'dropout'?"),
    "missing_argument": ("claim.greater(never, trial(returns))", "error", "'value'"),
    "fixed_seed": ("claim.greater(trial(unreached, seed=1), 0)", "error", "supplies the seed"),
    "result_for_function": ("claim.greater(trial(0.9), 0)", "error", "not its result"),
    "ignores_seed": (
        "claim.greater(trial(returns, value=0.1), 0)", "inconclusive", "ignores its seed", "usually",
    ),
    "ignores_seed_with_resolution": (
        "claim.less(trial(returns, value=0.1), 9, resolution=0.01)", "inconclusive", "identical",
    ),
    "ignores_seed_with_bounds": (
        "claim.greater(trial(returns, value=1), 0, by=0.1, bounds=(0, 1))", "inconclusive", "identical",
    ),
    "ignores_argument": (
        "claim.equal(trial(ignores, argument=1), trial(ignores, argument=2), within=1, resolution=0.1)",
        "inconclusive", "tells the two sides apart",
    ),
    "differs_by_rounding": ("claim.greater(good + 0.1, good)", "inconclusive", "identical"),
    "tiny": ("claim.greater(trial(normal, mean=3e-19, sd=1e-19), 0)", "supported"),
    "huge": ("claim.less(trial(normal, mean=3e21, sd=1e21), 0)", "refuted"),
    "offset": ("claim.greater(trial(normal, mean=1e9 + 3e-3, sd=1e-3), 1e9)", "supported"),
    "out_of_bounds": ("claim.greater(good, 0, by=0.5, bounds=(0, 1))", "error", "outside bounds="),
    "bounds_decide": ("claim.greater(never, 0, by=-2, bounds=(-1, 1))", "error", "can't fail"),
    "bounds_reversed": ("claim.greater(never, 0, bounds=(1, -1))", "error", "low < high"),
    "number_for_condition": ("claim.usually(good, share=0.5)", "error", "a condition is needed"),
    "number_negated": ("claim.usually(~good, share=0.5)", "error", "a condition is needed"),
    "within_0": ("claim.equal(never, 0, within=0)", "error", "within must be above 0"),
    "within_inf": ("claim.equal(never, 0, within=np.inf)", "error", "within is inf"),
    "by_nan": ("claim.greater(never, 0, by=np.nan)", "error", "by is nan"),
    "against_inf": ("claim.less(never, np.inf)", "error", "is inf"),
    "share_1": ("claim.usually(never > 0, share=1)", "error", "strictly between 0 and 1"),
    "alpha_5": ("claim.greater(never, 0, alpha=5)", "error", "alpha must be"),
    "alpha_0": ("claim.greater(never, 0, alpha=0)", "error", "alpha must be"),
    "max_seeds_3": ("claim.greater(never, 0, max_seeds=3)", "error", "max_seeds must be"),
    "share_out_of_reach": ("claim.usually(never > 0, share=0.99)", "error", "can never support"),
    "alpha_out_of_reach": ("claim.less(never, 0, alpha=1e-9, max_seeds=8)", "error", "can never"),
    "plain_numbers": ("claim.greater(2, 1)", "error", "only plain values"),
    "repeated_seeds": ("claim.reproduces(never, 1, seeds=[1, 1], within=1)", "error", "distinct"),
    "asserted": ("assert good > 0", "error", "neither true nor false"),
    "no_check": ("pass", "error", "makes no check"),
    "caught": (CAUGHT.format("claim.less(good, 0)", "claim.greater(good, 0)"), "refuted"),
    "caught_error": (CAUGHT.format("claim.less(nan, 0)", "pass"), "error", "test caught"),
    "caught_then_skipped": (CAUGHT.format("claim.less(good, 0)", "pytest.skip()"), "refuted"),
    "in_a_subtest": (
        "with request.getfixturevalue('subtests').test():\n    claim.less(good, 0)", "refuted",
    ),
    "assert_afterwards": ("claim.greater(good, 0)\nassert False", "error"),
    "fixture_fails": ("request.getfixturevalue('broken')", "error", "in a fixture"),
    "setup_fails": ("@pytest.mark.usefixtures('broken')\npass", "error", "in a fixture"),
    "teardown_fails": (
        "@pytest.mark.usefixtures('broken_later')\nclaim.greater(good, 0)", "error", "in a teardown",
    ),
    "marked_two_checks": (f"{MARK}\nclaim.greater(good, 0)\nclaim.less(good, 0)", "error", "exactly one"),
    "marked_two_refuted": (f"{MARK}\nclaim.less(good, 0)\nclaim.less(good, 1)", "error", "exactly one"),
    "marked_no_reason": ("@pytest.mark.expect_refuted\nclaim.less(good, 0)", "error", "needs a reason"),
    "unpaid_figure": (
        "claim.figure(print, never, caption='x')\nclaim.greater(good, 0)", "error", "never runs trials",
    ),
}  # fmt: skip


def source(name, body):
    mark, body = body.split("\n", 1) if body.startswith("@") else ("", body)
    return f"\n{mark}\ndef test_{name}(claim, request):\n{textwrap.indent(body, '    ')}\n"


@pytest.fixture
def run(project, runs, mode):
    if mode not in runs:
        claims = "".join(source(name, case[0]) for name, case in CASES.items())
        project.write(claims, prelude=PRELUDE + HELPERS)
        runs[mode] = project.run(*mode)
        runs[mode].calls = project.calls()
    return runs[mode]


@pytest.mark.parametrize("name", CASES)
def test_outcome(run, name):
    _, verdict, *words = CASES[name]
    claim = run.claims[name]
    assert claim["verdict"] == verdict, claim["message"]
    assert claim["outcome"] == ("passed" if verdict == "supported" else "failed")
    for word in words:
        assert word in claim["message"]
        assert word in run.output


def test_a_refusal_comes_before_any_trial(run):
    assert run.calls == []


def test_the_record_keeps_the_value_that_is_not_finite(run):
    assert (run.values("nan")[3:], run.values("inf")[3:]) == (["nan"], ["inf"])


def test_an_experiment_shows_its_own_traceback(run):
    assert """raise error("the experiment's own words")""" in run.output
    assert "pytest_claims/" not in run.output
