"""Which rows of a table's column may be the best: those that no other row beats."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from pytest_claims.rules.estimate import Estimate
from pytest_claims.rules.ranges import t_quantile
from pytest_claims.rules.sequences import Values


class CheckSample(NamedTuple):
    """One row's values, of which higher ones are better."""

    values: Values
    pairing: Hashable  # rows for which this is equal have values that pair up, position by position
    rounding: float = 0.0  # a difference no larger than this is a tie
    estimate: Estimate | None = None  # if the row is no plain mean of its values


def _unbeaten_estimates(rows: Sequence[CheckSample], alpha: float) -> list[bool]:
    estimates = [row.estimate or Estimate.of_mean(row.pairing, row.values) for row in rows]

    def is_beaten(own: int) -> bool:
        ahead = (n for n, other in enumerate(estimates) if other.value > estimates[own].value)
        leads = (
            (estimates[n] - estimates[own], rows[n].rounding + rows[own].rounding) for n in ahead
        )
        return any(lead.value - rounding > lead.reach(alpha)[0] for lead, rounding in leads)

    return [not is_beaten(own) for own in range(len(rows))]


def unbeaten(rows: Sequence[CheckSample], level: float) -> list[bool]:
    """Each of a row's rivals gets a one-sided test at (1 - level) / (rows - 1).

    The truly best row is therefore beaten with a chance of at most 1 - level. The test is paired
    where the rows are, and otherwise as in `TTest.compare`.
    """
    from scipy.special import stdtrit

    if len(rows) < 2:
        return [True] * len(rows)
    alpha = (1 - level) / (len(rows) - 1)
    if any(row.estimate for row in rows) or len({len(row.values) for row in rows}) > 1:
        return _unbeaten_estimates(rows, alpha)
    # Scaled, so that no square overflows.
    unit = math.ldexp(0.5, math.frexp(max(float(np.abs(row.values).max()) for row in rows))[1])
    samples = [row.values / unit for row in rows]
    means, sizes = np.array([x.mean() for x in samples]), np.array([len(x) for x in samples])
    variances = np.array([x.var(ddof=1) for x in samples]) / sizes
    rounding = np.array([row.rounding for row in rows]) / unit
    members: dict[Hashable, list[int]] = defaultdict(list)
    for position, row in enumerate(rows):
        members[row.pairing].append(position)

    result = [True] * len(rows)
    for group in members.values():
        matrix, size = np.array([samples[position] for position in group]), sizes[group[0]]
        is_independent = ~np.isin(np.arange(len(rows)), group)
        paired_quantile = t_quantile(size - 1, alpha)
        for own in group:
            lead = means - means[own] - rounding - rounding[own]
            ahead = lead[group] > 0
            errors = (matrix[ahead] - samples[own]).std(axis=1, ddof=1) / math.sqrt(size)
            others = np.flatnonzero(is_independent & (lead > 0))
            both = variances[others] + variances[own]
            spread = variances[others] ** 2 / (sizes[others] - 1) + variances[own] ** 2 / (size - 1)
            freedom = np.divide(both**2, spread, out=np.ones(len(others)), where=spread > 0)
            result[own] = not (
                (lead[group][ahead] > paired_quantile * errors).any()
                or (lead[others] > -stdtrit(freedom, alpha) * np.sqrt(both)).any()
            )
    return result
