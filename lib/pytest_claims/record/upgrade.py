"""Filling in, for a record of an older release, the fields that its other fields determine."""

import re

import numpy as np
from msgspec.structs import replace

from pytest_claims.record.schema import Check, Condition, Ends, as_ends
from pytest_claims.rules import ranges

_NUMBER = re.compile(r"-?[0-9.]+(e[-+][0-9]+)?")


def upgraded(check: Check) -> Check:
    if check.constants:  # every check of this release has them, unless it has no sides
        return check
    condition = check.condition and replace(check.condition, constants=_constants(check.condition))
    check = replace(check, constants=_constants(check), condition=condition)
    return replace(check, range=_range(check))


def _constants(source: Check | Condition) -> list[float | None]:
    """Older records have a plain number only as rounded text, and sometimes as a mean."""
    found: list[float | None] = []
    for text, mean in zip(source.sides, [*source.means, None, None], strict=False):
        try:
            found.append(
                (float(text) if mean is None else mean) if _NUMBER.fullmatch(text) else None
            )
        except ValueError:
            found.append(None)
    return found


def _range(check: Check) -> Ends:
    """Open where the record does not have all the values, as of a large table."""
    rows, level = check.rows, ranges.USUAL_LEVEL
    if check.mean is None or not check.size or check.identical:
        return None, None
    if check.is_share:
        return as_ends(ranges.share_range(check.hits, check.size, level))
    if rows and rows.samples:
        a, b = map(np.array, rows.samples)
        is_whole = [len(a), len(b)] == rows.counts and min(rows.counts) > 1
        return as_ends(ranges.difference_range(a, b, level)) if is_whole else (None, None)
    is_whole = len(check.numbers) == check.size
    return as_ends(ranges.mean_range(np.array(check.numbers), level)) if is_whole else (None, None)
