"""Statistical tests over seeds, for pytest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pytest_claims.version import __version__ as __version__

if TYPE_CHECKING:
    from pytest_claims.checks.claim import Claim
    from pytest_claims.errors import CheckFailed, ClaimError
    from pytest_claims.quantities.quantity import Quantity, combine, trial
    from pytest_claims.quantities.recorded import recorded
    from pytest_claims.quantities.summaries import across, metric
    from pytest_claims.session import Session
    from pytest_claims.trials.experiments.command import command
    from pytest_claims.trials.experiments.examples import sampled_from
    from pytest_claims.trials.experiments.placeholders import FOLDER, SEED, SEEDS

__all__ = [
    "FOLDER",
    "SEED",
    "SEEDS",
    "CheckFailed",
    "Claim",
    "ClaimError",
    "Quantity",
    "Session",
    "across",
    "combine",
    "command",
    "metric",
    "recorded",
    "sampled_from",
    "trial",
]

_HOMES = {
    "FOLDER": "trials.experiments.placeholders",
    "SEED": "trials.experiments.placeholders",
    "SEEDS": "trials.experiments.placeholders",
    "CheckFailed": "errors",
    "Claim": "checks.claim",
    "ClaimError": "errors",
    "Quantity": "quantities.quantity",
    "Session": "session",
    "across": "quantities.summaries",
    "combine": "quantities.quantity",
    "command": "trials.experiments.command",
    "metric": "quantities.summaries",
    "recorded": "quantities.recorded",
    "sampled_from": "trials.experiments.examples",
    "trial": "quantities.quantity",
}


def __getattr__(name: str) -> Any:
    # pytest imports this package in every project, so numpy must wait until a claim needs it.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
