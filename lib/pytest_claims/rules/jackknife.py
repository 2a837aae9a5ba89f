"""Estimates any smooth function of whole columns, by computing it without each row in turn.

A large test set would take too many calls. So its rows or groups are dealt into random "lots", and
a whole lot is left out at a time.
"""

from collections.abc import Callable, Hashable

import numpy as np
from numpy.typing import NDArray

from pytest_claims.rules.estimate import Estimate, Groups, LeaveOutShifts, count_groups, freedom_of

# More observations than this are left out in so many random lots, which bounds the calls. The
# error then varies by 4% from one choice of lots to another.
MAX_LOTS = 300


def lot_of_each_row(row_count: int, groups: Groups | None) -> Groups:
    """Assign each of `row_count` rows to a lot, and return each row's lot, numbered from 0.

    `groups` has each row's group, or is None if each row is an observation. Up to `MAX_LOTS`
    observations, each is a lot by itself, so 4 rows without groups give [0, 1, 2, 3]. More
    observations are dealt into `MAX_LOTS` lots, evenly and at random.
    """
    observation_of_row = np.arange(row_count) if groups is None else groups
    observation_count = count_groups(observation_of_row)
    if observation_count <= MAX_LOTS:
        return observation_of_row
    # Sorting random numbers gives a shuffle of 0, 1, 2, ... Its seed is fixed, so that two sides
    # with the same rows get the same lots.
    shuffled = np.argsort(np.random.PCG64(0).random_raw(observation_count))
    lot_of_observation = shuffled % MAX_LOTS
    return lot_of_observation[observation_of_row]


def jackknife(
    sample_id: Hashable,
    fn: Callable[[NDArray[np.bool_]], float],
    row_count: int,
    groups: Groups | None,
) -> Estimate:
    """Estimate a function of `row_count` rows, by calling it without each lot of them in turn.

    `fn` is given a mask of the rows to keep, and returns its value on those. `groups` has each
    row's group, if any. Two estimates with the same `sample_id` are paired.
    """
    lots = lot_of_each_row(row_count, groups)
    value = fn(np.ones(row_count, bool))
    without_each_lot = np.array([fn(lots != lot) for lot in range(lots.max() + 1)])
    return Estimate(value, {sample_id: LeaveOutShifts(without_each_lot - value, freedom_of(lots))})
