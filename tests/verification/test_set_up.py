"""What an experiment reads must not change between `trial(...)` and its check, within a claim."""

import os
from functools import partial

import pytest

from experiments import normal
from pytest_claims import ClaimError, trial

pytestmark = pytest.mark.forks

LEVEL, SEEN = 9, {}


def score(*, seed):
    return normal(seed=seed, mean=LEVEL + int(os.environ.get("BONUS", "0")))


def fills_a_cache(*, seed):
    return SEEN.setdefault("level", 9) + normal(seed=seed)


AT_IMPORT = trial(score)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        (r"\.LEVEL", lambda patch: patch.setitem(globals(), "LEVEL", 0)),
        (r"\$BONUS", lambda patch: patch.setenv("BONUS", "-9")),
    ],
)
def test_a_patch_that_has_ended_is_named(claim, monkeypatch, name, change):
    with monkeypatch.context() as patch:
        change(patch)
        patched = trial(partial(score))
    with pytest.raises(ClaimError, match=f"{name}, which changed between"):
        claim.greater(patched, 5)


def test_a_loop_variable_is_named(claim):
    rivals = {level: trial(lambda seed: normal(seed=seed, mean=level)) for level in (20, 0)}  # noqa: B023
    with pytest.raises(ClaimError, match="reads level, which changed between"):
        claim.greater(trial(score) * 1.1, rivals)


def test_a_patch_reaches_a_quantity_that_was_made_before_the_claim(session, monkeypatch):
    session.claim("Earlier.").greater(in_another_claim := trial(score), 5)
    claim = session.claim("Patched.")
    monkeypatch.setitem(globals(), "LEVEL", 0)
    assert {claim.less(each, 5).verdict for each in (AT_IMPORT, in_another_claim)} == {"supported"}


def test_what_local_trials_change_is_not_held_against_the_author(claim, monkeypatch):
    monkeypatch.setitem(globals(), "SEEN", {})
    seen = []
    counted = trial(lambda seed: seen.append(seed) or fills_a_cache(seed=seed)).local()
    assert [claim.greater(counted, bar).verdict for bar in (0, 1)] == ["supported"] * 2
    assert len(seen) == 16


def raises_the_level(*, seed):
    global LEVEL
    LEVEL = max(LEVEL, 10)
    return score(seed=seed)


def test_a_global_that_local_trials_have_changed_is_still_watched(claim, monkeypatch):
    monkeypatch.setitem(globals(), "LEVEL", 9)
    made_before = trial(score).local()
    claim.greater(trial(raises_the_level).local(), 5)
    assert claim.greater(made_before, 5).verdict == "supported"

    monkeypatch.setitem(globals(), "LEVEL", 4)
    low = trial(score)
    monkeypatch.setitem(globals(), "LEVEL", 32)
    with pytest.raises(ClaimError, match=r"\.LEVEL, which changed between"):
        claim.equal(low, trial(partial(score)), within=1)


def test_under_pytest_a_fixture_may_make_the_quantity(project):
    project.write("""
        LEVEL = 0
        def score(*, seed):
            return normal(seed=seed, mean=LEVEL)

        @pytest.fixture
        def quantity(claim):
            return trial(score)

        def test_fixture(claim, quantity, monkeypatch):
            monkeypatch.setitem(globals(), "LEVEL", 9)
            claim.greater(quantity, 5)

        def test_body(claim, monkeypatch):
            quantity = trial(score)
            monkeypatch.setitem(globals(), "LEVEL", 9)
            claim.greater(quantity, 5)
    """)
    assert project.run().verdicts == {"fixture": "supported", "body": "error"}
