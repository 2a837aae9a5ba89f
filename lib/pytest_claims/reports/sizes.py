"""Writing what a check has found: its size, its range, and how many observations are behind it.

`size_phrase` gives the whole, and the other functions give its parts, which `fill` also offers:

    ours 92.8%, base 89.8%: 3.1 points more (95% range 2.2 to 4.0), 16 seeds
                            ------------- `size` ----------------  `sample_size_text`

A check's values are "first side minus second". A `Scale` shows the value v as `offset + sign * v`,
in a unit: its method `text` writes the unit, and `number` does not. Both add digits until the
number looks different from each value in `apart_from`. `sides.py` chooses each check's scale.

A check `is_share` if its estimate is how often a condition held. `check.mean` is the estimate, or
None if there is none. `check.noun` is the word for what gave each value, such as "seed".
"""

import statistics
from typing import NamedTuple

from pytest_claims.record import Basis, Check, CountedRows
from pytest_claims.reports import conditions
from pytest_claims.reports.estimates import (
    ShownEstimate,
    interval_text,
    mean_of_side,
    range_in_brackets,
)
from pytest_claims.reports.scales import SHARE, Scale
from pytest_claims.reports.sides import (
    is_difference,
    plot_scale,
    quantity_sides,
    scale_of,
    sides_of,
)
from pytest_claims.reports.words import plural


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
    return _phrase_on_share(check) if check.is_share else _phrase_on_mean(check)


def _phrase_on_share(check: Check) -> SizePhrase:
    """Write a phrase such as "ours above base on 11 of 12 seeds (...); on average ..."."""
    what_held = conditions.what_held(check)  # "ours above base on "
    # Only a condition that compares two sides has means to add: "; on average ...".
    means_clause = conditions.on_average(check.condition, check.level) if check.condition else ""
    return SizePhrase(
        before=what_held, size=size(check), after=means_clause + _clause_on_constant_sides(check)
    )


def _phrase_on_mean(check: Check) -> SizePhrase:
    """Write a phrase such as "ours 92.8% (95% range 92.6 to 93.0), 30 seeds"."""
    after = f", {sample_size_text(check)}{_clause_on_constant_sides(check)}"
    return SizePhrase(_introduce_sides(check), size(check), after)


def _introduce_sides(check: Check) -> str:
    """Write the words before a size: "ours " for one quantity, "ours 93%, base 90%: " for two.

    There are none if the record lacks the two means, as one from an older release may.
    """
    quantities = quantity_sides(check)
    if len(quantities) == 1:
        return quantities[0].prefix_for_value
    record_has_both_means = len(check.means) == 2
    if len(quantities) == 2 and record_has_both_means:
        return f"{_means_of_both_sides(check)}: "
    return ""


def _means_of_both_sides(check: Check) -> str:
    """Write the names and the means of a check's two quantities: "ours 92.8%, base 89.8%"."""
    first, second = quantity_sides(check)
    first_never_varied, second_never_varied = check.never_varied or (False, False)
    first_mean = mean_of_side(first, check.unit, other=second, never_varied=first_never_varied)
    second_mean = mean_of_side(second, check.unit, other=first, never_varied=second_never_varied)
    return f"{first.prefix_for_value}{first_mean}, {second.prefix_for_value}{second_mean}"


def _clause_on_constant_sides(check: Check) -> str:
    """Return a clause such as "; base never varied with the seed", or "" if all sides varied."""
    if check.all_values_are_equal:  # other sentences on the check say so already
        return ""
    names = _names_of_constant_quantities(check)
    if not names:
        return ""
    return f"; {' and '.join(names)} never varied with the {check.noun}"


def _names_of_constant_quantities(check: Check) -> list[str]:
    """Return the names of the sides that are quantities, and yet had the same value every time."""
    flag_for_each_side = check.never_varied
    if not flag_for_each_side:  # the check did not look for such sides
        return []
    sides = sides_of(check.condition or check)  # for `usually(a > b)`, these are a and b
    return [
        side.name
        for side, never_varied in zip(sides, flag_for_each_side, strict=False)
        if never_varied and side.is_quantity
    ]


# Its parts. `size`, `estimate`, `median` and so on return text, and not numbers.


def size(check: Check) -> str:
    """Write the estimate and its range, in one of three forms.

    - A share: "11 of 12 seeds (95% range 62% to 99.8%)".
    - A difference: "3.1 points more (95% range 1.1 to 5.0)".
    - A single value: "92.8% (95% range 92.6 to 93.0)".
    """
    shown = _shown_estimate(check)
    if shown is None:
        return "no estimate"
    if check.is_share:
        amount = f"{check.hits:,} of {sample_size_text(check)}"
        ends = shown.range_of_value()
    elif is_difference(check):
        amount = shown.as_difference()
        ends = shown.range_of_difference()
    else:
        amount = shown.as_value()
        ends = shown.range_of_value()
    if check.all_values_are_equal:  # then there is no range to show
        return amount
    return amount + range_in_brackets(check.level, ends)


def _shown_estimate(check: Check) -> ShownEstimate | None:
    """Prepare the check's estimate and range for a sentence, or return None if it has none."""
    if check.mean is None:
        return None
    return ShownEstimate(
        check.mean, check.range, _sentence_scale(check), values_to_tell_apart(check)
    )


def estimate(check: Check, *, with_unit: bool = True) -> str | None:
    """Write the estimate alone and with its sign, for an author's own sentence: "-3.1 points"."""
    if check.mean is None:
        return None
    scale = _sentence_scale(check)
    if with_unit:
        return scale.text(check.mean, values_to_tell_apart(check))
    return scale.number(check.mean, values_to_tell_apart(check))


