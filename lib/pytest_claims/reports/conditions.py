"""Wording the condition of a check such as `usually(ours > base)`.

    ours above base on 11 of 12 seeds (...); on average 92.8% against 89.7%: 3.1 points more (...)
    --- `what_held` ---                    --------------------- `on_average` --------------------

A `ConditionEntry` has the two sides of the comparison. Its `range` is that of the mean of "first
side minus second". A `Scale` shows the value v as `offset + sign * v`, in a unit. Its option
`apart_from` lists other values, and digits are added until the number looks different from them.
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
    """Write the words that stand before a count such as "11 of 12 seeds".

    - For a comparison: "ours above base on ".
    - For a yes or no that its author has named "converges": "converges on ".
    - For a yes or no without a name: "holds on ".
    """
    if check.condition is not None:
        return f"{_comparison_in_words(check.condition)} on "
    name_or_holds = next((side.name for side in sides_of(check) if side.is_named), "holds")
    return f"{name_or_holds} on "


def _comparison_in_words(condition: ConditionEntry) -> str:
    """Write a comparison as "ours above base" or "error at most 5%"."""
    left, right = (_name_or_number(side, condition.unit) for side in sides_of(condition))
    relation = _WORDS_BY_SYMBOL.get(condition.symbol, condition.symbol)
    return f"{left} {relation} {right}"


def _name_or_number(side: ShownSide, unit: str | None) -> str:
    """Return the name of a quantity, or a plain number written in the unit."""
    if side.constant is None:
        return side.name
    # The author chose this number, so it is written "5%", where an estimate would be "5.0%".
    return Scale(unit).text(side.constant, is_chosen=True)


def on_average(condition: ConditionEntry, level: float) -> str:
    """Write a clause on the means of a condition's sides: "; on average 92.8% (95% range ...)".

    The clause starts with a semicolon, since it continues a sentence. `level` is the confidence
    level of the range. A side that was ever infinite has no mean, and the clause then says how
    often that happened.
    """
    first, second = sides_of(condition)
    if first.mean is None or second.mean is None:
        return _how_often_infinite(condition)
    if first.is_quantity and second.is_quantity:
        return f"; on average {_means_of_both(condition, first.mean - second.mean, level)}"
    return f"; on average {_mean_against_number(condition, first.mean, second.mean, level)}"


def _means_of_both(condition: ConditionEntry, difference: float, level: float) -> str:
    """Compare two quantities: "92.8% against 89.7%: 3.1 points more (95% range 2.9 to 3.3)"."""
    first, second = sides_of(condition)
    first_mean = mean_of_side(first, condition.unit, other=second)
    second_mean = mean_of_side(second, condition.unit, other=first)

    scale = Scale(condition.unit).of_differences  # two per cents differ by points
    # These decimals keep a small difference, or an end of its range, from being rounded to 0.
    scale = scale.with_decimals_for(difference, condition.range, apart_from=[0.0])
    numbers_in_sentence = [difference, *condition.range]
    shown = ShownEstimate(difference, condition.range, scale, apart_from=numbers_in_sentence)

    text = f"{first_mean} against {second_mean}: {shown.as_difference()}"
    if _range_has_width(condition):
        text += range_in_brackets(level, shown.range_of_difference())
    return text


def _mean_against_number(
    condition: ConditionEntry, first_mean: float, second_mean: float, level: float
) -> str:
    """Write the mean of a quantity that was compared with a plain number, and its range.

    For `accuracy > 0.9`, this gives "92.8% (95% range 92.6 to 93.0)". The record has only the range
    of `accuracy - 0.9`, so the scale adds the 0.9 back. The plain number may be either side, and
    its "mean" is the number itself.
    """
    first, _second = sides_of(condition)
    difference = first_mean - second_mean
    if first.is_quantity:  # quantity = number + difference
        scale = Scale(condition.unit, offset=second_mean)
    else:  # quantity = number - difference
        scale = Scale(condition.unit, offset=first_mean, sign=-1)

    # The mean must look different from the plain number, which lies at a difference of 0.
    scale = scale.with_decimals_for(difference, condition.range, apart_from=[0.0])
    numbers_to_tell_apart = [difference, 0.0, *condition.range]
    shown = ShownEstimate(difference, condition.range, scale, apart_from=numbers_to_tell_apart)

    text = shown.as_value()
    if _range_has_width(condition):
        text += range_in_brackets(level, shown.range_of_value())
    return text


def _range_has_width(condition: ConditionEntry) -> bool:
    """Return whether the range is more than a single point, and so is worth quoting."""
    low, high = condition.range
    return low != high


def _how_often_infinite(condition: ConditionEntry) -> str:
    """Say on how many seeds each side was infinite: "; loss was infinite on 3".

    This clause stands in place of the means, since a mean of only the finite runs would flatter
    that side. It is "" if the record has no such counts.
    """
    # `infinite` has a count for each side, or is empty.
    counts = zip(sides_of(condition), condition.infinite, strict=False)
    clauses = [f"{side.name} was infinite on {count:,}" for side, count in counts if count]
    return f"; {', and '.join(clauses)}" if clauses else ""
