"""What the plugin adds to pytest's JUnit file."""

import pytest

from pytest_claims.record import Claim
from pytest_claims.reporting import words


def properties(claim: Claim) -> list[tuple[str, object]]:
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


def add_error(config: pytest.Config, message: str) -> None:
    """Make the file red. Left alone, an incomplete run's would list only the tests that passed."""
    for plugin in config.pluginmanager.get_plugins():
        if type(plugin).__name__ == "LogXML":
            plugin.pytest_internalerror(message)
