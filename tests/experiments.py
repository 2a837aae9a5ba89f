"""Experiments that many tests share."""

import numpy as np


def normal(*, seed, mean=0.0, sd=1.0):
    return mean + sd * np.random.default_rng(seed).normal()


def costly(*, seed, mean=20.0):
    """For tests with the `slow_clock`, on which its results are worth storing."""
    return normal(seed=seed, mean=mean)


def returns(*, seed, value):
    return value


def log_call(*words):
    with open("calls.log", "a") as log:
        print(*words, file=log)
