"""Decides which cells of one column of a table are bold: those that no other cell beats.

Marking only the highest mean would claim a difference that may be chance. So each cell is tested
against every cell that is ahead of it, and cells that can't be told from the best are all bold.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_claims.rules.estimate import Estimate
from pytest_claims.rules.ranges import t_quantile
from pytest_claims.rules.samples import Values, power_of_two_at_most


class CheckSample(NamedTuple):
    """The values behind one check or one cell, once all of them have been read."""

    values: Values
    # Names the seeds or rows that the values come from. If two samples have an equal `pairing`,
    # their first values belong together, as do their second values, and so on.
    pairing: Hashable
    rounding: float = 0.0  # a difference no larger than this is a tie
    estimate: Estimate | None = None  # for a check whose estimate is no plain mean of its values


def unbeaten(cells: Sequence[CheckSample], level: float) -> list[bool]:
    """Say for each cell of a column whether no other beats it. Higher values are better.

    `level` is a confidence level such as 0.95. Each comparison is a one-sided test with an alpha of
    (1 - level) / (cells - 1), so the truly best cell is beaten with a chance of at most 1 - level.
    Two cells with the same `pairing` get a paired test.
    """
    if len(cells) < 2:
        return [True] * len(cells)
    alpha = (1 - level) / (len(cells) - 1)
    have_equal_sizes = len({len(cell.values) for cell in cells}) == 1
    if have_equal_sizes and _are_plain_means(cells):  # the usual column, which has a quicker way
        return _EqualSizedMeans(cells, alpha).unbeaten()
    return _unbeaten_estimates(cells, alpha)


def _are_plain_means(cells: Sequence[CheckSample]) -> bool:
    """Say whether every cell shows just the mean of its values."""
    return not any(cell.estimate for cell in cells)


def _unbeaten_estimates(cells: Sequence[CheckSample], alpha: float) -> list[bool]:
    """Compare the cells two at a time, as estimates. This serves any column, but is slow."""
    estimates = [cell.estimate or Estimate.of_mean(cell.pairing, cell.values) for cell in cells]

    def beats(winner: int, loser: int) -> bool:
        """Say whether the cell at one position is significantly ahead of that at another."""
        if estimates[winner].value <= estimates[loser].value:
            return False
        lead = estimates[winner] - estimates[loser]
        rounding = cells[winner].rounding + cells[loser].rounding
        # The lead is significant if its whole interval lies above what rounding could explain.
        distance_to_low_end = lead.distances_to_ends(alpha).below
        return lead.value - rounding > distance_to_low_end

    positions = range(len(cells))
    return [not any(beats(other, position) for other in positions) for position in positions]


class _EqualSizedMeans:
    """Compares the cells of the usual column, whose cells are plain means of equally many values.

    Each cell is tested against all the others at once, which keeps a long column quick.
    """

    def __init__(self, cells: Sequence[CheckSample], alpha: float) -> None:
        self._alpha = alpha
        self._pairings = [cell.pairing for cell in cells]
        self._size = len(cells[0].values)
        divisor = _divisor_against_overflow(cells)
        self._values = np.array([cell.values / divisor for cell in cells])  # a row for each cell
        self._roundings = np.array([cell.rounding for cell in cells]) / divisor
        self._means = self._values.mean(axis=1)
        # The square of the standard error of each cell's mean.
        self._squared_errors = self._values.var(axis=1, ddof=1) / self._size

    def unbeaten(self) -> list[bool]:
        """Say for each cell whether no other beats it."""
        # Cells with the same pairing ran on the same seeds or rows, and get a paired test.
        positions_by_pairing = defaultdict(list)
        for position, pairing in enumerate(self._pairings):
            positions_by_pairing[pairing].append(position)

        return [
            not self._is_beaten(position, paired_positions=positions_by_pairing[pairing])
            for position, pairing in enumerate(self._pairings)
        ]

    def _is_beaten(self, position: int, paired_positions: list[int]) -> bool:
        """Say whether the cell at `position` loses a test to any cell that is ahead of it.

        It gets a paired test against the cells at `paired_positions`, and Welch's against the rest.
        """
        # `is_paired`, `leads` and `is_ahead` have an entry for each cell of the column.
        is_paired = np.zeros(len(self._pairings), bool)
        is_paired[paired_positions] = True
        # How far each cell's mean is ahead of this cell's, beyond what rounding could explain.
        leads = self._means - self._means[position] - self._roundings - self._roundings[position]
        is_ahead = leads > 0
        loses_to_paired = self._loses_paired_test(position, is_ahead & is_paired, leads)
        loses_to_independent = self._loses_welch_test(position, is_ahead & ~is_paired, leads)
        return loses_to_paired or loses_to_independent

    def _loses_paired_test(self, position: int, others: NDArray[np.bool_], leads: Values) -> bool:
        """Say whether the cell at `position` loses a paired t test to any of the `others`.

        `others` is a mask over all cells, and `leads` has each cell's lead over this one.
        """
        differences = self._values[others] - self._values[position]
        errors = differences.std(axis=1, ddof=1) / math.sqrt(self._size)
        leads_needed = t_quantile(self._size - 1, self._alpha) * errors
        return bool((leads[others] > leads_needed).any())

    def _loses_welch_test(self, position: int, others: NDArray[np.bool_], leads: Values) -> bool:
        """Say whether the cell at `position` loses Welch's test to any of the `others`.

        `others` is a mask over all cells, and `leads` has each cell's lead over this one.
        """
        from scipy.special import stdtrit  # the quantiles of Student's t, for a whole array

        own_squared_error = self._squared_errors[position]
        other_squared_errors = self._squared_errors[others]
        errors_of_leads = np.sqrt(other_squared_errors + own_squared_error)
        freedom = self._welch_freedom(own_squared_error, other_squared_errors)
        t_quantiles = -stdtrit(freedom, self._alpha)  # negated, to get those of the upper tail
        leads_needed = t_quantiles * errors_of_leads
        return bool((leads[others] > leads_needed).any())

    def _welch_freedom(self, own: float, others: Values) -> Values:
        """Return the degrees of freedom of Welch's test, for one cell against each of some others.

        `own` and `others` are the cells' squared standard errors. For two such squares a and b,
        each from n values, the formula is (a + b)² / (a² / (n - 1) + b² / (n - 1)).
        """
        numerators = (others + own) ** 2
        denominators = others**2 / (self._size - 1) + own**2 / (self._size - 1)
        # Where neither cell varies, the formula is 0 / 0. The error is then 0, so that any degrees
        # of freedom will do, and they are left at 1.
        freedom = np.ones(len(others))
        np.divide(numerators, denominators, out=freedom, where=denominators > 0)
        return freedom


def _divisor_against_overflow(cells: Sequence[CheckSample]) -> float:
    """Return a number that brings the largest of all values near 1, so that no square overflows.

    Dividing all values by one number changes no test. It is a power of two, which loses no digits.
    """
    largest_value = max(float(np.abs(cell.values).max()) for cell in cells)
    return power_of_two_at_most(largest_value)
