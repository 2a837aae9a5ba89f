"""Putting a check's claimed region into words, such as "over 1 point more" or "above 50%".

A record holds the region of "first side minus second", with None for an open end. A `Scale` writes
such a value for a reader: in its unit, and with any plain number on a side added back. For
`greater(accuracy, 0.8)`, it writes the region's end 0 as "80%".

`Scale.text` takes two options. `apart_from` lists other values in the same sentence, and digits are
added until the number looks different from them. `is_chosen` is for a number that the author has
chosen, and writes "5%" where an estimate would be "5.0%".
"""

from msgspec.structs import replace

from pytest_claims.record import Check, as_interval
from pytest_claims.reports.sides import is_difference, scale_of, scale_showing_as_positive
from pytest_claims.reports.sizes import values_to_tell_apart
from pytest_claims.units import LOG


def claimed(check: Check) -> str:
    """Say what the check claims, in words that can follow "Claimed:".

    - A measurement: "nothing".
    - A published number: "92.8% within 0.5 points".
    - A difference of two quantities: "over 1 point more".
    - A single value: "above 80%". A factor is worded in the same way: "above x1.1".
    """
    if check.is_measurement:
        return "nothing"
    published = check.published_figure  # only `reproduces` has one, and its region has two ends
    _lowest_allowed, highest_allowed = check.region
    if published is not None and highest_allowed is not None:
        return _claimed_published_number(check, published, highest_allowed)
    is_factor = scale_of(check).unit == LOG  # a difference of logarithms is shown as a factor
    if is_difference(check) and not is_factor:
        return _claimed_difference(check)
    return _claimed_value(check)


def _claimed_published_number(check: Check, published: float, highest_allowed: float) -> str:
    """Say which published number a check should reproduce: "92.8% within 0.5 points"."""
    scale = scale_of(check)
    margin = highest_allowed - published
    published_text = scale.text(published, apart_from=check.region, is_chosen=True)
    margin_text = scale.of_differences.text(margin, is_chosen=True)
    return f"{published_text} within {margin_text}"


def _claimed_value(check: Check) -> str:
    """Say where one value is claimed to lie: "above 80%", "between 1 and 2" or the like."""
    low_text, high_text = _written_ends_of_region(check)
    if low_text and high_text:
        return f"between {low_text} and {high_text}"
    if not low_text and not high_text:
        return "anything"
    if check.verb == "usually":
        claimed_share = low_text or high_text  # by now, the region has exactly one end
        return f"on over {claimed_share} of {check.noun}s"
    return f"above {low_text}" if low_text else f"below {high_text}"


def _written_ends_of_region(check: Check) -> tuple[str | None, str | None]:
    """Write the region's lower and upper end, with None for an open one: ("80%", None)."""
    scale = scale_of(check)
    low, high = check.region
    # If the first side is the plain number, as in `greater(0.8, error)`, the scale negates the
    # values, which swaps their order.
    if scale.sign < 0:
        low, high = high, low
    apart_from = values_to_tell_apart(
        check
    )  # the estimate, and the ends of its range and of the region
    low_text = None if low is None else scale.text(low, apart_from, is_chosen=True)
    high_text = None if high is None else scale.text(high, apart_from, is_chosen=True)
    return low_text, high_text


def _claimed_difference(check: Check) -> str:
    """Say what is claimed of two quantities: "more", "over 1 point more" or "within 2 points"."""
    low, high = check.region
    if low is not None and high is not None:  # `equal`
        return f"within {_without_sign(check, high)}"
    if low is not None:  # `greater`
        return _claimed_above(check, low)
    if high is not None:  # `less`
        return _claimed_below(check, high)
    return "anything"


def _claimed_above(check: Check, boundary: float) -> str:
    """Word "a - b > boundary": 0.01 is "over 1 point more", and -0.01 "at most 1 point less"."""
    if boundary == 0:
        return "more"
    amount = _without_sign(check, boundary)
    return f"over {amount} more" if boundary > 0 else f"at most {amount} less"


def _claimed_below(check: Check, boundary: float) -> str:
    """Word "a - b < boundary": -0.01 is "over 1 point less", and 0.01 "at most 1 point more"."""
    if boundary == 0:
        return "less"
    amount = _without_sign(check, boundary)
    return f"over {amount} less" if boundary < 0 else f"at most {amount} more"


def _without_sign(check: Check, boundary: float) -> str:
    """Write an end of the region of a difference without its sign: -0.02 gives "2 points"."""
    scale = scale_showing_as_positive(scale_of(check), boundary)
    return scale.text(boundary, apart_from=values_to_tell_apart(check), is_chosen=True)


def needed_for_support(check: Check) -> str | None:
    """Say what a check with one look would have had to find, in words that can follow "needs".

    An estimate is supported only if it lies some way inside the region. That distance is the
    *clearance*. With a clearance of 3 points, a claim of "above 80%" needs "a value above 83%".
    Return None if the record has no clearance.
    """
    clearance = check.clearance_for_support
    if clearance is None:
        return None
    if check.verb == "usually":  # a count is easier to read than a share: "it to hold on 19"
        return f"it to hold on {_count_needed_for_support(check, clearance):,}"
    if _is_region_too_narrow(check, clearance):  # no estimate would do, but a wider margin might
        margin = scale_of(check).of_differences.text(clearance)
        return f"a margin of at least {margin} either way"
    kind = "a difference" if is_difference(check) else "a value"
    return f"{kind} {claimed(_with_narrower_region(check, by=clearance))}"


def _count_needed_for_support(check: Check, clearance: float) -> int:
    """Return on how many seeds or rows the condition of `usually` had to hold, for support."""
    low, _high = check.region
    claimed_share = 0 if low is None else low  # an open end allows any share from 0 up
    needed_share = claimed_share + clearance
    return round(needed_share * check.sample_size)


def _is_region_too_narrow(check: Check, clearance: float) -> bool:
    """Return whether no estimate could lie more than `clearance` inside both ends of the region."""
    low, high = as_interval(check.region)
    return high - low <= 2 * clearance


def _with_narrower_region(check: Check, by: float) -> Check:
    """Return a copy of the check in which each closed end of the region has moved inwards."""
    low, high = check.region
    # `by` is rounded to three significant digits, since the new ends are only for a sentence.
    distance = float(f"{by:.3g}")
    inner_low = None if low is None else low + distance
    inner_high = None if high is None else high - distance
    return replace(check, region=(inner_low, inner_high))
