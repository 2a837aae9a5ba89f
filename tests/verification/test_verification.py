"""The repeat tells sound results from borrowed ones, from state, and from honest noise."""

import functools
import importlib
import itertools
import mmap
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import NormalDist
from tempfile import TemporaryFile

import numpy as np
import pytest

from experiments import costly, log_call, normal
from harness import QUICK, calls, forget_modules, write
from pytest_claims import SEEDS, ClaimError, Session, sampled_from, trial
from pytest_claims.trials.backends import isolation

pytestmark = [pytest.mark.forks, pytest.mark.usefixtures("slow_clock")]

GAIN = 5


def noise(sd=1.0):
    return np.random.default_rng().normal(0, sd)


def test_a_sound_check_is_verified_on_its_last_and_first_seeds(claim, folder):
    def logged(*, seed, side):
        log_call(f"{side}{seed}")
        return normal(seed=seed, mean=50 * (side == "a"), sd=1 + (side == "a"))

    check = claim.greater(trial(logged, side="a"), trial(logged, side="b"))
    assert (check.verdict, check.verified, check.notes) == ("supported", True, [])
    assert calls(folder)[:4] == ["a0", "b0", "a1", "b1"]
    assert calls(folder)[16:] == ["a7", "a0", "b7", "b0"]


def test_a_slow_experiment_is_repeated_once(session, claim, monkeypatch):
    monkeypatch.setattr(isolation, "clock", itertools.count().__next__)
    assert claim.greater(trial(costly), {"low": 0, "high": 1})["high"].verified
    session.close()
    assert session.record.run.trials.repeated == 1


@pytest.mark.usefixtures("folder")
def test_without_the_repeat_the_sides_are_still_apart():
    with Session(verify=False) as session:
        check = session.claim("It holds.").greater(trial(ablated) + trial(normal), trial(plain))
    assert (check.verdict, check.unverified_cause) == ("refuted", "off")
    assert session.record.run.trials.repeated == 0


# State that carries over


def learner(jitter=0.0):
    model = {"error": 1.0}

    def accuracy(*, seed):
        model["error"] *= 0.6 + normal(seed=seed, sd=0.01)
        return 1 - model["error"] + noise(jitter)

    return accuracy


def best_so_far():
    scores = []

    def best(*, seed):
        scores.append(normal(seed=seed, mean=0.9, sd=0.01) - seed / 100)
        return max(scores) + normal(seed=seed, sd=0.001)

    return best


def unpicklable():
    lock, counter = threading.Lock(), itertools.count()

    def guarded(*, seed):
        with lock:
            return 50 + next(counter) / 9 + normal(seed=seed)

    return guarded


def warms_up():
    loaded = []

    def seconds(*, seed):
        loaded.append(seed)
        return 1 + 5 * (len(loaded) == 1) + noise(0.01)

    return seconds


@pytest.mark.parametrize(
    ("experiment", "words"),
    [
        pytest.param(learner(), "inside the experiment", id="a model built once"),
        pytest.param(learner(jitter=1e-3), "inside the experiment", id="and a little noise"),
        pytest.param(best_so_far(), "inside the experiment", id="the best so far"),
        pytest.param(unpicklable(), "inside the experiment", id="behind a lock"),
        pytest.param(warms_up(), "warm up inside the experiment", id="a warm-up"),
    ],
)
def test_state_that_carries_over_is_an_error(session, experiment, words):
    with pytest.raises(ClaimError, match=f"State carries over.*{words}"):
        session.claim("First.").greater(trial(experiment), 0.5, seeds=12)
    with pytest.raises(ClaimError, match="State carries over"):
        session.claim("Second.").usually(trial(experiment) > 0.5, share=0.5)


def test_state_that_all_processes_share_is_an_error(claim):
    def accuracy(*, seed):
        os.pwrite(shared.fileno(), b"x", min(size := os.fstat(shared.fileno()).st_size, 2))
        return size + normal(seed=seed, sd=0.01)

    with TemporaryFile() as shared, pytest.raises(ClaimError, match="over outside the process"):
        claim.usually(trial(accuracy) > 2.5, share=0.5)


