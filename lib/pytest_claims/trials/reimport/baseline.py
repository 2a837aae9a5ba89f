"""The state of the claim's process before any fixture or claim has run."""

import sys
from dataclasses import dataclass
from typing import Any, Self

from pytest_claims.trials.patches.mocks import MOCK_MODULES


@dataclass(frozen=True)
class Baseline:
    """The loaded modules, `sys.argv` and the started patches, from before any fixture ran.

    A new interpreter imports these modules with the same `sys.argv`, and without any patch that a
    fixture or a claim has made since.
    """

    modules: frozenset[str]
    argv: list[str]
    # The `mock.patch` objects whose `.start()` had been called, as by a conftest.py. Unlike a
    # fixture's patch, one of these may have been in force while `modules` were imported.
    started_patchers: list[Any]

    @classmethod
    def take(cls) -> Self:
        """Note the state of this process as it is now."""
        started_patchers = []
        for name in MOCK_MODULES:  # `unittest.mock` and its like
            if name in sys.modules:
                # This private list has each patcher that has been started and not yet stopped.
                started_patchers += sys.modules[name]._patch._active_patches
        return cls(frozenset(sys.modules), list(sys.argv), started_patchers)
