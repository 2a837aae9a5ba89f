"""Claims on examples and on batches, whose trials are slow enough to be worth help."""

import os
import random
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from pytest_claims import SEEDS, sampled_from, trial
from pytest_claims.trials.scheduling.pool import Pool

LOG = os.path.join(os.path.dirname(__file__), "calls.log")


@dataclass
class Question:
    number: int


def log(*words):
    with open(LOG, "a") as file:
        print(*words, os.getpid(), file=file)


def is_right(*, question, model, name):
    log(name, model, question.number)
    time.sleep(0.021)
    return model == "new" or question.number % 9 == 0


def many(*, seeds):
    log("batch", 0, seeds[0])
    time.sleep(0.05)
    return [random.Random(seed).random() for seed in seeds]


def compare(claim, name, **options):
    question = sampled_from([Question(number) for number in range(200)], **options)
    claim.greater(*(trial(is_right, question=question, model=m, name=name) for m in ("new", "old")))


def test_examples(claim):
    compare(claim, "examples")


def test_ahead(claim):
    compare(claim, "ahead", ahead=2)


@pytest.fixture
def sure_of_help(request, monkeypatch):
    """Under xdist, make the claim get an idle worker's slot, however busy the machine is."""
    worker_input = getattr(request.config, "workerinput", None)
    if worker_input is None:
        return
    # A worker can take longer to end, and so to offer its slot, than all the batches take.
    runs = Path(request.config.rootpath, ".claims_cache", "runs")
    while len(list(runs.glob("*/*.idle"))) < worker_input["workercount"] - 1:
        time.sleep(0.01)
    # A process can take longer to start than they do, and a second one would not be worth it.
    note_time = Pool.note_time
    monkeypatch.setattr(Pool, "note_time", lambda pool, seconds, waited=0: note_time(pool, seconds))


def test_batches(claim, sure_of_help):
    claim.measure(trial(many, seeds=SEEDS(4)), seeds=48)
