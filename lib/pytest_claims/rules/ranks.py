"""Ranking the rows of a table over its columns, as Demšar (2006) ranks methods over data sets.

Each column is one observation. A row's mean rank says where it stands, but not whether that is
chance. So each pair of rows gets Wilcoxon's signed-rank test, and Holm's correction allows for the
number of pairs. Nemenyi's test is not used, since its verdict on two rows depends on which other
rows are in the table (Benavoli, Corani and Mangili, 2016).

Everywhere here, higher scores are better, and rank 1 is the best. A row's "place" is its index in
the order of mean ranks: 0 for the best row, 1 for the next, and so on.
"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_claims.rules.samples import Values

# Up to this many differences, a p-value is exact. Beyond it, the normal approximation is close.
_MAX_EXACT_SIZE = 50


class RankedRows(NamedTuple):
    """What ranking has found. Rows are numbered from 0, in the table's order."""

    mean_ranks: Values
    best_first: list[int]  # the rows, in the order of their mean ranks
    p_values: Values  # after Holm's correction: [a, b] is that of the rows a and b
    told_apart: NDArray[np.bool_]  # [a, b] is true if the p-value of a and b is at most alpha
    joined: list[list[int]]  # the rows of each bar: [[0, 2]] if only 0 and 2 are not told apart


def columns_needed(row_count: int, alpha: float) -> int:
    """Return the fewest columns that a table needs before a pair of its rows can be told apart.

    A row that wins on all of n columns has the p-value 2 / 2**n. Holm's correction multiplies the
    smallest p-value by the number of pairs.
    """
    pair_count = math.comb(row_count, 2)
    # This is the least n for which pair_count * 2 / 2**n <= alpha.
    return math.ceil(math.log2(2 * pair_count / alpha))


def rank_rows(scores: Values, roundings: Values, alpha: float) -> RankedRows:
    """Rank the rows of `scores`, and find which of them can't be told apart at this alpha.

    `roundings` has the rounding of each score. A score of minus infinity ranks last.
    """
    ranks_by_column = [
        _ranks_from_lowest(-column, rounding)
        for column, rounding in zip(scores.T, roundings.T, strict=True)
    ]
    mean_ranks = np.mean(ranks_by_column, axis=0)
    best_first = np.argsort(mean_ranks, kind="stable").tolist()
    p_values = _corrected_p_values(scores, roundings)
    told_apart = p_values <= alpha
    joined = joined_sets(best_first, told_apart)
    return RankedRows(mean_ranks, best_first, p_values, told_apart, joined)


def _ranks_from_lowest(values: Values, roundings: Values) -> Values:
    """Give rank 1 to the lowest value. Ties share their mean rank: 7, 5, 5 get 3, 1.5, 1.5.

    Two values tie if they differ by no more than their roundings.
    """
    order = np.argsort(values)
    ascending = values[order]  # 5, 5, 7
    sorted_roundings = roundings[order]
    highest_tie_with_previous = ascending[:-1] + sorted_roundings[:-1] + sorted_roundings[1:]
    exceeds_previous = ascending[1:] > highest_tie_with_previous  # no, yes
    tie_numbers = np.cumsum([0, *exceeds_previous])  # 0, 0, 1: values that tie share a number
    tie_sizes = np.bincount(tie_numbers)  # 2, 1
    last_rank_of_tie = np.cumsum(tie_sizes)  # 2, 3
    mean_rank_of_tie = last_rank_of_tie - (tie_sizes - 1) / 2  # 1.5, 3
    ranks = np.empty(len(values))
    ranks[order] = mean_rank_of_tie[tie_numbers]  # back in the order of `values`
    return ranks


def _corrected_p_values(scores: Values, roundings: Values) -> Values:
    """Test each pair of rows, and return the square matrix of Holm's p-values."""
    pairs = list(combinations(range(len(scores)), 2))
    uncorrected = [
        signed_rank_p_value(scores[a], scores[b], roundings[a] + roundings[b]) for a, b in pairs
    ]
    matrix = np.ones((len(scores), len(scores)))
    for (a, b), p_value in zip(pairs, holm_corrected(np.array(uncorrected)), strict=True):
        matrix[a, b] = p_value
        matrix[b, a] = p_value
    return matrix


