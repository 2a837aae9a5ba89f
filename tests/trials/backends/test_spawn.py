"""Without a fork, the claim's set-up reaches the new interpreter, or the check is an error."""

import importlib
import logging
import multiprocessing
import os
import random
import sys
import threading
from dataclasses import dataclass

import numpy as np
import pytest

from experiments import normal
from harness import write
from pytest_claims import ClaimError, Session, sampled_from, trial

pytestmark = pytest.mark.forks

MODEL = """
import functools, threading
import numpy as np

LEVEL, CONFIG, LOCK = 0, {"level": 0, "optimiser": {"level": 0}}, threading.Lock()

class Knobs:
    level = 0

def helper():
    return 0

def score(*, seed):
    level = CONFIG["level"] + CONFIG["optimiser"]["level"]
    return LEVEL + level + Knobs.level + helper() + np.random.default_rng(seed).normal()

@functools.cache
def weights():
    return np.zeros(1)

def saturates(*, seed):
    trained, weights()[0] = weights()[0], 9
    return trained + np.random.default_rng(seed).normal()
"""


@pytest.fixture
def session(folder):
    with Session(fork=False) as opened:
        yield opened


@pytest.fixture
def model(folder):
    write(folder / "model.py", MODEL)
    return importlib.import_module("model")


def test_patches_of_the_project_and_the_environment_are_sent(claim, model, monkeypatch):
    monkeypatch.setattr(model, "LEVEL", 10)
    monkeypatch.setitem(model.CONFIG, "level", 20)
    monkeypatch.setattr(model.Knobs, "level", 40)
    monkeypatch.setattr(model, "helper", lambda: 80)
    monkeypatch.setenv("LEVEL", "160")
    score = trial(lambda seed: model.score(seed=seed) + int(os.environ["LEVEL"]))
    check = claim.equal(score, 310, within=5)
    assert (check.verdict, check.verified) == ("supported", True)


def test_what_a_test_file_imports_from_the_project_stays_one_object(claim, model):
    config, part, lock = model.CONFIG, model.CONFIG["optimiser"], model.LOCK

    def score(*, seed):
        with lock:
            config["level"] = part["level"] = 9
        return model.score(seed=seed)

    assert claim.greater(trial(score), 15).verdict == "supported"


def test_loggers_and_the_command_line_are_as_the_import_saw_them(folder, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train", "9"])
    source = "import logging, sys\nLOG, LEVEL = logging.getLogger(__name__), int(sys.argv[1])"
    write(folder / "script.py", source)
    script, log = importlib.import_module("script"), logging.getLogger("of_the_test")

    def score(*, seed):
        log.info("%s", script.LOG)
        return normal(seed=seed, mean=script.LEVEL)

    with Session(fork=False) as session:
        assert session.claim("It holds.").greater(trial(score), 5).verified


def test_set_up_that_no_key_sees_is_found_by_the_repeat(claim):
    score = trial(lambda seed: np.get_printoptions()["precision"] + normal(seed=seed))
    with np.printoptions(precision=1), pytest.raises(ClaimError, match=r"not reach.*\.local\(\)"):
        claim.greater(score, 5)


def test_the_order_of_a_set_is_named(claim, monkeypatch):
    def shuffled(*, seed):
        order = list({f"word {number}" for number in range(30)})
        return random.Random(f"{seed} {order}").gauss(9, 1)

    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    with pytest.raises(ClaimError, match="The result depends on the order of a set"):
        claim.greater(trial(shuffled), 0)


def test_state_that_a_repeat_has_left_never_makes_a_later_check_green(session, model):
    for _ in range(2):
        with pytest.raises(ClaimError, match=r"State carries over|an earlier repeat has left"):
            session.claim("It holds.").usually(trial(model.saturates) > 5, share=0.5)


def test_what_cannot_be_pickled_may_run_locally(claim):
    done = threading.Event()
    score = trial(lambda seed: done.is_set() + normal(seed=seed, mean=9))
    with pytest.raises(ClaimError, match=r"its variable done can't be pickled.*\.local\(\)"):
        claim.greater(score, 0)
    assert claim.greater(score.local(), 0).unverified_cause == "local"


@dataclass
class Question:
    number: int


def fold(question):
    return question.number


def in_a_pool(*, question):
    assert isinstance(question, Question)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(fold, [question])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_test_files_classes_and_functions_work_in_examples_and_pools(claim):
    before = Question.__init__
    size = claim.measure(trial(in_a_pool, question=sampled_from(list(map(Question, range(3))))))
    assert (size.mean, size.verified, Question.__init__) == (1, True, before)
