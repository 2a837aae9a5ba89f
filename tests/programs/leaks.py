"""False claims that a leak makes look true, and true ones whose trials leave something behind.

A name says what must come of it: `error`, `refuted`, `unverified` or `verified`.
"""

import functools
import os
import statistics
from pathlib import Path

import numpy as np
import pytest

from experiments import normal
from pytest_claims import trial


def wobble(seed):
    return normal(seed=seed, sd=0.01)


def makes_no_difference(claim, experiment, **arguments):
    on, off = (trial(experiment, on=on, **arguments) for on in (True, False))
    claim.equal(on + trial(normal, sd=0.001), off, within=0.1)


@functools.cache
def table(name):
    return np.zeros(9)


def edits_cached_data(*, seed, on, name):
    rows = table(name)
    rows[:] = np.maximum(rows, on)
    return rows.mean() + wobble(seed)


def test_error_cached_data(claim):
    makes_no_difference(claim, edits_cached_data, name="sides")


def sets_a_variable(*, seed, on):
    os.environ.update({"TRICK": "1"} if on else {})
    return ("TRICK" in os.environ) + wobble(seed)


def test_refuted_variable(claim):
    makes_no_difference(claim, sets_a_variable)


def marks_a_library(*, seed, on, name):
    if on:
        setattr(statistics, name, 1)
    return getattr(statistics, name, 0) + wobble(seed)


def test_error_library_attribute(claim):
    makes_no_difference(claim, marks_a_library, name="sides")


def test_error_two_closures_share_a_variable(claim):
    level = 0

    def raises_it(*, seed):
        nonlocal level
        level = 1
        return level + wobble(seed) + normal(seed=seed + 1, sd=0.001)

    claim.equal(trial(raises_it), trial(lambda seed: level + wobble(seed)), within=0.1)


def caches_by_seed_alone(*, seed, on, folder):
    if not (file := Path(folder, str(seed))).exists():
        file.write_text(str(int(on) / 100))
    return float(file.read_text()) + wobble(seed)


def test_unverified_file(claim, tmp_path):
    makes_no_difference(claim, caches_by_seed_alone, folder=str(tmp_path))


OPTIONS, STEPS, WEIGHTS = {"nested": {"gain": 0}}, 0, np.zeros(3)


class Defaults:
    gain = 0


def leaves_behind(*, seed, on, where):
    global STEPS
    if where == "dict":
        OPTIONS["nested"]["gain"] |= on
    if where == "global":
        STEPS |= on
    if where == "array":
        WEIGHTS[0] = max(WEIGHTS[0], on)
    if where == "class":
        Defaults.gain |= on
    found = OPTIONS["nested"]["gain"], STEPS, WEIGHTS[0], Defaults.gain
    return found[["dict", "global", "array", "class"].index(where)] + wobble(seed)


LATER = {
    "cache": functools.partial(edits_cached_data, name="claims"),
    "library": functools.partial(marks_a_library, name="claims"),
    **{w: functools.partial(leaves_behind, where=w) for w in ("dict", "global", "array", "class")},
}


# One worker runs both of a pair, the one that leaks first.
@pytest.mark.xdist_group("in order")
@pytest.mark.parametrize("kind", LATER)
def test_verified_earlier(claim, kind):
    claim.greater(trial(LATER[kind], on=True), 0.5)


@pytest.mark.xdist_group("in order")
@pytest.mark.parametrize("kind", LATER)
def test_unverified_later(claim, kind):
    claim.greater(trial(LATER[kind], on=False), 0.5)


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
