"""Statistical tests over seeds, for pytest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_claims.claim import Claim
    from pytest_claims.errors import CheckFailed, ClaimError
    from pytest_claims.quantity import Quantity, combine, trial

__version__ = "0.1.0"
__all__ = ["CheckFailed", "Claim", "ClaimError", "Quantity", "combine", "trial"]

_HOMES = {
    "CheckFailed": "errors",
    "Claim": "claim",
    "ClaimError": "errors",
    "Quantity": "quantity",
    "combine": "quantity",
    "trial": "quantity",
}


def __getattr__(name: str) -> Any:
    # pytest imports this package in every project, so numpy must wait until a claim needs it.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
