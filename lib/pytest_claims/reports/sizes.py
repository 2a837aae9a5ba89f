"""Writing what a check has found: its size, its range, and how many observations are behind it.

`size_phrase` gives the whole, and the other functions give its parts, which `fill` also offers:

    ours 92.8%, base 89.8%: 3.1 points more (95% range 2.2 to 4.0), 16 seeds
                            ------------- `size` ----------------  `sample_size`

A check's values are "first side minus second". A `Scale` shows the value v as `offset + sign * v`,
in a unit: its method `text` writes the unit, and `number` does not. Both add digits until the
number looks different from each value in `apart_from`. `sides.py` chooses each check's scale.

A check `is_share` if its estimate is how often a condition held, and it is `identical` if all its
values were the same. With the unit LOG, values are logarithms, and are shown as factors: "x0.50".
"""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from pytest_claims.record import (
    Basis,
    Check,
    ConditionEntry,
    CountedRows,
    StoredInterval,
    as_interval,
)
from pytest_claims.reports.scales import SHARE, Scale
from pytest_claims.reports.sides import (
    ShownSide,
    is_difference,
    plot_scale,
    quantity_sides,
    scale_of,
    scale_showing_as_positive,
    sides_of,
)
from pytest_claims.reports.words import percent, plural
from pytest_claims.units import LOG

_WORDS_BY_SYMBOL = {
    ">": "above",
    "<": "below",
    ">=": "at least",
    "<=": "at most",
    "==": "equal to",
    "!=": "other than",
}


class SizePhrase(NamedTuple):
    """What a check has found, in three parts, so that a view can stress the size in the middle."""

    before: str
    size: str
    after: str

    def __str__(self) -> str:
        return self.before + self.size + self.after


# The whole phrase


def size_phrase(check: Check) -> SizePhrase:
    """Write all that a check has found: its sides, its size with the range, and its sample."""
    if check.mean is None:
        return SizePhrase("", "no estimate", f" after {plural(len(check.numbers), check.noun)}")
    if check.is_share:  # the size of a share, "11 of 12 seeds", already counts the sample
        before = _what_held(check)
        after = _on_average(check.condition, check.level) if check.condition else ""
    else:
        before = _introduce_sides(check)
        after = f", {sample_size(check)}"
    return SizePhrase(before, size(check), after + _sides_that_never_varied(check))


def _introduce_sides(check: Check) -> str:
    """Write what leads up to the size of a mean: "ours ", or "ours 92.8%, base 89.8%: "."""
    quantities = quantity_sides(check)
    if len(quantities) == 1:
        return quantities[0].before_value
    if len(quantities) == 2 and len(check.means) == 2:
        first, second = quantities
        first_mean = _mean_of_side(first, check.unit, other=second)
        second_mean = _mean_of_side(second, check.unit, other=first)
        return f"{first.before_value}{first_mean}, {second.before_value}{second_mean}: "
    return ""


def _mean_of_side(side: ShownSide, unit: str | None, other: ShownSide) -> str:
    """Write the mean of one side, with enough digits to tell it from that of the other."""
    mean = side.mean or 0.0
    if unit == LOG:  # this is a geometric mean and not a factor, so it gets no "x"
        return Scale(unit).number(mean, apart_from=[other.mean])
    return Scale(unit).text(mean, apart_from=[other.mean])


def _sides_that_never_varied(check: Check) -> str:
    """Return a clause that names any quantity which had the same value every time, or ""."""
    if check.identical:  # other sentences deal with a check whose values are all the same
        return ""
    sides = sides_of(check.condition or check)  # for `usually(a > b)`, these are a and b
    names = [
        side.name
        for side, never_varied in zip(sides, check.never_varied, strict=False)
        if never_varied and side.is_quantity
    ]
    if not names:
        return ""
    return f"; {' and '.join(names)} never varied with the {check.noun}"


def _what_held(check: Check) -> str:
    """Write what leads up to the size of a share: "ours above base on ", or just "holds on "."""
    condition = check.condition
    if condition is None:  # the yes or no is no comparison of two sides
        given_name = next((side.name for side in sides_of(check) if side.is_named), None)
        return f"{given_name} on " if given_name else "holds on "
    left, right = (_name_or_number(side, condition.unit) for side in sides_of(condition))
    relation = _WORDS_BY_SYMBOL.get(condition.symbol, condition.symbol)
    return f"{left} {relation} {right} on "


def _name_or_number(side: ShownSide, unit: str | None) -> str:
    """Return the name of a quantity, or a plain number written in the unit."""
    if side.constant is None:
        return side.name
    return Scale(unit).text(side.constant, exact=True)  # `exact` writes "5%" and not "5.0%"


