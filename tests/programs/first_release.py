"""A user's program, written against the first release. Never edit it to suit a later one."""

import time

import numpy as np
import pytest

import pytest_claims.plugin
from pytest_claims import CheckFailed, Claim, ClaimError, Quantity, __version__, combine, trial
from pytest_claims.record import Check


def train(*, seed, skill=0.0):
    time.sleep(0.002)
    rng = np.random.default_rng([seed, round(10 * skill)])
    losses = np.exp(rng.normal(-skill, 0.1, 3))
    return {
        "score": skill + rng.normal(0, 0.1),
        "losses": losses,
        "hits": int(rng.binomial(9, 0.8)),
    }


good, poor = trial(train, skill=1.0), trial(train)


def test_verbs(claim):
    """Skill shows."""
    assert isinstance(claim, Claim)
    assert isinstance(good, Quantity)
    assert pytest_claims.plugin.claim is not None
    assert __version__
    claim.figure(lambda axes, x: axes.plot(x), good["score"], caption="Scores.")
    check = claim.greater(good["score"], poor["score"], 0.5, alpha=0.01, label="score")
    assert isinstance(check, Check)
    assert check.interval[0] < check.estimate
    claim.less(good["losses"][0].log(), poor["losses"][-1].log(), by=0.1, max_seeds=40)
    claim.equal(good["hits"], 7.2, 2, resolution=1)
    claim.greater(poor["hits"] / 9, 0, by=0.3, bounds=(0, 1))
    claim.usually((good["score"] > 0.5) & ~(poor["score"] >= 1) | (poor["hits"] == 0), 0.5)
    claim.reproduces(good["score"], 1, range(3), within=0.2, label="printed")


@pytest.mark.claim_key("arithmetic")
@pytest.mark.parametrize("power", [2])
def test_quantities(claim, power):
    here = trial(train, skill=2.0).local()
    spread = abs(-here["score"]) ** power * 2 - 1 + poor["losses"].map(np.mean)
    claim.greater(combine(min, spread, 100), 0)


@pytest.mark.expect_refuted("Skill helps.")
def test_finding(claim):
    claim.less(good["score"], poor["score"])


def test_refuted(claim):
    with pytest.raises(CheckFailed):
        claim.less(good["score"], 0)


def test_inconclusive(claim):
    claim.greater(poor["score"], 0, max_seeds=9)


def test_misuse(claim):
    with pytest.raises(ClaimError):
        claim.usually(good["score"] > 0, share=1)


@pytest.mark.claim_left_out("Too slow.")
def test_left_out(claim):
    claim.greater(good["score"], 0)
