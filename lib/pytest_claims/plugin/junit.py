"""A claim's properties in pytest's JUnit file."""

from pytest_claims.record import Check, ClaimEntry
from pytest_claims.reports import words
from pytest_claims.reports.scales import Scale


def properties(claim: ClaimEntry) -> list[tuple[str, object]]:
    found: list[tuple[str, object]] = [
        ("statement", words.title(claim)),
        ("verdict", claim.verdict or "none"),
    ]
    for position, check in enumerate(claim.checks, 1):
        fields = {
            "label": check.label,
            "verdict": check.verdict,
            "verified": None if check.verified is None else str(check.verified).lower(),
            "estimate": check.estimate,
            "low": check.interval[0],
            "high": check.interval[1],
            "range_low": check.range[0],
            "range_high": check.range[1],
            "level": check.level,
            "region": _region(check),
            "seeds": check.size,
        }
        found += [
            (f"check{position}.{n}", value) for n, value in fields.items() if value is not None
        ]
    return found


def _region(check: Check) -> str:
    """In the values' own numbers, as the estimate beside it is."""
    apart = [check.mean, *check.interval, *check.region, check.printed]
    low, high = (end if end is None else Scale().number(end, apart) for end in check.region)
    if check.printed is not None and check.region[1] is not None:
        return f"{Scale().number(check.printed, apart)} +/- {check.region[1] - check.printed:.3g}"
    if low and high:
        return f"between {low} and {high}"
    return f"above {low}" if low else f"below {high}" if high else "-"
