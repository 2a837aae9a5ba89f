"""An experiment whose parts a test switches on at random. With none, it scores about 10."""

import functools
import os
import time
from pathlib import Path

import numpy as np


class Knobs:
    loss = 0.0


history, options = [], {}


@functools.cache
def data():
    return np.random.default_rng(0).normal(size=9) / 100


# Places to keep a number in. The plugin can follow only the first.
HIDEOUTS = {
    "global": lambda: options,
    "installed module": lambda: vars(np.linalg),
    "cached object": functools.cache(dict),
    "library's function": lambda: vars(np.set_printoptions),
}


def score(*, seed, parts, hideout="global", leaks=False):
    value = 10 + np.random.default_rng([seed, leaks]).normal()
    # Three ways for a claim to take 10 off. No key sees the first.
    value -= globals()["Knobs"].loss
    value -= float(os.environ.get("LOSS", 0))
    value -= float(Path("loss.txt").read_text())
    if "cache" in parts:
        value += data().mean() + np.random.normal(0, 0.1)
    if "checkpoint" in parts:
        Path("best.txt").write_text(str(value))
        value = float(Path("best.txt").read_text())
    if "noise" in parts:
        value += np.random.default_rng().normal(0, 0.5)
    # State makes later seeds score up to 20 more than a run by itself would.
    if "state" in parts:
        value += 20 * (1 - 0.7 ** len(history))
        history.append(seed)
    if "state on disk" in parts:
        runs = Path("runs.txt")
        value += 20 * (1 - 0.7 ** len(done := runs.read_text()))
        runs.write_text(done + "x")
    # A trial that leaks scores 20 more, and so does every trial after it.
    if leaks:
        HIDEOUTS[hideout]()["bonus"] = 20
    value += HIDEOUTS[hideout]().get("bonus", 0)
    return {"score": round(value) if "ties" in parts else value, "finished": time.time()}
