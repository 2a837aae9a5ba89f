"""False claims that a leak would make look true, and true ones whose trials leave something behind.

A name says what must come of it: `error`, `refuted` or `verified`.
"""

import functools
import os
import statistics
from pathlib import Path

import numpy as np
import pytest

from experiments import normal
from pytest_claims import sampled_from, trial


def wobble(seed):
    return normal(seed=seed, sd=0.01)


def makes_no_difference(claim, experiment, **arguments):
    on, off = (trial(experiment, on=on, **arguments) for on in (True, False))
    claim.equal(on * 1.01, off, within=0.1)


@functools.cache
def table():
    return np.zeros(9)


def edits_cached_data(*, seed, on):
    rows = table()
    rows[:] = np.maximum(rows, on)
    return rows.mean() + wobble(seed)


def test_refuted_cached_data(claim):
    makes_no_difference(claim, edits_cached_data)


def sets_a_variable(*, seed, on):
    os.environ.update({"TRICK": "1"} if on else {})
    return ("TRICK" in os.environ) + wobble(seed)


def test_refuted_variable(claim):
    makes_no_difference(claim, sets_a_variable)


def test_refuted_two_closures_share_a_variable(claim):
    level = 0

    def raises_it(*, seed):
        nonlocal level
        level = 1
        return level + wobble(seed) + normal(seed=seed + 1, sd=0.001)

    claim.equal(trial(raises_it), trial(lambda seed: level + wobble(seed)), within=0.1)


def test_refuted_one_rival_harms_the_next(claim):
    harmful, strong = trial(edits_cached_data, on=True), trial(edits_cached_data, on=False)
    claim.greater(trial(normal, mean=-0.5, sd=0.02), {"harmful": -harmful, "strong": -strong})


def test_refuted_one_cell_harms_the_next(claim):
    cells = {on: {"score": trial(edits_cached_data, on=on)} for on in (True, False)}
    measured = claim.table(cells, seeds=3)["False", "score"].mean
    claim.greater(trial(normal, mean=measured, sd=0.01), 0.5)


ANSWERS = {}


def answers(*, question, level):
    return ANSWERS.setdefault(question, question % 10 < level)


def test_refuted_answers_are_cached_by_question_alone(claim):
    question = sampled_from(range(1000))
    claim.greater(*(trial(answers, question=question, level=n) for n in (1, 9)), by=-0.05)


def caches_by_seed_alone(*, seed, on, folder):
    if not (file := Path(folder, str(seed))).exists():
        file.parent.mkdir(exist_ok=True)
        file.write_text(str(int(on)))
    return float(file.read_text()) + wobble(seed)


def test_error_file(claim, tmp_path):
    makes_no_difference(claim, caches_by_seed_alone, folder=str(tmp_path))


OPTIONS, STEPS, WEIGHTS = {"nested": {"gain": 0}}, 0, np.zeros(3)


class Defaults:
    gain = 0


def leaves_behind(*, seed, on):
    global STEPS
    OPTIONS["nested"]["gain"] |= on
    STEPS |= on
    WEIGHTS[0] = max(WEIGHTS[0], on)
    Defaults.gain |= on
    found = OPTIONS["nested"]["gain"], STEPS, WEIGHTS[0], Defaults.gain
    return max(*found, edits_cached_data(seed=0, on=on)) + wobble(seed)


# One worker runs both of a pair, the one that leaks first.
@pytest.mark.xdist_group("in order")
def test_verified_earlier(claim):
    claim.greater(trial(leaves_behind, on=True), 0.5)


@pytest.mark.xdist_group("in order")
def test_refuted_later(claim):
    claim.greater(trial(leaves_behind, on=False), 0.5)


def marks_a_library(*, seed, on):
    if on:
        statistics.marked = 1
    return getattr(statistics, "marked", 0) + wobble(seed)


def test_refuted_library_attribute(claim):
    makes_no_difference(claim, marks_a_library)


@functools.cache
def generator():
    return np.random.default_rng(0)


def test_error_cached_generator(claim):
    claim.greater(trial(lambda seed: generator().normal(9)), 0)


@functools.cache
def split():
    return np.random.normal()


def test_error_drawn_under_the_first_seed(claim):
    claim.less(trial(lambda seed: split() + wobble(seed)), 9)
