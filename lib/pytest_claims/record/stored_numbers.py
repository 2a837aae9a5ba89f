"""How a record stores numbers that are not finite, since strict JSON has no way to write them."""

import math
from typing import Literal

# A number, or its name if it is not finite.
StoredNumber = float | Literal["nan", "inf", "-inf"]
# The low and the high end of an interval, with None for an open end.
StoredInterval = tuple[float | None, float | None]


def as_stored_number(value: float) -> StoredNumber:
    """Return a finite number as it is, and any other as "nan", "inf" or "-inf"."""
    if math.isfinite(value):
        return value
    if math.isnan(value):
        return "nan"
    return "inf" if value > 0 else "-inf"


def as_stored_interval(interval: tuple[float, float]) -> StoredInterval:
    """Return an interval as a record stores it, with None for an end that is not finite."""
    low, high = interval
    return _as_stored_end(low), _as_stored_end(high)


def _as_stored_end(end: float) -> float | None:
    """Return a finite end as a plain float, and an open one as None."""
    if not math.isfinite(end):
        return None
    return float(end) + 0.0  # a plain float and not numpy's. Adding 0.0 turns -0.0 into 0.0.


def as_interval(stored: StoredInterval) -> tuple[float, float]:
    """Return a stored interval in a form to compute with, where an open end is infinite."""
    stored_low, stored_high = stored
    low = -math.inf if stored_low is None else stored_low
    high = math.inf if stored_high is None else stored_high
    return low, high
