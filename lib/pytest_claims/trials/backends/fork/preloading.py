"""Importing slow libraries in the claim's process, so that not every fork has to.

Say that an experiment runs `import torch` in its own body. Its first fork spends seconds on that.
The claim's process then imports the same modules, and all later forks find them ready.
"""

import importlib
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress

# These take seconds to import, and importing them changes no result.
_SLOW_PACKAGES = {"numpy", "pandas", "scipy", "sklearn", "torch"}
_modules_to_preload: list[str] = []


def note_imports_of_a_fork(imported_by_fork: Iterable[str]) -> None:
    """Remember those of a fork's imports that belong to one of `_SLOW_PACKAGES`."""
    for module in imported_by_fork:
        if module.partition(".")[0] in _SLOW_PACKAGES:
            _modules_to_preload.append(module)


def import_noted_modules() -> None:
    """Import the slow modules that earlier forks had to, so that the next fork has them."""
    with warnings.catch_warnings(action="ignore"):
        while _modules_to_preload:
            module = _modules_to_preload.pop(0)
            if module not in sys.modules:
                with suppress(Exception):
                    importlib.import_module(module)
