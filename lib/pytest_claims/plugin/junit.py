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
    low, high = check.interval
    range_low, range_high = check.range
    return {
        "label": check.label,
        "verdict": check.verdict,
        "verified": None if check.verified is None else str(check.verified).lower(),
        "estimate": check.estimate,
        "low": low,
        "high": high,
        "range_low": range_low,
        "range_high": range_high,
        "level": check.level,
        "region": _describe_region(check),
        "seeds": check.size,
    }


def _describe_region(check: Check) -> str:
    """Put a check's region into words, such as "above 0.01" or "between 1 and 2".

    `reproduces` gets its published figure and tolerance, as in "0.91 +/- 0.005", and a measurement
    gets "-". No unit is applied, so that the numbers can be compared with the estimate beside them.
    """
    low, high = check.region
    published_figure = check.printed  # only `reproduces` has one
    neighbours = [check.mean, *check.interval, low, high, published_figure]

    def show(number: float) -> str:
        """Round a number, but keep enough digits to tell it from the check's other numbers."""
        return Scale().number(number, apart_from=neighbours)  # a bare `Scale` has no unit

    if published_figure is not None and high is not None:
        tolerance = high - published_figure
        return f"{show(published_figure)} +/- {tolerance:.3g}"
    if low is not None and high is not None:
        return f"between {show(low)} and {show(high)}"
    if low is not None:
        return f"above {show(low)}"
    if high is not None:
        return f"below {show(high)}"
    return "-"