def test_a_slow_trial_that_makes_a_folder_has_its_first_seed_repeated(claim, folder, monkeypatch):
    def accuracy(*, seed):
        is_warm = os.path.isdir("warm")
        os.makedirs("warm", exist_ok=True)
        return is_warm + normal(seed=seed, sd=0.01)

    monkeypatch.setattr(isolation, "clock", itertools.count().__next__)
    with pytest.raises(ClaimError, match="it writes warm/"):
        claim.usually(trial(accuracy) > 0.5, share=0.5)


TRAINER = """
import numpy as np

weights = np.zeros(1)

def accuracy(*, seed):
    weights[0] += 1
    return 50 + weights[0]
"""


def test_state_shows_in_reused_trials(folder):
    write(folder / "trainer.py", TRAINER)
    for verify in (False, True):
        forget_modules(folder)
        accuracy = trial(importlib.import_module("trainer").accuracy)
        with Session(reuse=True, verify=verify) as session, suppress(ClaimError):
            session.claim("It holds.").greater(accuracy, 0)
    assert "State carries over" in session.record.claims[0].message


def test_a_field_that_no_earlier_check_read_is_verified_too(claim):
    steps = []

    def train(*, seed):
        steps.append(None)
        return {"score": normal(seed=seed, mean=9), "steps": len(steps) + normal(seed=seed, sd=0.1)}

    assert claim.greater(trial(train)["score"], 0).verified
    with pytest.raises(ClaimError, match="State carries over"):
        claim.greater(trial(train)["steps"], -99)


def test_a_leak_that_begins_late_is_found(claim):
    state = {"diverged": False}

    def train(*, seed):
        score = normal(seed=seed, mean=9 - state["diverged"])
        state["diverged"] |= seed == 13
        return score

    with pytest.raises(ClaimError, match="State carries over"):
        claim.greater(trial(train), 0, seeds=20)


@functools.cache
def seeding_loader():
    np.random.seed(0)
    return np.random.normal(size=100).std()


def test_a_cache_that_seeds_the_global_generator_is_named(claim):
    with pytest.raises(ClaimError, match="let a cached function use a generator of its own"):
        claim.greater(trial(lambda seed: 50 * seeding_loader() + np.random.normal()), 0)


# Leaks between experiments

OPTIONS = {"gain": 5}


def with_options(*, seed, **options):
    OPTIONS.update(options)  # and they stay, for the side that gives none
    return normal(seed=[seed, len(options)], mean=OPTIONS["gain"])


def ablated(*, seed):
    global GAIN
    GAIN = 0
    return plain(seed=seed)


def plain(*, seed):
    return normal(seed=seed, mean=GAIN)


@pytest.mark.parametrize(
    "sides",
    [(trial(ablated) / 2, trial(plain)), (trial(with_options, gain=0), trial(with_options))],
    ids=["by assignment", "in place"],
)
def test_a_side_cannot_change_what_the_other_reads(claim, sides):
    check = claim.greater(*sides, by=-1)
    assert (check.verdict, check.verified) == ("refuted", True)
    assert (GAIN, OPTIONS) == (5, {"gain": 5})


def test_nor_through_shared_memory(claim):
    shared = mmap.mmap(-1, 1)
    shared[0] = 1

    def score(*, seed, level):
        shared[0] = max(shared[0], level)
        return shared[0] + normal(seed=[seed, level], sd=0.01)

    check = claim.equal(trial(score, level=2), trial(score, level=0), within=0.1)
    assert (check.verdict, round(check.estimate), shared[0]) == ("refuted", 1, 1)


