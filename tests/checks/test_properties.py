"""The properties of a dataclass or a named tuple that an experiment returns."""

import random
import time
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pytest

from experiments import log_call
from harness import calls
from pytest_claims import SEEDS, ClaimError, trial


@dataclass
class Counts:
    right: int
    wrong: int

    def __post_init__(self):
        self.total = self.right + self.wrong

    @property
    def accuracy(self):
        return self.right / self.total

    @cached_property
    def error(self):
        return 1 - self.accuracy

    @property
    def shaken(self):
        return random.random()

    @property
    def swapped(self):
        return Counts(self.wrong, self.right)

    @property
    def broken(self):
        raise RuntimeError("no labels")

    def score(self):
        return self.accuracy


class Run(NamedTuple):
    counts: Counts
    steps: int

    @property
    def count(self):
        return self.counts.right * self.steps


def run(*, seed):
    return Run(Counts(seed, 10 - seed), 2)


RUN = trial(run)
COUNTS = RUN["counts"]


@pytest.mark.parametrize(
    ("quantity", "values"),
    [
        (COUNTS["accuracy"], [0, 0.1, 0.2]),
        (RUN.map(lambda result: result.counts.error), [1, 0.9, 0.8]),
        (COUNTS["swapped"]["accuracy"], [1, 0.9, 0.8]),
        (COUNTS["total"], [10, 10, 10]),
        (RUN["count"] + RUN.map(lambda result: result.count), [0, 4, 8]),
        (COUNTS.map(lambda counts: sum(counts.values())), [10, 10, 10]),  # the fields alone
        (COUNTS["shaken"], [random.Random(seed).random() for seed in range(3)]),
    ],
    ids=str,
)
def test_a_property_is_read_by_key_and_as_an_attribute(claim, quantity, values):
    size = claim.measure(quantity, seeds=3)
    assert (size.values, size.verified) == (pytest.approx(values), True)


@pytest.mark.parametrize(
    ("quantity", "message"),
    [
        (COUNTS.map(lambda counts: counts.broken == 1), "Counts.broken.*RuntimeError: no labels"),
        (COUNTS["swapped"]["swapped"]["right"], "too deep"),
        (COUNTS["acuracy"], "keys 'right', 'wrong', 'accuracy'"),
        (COUNTS.map(lambda counts: counts.score()), "not its methods"),
    ],
    ids=str,
)
def test_what_cannot_be_read_is_named(claim, quantity, message):
    with pytest.raises((ClaimError, AttributeError), match=message):
        claim.measure(quantity, seeds=3)


@pytest.mark.parametrize("is_one_object", [True, False])
def test_each_seed_of_a_batch_has_its_own_properties(claim, is_one_object):
    def batch(*, seeds):
        if is_one_object:
            return Counts(np.array(seeds), 10 - np.array(seeds))
        return [Counts(seed, 10 - seed) for seed in seeds]

    counts = trial(batch, seeds=SEEDS(4))
    assert claim.measure(counts["accuracy"], seeds=3).values == [0, 0.1, 0.2]
    assert claim.measure(counts["swapped"]["accuracy"], seeds=3).values == [1, 0.9, 0.8]


@dataclass
class Costly:
    seed: int

    @property
    def slow(self):
        log_call("slow")
        time.sleep(0.06)
        return 2 * self.seed

    @property
    def huge(self):
        return np.full(60_000, self.seed)


def costly(*, seed, case):
    return Costly(seed)


def test_a_slow_property_that_no_check_reads_is_not_computed_on_every_seed(claim, folder):
    claim.measure(trial(costly, case="unread")["seed"], seeds=30)
    assert len(calls(folder)) <= 3  # on the first seed, and in the repeats


def test_a_slow_or_a_huge_property_is_there_for_whoever_reads_it(session, claim):
    def guarded(result):
        try:
            return result.slow
        except Exception:
            return -1

    slow = claim.measure(trial(costly, case="slow").map(guarded), seeds=3)
    assert (slow.values, slow.verified) == ([0, 2, 4], True)
    assert claim.measure(trial(costly, case="huge")["huge"][-1], seeds=2).values == [0, 1]
    drawn, results = [], trial(costly, case="drawn")
    claim.figure(lambda axes, runs: drawn.extend(r.huge[0] for r in runs), results, caption="All.")
    claim.measure(results["seed"], seeds=2)
    session.close()
    assert drawn == [0, 1]
