"""Telling a median from a smooth metric.

Leaving out any row moves a median by half the gap between the middle values. So every row seems to
matter, but the jackknife's error rests on that one gap, which is often tiny by chance.

A median gives itself away when rows on one side of it are left out one after another. It then
walks from gap to gap, in two equal steps for each. A sum takes equal steps throughout, and the
steps of a mean or a ratio change a little each time. Other quantiles are not noticed.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pytest_claims.rules.estimate import Estimate

# Takes a mask of the rows to keep, and gives the metric on those.
OnRows = Callable[[NDArray[np.bool_]], float]

# Eight steps cross four gaps, and one of those is nearly always half as large again as the next.
STEPS = 8
JUMP = 1.5
# Half of all rows move a median in each direction, so this many nearly always hold STEPS alike.
ROWS_TRIED = 24


def may_be_a_median(estimate: Estimate) -> bool:
    """Tell whether the jackknife gave only a few different values, as it does for a median."""
    samples = (shifts.values for shifts in estimate.samples.values())
    return all(len(np.unique(moves)) <= len(moves) / 5 for moves in samples)


def moves_like_a_median(on_rows: OnRows, value: float, count: int) -> bool:
    """Say whether a metric of `count` rows, which is `value` on all of them, acts as a median.

    Rows that move it alike are left out one after another. A median then takes pairs of equal
    steps, with a jump in size from one pair to the next.
    """
    kept = np.ones(count, bool)
    values = [value]
    for row in _rows_that_move_it_alike(on_rows, value, count):
        kept[row] = False
        values.append(on_rows(kept))
    step_sizes = np.abs(np.diff(values)).tolist()
    neighbours = list(pairwise(step_sizes))
    equal_steps = sum(a > 0 and math.isclose(a, b, rel_tol=1e-6) for a, b in neighbours)
    has_a_jump = any(max(a, b) > JUMP * min(a, b) for a, b in neighbours)
    return equal_steps >= STEPS // 2 - 1 and has_a_jump


def _rows_that_move_it_alike(on_rows: OnRows, value: float, count: int) -> list[int]:
    """Find `STEPS` rows that each move the value by the same amount, or else return none."""
    rows_by_result = defaultdict(list)
    for row in np.linspace(0, count - 1, min(count, ROWS_TRIED), dtype=int).tolist():
        result = on_rows(np.arange(count) != row)
        rows_by_result[result].append(row)
        is_moved = not math.isclose(result, value, rel_tol=1e-12)
        if is_moved and len(rows_by_result[result]) == STEPS:
            return rows_by_result[result]
    return []