def test_a_side_is_not_quicker_for_coming_second(claim):
    loaded = []

    def seconds(*, seed, method):
        loading = loaded != [seed]
        loaded[:] = [seed]
        return loading + normal(seed=[seed, len(method)], mean=1, sd=0.05)

    old, new = (trial(seconds, method=method) for method in ("old one", "new"))
    assert claim.greater(old, new, by=0.5).verdict == "refuted"


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("fork", [True, False], ids=["fork", "new interpreter"])
def test_a_local_trial_is_unverified_and_what_reads_its_changes_is_an_error(monkeypatch, fork):
    monkeypatch.setitem(globals(), "GAIN", 5)
    with Session(fork=fork, **QUICK) as session:
        local = session.claim("Local.").less(trial(ablated).local(), 2)
        assert (GAIN, local.verdict, local.unverified_cause) == (0, "supported", "local")
        with pytest.raises(ClaimError, match=r"plain\(\) reads \w+\.GAIN.*\.local\(\)"):
            session.claim("Later.").less(trial(plain), 2)


# Results borrowed from another setting


@dataclass
class Config:
    gain: float = field(default_factory=lambda: GAIN)


def by_factory(*, seed):
    return costly(seed=seed, mean=Config().gain)


def by_reflection(*, seed):
    return costly(seed=seed, mean=globals()["GAIN"])


def by_library_setting(*, seed):
    return costly(seed=seed, mean=np.get_printoptions()["precision"] - 3)


def by_library_method(*, seed):
    return costly(seed=seed, mean=NormalDist(5, 1).inv_cdf(0.5))


def yes_or_no(*, seed):
    return by_reflection(seed=seed) > -0.5


@pytest.fixture
def take_the_gain_away(monkeypatch, request):
    def patch():
        monkeypatch.setitem(globals(), "GAIN", 0)
        monkeypatch.setattr(NormalDist, "inv_cdf", lambda self, p: 0)
        request.addfinalizer(lambda: np.set_printoptions(precision=8))
        np.set_printoptions(precision=3)

    return patch


@pytest.mark.parametrize(
    "score", [by_factory, by_reflection, by_library_setting, by_library_method]
)
def test_a_patched_claim_gets_its_own_results(session, take_the_gain_away, score):
    assert session.claim("Plain.").greater(trial(score), 2).verdict == "supported"
    take_the_gain_away()
    check = session.claim("Patched.").greater(trial(score), 2)
    assert (check.verdict, check.verified) == ("refuted", True)
    assert check.values == [normal(seed=seed) - 2 for seed in check.seeds]


def test_local_trials_are_not_borrowed(claim, take_the_gain_away):
    assert claim.greater(trial(by_reflection).local(), 2).verdict == "supported"
    take_the_gain_away()
    assert claim.greater(trial(by_reflection).local(), 2).verdict == "refuted"


def test_a_yes_or_no_is_repeated_more_than_once(claim, take_the_gain_away):
    assert claim.usually(trial(yes_or_no), share=0.9).verdict == "supported"
    take_the_gain_away()
    assert yes_or_no(seed=1)  # so that one repeat would agree
    assert claim.usually(trial(yes_or_no), share=0.9).verdict == "refuted"


def test_every_producer_of_borrowed_results_is_repeated(claim, monkeypatch):
    """The early seeds come from this claim's setting, and only the later ones from another."""
    claim.reproduces(trial(by_reflection), 5, seeds=range(3), within=9)
    with monkeypatch.context() as patch:
        patch.setitem(globals(), "GAIN", 50)
        claim.reproduces(trial(by_reflection), 50, seeds=range(3, 64), within=9)
    assert claim.greater(trial(by_reflection), 10).verdict == "refuted"