def signed_range(check: Check) -> str | None:
    """Write the range to go with `estimate`, as in "-5.0 to -1.1".

    Return None if there is no range to show, because the values never vary or both ends are open.
    """
    if check.all_values_are_equal:
        return None
    return interval_text(_sentence_scale(check), check.range, values_to_tell_apart(check))


def median(check: Check) -> str | None:
    """Write the median of the values, with its sign and its unit.

    Return None for a share or a summary, and if the record holds only some of the values.
    """
    if check.is_share or check.is_summary:
        return None
    if not check.numbers or not check.has_all_values:
        return None
    return _sentence_scale(check).text(statistics.median(check.numbers))


def standard_deviation(check: Check) -> str | None:
    """Write the standard deviation of the values, or return None if the record lacks it."""
    if check.sd is None:
        return None
    return scale_of(check).of_differences.text(check.sd)


def deciding_interval(check: Check) -> str | None:
    """Write the interval that gave the verdict, on the plot's scale: "0.9 to 5.2 points".

    Return None for `measure`, for `reproduces` and if all values are equal, which have none.
    """
    if not check.has_inference or check.all_values_are_equal:
        return None
    scale = plot_scale(check)
    ends = interval_text(scale, check.interval, apart_from=[*check.interval, *check.region])
    if ends is None:
        return None
    if scale.unit == SHARE:  # the ends of a share have their own per cent signs
        return ends
    return f"{ends} {scale.label}".strip()


def rate_that_could_be_missed(count: int, alpha: float) -> float:
    """Return the highest rate that is plausible for an event which `count` observations never had.

    At that rate, the chance to miss the event every time is `alpha`. For example, an event that
    strikes 14% of all seeds is absent from 30 seeds with a chance of 0.01.
    """
    # This solves (1 - rate) ** count = alpha.
    return float(1 - alpha ** (1 / count))


def sample_size_text(check: Check) -> str:
    """Count the observations, in the first of these forms that applies.

    - Across tasks: "26 tasks, 5 runs each".
    - With groups: "400 rows in 40 passages".
    - For independent sides: "5 and 8 independent runs".
    - With folds: "10 runs of a 5-fold cross-validation".
    - Otherwise: "30 seeds".
    """
    basis = check.basis  # None if each observation is just a seed, an example or a row
    recorded_rows = check.counted_rows  # None if the check ran trials
    if basis and basis.runs:  # only a check across tasks has these
        fewest_runs, most_runs = basis.runs
        runs_per_task = _runs_per_task(check, fewest_runs, most_runs)
        return f"{plural(basis.count, 'task')}, {runs_per_task} each"
    if basis and recorded_rows and _has_groups(check, basis):
        return _rows_in_groups(check.noun, recorded_rows, basis)
    if recorded_rows and _has_a_count_for_each_side(recorded_rows):
        first_count, second_count = recorded_rows.counts
        return f"{first_count:,} and {second_count:,} independent runs"
    if check.folds:
        return f"{plural(check.sample_size, check.noun)} of a {check.folds}-fold cross-validation"
    return plural(check.sample_size, check.noun)


def _has_a_count_for_each_side(rows: CountedRows) -> bool:
    """Tell whether the two sides are independent. Paired sides share one count of rows."""
    return len(rows.counts) == 2


def _runs_per_task(check: Check, fewest: int, most: int) -> str:
    """Count what one task has: "5 runs", "3 to 5 runs" or "8 periods of consecutive rows"."""
    if check.is_on_periods:
        most_with_noun = f"{plural(most, 'period')} of consecutive rows"
    else:
        most_with_noun = plural(most, check.noun)
    return f"{fewest:,} to {most_with_noun}" if fewest < most else most_with_noun


def _has_groups(check: Check, basis: Basis) -> bool:
    """Return whether the check's observations are groups of rows, and not single rows."""
    is_mean_of_groups = basis.kind == "groups"
    # A metric, such as F1, has the kind "metric" whether its rows are in groups or not. Its groups
    # show in the counts, as in 40 observations (`basis.count`) from 400 rows (`sample_size`).
    has_fewer_observations_than_rows = basis.count != check.sample_size
    return is_mean_of_groups or has_fewer_observations_than_rows


def _rows_in_groups(row_noun: str, rows: CountedRows, basis: Basis) -> str:
    """Count the rows and their groups: "400 rows in 40 passages".

    Independent sides have a count each, as in "400 and 300 rows in 70 passages".
    """
    row_counts = " and ".join(f"{count:,}" for count in rows.counts)
    groups_are_periods = bool(rows.time)
    consecutive = " of consecutive rows" if groups_are_periods else ""
    return f"{row_counts} {row_noun}s in {plural(basis.count, basis.noun)}{consecutive}"


def values_to_tell_apart(check: Check) -> list[float | None]:
    """Return the numbers that a sentence on the check quotes, to be passed as `apart_from`.

    They are the estimate, the ends of its range, and the ends of the claimed region. Rounding must
    not make two of them look alike.
    """
    return [check.mean, *check.range, *check.region]


def _sentence_scale(check: Check) -> Scale:
    """Return the check's scale, with the same decimals for its estimate and its range's ends."""
    scale = scale_of(check)
    if check.all_values_are_equal:  # there is no range, and an exact count keeps all its digits
        return scale.for_constant(check.mean or 0.0)
    return scale.with_decimals_for(check.mean or 0, check.range, apart_from=check.region)
