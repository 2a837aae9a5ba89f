"""A new process tells sound results from borrowed ones, from state, and from honest noise."""

import functools
import importlib
import itertools
import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pytest

from experiments import costly, log_call, normal
from harness import calls, forget_modules, write
from programs.writers import write_from_c
from pytest_claims import ClaimError, Session, trial
from pytest_claims.trials import isolation

pytestmark = pytest.mark.usefixtures("slow_clock")

GAIN = 5


def noise(sd=1.0):
    return np.random.default_rng().normal(0, sd)


def test_a_sound_check_is_verified_on_its_last_seed(claim, folder):
    def logged(*, seed, side):
        log_call(f"{side}{seed}")
        return normal(seed=seed, mean=50 * (side == "a"), sd=1 + (side == "a"))

    check = claim.greater(trial(logged, side="a"), trial(logged, side="b"))
    assert (check.verdict, check.verified, check.notes) == ("supported", True, [])
    assert calls(folder)[:6] == ["a0", "b0", "b1", "a1", "a2", "b2"]
    assert calls(folder)[16:] == ["a7", "b7"]


@pytest.mark.usefixtures("folder")
def test_the_repeat_can_be_turned_off():
    with Session(verify=False) as session:
        check = session.claim("It holds.").greater(trial(costly), 0)
    assert (check.verdict, check.verified) == ("supported", False)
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
        scores.append(normal(seed=seed, mean=0.9, sd=0.01) + seed / 1000)
        return max(scores)

    return best


def resumes(*, seed):
    checkpoint = Path("checkpoint.txt")
    error = float(checkpoint.read_text()) if checkpoint.exists() else 1.0
    checkpoint.write_text(str(error := error * (0.6 + normal(seed=seed, sd=0.01))))
    return 1 - error


@pytest.mark.parametrize(
    ("experiment", "words"),
    [
        pytest.param(learner(), "inside the experiment", id="a model built once"),
        pytest.param(learner(jitter=1e-3), "inside the experiment", id="and a little noise"),
        pytest.param(best_so_far(), "inside the experiment", id="the best so far"),
    ],
)
def test_state_that_carries_over_is_an_error(session, experiment, words):
    with pytest.raises(ClaimError, match=f"State carries over.*{words}"):
        session.claim("First.").greater(trial(experiment), 0.5)
    # By now the model has converged, and a repeat in this process would agree.
    with pytest.raises(ClaimError, match="State carries over"):
        session.claim("Second.").usually(trial(experiment) > 0.5, share=0.5)


def test_a_checkpoint_that_goes_on_learning_is_an_error(claim):
    with pytest.raises(ClaimError, match=r"State carries over.*then changes .*checkpoint\.txt"):
        claim.greater(trial(resumes), 0.5)


def test_a_checkpoint_that_earlier_runs_trained_out_is_not_verified(claim, folder):
    write(folder / "checkpoint.txt", "0")
    check = claim.usually(trial(resumes) > 0.5, share=0.5)
    assert not check.verified
    assert "reads and then changes" in check.notes[0]


TRAINER = """
import time
import numpy as np

weights = np.random.normal(size=1)  # as a network's are, drawn anew by each process

def accuracy(*, seed, noise=0):
    weights[0] += 1
    return 50 + weights[0] + np.random.default_rng().normal(0, noise)
"""


def test_state_in_an_imported_module_is_an_error(claim, folder):
    write(folder / "trainer.py", TRAINER)
    import trainer

    with pytest.raises(ClaimError, match="State carries over"):
        claim.greater(trial(trainer.accuracy), 0)


def test_state_under_noise_of_its_own_size_is_named(claim, folder):
    write(folder / "trainer.py", TRAINER)
    import trainer

    checks = (claim.less(trial(trainer.accuracy, noise=50), 10_000) for _ in range(5))
    assert "also change trainer.weights" in next(c for c in checks if not c.verified).notes[0]


OPTIONS = {"gain": 5}


def with_options(*, seed, **options):
    OPTIONS.update(options)  # and they stay, for the side that gives none
    return normal(seed=seed, mean=OPTIONS["gain"])


