"""Two searches by bisection: for the size that a sample needs, and for the end of an interval."""

from bisect import bisect_left
from collections.abc import Callable

from pytest_claims.seeds import MAX_SEEDS

_HALVINGS = 40  # which find an end to within a trillionth of the distance between the bounds


def smallest_size(is_enough: Callable[[int], bool], start: int = 1) -> int | None:
    """Return the least n from `start` that is enough, or None if `MAX_SEEDS` are not.

    Once an n is enough, every larger one must be too.
    """
    sizes = range(start, MAX_SEEDS + 1)
    # Over the sizes, `is_enough` runs False, ..., False, True, ..., True. That is a sorted list, in
    # which `bisect_left` finds the first True.
    index_of_first_enough = bisect_left(sizes, True, key=is_enough)
    return sizes[index_of_first_enough] if index_of_first_enough < len(sizes) else None


def lower_end(is_excluded: Callable[[float], bool], low: float, high: float) -> float:
    """Return the lower end of a confidence interval that lies between `low` and `high`.

    `is_excluded(point)` says whether a test rules out a mean as low as that point. It must be true
    below the end, and false above it. The result errs downwards, so the interval is never too
    narrow. It is `low` if nothing is ruled out.
    """
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if is_excluded(middle):
            low = middle
        else:
            high = middle
    return low


def upper_end(is_excluded: Callable[[float], bool], low: float, high: float) -> float:
    """Return the upper end of a confidence interval that lies between `low` and `high`.

    `is_excluded(point)` says whether a test rules out a mean as high as that point. The upper end
    for a mean is minus the lower end for the negated mean, so `lower_end` does the search.
    """
    negated_end = lower_end(lambda negated: is_excluded(-negated), -high, -low)
    return 0.0 - negated_end  # a plain minus could give -0.0
