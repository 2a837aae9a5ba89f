"""Filling in the fields that a check from an older release lacks, where its others determine them.

Those are `range`, and `constants`, which has the value of each side that is a plain number. Reports
need both. The file itself is never changed.
"""

import re

import numpy as np
from msgspec.structs import replace

from pytest_claims.record.checks import Check, ConditionEntry, CountedRows
from pytest_claims.record.stored_numbers import StoredInterval, as_stored_interval
from pytest_claims.rules import ranges

# How a side that is a plain number is written, as in "-0.5" or "1e-06".
_PLAIN_NUMBER = re.compile(r"-?[0-9.]+(e[-+][0-9]+)?")
_NO_RANGE: StoredInterval = (None, None)


def upgraded(check: Check) -> Check:
    """Return an old check with its `constants` and its `range` filled in, and a new one as is."""
    if not _is_old(check):
        return check
    condition = check.condition  # the `a > b` of `usually(a > b)`, which has two sides of its own
    if condition:
        condition = replace(condition, constants=_constants_of_sides(condition))
    return replace(
        check,
        constants=_constants_of_sides(check),
        condition=condition,
        range=_recomputed_range(check),
    )


def _is_old(check: Check) -> bool:
    """Tell whether a check was written by a release from before `constants` and `range`."""
    # A check does not name its release. But newer ones give each side an item in `constants`, even
    # if that is None, so the list is empty only in an old check.
    return not check.constants


def _constants_of_sides(compared: Check | ConditionEntry) -> list[float | None]:
    """Return the value of each side that is a plain number, and None for a quantity.

    The sides "train()['accuracy']" and "0.8" give [None, 0.8].
    """
    constants = []
    for index, code in enumerate(compared.sides):
        has_mean = index < len(compared.means)  # a check may have none, as after an error
        mean = compared.means[index] if has_mean else None
        constants.append(_value_of_plain_number(code, mean))
    return constants


def _value_of_plain_number(code: str, mean: float | None) -> float | None:
    """Return the value of a side that is a plain number, or None if the side is a quantity.

    The code is rounded: 1/3 is written "0.333333". The mean of such a side is the exact number, so
    the code is used only if the record has no mean.
    """
    if not _PLAIN_NUMBER.fullmatch(code):
        return None
    if mean is not None:
        return mean
    try:
        return float(code)
    except ValueError:  # the pattern also matches text such as "1.2.3"
        return None


def _recomputed_range(check: Check) -> StoredInterval:
    """Compute the 95% range of an old check's estimate, from the values in the record.

    Return `_NO_RANGE` if there are no values, if they never vary, or if the record lacks some.
    """
    if check.mean is None or check.sample_size == 0 or check.all_values_are_equal:
        return _NO_RANGE
    if check.is_share:  # a condition held on `hits` of the seeds or rows
        share_range = ranges.share_range(check.hits, check.sample_size, ranges.USUAL_LEVEL)
        return as_stored_interval(share_range)
    if check.counted_rows and check.has_independent_samples:
        return _range_of_independent_samples(check.counted_rows)
    if not check.has_all_values:  # of a large frame, only some are kept
        return _NO_RANGE
    return as_stored_interval(ranges.mean_range(np.array(check.numbers), ranges.USUAL_LEVEL))


def _range_of_independent_samples(rows: CountedRows) -> StoredInterval:
    """Compute the range of the difference of two means, if the record has both samples whole."""
    first, second = map(np.array, rows.samples)
    has_all_values = [len(first), len(second)] == rows.counts
    if not has_all_values or min(rows.counts) < 2:
        return _NO_RANGE
    return as_stored_interval(ranges.difference_range(first, second, ranges.USUAL_LEVEL))
