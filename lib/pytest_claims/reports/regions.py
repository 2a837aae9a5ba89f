"""Putting a check's claimed region into words, such as "over 1 point more" or "above 50%"."""

from msgspec.structs import replace

from pytest_claims.record import Check
from pytest_claims.reports.scales import Scale
from pytest_claims.reports.sides import is_difference, scale_of
from pytest_claims.reports.sizes import quoted_values
from pytest_claims.units import LOG


def claimed(check: Check) -> str:
    """Say what the check claims, in words that can follow "Claimed:"."""
    if check.is_measurement:
        return "nothing"
    scale = scale_of(check)
    low, high = check.region
    if scale.sign < 0:  # the scale turns the region upside down
        low, high = high, low

    if check.printed is not None and high is not None:  # the published figure of `reproduces`
        figure = scale.text(check.printed, apart_from=check.region, exact=True)
        margin = scale.of_differences.text(high - check.printed, exact=True)
        return f"{figure} within {margin}"
    if is_difference(check) and scale.unit != LOG:
        return _claimed_difference(check, scale.unit)

    apart_from = quoted_values(check)
    ends = [scale.text(end, apart_from, exact=True) for end in (low, high) if end is not None]
    if not ends:
        return "anything"
    if len(ends) == 2:
        return f"between {ends[0]} and {ends[1]}"
    if check.verb == "usually":
        return f"on over {ends[0]} of {check.noun}s"
    return f"below {ends[0]}" if low is None else f"above {ends[0]}"


def _claimed_difference(check: Check, unit: str | None) -> str:
    """Say what is claimed of two quantities: "more", "over 1 point more" or "within 2 points"."""
    low, high = check.region
    boundary = low if high is None else high
    if boundary is None:
        return "anything"
    without_sign = Scale(unit, sign=-1 if boundary < 0 else 1)
    amount = without_sign.text(boundary, quoted_values(check), exact=True)
    if low is not None and high is not None:
        return f"within {amount}"

    claims_more = high is None
    margin = boundary if claims_more else -boundary  # the author's `by=`
    direction = "more" if claims_more else "less"
    if margin == 0:
        return direction
    if margin > 0:
        return f"over {amount} {direction}"
    # A negative margin allows the first side to fall short by that much.
    opposite = "less" if claims_more else "more"
    return f"at most {amount} {opposite}"


def needed_for_support(check: Check) -> str | None:
    """Say what a check with one look would have had to find, in words that can follow "needs".

    Its field `detectable` is how far inside the region the estimate had to be, given the spread and
    the size of its sample. Return None if the record lacks that.
    """
    if check.detectable is None:
        return None
    low, high = check.region
    if check.verb == "usually":
        needed_share = (low or 0) + check.detectable
        return f"it to hold on {round(needed_share * check.size):,}"
    if low is not None and high is not None and 2 * check.detectable >= high - low:
        # No estimate could lie far enough from both ends, so the margin itself is too narrow.
        margin = scale_of(check).of_differences.text(check.detectable)
        return f"a margin of at least {margin} either way"

    distance = float(f"{check.detectable:.3g}")  # rounded, since it is written like a margin
    inner_low = None if low is None else low + distance
    inner_high = None if high is None else high - distance
    stricter_check = replace(check, region=(inner_low, inner_high))
    kind = "a difference" if is_difference(check) else "a value"
    return f"{kind} {claimed(stricter_check)}"