def _on_average(condition: ConditionEntry, level: float) -> str:
    """Return a clause on the means of a condition's sides, to follow how often it held.

    It reads "; on average 92.8% against 89.7%: 3.1 points more (95% range 2.9 to 3.3)". Against a
    plain number, it reads "; on average 92.8% (95% range 92.6 to 93.0)". `level` is the confidence
    level of that range.
    """
    first, second = sides_of(condition)
    if first.mean is None or second.mean is None:  # a side that was ever infinite has no mean
        return _infinite_sides(condition)
    difference = first.mean - second.mean
    if first.is_quantity and second.is_quantity:
        average, ends = _both_means_and_ends(condition, difference)
    elif first.is_quantity:  # the scale adds the plain number back, which gives the quantity's mean
        scale = Scale(condition.unit, offset=second.mean)
        average, ends = _one_mean_and_ends(condition, difference, scale)
    else:
        scale = Scale(condition.unit, offset=first.mean, sign=-1)
        average, ends = _one_mean_and_ends(condition, difference, scale)

    low, high = condition.range
    has_width = low != high
    brackets = _range_in_brackets(level, ends) if has_width else ""
    return f"; on average {average}{brackets}"


def _both_means_and_ends(condition: ConditionEntry, difference: float) -> tuple[str, str | None]:
    """Write two quantities' means with their difference, and the ends of that difference's range.

    For example: ("92.8% against 89.7%: 3.1 points more", "2.9 to 3.3").
    """
    first, second = sides_of(condition)
    scale = Scale(condition.unit).of_differences
    scale = scale.with_decimals_for(difference, condition.range, apart_from=[0.0])
    apart_from = [difference, *condition.range]
    first_mean = _mean_of_side(first, condition.unit, other=second)
    second_mean = _mean_of_side(second, condition.unit, other=first)
    amount = _more_or_less(scale, difference, apart_from)
    ends = _ends_of_difference(scale, difference, condition.range, apart_from)
    return f"{first_mean} against {second_mean}: {amount}", ends


def _one_mean_and_ends(
    condition: ConditionEntry, difference: float, scale: Scale
) -> tuple[str, str | None]:
    """Write the mean of a condition's only quantity, and its range: ("92.8%", "92.6 to 93.0").

    `scale` shows the difference of the two sides as that mean.
    """
    # At a difference of 0, the quantity equals the plain number. No other value may look like it.
    scale = scale.with_decimals_for(difference, condition.range, apart_from=[0.0])
    apart_from = [difference, 0.0, *condition.range]
    return scale.text(difference, apart_from), _ends_text(scale, condition.range, apart_from)


def _infinite_sides(condition: ConditionEntry) -> str:
    """Return a clause that says how often each side of a condition was infinite, or "".

    It stands in place of the means, since a mean of only the finite runs would flatter that side.
    """
    counts = zip(sides_of(condition), condition.infinite, strict=False)
    parts = [f"{side.name} was infinite on {count:,}" for side, count in counts if count]
    return f"; {', and '.join(parts)}" if parts else ""


# Its parts


def size(check: Check) -> str:
    """Write the estimate and its range: "3.1 points more (95% range 1.1 to 5.0)"."""
    if check.mean is None:
        return "no estimate"
    scale = _sentence_scale(check)
    apart_from = quoted_values(check)
    ends = signed_range(check)
    if check.is_share:
        amount = f"{check.hits:,} of {sample_size(check)}"
    elif is_difference(check):
        amount = _more_or_less(scale, check.mean, apart_from)
        if ends:  # "3 points less" has no minus sign, so the signed ends are rewritten to match
            ends = _ends_of_difference(scale, check.mean, check.range, apart_from)
    else:
        amount = scale.text(check.mean, apart_from)
    return amount + _range_in_brackets(check.level, ends)


def estimate(check: Check, *, with_unit: bool = True) -> str | None:
    """Write the estimate alone and with its sign, for an author's own sentence: "-3.1 points"."""
    if check.mean is None:
        return None
    scale = _sentence_scale(check)
    if with_unit:
        return scale.text(check.mean, quoted_values(check))
    return scale.number(check.mean, quoted_values(check))


def signed_range(check: Check) -> str | None:
    """Write the range to go with `estimate`, as in "-5.0 to -1.1", or return None."""
    if check.identical:
        return None
    return _ends_text(_sentence_scale(check), check.range, quoted_values(check))


def median(check: Check) -> str | None:
    """Write the median of the values, with its sign and its unit.

    Return None for a share or a summary, and if the record holds only some of the values.
    """
    values = check.numbers
    has_all_values = bool(values) and len(values) == check.size
    if check.is_share or check.is_summary or not has_all_values:
        return None
    return _sentence_scale(check).text(statistics.median(values))


def standard_deviation(check: Check) -> str | None:
    """Write the standard deviation of the values, or return None if the record lacks it."""
    if check.sd is None:
        return None
    return scale_of(check).of_differences.text(check.sd)


def deciding_interval(check: Check) -> str | None:
    """Write the interval that gave the verdict as the plot shows it, or return None if none did."""
    if not check.has_inference or check.identical:  # `measure` and `reproduces` have no inference
        return None
    scale = plot_scale(check)
    ends = _ends_text(scale, check.interval, apart_from=[*check.interval, *check.region])
    if ends is None or scale.unit == SHARE:  # the ends of a share have their own per cent signs
        return ends
    return f"{ends} {scale.label}".strip()


