"""Experiments that save a checkpoint and load it back. Each logs when it ran."""

import ctypes
import os
import tempfile
import time
from pathlib import Path

import pytest

from experiments import log_call, normal
from pytest_claims import trial


def write_from_c(path, text):
    """As torch.save does: no audit hook sees it."""
    libc = ctypes.CDLL(None)
    descriptor = libc.creat(os.fsencode(path), 0o644)
    os.write(descriptor, text.encode())
    os.close(descriptor)


def train(name, seed, quality, path, save=Path.write_text):
    started = time.time()
    save(Path(path), str(normal(seed=[seed, quality], mean=quality, sd=0.01)))
    time.sleep(0.03)
    score = float(Path(path).read_text())
    log_call(name, started, time.time())
    return score


def one_name(*, seed, quality):
    return train("one_name", seed, quality, "best.txt")


def same_name_in_another_function(*, seed, quality):
    return train("another", seed, quality, "best.txt")


def from_c(*, seed, quality):
    return train("from_c", seed, quality, "weights.bin", write_from_c)


def by_seed(*, seed, quality):
    return train("by_seed", seed, quality, f"run-{seed}.txt")


def temporary(*, seed, quality):
    with tempfile.TemporaryDirectory() as folder:
        return train("temporary", seed, quality, f"{folder}/best.txt")


def by_listing(*, seed, quality):
    """It leaves nothing behind, so only a trial that runs beside it could be picked."""
    started = time.time()
    own = Path("saved", f"best-{seed}.txt")
    own.parent.mkdir(exist_ok=True)
    own.write_text(str(normal(seed=[seed, quality], mean=quality, sd=0.01)))
    time.sleep(0.03)
    score = float(max(own.parent.iterdir()).read_text())
    own.unlink()
    log_call("by_listing", started, time.time())
    return score


def assert_sides_stay_apart(claim, score):
    check = claim.equal(trial(score, quality=5) - trial(score, quality=1), 4, within=0.1)
    assert max(map(abs, check.values)) < 0.1
    assert check.notes == []


@pytest.mark.parametrize("score", [one_name, same_name_in_another_function, from_c])
def test_shared(claim, score):
    assert_sides_stay_apart(claim, score)


@pytest.mark.parametrize("score", [by_seed, temporary, by_listing])
def test_apart(claim, score):
    gap = trial(score, quality=5) - trial(score, quality=1)
    check = claim.reproduces(gap, 4, seeds=range(30), within=0.1)
    assert max(abs(value - 4) for value in check.values) < 0.1
