"""A claim's properties in pytest's JUnit file."""

from pytest_claims.record import ClaimEntry
from pytest_claims.reports import words


def properties(claim: ClaimEntry) -> list[tuple[str, object]]:
    found: list[tuple[str, object]] = [
        ("statement", words.title(claim)),
        ("verdict", claim.verdict or "none"),
    ]
    for position, check in enumerate(claim.checks, 1):
        fields = {
            "label": check.label,
            "verdict": check.verdict,
            "estimate": check.estimate,
            "low": check.interval[0],
            "high": check.interval[1],
            "region": words.region(check),
            "seeds": len(check.seeds),
        }
        found += [
            (f"check{position}.{n}", value) for n, value in fields.items() if value is not None
        ]
    return found
