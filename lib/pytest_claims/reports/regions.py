"""Putting a check's claimed region into words, such as "over 1 point more" or "above 50%".

A record holds the region of "first side minus second", with None for an open end. A `Scale` writes
such a value for a reader: in its unit, and with any plain number on a side added back. For
`greater(accuracy, 0.8)`, it writes the region's end 0 as "80%".

`Scale.text` takes two options. `apart_from` lists other values in the same sentence, and digits are
added until the number looks different from them. `is_chosen` is for a number that the author has
chosen, and writes "5%" where an estimate would be "5.0%".
"""

from msgspec.structs import replace

from pytest_claims.record import Check
from pytest_claims.reports.scales import Scale
from pytest_claims.reports.sides import is_difference, scale_of
from pytest_claims.reports.sizes import quoted_values
from pytest_claims.units import LOG


def claimed(check: Check) -> str:
    """Say what the check claims, in words that can follow "Claimed:".

    A measurement gives "nothing", a published figure "92.8% within 0.5 points", a difference of two
    quantities "over 1 point more", and a single value "above 80%".
    """
    if check.is_measurement:
        return "nothing"
    scale = scale_of(check)
    _low, high = check.region
    published_figure = check.printed  # only `reproduces` has one
    if published_figure is not None and high is not None:
        margin = high - published_figure  # the region reaches this far to each side of the figure
        return _claimed_figure(check, scale, published_figure, margin)
    # With the unit LOG, a difference of logarithms is shown as a factor. A factor is not "more" or
    # "less" by some amount, so it is worded like a single value: "above x1.1".
    if is_difference(check) and scale.unit != LOG:
        return _claimed_difference(check, scale.unit)
    return _claimed_value(check, scale)


def _claimed_figure(check: Check, scale: Scale, figure: float, margin: float) -> str:
    """Say which published figure a check should reproduce: "92.8% within 0.5 points"."""
    figure_text = scale.text(figure, apart_from=check.region, is_chosen=True)
    margin_text = scale.of_differences.text(margin, is_chosen=True)
    return f"{figure_text} within {margin_text}"


def _claimed_value(check: Check, scale: Scale) -> str:
    """Say where one value is claimed to lie: "above 80%", "between 1 and 2" or the like."""
    low, high = _ends_as_shown(check, scale)
    apart_from = quoted_values(check)  # the estimate, and the ends of the range and the region
    ends = [scale.text(end, apart_from, is_chosen=True) for end in (low, high) if end is not None]
    if not ends:
        return "anything"
    if len(ends) == 2:
        return f"between {ends[0]} and {ends[1]}"
    if check.verb == "usually":
        return f"on over {ends[0]} of {check.noun}s"
    return f"below {ends[0]}" if low is None else f"above {ends[0]}"


def _ends_as_shown(check: Check, scale: Scale) -> tuple[float | None, float | None]:
    """Return the region's two ends, starting with the one that the scale shows as the lower."""
    low, high = check.region
    # If the first side is the plain number, as in `greater(0.8, error)`, the scale negates the
    # values, which swaps their order.
    return (high, low) if scale.sign < 0 else (low, high)


def _claimed_difference(check: Check, unit: str | None) -> str:
    """Say what is claimed of two quantities: "more", "over 1 point more" or "within 2 points"."""
    low, high = check.region
    if low is not None and high is not None:  # `equal`: a - b lies between -margin and +margin
        return f"within {_without_sign(high, unit, check)}"
    if low is not None:  # `greater`: a - b lies above +margin
        amount = _without_sign(low, unit, check)
        return _claimed_lead(margin=low, amount=amount, direction="more", opposite="less")
    if high is not None:  # `less`: a - b lies below -margin
        amount = _without_sign(high, unit, check)
        return _claimed_lead(margin=-high, amount=amount, direction="less", opposite="more")
    return "anything"


def _claimed_lead(margin: float, amount: str, direction: str, opposite: str) -> str:
    """Word the margin of `greater` or `less`. `amount` is that margin as text, without its sign."""
    if margin == 0:
        return direction
    if margin > 0:
        return f"over {amount} {direction}"
    # A negative margin allows the first side to fall short by that much.
    return f"at most {amount} {opposite}"


def _without_sign(boundary: float, unit: str | None, check: Check) -> str:
    """Write an end of the check's region without its sign: -0.02 gives "2 points"."""
    # The scale negates the values in `apart_from` too. So beside an estimate of -0.02001, a
    # boundary of -0.02004 is still seen to be close, and is written as "2.004 points".
    scale = Scale(unit, sign=-1 if boundary < 0 else 1)
    return scale.text(boundary, apart_from=quoted_values(check), is_chosen=True)


def needed_for_support(check: Check) -> str | None:
    """Say what a check with one look would have had to find, in words that can follow "needs".

    Return None if the record does not say. Otherwise, there are three forms:

    - "it to hold on 37", for `usually`, which counts observations;
    - "a margin of at least 2 points either way", if no estimate could have given support;
    - "a value above 83%" or "a difference over 3 points more", for any other check.
    """
    clearance = check.detectable  # how far inside the region the estimate had to be for support
    if clearance is None:
        return None
    low, high = check.region
    if check.verb == "usually":
        claimed_share = low or 0  # the region starts at that share
        needed_share = claimed_share + clearance
        return f"it to hold on {round(needed_share * check.size):,}"
    if low is not None and high is not None and 2 * clearance >= high - low:
        # No estimate could lie far enough from both ends, so the margin itself is too narrow.
        margin = scale_of(check).of_differences.text(clearance)
        return f"a margin of at least {margin} either way"
    kind = "a difference" if is_difference(check) else "a value"
    return f"{kind} {claimed(_with_narrower_region(check, by=clearance))}"


def _with_narrower_region(check: Check, by: float) -> Check:
    """Return a copy of the check in which each closed end of the region has moved inwards."""
    low, high = check.region
    # The ends will be written as if an author had chosen them, so `by` is cut to three digits.
    distance = float(f"{by:.3g}")
    inner_low = None if low is None else low + distance
    inner_high = None if high is None else high - distance
    return replace(check, region=(inner_low, inner_high))
