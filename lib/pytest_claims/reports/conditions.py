"""Wording the condition of a check such as `usually(ours > base)`.

    ours above base on 11 of 12 seeds (...); on average 92.8% against 89.7%: 3.1 points more (...)
    --- `what_held` ---                    --------------------- `on_average` --------------------

A `ConditionEntry` has the two sides of the comparison. Its `range` is that of the mean of "first
side minus second". A `Scale` shows the value v as `offset + sign * v`, in a unit.
"""

from pytest_claims.record import Check, ConditionEntry
from pytest_claims.reports.estimates import ShownEstimate, mean_of_side, range_in_brackets
from pytest_claims.reports.scales import Scale
from pytest_claims.reports.sides import ShownSide, sides_of

_WORDS_BY_SYMBOL = {
    ">": "above",
    "<": "below",
    ">=": "at least",
    "<=": "at most",
    "==": "equal to",
    "!=": "other than",
}


def what_held(check: Check) -> str:
    """Write what leads up to a count of seeds: "ours above base on ", or just "holds on "."""
    if check.condition is not None:
        return f"{_comparison_in_words(check.condition)} on "
    # The check is on a plain yes or no, which its author may have named.
    given_names = [side.name for side in sides_of(check) if side.is_named]
    return f"{given_names[0]} on " if given_names else "holds on "


def _comparison_in_words(condition: ConditionEntry) -> str:
    """Write a comparison as "ours above base" or "error at most 5%"."""
    left, right = (_name_or_number(side, condition.unit) for side in sides_of(condition))
    relation = _WORDS_BY_SYMBOL.get(condition.symbol, condition.symbol)
    return f"{left} {relation} {right}"


def _name_or_number(side: ShownSide, unit: str | None) -> str:
    """Return the name of a quantity, or a plain number written in the unit."""
    if side.constant is None:
        return side.name
    return Scale(unit).text(side.constant, is_chosen=True)  # `is_chosen` writes "5%" and not "5.0%"


def on_average(condition: ConditionEntry, level: float) -> str:
    """Return a clause on the means of a condition's sides, with a range at this confidence level.

    A side that was ever infinite has no mean. The clause then says how often that happened.
    """
    first, second = sides_of(condition)
    if first.mean is None or second.mean is None:
        return _how_often_infinite(condition)
    if first.is_quantity and second.is_quantity:
        return f"; on average {_means_of_both(condition, first.mean - second.mean, level)}"
    return f"; on average {_mean_of_only_quantity(condition, first.mean, second.mean, level)}"


def _means_of_both(condition: ConditionEntry, difference: float, level: float) -> str:
    """Compare two quantities: "92.8% against 89.7%: 3.1 points more (95% range 2.9 to 3.3)"."""
    first, second = sides_of(condition)
    first_mean = mean_of_side(first, condition.unit, other=second)
    second_mean = mean_of_side(second, condition.unit, other=first)

    scale = Scale(condition.unit).of_differences
    # These decimals keep a small difference, or an end of its range, from being rounded to 0.
    scale = scale.with_decimals_for(difference, condition.range, apart_from=[0.0])
    shown = ShownEstimate(difference, condition.range, scale, [difference, *condition.range])

    text = f"{first_mean} against {second_mean}: {shown.as_difference()}"
    if _range_has_width(condition):
        text += range_in_brackets(level, shown.range_of_difference())
    return text


def _mean_of_only_quantity(
    condition: ConditionEntry, first_mean: float, second_mean: float, level: float
) -> str:
    """Write the mean of a quantity against a plain number: "92.8% (95% range 92.6 to 93.0)".

    The record has the range of the difference. So the scale adds the plain number back.
    """
    first, _second = sides_of(condition)
    difference = first_mean - second_mean
    if first.is_quantity:  # quantity = number + difference
        scale = Scale(condition.unit, offset=second_mean)
    else:  # quantity = number - difference
        scale = Scale(condition.unit, offset=first_mean, sign=-1)

    # The mean must look different from the plain number, which lies at a difference of 0.
    scale = scale.with_decimals_for(difference, condition.range, apart_from=[0.0])
    shown = ShownEstimate(difference, condition.range, scale, [difference, 0.0, *condition.range])

    text = shown.as_value()
    if _range_has_width(condition):
        text += range_in_brackets(level, shown.range_of_value())
    return text


def _range_has_width(condition: ConditionEntry) -> bool:
    """Return whether the range is more than a single point, and so is worth quoting."""
    low, high = condition.range
    return low != high


def _how_often_infinite(condition: ConditionEntry) -> str:
    """Return a clause such as "; loss was infinite on 3", or "" if the record has no such count.

    It stands in place of the means, since a mean of only the finite runs would flatter that side.
    """
    # `infinite` has a count for each side, or is empty.
    counts = zip(sides_of(condition), condition.infinite, strict=False)
    parts = [f"{side.name} was infinite on {count:,}" for side, count in counts if count]
    return f"; {', and '.join(parts)}" if parts else ""
