"""Writing what a check has found: its size, its range, and how many observations are behind it.

`size_phrase` gives the whole, and the other functions give its parts, which `fill` also offers:

    ours 92.8%, base 89.8%: 3.1 points more (95% range 2.2 to 4.0), 16 seeds
                            ------------- `size` ----------------  `sample_size_text`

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
        after = f", {sample_size_text(check)}"
    return SizePhrase(before, size(check), after + _sides_that_never_varied(check))


def _introduce_sides(check: Check) -> str:
    """Write what leads up to the size of a mean.

    One quantity gives "ours ". Two give "ours 92.8%, base 89.8%: ", or "" if the record lacks their
    means.
    """
    quantities = quantity_sides(check)
    if len(quantities) == 1:
        return quantities[0].before_value
    if len(quantities) == 2 and len(check.means) == 2:
        first, second = quantities
        first_is_constant, second_is_constant = check.never_varied or (False, False)
        first_mean = _mean_of_side(first, check.unit, second, is_constant=first_is_constant)
        second_mean = _mean_of_side(second, check.unit, first, is_constant=second_is_constant)
        return f"{first.before_value}{first_mean}, {second.before_value}{second_mean}: "
    return ""


def _mean_of_side(
    side: ShownSide, unit: str | None, other: ShownSide, is_constant: bool = False
) -> str:
    """Write the mean of one side, with enough digits to tell it from that of the other."""
    mean = side.mean or 0.0
    if unit == LOG:  # this is a geometric mean and not a factor, so it gets no "x"
        return Scale(unit).number(mean, apart_from=[other.mean])
    scale = Scale(unit).for_constant(mean) if is_constant else Scale(unit)
    return scale.text(mean, apart_from=[other.mean])


def _sides_that_never_varied(check: Check) -> str:
    """Return a clause that names any quantity which had the same value every time, or ""."""
    if check.identical:  # the advice on the check, or `sentences.agreement_caveat`, says so already
        return ""
    # `never_varied` has a flag for each of these sides, which for `usually(a > b)` are a and b.
    # It is empty if the check did not look for such sides.
    sides = sides_of(check.condition or check)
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
    return Scale(unit).text(side.constant, is_chosen=True)  # `is_chosen` writes "5%" and not "5.0%"


def _on_average(condition: ConditionEntry, level: float) -> str:
    """Return a clause on the means of a condition's sides, to follow how often it held.

    It reads "; on average 92.8% against 89.7%: 3.1 points more (95% range 2.9 to 3.3)". Against a
    plain number, it reads "; on average 92.8% (95% range 92.6 to 93.0)". `level` is the confidence
    level of that range. If a side was ever infinite, the clause says how often instead.
    """
    first, second = sides_of(condition)
    if first.mean is None or second.mean is None:  # such a side has no mean
        return _infinite_sides(condition)
    if first.is_quantity and second.is_quantity:
        average, ends = _both_means_and_ends(condition, difference=first.mean - second.mean)
    else:
        average, ends = _one_mean_and_ends(condition, first.mean, second.mean)

    low, high = condition.range
    has_width = low != high
    brackets = _range_in_brackets(level, ends) if has_width else ""
    return f"; on average {average}{brackets}"


def _both_means_and_ends(condition: ConditionEntry, difference: float) -> tuple[str, str | None]:
    """Write two quantities' means with their difference, and the ends of that difference's range.

    For example: ("92.8% against 89.7%: 3.1 points more", "2.9 to 3.3").
    """
    first, second = sides_of(condition)
    first_mean = _mean_of_side(first, condition.unit, other=second)
    second_mean = _mean_of_side(second, condition.unit, other=first)

    scale = Scale(condition.unit).of_differences
    # Fixed decimals must not round a small difference, or an end of its range, to 0.
    scale = scale.with_decimals_for(difference, condition.range, apart_from=[0.0])
    quoted = [difference, *condition.range]  # no two of these may look alike
    amount = _more_or_less(scale, difference, apart_from=quoted)
    ends = _ends_of_difference(scale, difference, condition.range, apart_from=quoted)
    return f"{first_mean} against {second_mean}: {amount}", ends


def _one_mean_and_ends(
    condition: ConditionEntry, first_mean: float, second_mean: float
) -> tuple[str, str | None]:
    """Write the mean of a condition's only quantity, and its range: ("92.8%", "92.6 to 93.0").

    The other side is a plain number, which is its own mean. The record has the range of "first
    minus second", so this works on differences, with a scale that adds the number back.
    """
    first, _ = sides_of(condition)
    difference = first_mean - second_mean
    if first.is_quantity:  # quantity = number + difference
        scale = Scale(condition.unit, offset=second_mean)
    else:  # quantity = number - difference
        scale = Scale(condition.unit, offset=first_mean, sign=-1)

    plain_number = 0.0  # the scale shows a difference of 0 as the number itself
    scale = scale.with_decimals_for(difference, condition.range, apart_from=[plain_number])
    quoted = [difference, plain_number, *condition.range]  # no two of these may look alike
    mean = scale.text(difference, apart_from=quoted)
    return mean, ends_text(scale, condition.range, apart_from=quoted)


def _infinite_sides(condition: ConditionEntry) -> str:
    """Return a clause that says how often each side of a condition was infinite, or "".

    It stands in place of the means, since a mean of only the finite runs would flatter that side.
    """
    counts = zip(sides_of(condition), condition.infinite, strict=False)
    parts = [f"{side.name} was infinite on {count:,}" for side, count in counts if count]
    return f"; {', and '.join(parts)}" if parts else ""


# Its parts


def size(check: Check) -> str:
    """Write the estimate and its range: "3.1 points more (95% range 1.1 to 5.0)".

    That is for a difference. A share begins "11 of 12 seeds", and a single value "92.8%".
    """
    if check.mean is None:
        return "no estimate"
    scale = _sentence_scale(check)
    apart_from = quoted_values(check)
    if check.is_share:
        amount = f"{check.hits:,} of {sample_size_text(check)}"
        ends = signed_range(check)
    elif is_difference(check):
        amount = _more_or_less(scale, check.mean, apart_from)
        if check.identical:  # values that never vary have no range to show
            return amount
        ends = _ends_of_difference(scale, check.mean, check.range, apart_from)
    else:
        amount = scale.text(check.mean, apart_from)
        ends = signed_range(check)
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
    """Write the range to go with `estimate`, as in "-5.0 to -1.1".

    Return None if there is no range to show, because the values never vary or both ends are open.
    """
    if check.identical:
        return None
    return ends_text(_sentence_scale(check), check.range, quoted_values(check))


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
    ends = ends_text(scale, check.interval, apart_from=[*check.interval, *check.region])
    if ends is None or scale.unit == SHARE:  # the ends of a share have their own per cent signs
        return ends
    return f"{ends} {scale.label}".strip()


def sample_size_text(check: Check) -> str:
    """Count the observations, in the first of these forms that applies.

    - Across tasks: "26 tasks, 5 runs each".
    - With groups: "400 rows in 40 passages".
    - For independent sides: "5 and 8 independent runs".
    - With folds: "10 runs of a 5-fold cross-validation".
    - Otherwise: "30 seeds".
    """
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
    if basis.kind == "groups":
        return True
    # A metric's basis has the kind "metric" with or without groups. With them, it has fewer
    # observations than rows.
    observation_count, row_count = basis.count, check.size
    return observation_count != row_count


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
    if check.identical:  # no range is shown, so there are no ends to match
        return scale.for_constant(check.mean or 0.0)
    return scale.with_decimals_for(check.mean or 0, check.range, apart_from=check.region)


def _more_or_less(scale: Scale, difference: float, apart_from: Sequence[float | None]) -> str:
    """Write a difference in words: "3.1 points less", "no difference", or the factor "x0.50"."""
    if scale.unit == LOG:
        return scale.text(difference, apart_from)
    if difference == 0:
        return "no difference"
    amount = scale_showing_as_positive(scale, difference).text(difference, apart_from)
    return f"{amount} more" if difference > 0 else f"{amount} less"


def ends_text(
    scale: Scale, interval: StoredInterval, apart_from: Sequence[float | None]
) -> str | None:
    """Write an interval as "1.1 to 5.0" or "at least 1.1". Return None if both ends are open."""
    low, high = (None if end is None else _end_text(scale, end, apart_from) for end in interval)
    if _shows_ends_swapped(scale, interval):
        low, high = high, low
    if low and high:
        return f"{low} to {high}"
    if low:
        return f"at least {low}"
    if high:
        return f"at most {high}"
    return None


def _shows_ends_swapped(scale: Scale, interval: StoredInterval) -> bool:
    """Return whether the scale shows an interval's second end as the lower, as by negating both."""
    first, second = as_interval(interval)
    return scale.sign * second < scale.sign * first


def _end_text(scale: Scale, end: float, apart_from: Sequence[float | None]) -> str:
    """Write one end of an interval. Only the end of a share gets its unit, as in "75%"."""
    if scale.unit == SHARE:
        return scale.text(end, apart_from)
    return scale.number(end, apart_from)


def _ends_of_difference(
    scale: Scale, difference: float, interval: StoredInterval, apart_from: Sequence[float | None]
) -> str | None:
    """Write the range of a difference, to follow an amount such as "3 points less".

    That amount has no minus sign, so a range from -5.0 to -1.1 is written "1.1 to 5.0". If the
    range holds 0, each end says on which side it lies: "0.5 less to 0.1 more".
    """
    low, high = interval
    # A factor is written without "more" or "less", so its range needs no such words either.
    if scale.unit != LOG and low is not None and high is not None and low < 0 < high:
        return f"{scale.number(-low, apart_from)} less to {scale.number(high, apart_from)} more"
    return ends_text(scale_showing_as_positive(scale, difference), interval, apart_from)


def _range_in_brackets(level: float, ends: str | None) -> str:
    """Write " (95% range 1.1 to 5.0)" around the ends, or "" if there are none."""
    return f" ({percent(level)} range {ends})" if ends else ""
