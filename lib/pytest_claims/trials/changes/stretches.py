"""BRIDGE: this module is `sections`."""

from pytest_claims.trials.changes.sections import ClaimSection as OpenClaim
from pytest_claims.trials.changes.sections import (
    continue_script_in_claim,
    end_finished_imports,
    end_script,
    in_fixture,
)
from pytest_claims.trials.changes.sections import running_section as open_claim

__all__ = [
    "OpenClaim",
    "continue_script_in_claim",
    "end_finished_imports",
    "end_script",
    "in_fixture",
    "open_claim",
]