def sample_size(check: Check) -> str:
    """Count the observations: "30 seeds", "400 rows in 40 passages" or "26 tasks, 5 runs each"."""
    basis = check.basis
    rows = check.rows  # None unless the check read recorded runs
    if basis and basis.runs:  # across tasks, `runs` has the fewest and the most runs of any task
        fewest, most = basis.runs
        return f"{plural(basis.count, 'task')}, {_runs_per_task(check, fewest, most)} each"
    if basis and rows and _has_groups(check, basis):
        return _rows_in_groups(check.noun, rows, basis)
    if rows and len(rows.counts) == 2:  # paired sides would have one count
        first_count, second_count = rows.counts
        return f"{first_count:,} and {second_count:,} independent runs"
    if check.folds:
        return f"{plural(check.size, check.noun)} of a {check.folds}-fold cross-validation"
    return plural(check.size, check.noun)


def _runs_per_task(check: Check, fewest: int, most: int) -> str:
    """Count what one task has: "5 runs", "3 to 5 runs" or "8 periods of consecutive rows"."""
    if check.rows and check.rows.time:  # the rows were cut into periods
        text = f"{plural(most, 'period')} of consecutive rows"
    else:
        text = plural(most, check.noun)
    return f"{fewest:,} to {text}" if fewest < most else text


def _has_groups(check: Check, basis: Basis) -> bool:
    """Return whether the check's observations are groups of rows, and not single rows."""
    # A metric has the kind "metric" either way. Only its count of observations shows the groups.
    return basis.kind == "groups" or basis.count != check.size


def _rows_in_groups(row_noun: str, rows: CountedRows, basis: Basis) -> str:
    """Count the rows and their groups: "400 rows in 40 passages"."""
    row_counts = " and ".join(f"{count:,}" for count in rows.counts)
    consecutive = " of consecutive rows" if rows.time else ""  # the groups are periods
    return f"{row_counts} {row_noun}s in {plural(basis.count, basis.noun)}{consecutive}"


def quoted_values(check: Check) -> list[float | None]:
    """Return the values that a check's sentence quotes, none of which may look like another."""
    return [check.mean, *check.range, *check.region]


def _sentence_scale(check: Check) -> Scale:
    """Return the check's scale, with the same decimals for its estimate and its range's ends."""
    scale = scale_of(check)
    if check.identical:
        return scale
    return scale.with_decimals_for(check.mean or 0, check.range, apart_from=check.region)


def _more_or_less(scale: Scale, difference: float, apart_from: Sequence[float | None]) -> str:
    """Write a difference in words: "3.1 points less", "no difference", or the factor "x0.50"."""
    if scale.unit == LOG:
        return scale.text(difference, apart_from)
    if difference == 0:
        return "no difference"
    amount = scale_showing_as_positive(scale, difference).text(difference, apart_from)
    return f"{amount} more" if difference > 0 else f"{amount} less"


def _ends_text(
    scale: Scale, interval: StoredInterval, apart_from: Sequence[float | None]
) -> str | None:
    """Write an interval as "1.1 to 5.0" or "at least 1.1". Return None if both ends are open."""
    # A scale with a sign of -1 negates the ends, which swaps their order.
    lowest_shown_first = sorted(as_interval(interval), key=lambda end: scale.sign * end)
    # An open end is None in `interval`, and has now become an infinity that `interval` lacks.
    low, high = (
        _end_text(scale, end, apart_from) if end in interval else None for end in lowest_shown_first
    )
    if low and high:
        return f"{low} to {high}"
    if low:
        return f"at least {low}"
    if high:
        return f"at most {high}"
    return None


def _end_text(scale: Scale, end: float, apart_from: Sequence[float | None]) -> str:
    """Write one end of an interval. Only the end of a share gets its unit, as in "75%"."""
    if scale.unit == SHARE:
        return scale.text(end, apart_from)
    return scale.number(end, apart_from)


def _ends_of_difference(
    scale: Scale, difference: float, interval: StoredInterval, apart_from: Sequence[float | None]
) -> str | None:
    """Write the range of a difference, to follow an amount such as "3 points less".

    If the range holds 0, each end says on which side it lies: "0.5 less to 0.1 more".
    """
    low, high = interval
    # A factor is written without "more" or "less", so its range needs no such words either.
    if scale.unit != LOG and low is not None and high is not None and low < 0 < high:
        return f"{scale.number(-low, apart_from)} less to {scale.number(high, apart_from)} more"
    return _ends_text(scale_showing_as_positive(scale, difference), interval, apart_from)


def _range_in_brackets(level: float, ends: str | None) -> str:
    """Write " (95% range 1.1 to 5.0)" around the ends, or "" if there are none."""
    return f" ({percent(level)} range {ends})" if ends else ""
