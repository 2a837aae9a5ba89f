"""A clock on which every trial takes 2 ms longer, and so is worth storing."""

import itertools
import time

from pytest_claims.trials.backends import isolation

_readings = itertools.count()


def clock():
    return time.perf_counter() + 0.002 * next(_readings)


def pytest_configure():
    isolation.clock = clock
