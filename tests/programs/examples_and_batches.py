"""Claims on examples and on batches, whose trials are slow enough to be worth help."""

import os
import random
import time
from dataclasses import dataclass

from pytest_claims import SEEDS, sampled_from, trial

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


def test_batches(claim):
    claim.measure(trial(many, seeds=SEEDS(4)), seeds=48)
