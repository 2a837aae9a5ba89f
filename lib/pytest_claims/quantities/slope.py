"""`slope`: how fast a quantity changes with a setting, such as the error with the size of the data.

The least-squares slope is a weighted sum of the y values, whose weights follow from the x values
alone. So it is plain arithmetic on each seed, and its error comes from how it varies between seeds.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from pytest_claims import units
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.base import name_unless_too_long
from pytest_claims.quantities.operations import Evaluated, Function, Operation
from pytest_claims.quantities.quantity import Quantity, QuantityLike, as_quantity
from pytest_claims.quantities.shared_text import shared_text, shared_words
from pytest_claims.quantities.values import (
    FLOAT64_EPSILON,
    describe,
    read_single_number,
    rounding_in,
)

__tracebackhide__ = True


def slope(points: Mapping[Any, QuantityLike | float]) -> Quantity:
    """Make the quantity that is the least-squares slope of y against x, on each seed.

    A check on it asks about the mean of those slopes. For a power law, give the logarithms of both
    x and y. The slope is then the exponent.

    Parameters
    ----------
    points : dict
        The quantity y at each number x. The quantities are of trials, or of recorded runs that
        `by` pairs. A y may also be a plain number.

    Returns
    -------
    Quantity
        The change of y for each unit of x. It has the unit of y, except that per cent becomes
        points, and that the slope of a logarithm is a plain number.

    Raises
    ------
    ClaimError
        If there are fewer than two points, an x is no finite number, all x are equal, or no y is a
        quantity.

    Examples
    --------
    >>> import math, random
    >>> from pytest_claims import Session, slope, trial
    >>> def error(seed, size):
    ...     return size**-0.5 * random.Random(seed + size).lognormvariate(0, 0.05)
    >>> exponent = slope({math.log(n): trial(error, size=n).log() for n in (10, 100, 1000)})
    >>> with Session(seed=0) as session:
    ...     check = session.claim("The error falls faster than n**-0.3.").less(exponent, -0.3)
    >>> check.verdict, round(check.means[0], 1)
    ('supported', -0.5)
    """
    _refuse_too_few_points(points)
    weights = _least_squares_weights([_as_x(x) for x in points])
    ys = [_as_y(x, y) for x, y in points.items()]
    varying_ys = [y for y in ys if y.inputs]  # a plain number has no inputs
    if not varying_ys:
        raise ClaimError(
            "The function slope needs quantities made with trial or recorded, but every y is a "
            "plain number. For the slope of plain numbers, use statistics.linear_regression."
        )

    code = f"slope({shared_text(varying_ys)})"
    result = Quantity._from_operation(code, _weighted_sum_operation(weights), ys)
    unit_of_y = units.common_unit([y.unit for y in varying_ys])
    result.name = _name_of_slope(shared_words(varying_ys), unit_of_y)
    result.unit = _unit_of_slope(unit_of_y)
    return result


def _refuse_too_few_points(points: object) -> None:
    """Refuse anything but a dict of two or more points."""
    if not isinstance(points, Mapping):
        raise ClaimError(
            "The function slope takes a dict with a quantity for each x, as in "
            f"slope({{n: trial(train, size=n) for n in sizes}}), not {describe(points)}."
        )
    if len(points) < 2:
        raise ClaimError(
            f"A slope needs two or more points, and the dict has {len(points)}. Give it a quantity "
            "at each of several different x."
        )


def _as_x(key: object) -> float:
    """Return a key of the user's dict as a float, and refuse one that is no finite number."""
    if isinstance(key, bool) or not isinstance(key, Real) or not math.isfinite(key):
        raise ClaimError(
            f"Each x of a slope must be a finite number, but one key is {describe(key)}. Use the "
            "number that it stands for, such as the size of a model in place of its name."
        )
    return float(key)


def _as_y(x: object, y: object) -> Quantity:
    """Return the y at this x as a quantity, and refuse all but a quantity or a finite number."""
    if not isinstance(y, Quantity):
        # This is called only because it raises a ClaimError for anything but one finite number.
        read_single_number(y, f"The y of the slope at x={x}")
    return as_quantity(y)


def _least_squares_weights(xs: Sequence[float]) -> list[float]:
    """Return the weight of each y in the slope, and refuse x values that are all the same.

    A weight is the deviation of its x from the mean x, over the sum of all squared deviations. For
    x = 0, 1 and 2 the weights are -0.5, 0 and 0.5.
    """
    deviations = np.array(xs) - np.mean(xs)
    largest_deviation = np.abs(deviations).max()
    if largest_deviation <= rounding_in(np.mean(xs)):
        raise ClaimError(
            f"Every x of this slope is {xs[0]:g}, apart from rounding. Give it points at "
            "different x."
        )
    # This equals `deviations / (deviations**2).sum()`, but its squares can't overflow or vanish.
    scaled = deviations / largest_deviation
    weights = scaled / (scaled**2).sum() / largest_deviation
    return list(weights)


def _weighted_sum(weights: Sequence[float], *ys: Any) -> Any:
    """Add up the ys, each times its weight. A y may be a number or a whole column."""
    return sum(weight * y for weight, y in zip(weights, ys, strict=True))


def _weighted_sum_operation(weights: Sequence[float]) -> Operation:
    """Describe the weighted sum as an `Operation`: a function, and the way to apply it.

    The default way estimates the rounding by calling the function again for each y, which is slow
    for many points. For a sum, the rounding can be computed directly.
    """
    return Operation(fn=partial(_weighted_sum, weights), apply=partial(_sum_with_rounding, weights))


def _sum_with_rounding(
    weights: Sequence[float], add_up: Function, ys: Sequence[Evaluated], _text: str
) -> Evaluated:
    """Return the weighted sum of the ys, together with its rounding.

    The last three parameters are what every `Operation.apply` is given: the operation's function,
    its operands, and a text for error messages, of which this function has none.
    """
    total = add_up(*[y.value for y in ys])
    rounding = _rounding_of_sum(weights, ys)
    # An infinite rounding would make a diverged run tie with every other.
    return Evaluated(total, np.where(np.isfinite(total), rounding, 0.0))


def _rounding_of_sum(weights: Sequence[float], ys: Sequence[Evaluated]) -> Any:
    """Return how far floating-point arithmetic may have moved the weighted sum of the ys."""
    # Each y brings its own rounding, and loses a little more in each addition.
    share_lost = len(ys) * FLOAT64_EPSILON
    roundings = [y.rounding + share_lost * np.abs(y.value) for y in ys]
    # At worst no error cancels another, so the signs of the weights are dropped.
    return _weighted_sum([abs(weight) for weight in weights], *roundings)


def _name_of_slope(name_of_y: str | None, unit_of_y: str | None) -> str | None:
    """Return a name such as "slope of log(error)", or None if the ys share no name."""
    if name_of_y is None:
        return None
    if unit_of_y == units.LOG:  # `error.log()` has the name "error", and only its unit says "log"
        name_of_y = f"log({name_of_y})"
    return name_unless_too_long(f"slope of {name_of_y}")


def _unit_of_slope(unit_of_y: str | None) -> str | None:
    """Return the unit in which reports show a slope, given that of its y."""
    if unit_of_y == units.LOG:
        # Reports show a logarithm v as the factor exp(v). But the slope of a logarithm is an
        # exponent, such as -0.5, and has to be shown as it is.
        return None
    if unit_of_y == units.PERCENT:  # a change from 80% to 85% is 5 points
        return units.POINTS
    return unit_of_y
