"""Telling a few stored runs, served again and again, from a metric that merely has ties.

A new process agrees with `rows[seed % 10]`, so the repeat can't show that it is only ten runs.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator

import numpy as np

from pytest_claims.errors import ClaimError

Operands = tuple[float, ...]  # what a check reads of one experiment's result

_MAX_SEEDS_READ = 200
_PROBES = 24
_MAX_STORED = 200
_LONGEST_PERIOD, _WORTH_PROBING, _BEYOND_CHANCE = 5000, 0.01, 1e-9
CHEAP_SECONDS = 0.05


def refuse_period(
    call: str,
    outcomes: dict[int, Operands],
    seconds: float,
    probe: Callable[[int], Operands],
    has_verdict: bool,
) -> None:
    """`probe` runs one more seed, and `seconds` is about how long that takes."""
    least_ties = 1 if seconds < CHEAP_SECONDS else 2
    period = _evident_period(outcomes, probe) if has_verdict else None
    outcomes = dict(list(outcomes.items())[:_MAX_SEEDS_READ])
    if period or (_tied_columns(outcomes) and (period := _period(outcomes, probe, least_ties))):
        raise ClaimError(
            f"{call} serves the same few runs again and again: its result depends only on "
            f"seed % {period}. Counting them as further seeds would make up evidence. Let "
            "every seed do a new run. Or count each once: stored runs with recorded(...), and "
            "test examples with sampled_from(...)."
        )


def note_constants(
    call: str, outcomes: dict[int, Operands], constants: Collection[float]
) -> Iterator[str]:
    """`constants` are the floats in the experiment's code and data."""
    columns = _tied_columns(outcomes) if len(constants) < _MAX_STORED else []
    if any(not _is_evenly_spaced(c) and all(x in constants for x in c) for c in columns):
        yield (
            f"Every result of {call} is a number written in its code or data. The verdict is about "
            "choosing among those numbers. For one about new runs like them, use recorded(...)."
        )


def _is_evenly_spaced(distinct: np.ndarray) -> bool:
    """As a share of 100 examples is. Steps may be left out."""
    if len(distinct) < 3:
        return len(distinct) < 2
    steps = np.diff(distinct) / np.diff(distinct).min()
    return bool(np.allclose(steps, steps.round()) and np.median(steps) < 1.5)


def _tied_columns(outcomes: dict[int, Operands]) -> list[np.ndarray]:
    """The distinct values of each number, unless no results tie or they are only counts."""
    # Runs that diverged all tie, and need not be the same run for that.
    finite = [operands for operands in outcomes.values() if np.isfinite(operands).all()]
    distinct = set(finite)
    if not 1 < len(distinct) < len(finite):
        return []
    columns = [np.unique(column) for column in np.array(list(distinct)).T]
    are_counts = all(not (c % 1).any() and (np.diff(c) <= 2).all() for c in columns)
    return [] if are_counts else columns


def _evident_period(outcomes: dict[int, Operands], probe: Callable[[int], Operands]) -> int | None:
    """One that the sample itself suggests, even if its results are only yes or no."""
    counts, size = Counter(outcomes.values()), len(outcomes)
    if not 1 < len(counts) < size:
        return None
    likeliest = max(counts.values()) / size
    for period in range(2, min(size, _LONGEST_PERIOD)):
        first: dict[int, Operands] = {}
        if all(first.setdefault(seed % period, found) == found for seed, found in outcomes.items()):
            chance = likeliest ** (size - len(first))
            is_confirmed = chance < _WORTH_PROBING and _recurs(outcomes, period, probe)
            return period if chance < _BEYOND_CHANCE or is_confirmed else None
    return None


def _period(
    outcomes: dict[int, Operands], probe: Callable[[int], Operands], least_ties: int
) -> int | None:
    """A k for which the result is a function of seed % k, confirmed on further seeds."""
    seeds, counts = list(outcomes), Counter(outcomes.values())
    ties = len(seeds) - len(counts)
    for period in range(2, 5 * len(seeds)):
        explained = len(seeds) - len({seed % period for seed in seeds})
        consistent = (
            len({(seed % period, outcomes[seed]) for seed in seeds}) == len(seeds) - explained
        )
        is_likely = consistent and explained >= max(least_ties, ties / 2)
        if is_likely and _recurs(outcomes, period, probe):
            return period
    return None


def _recurs(outcomes: dict[int, Operands], period: int, probe: Callable[[int], Operands]) -> bool:
    """The rarest results are tried first, since they are the least likely to recur by chance."""
    counts = Counter(outcomes.values())
    rarest = sorted(outcomes, key=lambda seed: counts[outcomes[seed]])[: _PROBES // 4]
    beyond = period * (1 + max(_MAX_SEEDS_READ, len(outcomes)) // period)
    return all(probe(s + beyond * lap) == outcomes[s] for s in rarest for lap in (1, 2, 3, 4))
