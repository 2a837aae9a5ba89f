"""Everyday experiments that a cluster could get wrong."""

import multiprocessing
import os
import time
from pathlib import Path
from statistics import NormalDist

import numpy as np

from experiments import normal
from pytest_claims import trial


def test_variable(claim):
    claim.greater(trial(lambda seed: normal(seed=seed, mean=int(os.getenv("ONLY_HERE", "0")))), 0)


def fold(number):
    return number


def cross_validates(*, seed):
    with multiprocessing.Pool(1) as pool:
        return sum(pool.map(fold, range(9))) + normal(seed=seed)


def test_pool(claim):
    claim.greater(trial(cross_validates), 0)


def test_noise(claim):
    claim.greater(trial(lambda seed: np.random.default_rng().normal(50)), 0, seeds=3)


def median(*, seed):
    return normal(seed=seed, mean=NormalDist(9, 1).inv_cdf(0.5))


def test_patched_library(claim, monkeypatch):
    monkeypatch.setattr(NormalDist, "inv_cdf", lambda self, p: -9)
    claim.greater(trial(median), 0)


def test_unnamed_patch_that_cannot_be_sent(claim, monkeypatch):
    answers = (-9 for _ in range(10**6))
    monkeypatch.setattr("statistics._normal_dist_inv_cdf", lambda *_: next(answers))
    claim.greater(trial(lambda seed: median(seed=seed)), 0)


def checkpoints(*, seed):
    started = time.time()
    Path("best.txt").write_text(str(normal(seed=seed, mean=20)))
    time.sleep(0.02)
    score = float(Path("best.txt").read_text())
    Path(f"span-{started}").write_text(f"{started} {time.time()}")
    return score


def test_checkpoint(claim):
    claim.greater(trial(checkpoints), 0)
