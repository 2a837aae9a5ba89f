"""The state of the claim's process before any fixture or claim has run."""

import sys
from dataclasses import dataclass
from typing import Any, Self

from pytest_claims.trials.patches.mocks import MOCK_MODULES


@dataclass(frozen=True)
class Baseline:
    """The modules that were loaded before any fixture ran, and what they were imported under.

    A new interpreter imports these modules with the same `sys.argv`, and without any patch that
    a fixture or a claim has made since.
    """

    modules: frozenset[str]
    argv: list[str]
    started_patchers: list[Any]  # of each `mock.patch(...).start()` so far, as in a conftest.py

    @classmethod
    def take(cls) -> Self:
        """Note the state of this process as it is now."""
        started_patchers = []
        for name in MOCK_MODULES:  # `unittest.mock` and its like
            if name in sys.modules:
                # This private list has each patcher that has been started and not yet stopped.
                started_patchers += sys.modules[name]._patch._active_patches
        return cls(frozenset(sys.modules), list(sys.argv), started_patchers)
