"""Telling a few stored runs, served again and again, from a metric that merely has ties."""

from collections import Counter
from collections.abc import Callable, Collection

import numpy as np

from pytest_claims.errors import ClaimError

Operands = tuple[float, ...]  # what a check reads of one experiment's result

_MOST_SEEDS_READ = 200
_PROBES = 24
_MOST_STORED = 200
CHEAP_SECONDS = 0.05


def refuse_stored_runs(
    call: str,
    outcomes: dict[int, Operands],
    constants: Collection[float],
    seconds: float,
    probe: Callable[[int], Operands],
) -> None:
    """`constants` are the floats in the experiment's code and data; `probe` runs one more seed."""
    outcomes = dict(list(outcomes.items())[:_MOST_SEEDS_READ])
    distinct = set(outcomes.values())
    if not 1 < len(distinct) < len(outcomes):
        return
    columns = [np.unique(column) for column in np.array(list(distinct)).T]
    if all(not (column % 1).any() and (np.diff(column) <= 2).all() for column in columns):
        return  # a yes or no, or a count
    if period := _period(outcomes, probe, least_ties=1 if seconds < CHEAP_SECONDS else 2):
        how = f"its result depends only on seed % {period}"
    elif len(constants) < _MOST_STORED and any(_is_from(constants, c) for c in columns):
        how = f"its {len(distinct)} distinct results are all numbers written in its code or data"
    else:
        return
    raise ClaimError(
        f"{call} serves the same few runs again and again: {how}. Counting those as "
        f"{len(outcomes)} seeds would make up evidence. Let every seed do a new run, or compare "
        "the stored ones with recorded(...), which counts each once."
    )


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
        if consistent and explained >= max(least_ties, ties / 2):
            # The rarest results first, since they are the least likely to recur by chance.
            rarest = sorted(seeds, key=lambda seed: counts[outcomes[seed]])
            beyond = period * (1 + _MOST_SEEDS_READ // period)
            probes = [(seed, seed + beyond * lap) for seed in rarest for lap in (1, 2, 3, 4)]
            if all(probe(later) == outcomes[seed] for seed, later in probes[:_PROBES]):
                return period
    return None


def _is_from(constants: Collection[float], values: np.ndarray) -> bool:
    """Round or evenly spaced numbers are more likely a grid of settings, from which a run chose."""
    is_round = all(value == float(f"{value:.1g}") for value in values)
    is_grid = (
        is_round or _is_evenly_spaced(values) or _is_evenly_spaced(np.array(sorted(constants)))
    )
    return not is_grid and all(value in constants for value in values)


def _is_evenly_spaced(rising: np.ndarray) -> bool:
    steps = np.diff(rising)
    return len(steps) < 2 or bool(np.allclose(steps, steps[0], atol=0))
