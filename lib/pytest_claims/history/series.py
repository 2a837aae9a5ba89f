"""Turning a check's nights into a series of sizes, each with its standard error.

The test for a drift sees only this series, so it treats trials, recorded runs and metrics alike.
Two things must be got right here.

A check stops as soon as it is decided, which biases its whole sample. So a night's size is the mean
of its first values, which are read before the check can stop.

Nights may share their evidence: the same seeds, or a file that has gained one row. Twenty such
nights say little more than one. So each size notes whether it is *fresh*, which means that it rests
on seeds or rows that no earlier fresh size has used.
"""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from pytest_claims.history import shifts
from pytest_claims.record import Check
from pytest_claims.rules import ranges
from pytest_claims.rules.samples import FIRST_LOOK, mean_and_spread

# Recorded values may be equal by chance. Rows are fresh if at most this share has been seen before.
_MAX_SHARE_SEEN = 0.25
# Nights that begin with this many equal seeds read the same sequence of seeds or examples.
_SEEDS_THAT_NAME_A_SEQUENCE = 3
# Sizes that differ by less than this share are the same but for rounding.
ROUNDING = 1e-9


class NightlySize(NamedTuple):
    """A check's size on one night, or on several nights in a row that repeated it exactly."""

    night: int
    last_night: int  # the last that repeated it, or else `night`
    size: float
    error: float  # its standard error, or 0 if that is unknown
    freedom: float  # the degrees of freedom of that error
    is_fresh: bool


class SizeSeries(NamedTuple):
    """A check's sizes, the oldest first."""

    sizes: list[NightlySize]
    # If the history begins with fixed seeds, the first night with other seeds. See `size_series`.
    end_of_fixed_seeds: int | None


def size_series(check_by_night: dict[int, Check]) -> SizeSeries:
    """Return the series of a check that has an estimate on each of these nights.

    A history may run the same seeds every night. Their luck is then the same in every size, and
    cancels when sizes are compared. So as long as the seeds have never changed, a size has no error
    and counts as fresh. Such sizes can't be compared with those after `end_of_fixed_seeds`.
    """
    sizes = _distinct_sizes(check_by_night)
    fixed_count = _count_sizes_on_first_seeds(sizes, check_by_night)
    if fixed_count < 2:  # it takes two sizes to show that the seeds are fixed
        return SizeSeries(sizes, end_of_fixed_seeds=None)
    on_fixed_seeds = [size._replace(error=0.0, is_fresh=True) for size in sizes[:fixed_count]]
    later = sizes[fixed_count:]
    return SizeSeries(on_fixed_seeds + later, end_of_fixed_seeds=later[0].night if later else None)


def _distinct_sizes(check_by_night: dict[int, Check]) -> list[NightlySize]:
    """Return each night's size, noting whether it is fresh.

    A night that is not fresh and has the same size as the one before adds nothing. It only extends
    the `last_night` of that size.
    """
    sizes: list[NightlySize] = []
    used_evidence: set[Hashable] = set()
    for night, check in check_by_night.items():
        evidence = _evidence_of(check)
        is_fresh = not sizes or _is_mostly_new(evidence, used_evidence)
        if is_fresh:
            used_evidence.update(evidence)
        size, error, freedom = _size_error_and_freedom(check)
        is_a_repetition = not is_fresh and math.isclose(size, sizes[-1].size, rel_tol=ROUNDING)
        if is_a_repetition:
            sizes[-1] = sizes[-1]._replace(last_night=night)
        else:
            sizes.append(
                NightlySize(
                    night=night,
                    last_night=night,
                    size=size,
                    error=error,
                    freedom=freedom,
                    is_fresh=is_fresh,
                )
            )
    return sizes


def _count_sizes_on_first_seeds(sizes: list[NightlySize], check_by_night: dict[int, Check]) -> int:
    """Count how many sizes in a row, from the first on, come from trials on the first one's seeds.

    A check on recorded runs has no seeds, and gives 0.
    """
    checks = [check_by_night[size.night] for size in sizes]
    for count, check in enumerate(checks):
        reads_recorded_runs = bool(check.rows)
        if reads_recorded_runs or _evidence_of(check) != _evidence_of(checks[0]):
            return count
    return len(checks)


def _evidence_of(check: Check) -> list[Hashable]:
    """List items that stand for what a check has read, so that a later night's can be compared.

    A check on trials gives a single item, which is its first seeds: [(17, 4, 92)]. A check on
    recorded runs gives each recorded value: [0.91, 0.93, 0.92]. A metric's values are not in the
    record, so it gives an empty list.
    """
    if check.rows is None:
        return [tuple(check.seeds[:_SEEDS_THAT_NAME_A_SEQUENCE])]
    values: list[Hashable] = [*check.numbers]
    for sample in check.rows.samples:  # each side's values, if the sides are independent
        values += sample
    return values


def _is_mostly_new(evidence: list[Hashable], seen: set[Hashable]) -> bool:
    """Tell whether at most a quarter of the evidence is in `seen`. No evidence at all is not new.

    Recorded values that are only 0 or 1 have soon all been seen, even if the rows are new. That
    errs on the side of caution.
    """
    seen_count = sum(item in seen for item in evidence)
    return bool(evidence) and seen_count <= _MAX_SHARE_SEEN * len(evidence)


def _size_error_and_freedom(check: Check) -> tuple[float, float, float]:
    """Return a check's size, its standard error, and the degrees of freedom of that error.

    For trials, they come from the first values, which stopping early can't have biased. For
    recorded runs, or with fewer than two values, they come from the check's own estimate and range.
    """
    values = [] if check.rows else _values_before_stopping(check)
    if len(values) > 1:
        mean, spread = mean_and_spread(np.array(values))  # the spread's divisor is the count
        return mean, spread / math.sqrt(len(values) - 1), len(values) - 1
    freedom = shifts.degrees_of_freedom(check)
    return check.mean or 0.0, _error_from_range(check, freedom), freedom


def _values_before_stopping(check: Check) -> list[float]:
    """Return the first values of a check on trials: those that it had to read before a verdict."""
    values = check.numbers
    if not check.rule:  # it had no sequential rule, and so a fixed number of seeds
        return values
    # No sequential rule gives any verdict before it has `FIRST_LOOK` values.
    needed_for_support = max(check.least_seeds or 0, check.min_seeds or 0, FIRST_LOOK)
    if len(values) >= needed_for_support:
        return values[:needed_for_support]
    return values[:FIRST_LOOK]  # a refutation may come sooner than support


def _error_from_range(check: Check, freedom: float) -> float:
    """Return the standard error that the check's range implies, or 0 if that has an open end."""
    low, high = check.range
    if low is None or high is None:
        return 0.0
    return (high - low) / 2 / ranges.t_quantile(freedom, (1 - check.level) / 2)