def holm_corrected(p_values: Values) -> Values:
    """Correct p-values by Holm's method, so that each can be compared with alpha itself.

    Of m p-values, the smallest is multiplied by m, the next by m - 1, and so on. None may then be
    below an earlier one, or above 1.

    So 0.01, 0.04, 0.03 become 0.03, 0.06, 0.06.
    """
    order = np.argsort(p_values)
    multiplied = p_values[order] * np.arange(len(p_values), 0, -1)
    corrected = np.empty(len(p_values))
    corrected[order] = np.minimum(np.maximum.accumulate(multiplied), 1)
    return corrected


def signed_rank_p_value(a: Values, b: Values, roundings: Values) -> float:
    """Return the two-sided p-value of Wilcoxon's signed-rank test. Pairs that tie are left out.

    `roundings` has the rounding of each difference.
    """
    differs = (a > b + roundings) | (b > a + roundings)
    if not differs.any():
        return 1.0
    differences = a[differs] - b[differs]
    ranks = _ranks_from_lowest(np.abs(differences), roundings[differs])
    smaller_sum = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    if len(ranks) <= _MAX_EXACT_SIZE:
        one_sided = _exact_chance_of_at_most(smaller_sum, ranks)
    else:
        one_sided = _approximate_chance_of_at_most(smaller_sum, ranks)
    return min(2 * one_sided, 1.0)


def _exact_chance_of_at_most(limit: float, ranks: Values) -> float:
    """Toss a coin for each rank: return the chance that those with heads sum to at most `limit`."""
    doubled_ranks = np.rint(2 * ranks).astype(int)  # a rank may be a half, and an index may not
    # Item s is the chance that the doubled ranks with heads sum to s, over the tosses so far.
    chance_of_sum = np.zeros(doubled_ranks.sum() + 1)
    chance_of_sum[0] = 1
    for rank in doubled_ranks:
        after_tails = chance_of_sum
        after_heads = np.roll(chance_of_sum, rank)  # each sum grows by `rank`
        chance_of_sum = (after_tails + after_heads) / 2
    return float(chance_of_sum[: round(2 * limit) + 1].sum())


def _approximate_chance_of_at_most(limit: float, ranks: Values) -> float:
    """Approximate `_exact_chance_of_at_most` by the normal distribution."""
    mean = ranks.sum() / 2
    standard_deviation = math.sqrt((ranks**2).sum()) / 2
    z_score = (mean - limit) / standard_deviation  # how far below the mean the limit lies
    return math.erfc(z_score / math.sqrt(2)) / 2  # the normal distribution's tail beyond that


def joined_sets(best_first: list[int], told_apart: NDArray[np.bool_]) -> list[list[int]]:
    """Return the sets of rows that a diagram joins with a bar, each in the order of `best_first`.

    No pair within a set is told apart, and every pair that is not told apart shares some set. A set
    may therefore skip a row: the first and the third row can be alike although the second is told
    apart from one of them.
    """
    are_alike = ~told_apart[np.ix_(best_first, best_first)]  # indexed by two places
    bars: list[set[int]] = []  # the places that each bar joins
    # The widest pairs come first, since their bars take in most of the narrower ones.
    for first, last in _pairs_widest_first(len(best_first)):
        is_joined = any({first, last} <= bar for bar in bars)
        if are_alike[first, last] and not is_joined:
            bars.append(_grown_set(first, last, are_alike))
    sorted_bars = sorted(sorted(bar) for bar in bars)
    return [[best_first[place] for place in bar] for bar in sorted_bars]


def _pairs_widest_first(place_count: int) -> list[tuple[int, int]]:
    """Return all pairs of places, those furthest apart first: 3 gives (0, 2), (0, 1), (1, 2)."""
    pairs = combinations(range(place_count), 2)
    return sorted(pairs, key=lambda pair: pair[1] - pair[0], reverse=True)


def _grown_set(first: int, last: int, are_alike: NDArray[np.bool_]) -> set[int]:
    """Start from two places that are alike, and add each place that is alike to all so far."""
    between = range(first + 1, last)  # tried first, so that a bar skips as few rows as it can
    places = {first, last}
    outside = [*range(first), *range(last + 1, len(are_alike))]
    for newcomer in [*between, *outside]:
        if all(are_alike[newcomer, place] for place in places):
            places.add(newcomer)
    return places
