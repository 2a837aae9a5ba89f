"""Trials are shared where that is certain, and give the same values however a run is made."""

import os
import warnings

import numpy as np
import pytest

from experiments import costly
from harness import write
from pytest_claims import Session, trial

pytestmark = pytest.mark.usefixtures("slow_clock")

SUITE = """
import random

def logged(*, seed, mean=2.0):
    log_call(seed, mean)
    return normal(seed=seed, mean=mean)

def from_globals(*, seed):
    return np.random.normal(2) + random.random()

def test_one(claim):
    claim.greater(trial(logged), 0)

def test_two(claim):
    claim.greater(trial(logged, mean=2.0), -1)

def test_false(claim):
    claim.less(trial(logged), 0)

def test_globals(claim):
    claim.greater(trial(from_globals), 0)

def test_globals_unshared(claim):
    claim.greater(trial(lambda seed: from_globals(seed=seed)), 0)
"""


@pytest.fixture
def plain(project, runs):
    project.write(SUITE)
    if "plain" not in runs:
        runs["plain"] = project.run()
        (project.path / "calls.log").unlink()
    return runs["plain"]


@pytest.mark.forks
def test_a_trial_that_two_claims_want_runs_once(project, plain, mode):
    run = project.run(*mode)
    needed = max(len(run.values(name)) for name in ("one", "two", "false"))
    assert needed <= len(set(project.calls())) >= len(project.calls()) - run.trials["repeated"]
    assert run.evidence == plain.evidence
    assert all(run.trials[count] == plain.trials[count] for count in ("computed", "shared"))
    assert run.trials["computed"] + run.trials["shared"] == sum(
        map(len, map(run.values, run.claims))
    )
    assert run.trials["shared"] >= 16
    assert run.values("globals") == run.values("globals_unshared")


def test_selecting_a_claim_changes_nothing(project, plain):
    run = project.run("-k", "two or unshared")
    assert run.evidence == {name: plain.evidence[name] for name in ("two", "globals_unshared")}


@pytest.mark.parametrize(
    "options",
    [
        "-p no:cacheprovider -W error --import-mode=importlib",
        "-n 2 -p no:cacheprovider -W error --import-mode=importlib --dist loadgroup",
        "-n 2 --dist worksteal --cache-clear",
    ],
)
def test_other_plugins_and_modes_change_nothing(project, plain, options):
    assert list(project.run(*options.split()).evidence.items()) == list(plain.evidence.items())


@pytest.mark.forks
def test_with_every_installed_plugin(project, plain, monkeypatch):
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_claims.plugin")
    run = project.run("-n", "2", "--cov=.", fresh=True)
    assert "Using --randomly-seed" in run.text
    assert list(run.evidence.items()) == list(plain.evidence.items())


@pytest.mark.usefixtures("folder")
def test_a_huge_block_gives_signed_32_bit_seeds():
    def legacy(*, seed):
        np.random.seed(np.int32(seed))
        return np.random.normal(5)

    with Session(seed=2**40) as session:
        check = session.claim("It holds.").greater(trial(legacy), 0)
    assert (check.verdict, session.record.run.seed) == ("supported", 2**40)
    assert check.seeds[0] != 0


SHIFT, TABLE = 0, {"shift": 0}


def patchable(*, seed):
    import helper
    import lazy

    outside = float(os.environ.get("SHIFT", 0)) + 10 * (np.sign(0) != 0)
    inside = SHIFT + TABLE["shift"] + helper.SHIFT + helper.Model().shift + helper.get()
    return costly(seed=seed, mean=0) + inside + outside + lazy.SHIFT + 10 * os.path.exists("here")


PATCHES = {
    "global": lambda patch: patch.setitem(globals(), "SHIFT", 10),
    "in place": lambda patch: patch.setitem(TABLE, "shift", 10),
    "constant": lambda patch: patch.setattr("helper.SHIFT", 10),
    "class": lambda patch: patch.setattr("helper.Model.shift", 10),
    "function": lambda patch: patch.setattr("helper.get", lambda: 10),
    "lazy import": lambda patch: patch.setattr("lazy.SHIFT", 10),
    "library": lambda patch: patch.setattr(np, "sign", lambda x: 1),
    "variable": lambda patch: patch.setenv("SHIFT", "10"),
    "folder": lambda patch: patch.chdir("other"),
}


@pytest.mark.parametrize("kind", PATCHES)
def test_a_patch_tells_two_calls_apart(session, claim, folder, monkeypatch, kind):
    write(folder / "helper.py", "SHIFT = 0\nclass Model:\n    shift = 0\ndef get(): return 0")
    write(folder / "lazy.py", "SHIFT = 0")
    write(folder / "other" / "here", "")
    first = claim.less(trial(patchable), 5)
    with monkeypatch.context() as patch:
        PATCHES[kind](patch)
        claim.greater(trial(patchable), 5)
    claim.less(trial(patchable), 5)
    session.close()
    trials = session.record.run.trials
    assert (session.record.passed, trials.unshared, trials.shared) == (True, 0, first.size)


def test_a_patch_is_seen_in_the_installed_copy_of_the_project(folder, monkeypatch):
    source = """
        from experiments import costly
        SHIFT = 0
        def run(*, seed):
            return costly(seed=seed, mean=SHIFT)
    """
    for place in ("src", "site-packages"):
        write(folder / place / "ours/__init__.py", source)
    monkeypatch.syspath_prepend(folder / "site-packages")
    import ours

    with Session() as session:
        session.claim("Before.").less(trial(ours.run), 5)
        monkeypatch.setattr(ours, "SHIFT", 10)
        session.claim("After.").greater(trial(ours.run), 5)
    assert session.record.passed


CACHE, MODEL = {}, None


def caches(*, seed):
    os.environ["SET_BY_A_LIBRARY"] = "1"
    global MODEL
    MODEL = MODEL or {"bias": 3}
    return CACHE.setdefault("data", 50) + MODEL["bias"] + costly(seed=seed)


@pytest.mark.forks
def test_a_cache_that_a_trial_fills_does_not_end_the_sharing(session, claim):
    for _ in range(3):
        claim.greater(trial(caches), 0)
    session.close()
    assert (session.record.run.trials.computed, session.record.run.trials.shared) == (8, 16)


def warns_late(*, seed):
    if seed == 6:
        warnings.warn("did not converge", stacklevel=1)
    return costly(seed=seed)


def test_a_claim_that_turns_warnings_into_errors_gets_its_own_outcome(session):
    with warnings.catch_warnings(action="ignore"):
        assert session.claim("Lenient.").greater(trial(warns_late), 0).verdict == "supported"
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning):
        session.claim("Strict.").greater(trial(warns_late), 0)


@pytest.mark.forks
def test_workers_share_a_hash_seed_which_the_printed_command_carries(project, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    project.write("""
        def score(*, seed):
            vocabulary = {word: n for n, word in enumerate(set(map(str, range(10_000))))}
            return vocabulary["7"] + normal(seed=seed, mean=20)

        @pytest.mark.parametrize("worker", range(2))
        def test_it(claim, worker):
            claim.greater(trial(lambda seed: score(seed=seed)), 0)
    """)
    run = project.run("-n", "2", "--dist=worksteal", fresh=True)
    assert run.values("it[0]") == run.values("it[1]")
    assert project.paste(run.claims["it[1]"]["command"]).values("it[1]") == run.values("it[1]")