def ablated(*, seed):
    global GAIN
    GAIN = 0
    return plain(seed=seed)


def plain(*, seed):
    return normal(seed=seed, mean=GAIN)


@pytest.mark.parametrize(
    "sides",
    [(trial(ablated), trial(plain)), (trial(with_options, gain=0), trial(with_options))],
    ids=["by assignment", "in place"],
)
def test_a_side_that_changes_what_the_other_reads_is_an_error(claim, monkeypatch, sides):
    monkeypatch.setitem(globals(), "GAIN", 5)
    monkeypatch.setitem(OPTIONS, "gain", 5)
    with pytest.raises(ClaimError, match="once the check's other side has run"):
        claim.greater(*sides, by=-1)


def test_sides_that_each_set_a_global_for_themselves_are_sound(claim, monkeypatch):
    monkeypatch.setitem(OPTIONS, "gain", 5)
    more, less = trial(with_options, gain=20), trial(with_options, gain=1)
    check = claim.greater(2 * more, less)
    assert (check.verdict, check.verified) == ("supported", True)


def test_a_side_is_not_quicker_for_coming_second(claim):
    loaded = []

    def seconds(*, seed, method):
        loading = loaded != [seed]
        loaded[:] = [seed]
        return loading + normal(seed=[seed, len(method)], mean=1, sd=0.05)

    with pytest.raises(ClaimError, match="One side leaks"):
        claim.greater(trial(seconds, method="old one"), trial(seconds, method="new"), by=0.5)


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
    # A new process gets only the patch that the key can see.
    assert (check.verdict, check.verified) == ("refuted", score is by_library_method)
    assert check.values == [normal(seed=seed) - 2 for seed in check.seeds]
    assert score is by_library_method or "were computed here" in check.notes[0]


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


def test_values_that_are_verified_already_take_no_repeat(session, claim):
    for bar in range(4):
        claim.greater(trial(costly), bar)
        claim.greater(trial(lambda seed: normal(seed=seed, mean=20)), bar)
    session.close()
    assert session.record.run.trials.repeated == 2


def test_a_field_that_no_earlier_check_read_is_verified_too(claim):
    steps = []

    def train(*, seed):
        steps.append(None)
        return {"score": normal(seed=seed, mean=9), "steps": len(steps) + normal(seed=seed, sd=0.1)}

    assert claim.greater(trial(train)["score"], 0).verified
    steps.clear()
    with pytest.raises(ClaimError, match="State carries over"):
        claim.greater(trial(train)["steps"], -99)


def test_experiments_whose_texts_are_cut_short_alike_are_told_apart(session):
    def run(*, seed, settings):
        OPTIONS["steps"] = OPTIONS.get("steps", 0) + settings[-1]
        return normal(seed=seed, mean=9, sd=0.1) + settings[-1] * OPTIONS["steps"]

    leaky, sound = (trial(run, settings=[0] * 20 + [last]) for last in (1, 0))
    with pytest.raises(ClaimError, match="State carries over"):
        session.claim("Leaky.").greater(leaky, 0)
    assert (str(leaky), session.claim("Sound.").greater(sound, 0).verified) == (str(sound), True)
    del OPTIONS["steps"]


def test_a_leak_that_begins_late_is_found(claim):
    state = {"diverged": False}

    def train(*, seed):
        score = normal(seed=seed, mean=9 - state["diverged"])
        state["diverged"] |= seed == 13
        return score

    with pytest.raises(ClaimError, match="State carries over"):
        claim.greater(trial(train), 0, seeds=20)


def test_a_file_that_c_code_wrote_under_another_seed_is_named(claim, folder):
    def train(*, seed):
        if not Path("split.bin").exists():
            write_from_c("split.bin", str(time.sleep(0.02) or normal(seed=seed)))
        return float(Path("split.bin").read_text()) + normal(seed=seed, mean=9)

    check = claim.greater(trial(train), 0)
    assert (check.verdict, check.unverified_cause) == ("supported", "file")
    assert "split.bin, which another trial wrote" in check.notes[0]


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


