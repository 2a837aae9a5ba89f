"""`SEEDS(n)`: experiments that run many seeds at once."""

import random
from collections import namedtuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import calls
from pytest_claims import SEED, SEEDS, ClaimError, Session, trial
from pytest_claims.seeds import position_in_block, seed_at

Scores = namedtuple("Scores", "score other")
FORMS = {
    "list of dicts": lambda seeds, x: [{"score": each} for each in x],
    "dict of arrays": lambda seeds, x: {"score": np.array(x), "curve": np.ones((len(x), 3))},
    "dict by seed": lambda seeds, x: {s: {"score": v} for s, v in zip(seeds, x, strict=True)},
    "named tuple": lambda seeds, x: Scores(np.array(x), x),
    "too short": lambda seeds, x: x[1:],
    "short field": lambda seeds, x: {"score": x[:1]},
    "averaged": lambda seeds, x: np.mean(x),
}


def one(*, seed):
    return {"score": random.Random(seed).gauss(1, 1)}


def many(*, seeds, form="list of dicts"):
    with open("calls.log", "a") as log:
        print(*seeds, file=log)
    return FORMS[form](seeds, [one(seed=seed)["score"] for seed in seeds])


@given(st.integers(0, 2**40), st.integers(0, 10**6))
def test_a_seeds_position_is_found(block, position):
    assert position_in_block(block, seed_at(block, position)) == position


@pytest.mark.parametrize(("form", "block"), list(zip(FORMS, (0, 1, 7, 2**33), strict=False)))
def test_the_values_and_verdict_of_single_seeds(folder, form, block):
    with Session(seed=block) as session:
        claim = session.claim("It is positive.")
        single = claim.greater(trial(one)["score"], 0)
        batched = claim.greater(trial(many, seeds=SEEDS(6), form=form)["score"], 0)
    assert (batched.seeds, batched.values) == (single.seeds, single.values)
    assert (batched.verdict, batched.verified) == ("supported", True)
    *batches, last, first = calls(folder)
    assert " ".join(batches).split()[: single.size] == list(map(str, single.seeds))
    assert (len(batches), last, first) == (-(-single.size // 6), batches[-1], batches[0])


def test_fixed_seeds_get_the_same_batches_in_every_block(folder):
    with Session(seed=5, verify=False) as session:
        session.claim("Any.").reproduces(trial(many, seeds=SEEDS(4))["score"], 1, [5, 6], within=9)
    assert calls(folder) == ["4 5 6 7"]


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ("too short", "returned 3 results for its 4 seeds"),
        ("short field", "returned 1 result in 'score' for its 4 seeds"),
        ("averaged", "returned a single value for its 4 seeds"),
    ],
)
def test_a_result_of_the_wrong_length(claim, form, message):
    with pytest.raises(ClaimError, match=message):
        claim.greater(trial(many, seeds=SEEDS(4), form=form), 0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: SEEDS(0),
        lambda: SEEDS(2.5),
        lambda: SEEDS(10**9),
        lambda: trial(many, seeds=SEEDS),
        lambda: trial(many, seeds=SEEDS(2), form=SEED),
    ],
)
def test_bad_batches(make):
    with pytest.raises(ClaimError, match=r"SEEDS|A batch may have"):
        make()
