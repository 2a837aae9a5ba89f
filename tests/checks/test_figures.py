"""Figures of quantities that no check reads."""

import math
from unittest import mock

import pytest

from experiments import log_call, normal
from harness import QUICK, calls
from pytest_claims import SEEDS, Session, recorded, sampled_from, trial
from pytest_claims.checks.figures import FigureRequest
from pytest_claims.record import Figure

GOOD = trial(normal, mean=5)


def echo(*, seed):
    log_call(seed)
    return seed


def root(*, seed):
    """Reads a library's function, whose patch is no part of a trial's key."""
    return math.sqrt(seed * seed)


@pytest.fixture(autouse=True)
def drawn(monkeypatch):
    """The values that each figure got, by its caption. Nothing is really drawn."""
    found = {}

    def render(request, values):
        found[request.caption] = values
        return Figure(request.caption, "<svg/>")

    monkeypatch.setattr(FigureRequest, "render", render)
    return found


def test_it_gets_the_seeds_of_its_partner_or_else_of_the_largest_check(session, claim, drawn):
    batched = trial(lambda seeds: seeds, seeds=SEEDS(4))
    claim.figure(print, trial(echo), batched, caption="alone")
    claim.figure(print, trial(echo), GOOD, trial(echo) + 0 * GOOD, caption="paired")
    claim.measure(GOOD, seeds=3)
    assert claim.less(trial(normal, mean=9), 0, seeds=6).verdict == "refuted"
    session.close()
    assert drawn["alone"] == [list(range(6))] * 2
    assert drawn["paired"] == [[0, 1, 2], [normal(seed=s, mean=5) for s in range(3)], [0, 1, 2]]


def test_what_a_later_check_reads_costs_no_trial(session, claim, folder, drawn):
    claim.figure(print, trial(echo), caption="read")
    claim.measure(GOOD, seeds=9)
    claim.measure(trial(echo), seeds=3)
    before = calls(folder)
    session.close()
    assert (drawn["read"], calls(folder)) == ([[0, 1, 2]], before)


def test_it_gets_the_examples_that_a_check_has_read(session, claim, drawn):
    number = sampled_from(range(100, 200))
    claim.figure(print, trial(lambda n: -n, n=number), caption="examples")
    size = claim.measure(trial(lambda n: n, n=number), seeds=5)
    session.close()
    assert drawn["examples"] == [[-value for value in size.values]]


def test_a_claim_without_seeds_is_told_to_choose_some(session, claim, folder):
    claim.figure(print, trial(echo), caption="no seeds")
    claim.measure(recorded([1.0, 2.0, 4.0]))
    session.close()
    (entry,) = session.record.claims
    assert (entry.verdict, calls(folder)) == ("error", [])
    assert "claim.measure(q, seeds=10)" in entry.message


@pytest.mark.parametrize("kind", ["mock", "monkeypatch"])
def test_it_sees_a_patch_that_ends_before_the_claim(session, claim, drawn, slow_clock, kind):
    session.claim("Another claim has stored the plain results.").measure(trial(root), seeds=3)

    def ask():
        claim.figure(print, trial(root), caption="patched")
        claim.measure(GOOD, seeds=3)

    def patched(x, sqrt=math.sqrt):
        return sqrt(x) + 100 if isinstance(x, int) and x in (0, 1, 4) else sqrt(x)

    if kind == "mock":
        with mock.patch("math.sqrt", patched):
            ask()
    else:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(math, "sqrt", patched)
            ask()
    session.close()
    assert drawn["patched"] == [[100, 101, 102]]


def test_it_sees_a_patch_of_the_project_that_a_decorator_makes(session, claim, drawn):
    @mock.patch(f"{__name__}.log_call", str)
    def ask():
        claim.measure(GOOD, seeds=2)
        claim.figure(print, trial(echo), caption="patched")

    ask()
    session.close()
    assert (drawn["patched"], session.record.passed) == ([[0, 1]], True)


def test_it_is_refused_once_its_patch_or_its_variable_is_gone(session, drawn):
    patched = session.claim("The patch ends before any check.")
    with mock.patch("math.cbrt"):
        patched.figure(print, trial(root), caption="patched")
    patched.measure(GOOD, seeds=2)
    moved, shift = session.claim("The variable moves on."), 1
    moved.figure(print, trial(lambda seed: seed + shift), caption="moved")
    moved.measure(GOOD, seeds=2)
    shift = 2
    session.close()
    first, second = (entry.message for entry in session.record.claims)
    assert ("under a patch" in first, "reads shift" in second, drawn) == (True, True, {})


def test_an_experiment_that_skips_is_an_error_of_the_figure(session, claim):
    claim.figure(print, trial(lambda seed: pytest.skip("no card")), caption="skips")
    claim.measure(GOOD, seeds=2)
    session.close()
    assert "no card" in session.record.claims[0].message
    assert session.record.claims[0].outcome == "failed"


def test_an_interrupted_session_starts_no_trial(folder):
    def interrupted():
        with Session(**QUICK) as session:
            claim = session.claim("It holds.")
            claim.figure(print, trial(echo), caption="unread")
            claim.measure(GOOD, seeds=2)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert calls(folder) == []
