"""The claim's process as it was before any fixture or claim had run."""

import sys
from dataclasses import dataclass
from typing import Any, Self

from pytest_claims.trials.patches.mocks import MOCK_MODULES


@dataclass(frozen=True)
class Baseline:
    """Tells how the modules that are loaded by now were imported."""

    modules: frozenset[str]
    arguments: list[str]  # `sys.argv`
    started_patches: list[Any]  # those that are in force already, as from a conftest.py

    @classmethod
    def take(cls) -> Self:
        started = []
        for name in MOCK_MODULES:
            if name in sys.modules:
                started += sys.modules[name]._patch._active_patches
        return cls(frozenset(sys.modules), list(sys.argv), started)