CACHED = """
import functools, time
import numpy as np

@functools.cache
def data():
    np.random.seed(0)
    return np.random.normal(size=100).std()

def score(*, seed):
    return 50 * data() + np.random.normal()
"""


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


def test_a_cache_that_seeds_the_global_generator_is_no_error(folder):
    write(folder / "cached.py", CACHED)
    for _ in range(2):
        forget_modules(folder)
        score = trial(importlib.import_module("cached").score)
        with Session(reuse=True) as session:
            check = session.claim("It holds.").greater(score, 0)
        assert (check.verdict, check.unverified_cause) == ("supported", "cache")
    assert session.record.run.trials.computed == 0


def test_a_disk_cache_stays_green_and_is_verified_once_it_is_filled(folder):
    joblib = pytest.importorskip("joblib")
    load = joblib.Memory(folder / "cache", verbose=0).cache(normal)

    def score(*, seed):
        return load(seed=0, mean=9) + normal(seed=seed)

    causes = []
    for _ in range(2):
        with Session() as session:
            check = session.claim("It holds.").greater(trial(score), 0)
        causes.append((check.verdict, check.unverified_cause))
    assert causes == [("supported", "file"), ("supported", None)]


def test_a_step_count_shows_in_reused_trials(folder):
    """The second trial of one process would agree with the second of another."""
    write(folder / "trainer.py", TRAINER.replace("np.random.normal(size=1)", "np.zeros(1)"))
    for verify in (False, True):
        forget_modules(folder)
        accuracy = trial(importlib.import_module("trainer").accuracy)
        with Session(reuse=True, verify=verify) as session, suppress(ClaimError):
            session.claim("It holds.").greater(accuracy, 0)
    assert session.record.claims[0].verdict == "error"


def test_one_seed_that_filled_a_cache_is_verified(claim):
    data.cache_clear()
    assert claim.reproduces(trial(caches_its_data), 9, seeds=[0], within=5).verified


def test_noise_far_below_the_spread_is_agreement(claim):
    assert claim.greater(trial(lambda seed: normal(seed=seed, mean=9) + noise(1e-5)), 0).verified


def keeps_a_log(*, seed):
    log = Path("runs.json")
    log.write_text(json.dumps([*json.loads(log.read_text() if log.exists() else "[]"), seed]))
    return 50 + noise(3)


@pytest.mark.parametrize(
    "ask",
    [
        pytest.param(lambda c: c.greater(trial(lambda seed: 50 + noise(3)), 0), id="a mean"),
        pytest.param(lambda c: c.greater(trial(keeps_a_log), 0), id="with a file of its own"),
        pytest.param(
            lambda c: c.usually(trial(lambda seed: noise() > 0), share=0.05, max_seeds=500),
            id="a yes or no",
        ),
    ],
)
def test_a_verdict_that_is_not_repeatable_stands_with_a_note(claim, ask):
    # Noise is the point here, so a repeat can agree by chance; it rarely does five times over.
    checks = (ask(claim) for _ in range(5))
    check = next(check for check in checks if not check.verified)
    assert check.verdict == "supported"
    assert any(note.startswith("Not repeatable") for note in check.notes)


def noisy(*, seed):
    return by_reflection(seed=seed) + noise(0.5)


def test_noise_does_not_hide_a_patch(claim, take_the_gain_away):
    assert claim.greater(trial(noisy), 2.5).verdict == "supported"
    take_the_gain_away()
    assert claim.greater(trial(noisy), 2.5).verdict == "refuted"


def test_what_cannot_go_to_a_new_process_stands_as_unverified(claim):
    lock, counter = threading.Lock(), itertools.count()

    def guarded(*, seed):
        with lock:
            return 50 + next(counter) + normal(seed=seed)

    check = claim.greater(trial(guarded), 0)
    assert (check.verdict, check.verified) == ("supported", False)
    assert check.notes[0].startswith("Unverified")
    assert "pickle" in check.notes[0]
