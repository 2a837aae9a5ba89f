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
from pytest_claims.rules.samples import Values, power_of_two_below


class CheckSample(NamedTuple):
    """The values behind one check or one cell, once all of them have been read."""

    values: Values
    pairing: Hashable  # samples for which this is equal have values that pair up, one by one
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
        distance_to_low_end, _distance_to_high_end = lead.reach(alpha)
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
        # All values are divided by one unit, so that no square overflows. That changes no test,
        # and dividing by a power of two loses no digits.
        unit = power_of_two_below(max(float(np.abs(cell.values).max()) for cell in cells))
        self._values = np.array([cell.values / unit for cell in cells])  # a row for each cell
        self._roundings = np.array([cell.rounding for cell in cells]) / unit
        self._means = self._values.mean(axis=1)
        self._squared_errors = self._values.var(axis=1, ddof=1) / self._size

    def unbeaten(self) -> list[bool]:
        """Say for each cell whether no other beats it."""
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

        ours = self._squared_errors[position]
        theirs = self._squared_errors[others]
        errors_of_leads = np.sqrt(theirs + ours)
        t_quantiles = -stdtrit(self._welch_freedom(ours, theirs), self._alpha)
        return bool((leads[others] > t_quantiles * errors_of_leads).any())

    def _welch_freedom(self, ours: float, theirs: Values) -> Values:
        """Return Welch's degrees of freedom for one squared error against each of several."""
        divisors = theirs**2 / (self._size - 1) + ours**2 / (self._size - 1)
        freedom = np.ones(len(theirs))  # where neither cell varies, any number will do
        np.divide((theirs + ours) ** 2, divisors, out=freedom, where=divisors > 0)
        return freedom
