"""Checks the arguments of the verbs one by one, and converts each to what a `Question` holds.

Each function returns the converted value, or raises a ClaimError that says what is wrong with it.
Where one takes a `name`, that is the name of the verb's parameter, for the error.
"""

import math
from collections.abc import Iterable
from itertools import islice

from pytest_claims.errors import ClaimError
from pytest_claims.quantities.quantity import Quantity, as_quantity
from pytest_claims.quantities.values import describe, is_whole, read_single_number
from pytest_claims.rules.samples import Interval
from pytest_claims.seeds import MAX_SEEDS

_SEEDS_BELOW = 2**64  # torch takes no larger seed


def as_plain_number(name: str, value: object) -> float:
    """Return an argument that must be one finite number, and neither a quantity nor a bool."""
    if isinstance(value, Quantity | bool):
        raise ClaimError(f"The argument {name} must be a plain number, not {value!r}.")
    return read_single_number(value, f"The argument {name}")


def as_positive_number(name: str, value: object) -> float:
    """Return an argument that must be above 0, such as `within` or `resolution`."""
    number = as_plain_number(name, value)
    if number <= 0:
        raise ClaimError(
            f"The argument {name} must be above 0, not {value!r}: it is a size, in the values' "
            "unit."
        )
    return number


def as_level(level: object) -> float:
    """Return the confidence level of a measurement or a table."""
    number = as_plain_number("level", level)
    if not 0 < number < 1:
        raise ClaimError(
            f"The level must lie strictly between 0 and 1, such as 0.95, not {level!r}."
        )
    return number


def as_share(share: object) -> float:
    """Return the share of seeds that `usually` is to show."""
    number = as_plain_number("share", share)
    if not 0 < number < 1:
        raise ClaimError(
            f"The share must lie strictly between 0 and 1, not {share!r}: no number of seeds "
            'can show "always" or "never". Try share=0.9.'
        )
    return number


def as_bounds(bounds: object, region: Interval) -> Interval:
    """Return `bounds=` as (low, high), the limits between which every value lies.

    Bounds that lie wholly inside or wholly outside the check's `region` are refused, since they
    would settle the verdict without any trial.
    """
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise ClaimError(f"The bounds must be a pair (low, high), not {describe(bounds)}.")
    low = as_plain_number("bounds[0]", bounds[0])
    high = as_plain_number("bounds[1]", bounds[1])
    if low >= high or math.isinf(high - low):
        raise ClaimError(f"The bounds must be (low, high) with low < high, not {bounds!r}.")
    region_low, region_high = region
    are_inside_region = region_low < low and high < region_high
    are_outside_region = high <= region_low or region_high <= low
    if are_inside_region:
        raise ClaimError(f"This check can't fail: all of bounds={bounds!r} is inside the margin.")
    if are_outside_region:
        raise ClaimError(f"This check can't pass: all of bounds={bounds!r} is outside the margin.")
    return low, high


def as_sides(*arguments: object) -> list[Quantity]:
    """Convert the arguments of a verb, such as `accuracy` and 0.9, to quantities.

    Each argument must be a quantity or a single number, and at least one must come from `trial` or
    `recorded`.
    """
    sides = [as_quantity(argument) for argument in arguments]
    are_all_plain_values = not any(side.inputs for side in sides)
    if are_all_plain_values:
        raise ClaimError(
            f"A check needs a quantity made with trial or recorded, but got only plain values: "
            f"{', '.join(map(str, sides))}. They don't vary with the seed, so use assert."
        )
    for argument in arguments:
        _refuse_unless_quantity_or_number(argument)
    return sides


def _refuse_unless_quantity_or_number(side: object) -> None:
    """Refuse a side such as a list, which is neither a quantity nor one finite number."""
    if not isinstance(side, Quantity):
        read_single_number(side, "One side of the check")  # raises for anything else


def as_seeds(seeds: Iterable[int]) -> list[int]:
    """Return the seeds that `reproduces` is to run, as a list of distinct whole numbers."""
    if not isinstance(seeds, Iterable):
        raise _bad_seeds_error(seeds)
    listed = list(islice(seeds, MAX_SEEDS + 1))  # it may be endless
    if len(listed) > MAX_SEEDS:
        raise ClaimError(
            f"The argument seeds may hold at most {MAX_SEEDS:,} seeds, and these are more."
        )
    are_all_valid = all(is_whole(seed) and 0 <= seed < _SEEDS_BELOW for seed in listed)
    if not listed or not are_all_valid:
        raise _bad_seeds_error(seeds)
    has_duplicates = len(set(listed)) < len(listed)
    if has_duplicates:
        raise _bad_seeds_error(seeds)
    return [int(seed) for seed in listed]


def _bad_seeds_error(seeds: object) -> ClaimError:
    """Make the error for a `seeds=` that is no list of distinct seeds."""
    return ClaimError(
        f"The seeds must be distinct non-negative integers, such as range(5), not {seeds!r}."
    )
