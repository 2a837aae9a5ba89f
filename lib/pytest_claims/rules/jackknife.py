"""The estimate of any smooth function of whole columns."""

from collections.abc import Callable, Hashable

import numpy as np
from numpy.typing import NDArray

from pytest_claims.rules.estimate import Estimate, Groups, LeaveOutShifts, freedom_of

# More observations than this are left out in so many random lots, which bounds the calls. The
# error then varies by 4% from one choice of lots to another.
MAX_LOTS = 300


def lots_of(count: int, groups: Groups | None) -> Groups:
    """Number each row by the lot with which it is left out. The rows of a group stay together."""
    lots = np.arange(count) if groups is None else groups
    units = int(lots.max()) + 1
    if units <= MAX_LOTS:
        return lots
    lot_of_unit = np.argsort(np.random.PCG64(0).random_raw(units)) % MAX_LOTS
    return lot_of_unit[lots]


def jackknife(
    key: Hashable, fn: Callable[[NDArray[np.bool_]], float], count: int, groups: Groups | None
) -> Estimate:
    """`fn` gives the value on the rows that a mask keeps."""
    lots = lots_of(count, groups)
    value = fn(np.ones(count, bool))
    moved = np.array([fn(lots != lot) for lot in range(lots.max() + 1)]) - value
    return Estimate(value, {key: LeaveOutShifts(moved, freedom_of(lots))})