def test_a_borrowed_nan_is_not_this_claims_error(session, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(globals(), "GAIN", np.nan)
        with pytest.raises(ClaimError, match="nan"):
            session.claim("Diverges.").greater(trial(by_reflection), 0)
    assert session.claim("Sound.").greater(trial(by_reflection), 0).verdict == "supported"


def test_a_trial_cheaper_than_its_checking_is_not_borrowed(session, claim, monkeypatch):
    monkeypatch.setattr(isolation, "clock", lambda: 0.0)
    for _ in range(2):
        claim.greater(trial(normal), 0, max_seeds=40)
    session.close()
    assert session.record.run.trials.shared == 0


# Sound experiments


@functools.cache
def data():
    return np.random.default_rng(0).normal(size=100).std()


def caches_its_data(*, seed):
    return 9 * data() + np.random.normal()


def also_times_itself(*, seed):
    return {"score": costly(seed=seed), "finished": time.time()}


def has_many_ties(*, seed):
    return np.random.default_rng(seed).binomial(4, 0.8) / 4


@pytest.mark.parametrize(
    "quantity",
    [trial(caches_its_data), trial(also_times_itself)["score"], trial(has_many_ties) + 0.5],
    ids=str,
)
def test_a_sound_experiment_is_verified_also_when_borrowed(claim, quantity):
    for _ in range(2):
        check = claim.greater(quantity, 0.5)
        assert (check.verdict, check.verified, check.notes) == ("supported", True, [])


def test_noise_far_below_the_spread_is_agreement(claim):
    assert claim.greater(trial(lambda seed: normal(seed=seed, mean=9) + noise(1e-5)), 0).verified


def logs_its_noise(*, seed):
    log_call(seed)
    return 50 + noise(3)


def timing(*, seed, level):
    return level + np.random.default_rng().lognormal(0, 1)


@pytest.mark.parametrize(
    "ask",
    [
        pytest.param(lambda c: c.greater(trial(logs_its_noise), 0), id="a mean"),
        pytest.param(
            lambda c: c.greater(*(trial(timing, level=n) for n in (999, 1)), seeds=60), id="timings"
        ),
        pytest.param(
            lambda c: c.usually(trial(lambda seed: noise() > 0), share=0.05, max_seeds=500),
            id="a yes or no",
        ),
    ],
)
def test_a_verdict_that_is_not_repeatable_stands_with_one_note(claim, ask):
    # Noise is the point here, so a repeat can agree by chance; it rarely does five times over.
    checks = (ask(claim) for _ in range(5))
    check = next(check for check in checks if not check.verified)
    assert (check.verdict, check.unverified_cause) == ("supported", "noise")
    notes = [note for note in check.notes if "never varied" not in note]  # as three tosses may not
    assert [note.startswith("Not repeatable") for note in notes] == [True]


def noisy(*, seed):
    return by_reflection(seed=seed) + noise(0.5)


def test_noise_does_not_hide_a_patch(claim, take_the_gain_away):
    assert claim.greater(trial(noisy), 2.5).verdict == "supported"
    take_the_gain_away()
    assert claim.greater(trial(noisy), 2.5).verdict == "refuted"


def test_a_repeat_that_fails_is_an_error_unless_that_is_allowed(folder):
    def once(*, seed, name):
        (folder / f"{name}{seed}").mkdir()
        return normal(seed=seed, mean=9)

    with Session() as session, pytest.raises(FileExistsError, match="That was a repeat"):
        session.claim("Strict.").greater(trial(once, name="strict"), 0)
    with Session(verify=True) as session:
        check = session.claim("Lenient.").greater(trial(once, name="lenient"), 0)
    assert (check.verdict, check.unverified_cause) == ("supported", "unknown")


TOTAL = [0.0]


def accumulates(*, seeds):
    TOTAL[0] += 1
    return [TOTAL[0] + normal(seed=seed) for seed in seeds]


def test_state_between_batches_is_an_error(claim):
    with pytest.raises(ClaimError, match="State carries over"):
        claim.measure(trial(accumulates, seeds=SEEDS(4)), seeds=10)


@pytest.mark.parametrize("after", [1, 8])
def test_state_between_examples_is_an_error(claim, after):
    def is_right(*, question, model, chat=[]):  # noqa: B006
        chat.append(question)
        return model == "new" and len(chat) > after

    question = sampled_from(range(100))
    with pytest.raises(ClaimError, match="carries over from example to example"):
        claim.greater(*(trial(is_right, question=question, model=m) for m in ("new", "old")))
