"""The properties that each claim gets in pytest's JUnit file, for CI systems to show."""

from pytest_claims.record import Check, ClaimEntry
from pytest_claims.reports import words
from pytest_claims.reports.scales import Scale


def claim_properties(claim: ClaimEntry) -> list[tuple[str, object]]:
    """Return the name and the value of each property: the claim's own, and then its checks'.

    Those of a check are numbered, as in "check1.verdict", and are left out if they have no value.
    """
    properties: list[tuple[str, object]] = [
        ("statement", words.title(claim)),
        ("verdict", claim.verdict or "none"),
    ]
    for number, check in enumerate(claim.checks, start=1):
        for name, value in _check_properties(check).items():
            if value is not None:
                properties.append((f"check{number}.{name}", value))
    return properties


def _check_properties(check: Check) -> dict[str, object]:
    """Return the properties of one check by name, with None for those that it lacks."""
    interval_low, interval_high = check.interval  # which decides the check
    range_low, range_high = check.range  # which reports quote
    return {
        "label": check.label,
        "verdict": check.verdict,
        "verified": None if check.verified is None else str(check.verified).lower(),
        "estimate": check.estimate,
        "low": interval_low,
        "high": interval_high,
        "range_low": range_low,
        "range_high": range_high,
        "level": check.level,  # the confidence level of the range, such as 0.95
        "region": _describe_region(check),
        "seeds": check.size,  # the number of observations, even if those are rows or examples
    }


def _describe_region(check: Check) -> str:
    """Put a check's region into words, such as "above 0.01" or "between 1 and 2".

    `reproduces` gets its published number and tolerance, as in "0.91 +/- 0.005", and a measurement
    gets "-". No unit is applied, so that the numbers can be compared with the estimate beside them.
    """
    low, high = check.region
    published_number = check.printed  # what `reproduces` aims at, and None for any other verb
    numbers_of_check = [check.mean, *check.interval, low, high, published_number]

    def show(number: float) -> str:
        """Round a number, but keep enough digits to tell it from the check's other numbers."""
        return Scale().number(number, apart_from=numbers_of_check)  # a bare `Scale` has no unit

    if published_number is not None and high is not None:
        tolerance = high - published_number  # The region is centred on the published number.
        return f"{show(published_number)} +/- {tolerance:.3g}"
    if low is not None and high is not None:
        return f"between {show(low)} and {show(high)}"
    if low is not None:
        return f"above {show(low)}"
    if high is not None:
        return f"below {show(high)}"
    return "-"
