"""Bad experiments, extreme values and misuse."""

import numpy as np
import pytest

from experiments import log_call, normal, returns
from harness import calls
from pytest_claims import ClaimError, trial
from pytest_claims.errors import explain


def odd(*, seed, at=3, value=None):
    return value if seed == at else normal(seed=seed, mean=5)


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

# name: (what is asked of the claim, its verdict, words of its message...)
CASES = {
    "nan": (lambda c: c.greater(nan, 0), "error", "seed 3, odd(value=nan) is nan"),
    "inf": (lambda c: c.greater(inf, 0), "error", "seed 3, odd(value=inf) is inf"),
    "inf_compared": (lambda c: c.usually(inf > 0.9, share=0.5), "supported"),
    "nan_negated": (lambda c: c.usually(~(nan < 0.9), share=0.5), "error", "seed 3, odd("),
    "inf_divided_away": (lambda c: c.less(1 / inf, 9), "error", "seed 3, odd("),
    "nan_reproduced": (lambda c: c.reproduces(nan, 5, within=9), "error", "seed 3"),
    "log_of_negative": (
        lambda c: c.less((-good).log(), 0),
        "error",
        "seed 0, log(-normal(mean=5)) is nan",
    ),
    "masked": (lambda c: c.less(trial(odd, value=np.ma.masked), 99), "error", "seed 3", "is nan"),
    "nan_in_array": (
        lambda c: c.less((trial(returns, value=[1, np.nan]) > 0).map(sum), 5),
        "error",
        "contains nan",
    ),
    "nan_scored": (lambda c: c.greater(nan.map(lambda x: 4 if np.isnan(x) else x), 0), "supported"),
    "nan_unread": (lambda c: c.greater(trial(lambda seed: [seed % 2, np.nan])[0], -9), "supported"),
    "raises": (lambda c: c.greater(trial(raises), 0), "error", "own words", "seed 5"),
    "exits": (lambda c: c.greater(trial(raises, error=SystemExit), 0), "error", "SystemExit"),
    "map_raises": (lambda c: c.greater(good.map(len), 0), "error", "TypeError"),
    "none": (lambda c: c.greater(trial(odd), 0), "error", "is None, where a number is needed"),
    "string": (lambda c: c.greater(trial(odd, value="0.9"), 0), "error", "the str '0.9'"),
    "array": (
        lambda c: c.greater(trial(returns, value=np.ones(3)), 0),
        "error",
        "shape (3,)",
        "[index]",
    ),
    "object": (
        lambda c: c.greater(trial(returns, value={"m": {1}})["m"], 0),
        "error",
        "an object of type set",
    ),
    "no_key": (
        lambda c: c.greater(trial(returns, value={"acc": 1, "loss": 2})["accuracy"], 0),
        "error",
        "no ['accuracy']",
        "'acc', 'loss'",
    ),
    "whole_dict": (
        lambda c: c.greater(trial(returns, value={"acc": 1}), 0),
        "error",
        "'acc'",
        "[key]",
    ),
    "too_large": (
        lambda c: c.greater(trial(lambda seed: np.zeros(10**9, bool))[0], 0),
        "error",
        "1,000,000,000 values",
        "limit of 2,000,000",
    ),
    "no_seed": (
        lambda c: c.greater(never, trial(lambda: 1)),
        "error",
        "must take the keyword `seed`",
    ),
    "misspelt": (
        lambda c: c.greater(never, trial(unreached, dropuot=1)),
        "error",
        "mean 'dropout'?",
    ),
    "missing_argument": (lambda c: c.greater(never, trial(returns)), "error", "'value'"),
    "fixed_seed": (lambda c: c.greater(trial(unreached, seed=1), 0), "error", "supplies the seed"),
    "result_for_function": (lambda c: c.greater(trial(0.9), 0), "error", "not its result"),
    "ignores_seed": (
        lambda c: c.greater(trial(returns, value=0.1), 0),
        "inconclusive",
        "ignores its seed",
        "assert",
    ),
    "ignores_seed_with_resolution": (
        lambda c: c.less(trial(returns, value=0.1), 9, resolution=0.01),
        "inconclusive",
        "the same for every",
    ),
    "ignores_seed_with_bounds": (
        lambda c: c.greater(trial(returns, value=1), 0, by=0.1, bounds=(0, 1)),
        "inconclusive",
        "the same for every",
    ),
    "ignores_argument": (
        lambda c: c.equal(
            trial(ignores, argument=1), trial(ignores, argument=2), within=1, resolution=0.1
        ),
        "inconclusive",
        "tells the two sides apart",
    ),
    "differs_by_rounding": (
        lambda c: c.greater(good + 0.1, good),
        "inconclusive",
        "the same for every",
    ),
    "tiny": (lambda c: c.greater(trial(normal, mean=3e-19, sd=1e-19), 0), "supported"),
    "huge": (lambda c: c.less(trial(normal, mean=3e21, sd=1e21), 0), "refuted"),
    "offset": (lambda c: c.greater(trial(normal, mean=1e9 + 3e-3, sd=1e-3), 1e9), "supported"),
    "out_of_bounds": (
        lambda c: c.greater(good, 0, by=0.5, bounds=(0, 1)),
        "error",
        "outside bounds=",
    ),
    "bounds_decide": (lambda c: c.greater(never, 0, by=-2, bounds=(-1, 1)), "error", "can't fail"),
    "bounds_reversed": (lambda c: c.greater(never, 0, bounds=(1, -1)), "error", "low < high"),
    "number_for_condition": (
        lambda c: c.usually(good, share=0.5),
        "error",
        "a condition is needed",
    ),
    "number_negated": (lambda c: c.usually(~good, share=0.5), "error", "a condition is needed"),
    "within_0": (lambda c: c.equal(never, 0, within=0), "error", "within must be above 0"),
    "within_inf": (lambda c: c.equal(never, 0, within=np.inf), "error", "within is inf"),
    "by_nan": (lambda c: c.greater(never, 0, by=np.nan), "error", "by is nan"),
    "against_inf": (lambda c: c.less(never, np.inf), "error", "is inf"),
    "share_1": (lambda c: c.usually(never > 0, share=1), "error", "strictly between 0 and 1"),
    "alpha_5": (lambda c: c.greater(never, 0, alpha=5), "error", "alpha must be"),
    "alpha_0": (lambda c: c.greater(never, 0, alpha=0), "error", "alpha must be"),
    "max_seeds_3": (lambda c: c.greater(never, 0, max_seeds=3), "error", "max_seeds must be"),
    "share_out_of_reach": (
        lambda c: c.usually(never > 0, share=0.99),
        "error",
        "can never support",
    ),
    "alpha_out_of_reach": (
        lambda c: c.less(never, 0, alpha=1e-9, max_seeds=8),
        "error",
        "can never",
    ),
    "plain_numbers": (lambda c: c.greater(2, 1), "error", "only plain values"),
    "repeated_seeds": (
        lambda c: c.reproduces(never, 1, seeds=[1, 1], within=1),
        "error",
        "distinct",
    ),
    "unknown_keyword": (
        lambda c: c.usually(never > 0, 0.5, bounds=(0, 1)),
        "error",
        "no keyword 'bounds'",
    ),
    "no_check": (lambda c: None, "error", "makes no check"),
}


