"""Untidy but sound experiments. Each claim must be supported and verified."""

import functools
import logging
import multiprocessing
import os
import threading
import time
from statistics import NormalDist
from unittest import mock

import numpy as np
import pytest

import experiments
from experiments import normal
from pytest_claims import trial

np.set_printoptions(precision=5)
LOCK, LOG = threading.Lock(), logging.getLogger("training")
DATA = np.random.default_rng().normal(9, 1, size=50)  # another in each process
CONFIG, CACHE, CALLS, MODEL = {"level": 0}, {}, 0, None


@functools.cache
def loader():
    return np.random.default_rng(0).normal(size=99)


def untidy(*, seed):
    global CALLS, MODEL
    with LOCK:
        CALLS += 1
    LOG.debug("call %d", CALLS)
    print("training")
    MODEL = MODEL or {"bias": 1}
    CONFIG["seed"] = seed
    base = CACHE.setdefault("mean", DATA.mean() + loader().mean())
    score = base + MODEL["bias"] + CONFIG["level"] + normal(seed=CONFIG["seed"])
    return {"score": score + np.get_printoptions()["precision"], "finished": time.time()}


@pytest.mark.parametrize("level", [0, 100, 200])
def test_caches_counters_and_a_patched_dict(claim, monkeypatch, level):
    monkeypatch.setitem(CONFIG, "level", level)
    claim.greater(trial(untidy)["score"], level)


def test_a_closure_over_a_fixture(claim, tmp_path):
    (tmp_path / "level").write_text("9")
    seen = []

    def score(*, seed):
        seen.append(seed)
        return normal(seed=seed, mean=int((tmp_path / "level").read_text()))

    claim.greater(trial(score), 0)


def patchable(*, seed):
    outside = int(os.environ.get("LEVEL", "0")) + NormalDist().inv_cdf(0.5)
    return experiments.returns(seed=seed, value=0) + outside + normal(seed=seed)


def test_a_patched_variable(claim, monkeypatch):
    monkeypatch.setenv("LEVEL", "9")
    claim.greater(trial(patchable), 0)


def test_a_patched_function(claim):
    original = experiments.returns
    with mock.patch("experiments.returns", lambda **given: original(**given) + 9):
        claim.greater(trial(patchable), 0)


def test_a_patched_library(claim, monkeypatch):
    monkeypatch.setattr(NormalDist, "inv_cdf", lambda self, p: 9)
    claim.greater(trial(patchable), 0)


def fold(number):
    return number


def cross_validates(*, seed):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return sum(pool.map(fold, range(9))) + normal(seed=seed)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_pool_of_workers(claim):
    claim.greater(trial(cross_validates), 0)


def picks_from_a_grid(*, seed):
    return np.random.default_rng(seed).choice([0.13, 0.42, 2.7], p=[0.1, 0.1, 0.8])


def test_a_pick_from_a_grid(claim):
    claim.usually(trial(picks_from_a_grid) > 0.1, share=0.5)


class Activation:
    @functools.wraps(np.tanh)
    def apply(self, x):
        return np.tanh(x)


def test_a_method_that_wraps_a_ufunc(claim):
    claim.greater(trial(lambda seed: Activation().apply(normal(seed=seed, mean=1, sd=0.1))), 0)