@pytest.mark.parametrize("name", CASES)
def test_outcome(session, claim, folder, name):
    ask, verdict, *words = CASES[name]
    raised = ""
    try:
        ask(claim)
    except (ClaimError, ValueError, TypeError, SystemExit) as error:
        raised = explain(error)
    session.close()
    (entry,) = session.record.claims
    assert entry.verdict == verdict, entry.message
    assert entry.outcome == ("passed" if verdict == "supported" else "failed")
    assert [word for word in words if word not in f"{raised} {entry.message}"] == []
    assert calls(folder) == []  # a refusal comes before any trial


@pytest.mark.parametrize(
    "verb",
    ["greater", "less", "equal", "usually", "reproduces", "measure", "table", "curve", "figure"],
)
def test_a_misspelt_keyword_is_an_error_even_if_it_is_caught(session, claim, verb):
    claim.greater(good, 0)
    with pytest.raises(TypeError, match=rf"claim\.{verb} has no keyword 'lable', only .*label"):
        getattr(claim, verb)(good, lable="size")
    session.close()
    (entry,) = session.record.claims
    assert [check.verdict for check in entry.checks] == ["supported", "error"]
    assert entry.verdict == "error"


@pytest.mark.parametrize(("quantity", "kept"), [(nan, "nan"), (inf, "inf")])
def test_the_record_keeps_the_value_that_is_not_finite(session, claim, quantity, kept):
    with pytest.raises(ClaimError):
        claim.greater(quantity, 0)
    session.close()
    (check,) = session.record.claims[0].checks
    assert (check.seeds[3:], check.values[3:]) == ([3], [kept])


def test_ten_billion_seeds_are_refused_at_once(claim):
    with pytest.raises(ClaimError, match="at most 1,000,000 seeds"):
        claim.reproduces(trial(unreached), 0, seeds=range(10**10), within=1)
